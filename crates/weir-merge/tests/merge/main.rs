//! The merge, as text in and text out.
#![allow(clippy::unwrap_used, clippy::panic)]

mod fields;
mod laws;
mod resources;
mod text;

use weir_merge::{Conflict, Error, Options, Prefer};

fn merge_with(original: &str, updated: &str, local: &str, options: &Options) -> String {
    let run = |local| {
        weir_merge::merge(original, updated, local, options)
            .unwrap_or_else(|error| panic!("{error}"))
            .result
    };
    let merged = run(local);
    assert_eq!(run(&merged), merged, "a second merge changed the result");
    merged
}

fn merge(original: &str, updated: &str, local: &str) -> String {
    merge_with(original, updated, local, &Options::default())
}

fn conflicts(original: &str, updated: &str, local: &str) -> Vec<Conflict> {
    match weir_merge::merge(original, updated, local, &Options::default()) {
        Err(Error::Conflicts(conflicts)) => conflicts,
        other => panic!("expected conflicts, got {other:?}"),
    }
}

fn prefer(side: Prefer) -> Options {
    Options {
        prefer: Some(side),
        ..Default::default()
    }
}

fn config_map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata: {{{data}}}\n")
}

fn pod(containers: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n  containers:\n{containers}")
}
