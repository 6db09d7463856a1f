//! Builds of small trees, written as text with a `-- path` line before each file.
#![allow(clippy::unwrap_used)]

mod errors;
mod flux;
mod inputs;
mod limits;
mod many_patches;
mod mentions;
mod oracle;
mod shared;
mod substitution;

use std::collections::BTreeMap;

use weir_build::{Build, Entry, EntryKind, Error, InputError, Inputs, Options};

#[derive(Debug, Clone, Default)]
struct Tree(BTreeMap<String, Vec<u8>>);

impl Tree {
    fn new(text: &str) -> Self {
        let text = format!("\n{text}");
        let files = text.split("\n-- ").skip(1).map(|file| {
            let (path, content) = file.split_once('\n').unwrap_or((file, ""));
            (path.to_owned(), format!("{content}\n").into_bytes())
        });
        Self(files.collect())
    }

    fn build(&self) -> Result<Build, Error> {
        weir_build::build(self, "", &Options::default())
    }

    fn below<'a>(&'a self, directory: &str) -> impl Iterator<Item = &'a str> {
        let prefix = if directory.is_empty() {
            String::new()
        } else {
            format!("{directory}/")
        };
        self.0
            .range(prefix.clone()..)
            .map_while(move |(path, _)| path.strip_prefix(&prefix))
    }
}

impl Inputs for Tree {
    fn resolve(&self, path: &str) -> Result<Option<Entry>, InputError> {
        let is_directory = path.is_empty() || self.below(path).next().is_some();
        let kind = if is_directory {
            EntryKind::Directory
        } else {
            EntryKind::File
        };
        Ok((is_directory || self.0.contains_key(path)).then(|| Entry {
            path: path.into(),
            kind,
        }))
    }

    fn read(&self, path: &str, _: usize) -> Result<Vec<u8>, InputError> {
        Ok(self.0[path].clone())
    }

    fn list(&self, path: &str) -> Result<Vec<Entry>, InputError> {
        let entry = |rest: &str| match rest.split_once('/') {
            Some((name, _)) => Entry {
                path: name.into(),
                kind: EntryKind::Directory,
            },
            None => Entry {
                path: rest.into(),
                kind: EntryKind::File,
            },
        };
        let mut entries: Vec<_> = self.below(path).map(entry).collect();
        entries.dedup();
        Ok(entries)
    }
}

fn config_map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}")
}

fn names(build: &Build) -> Vec<&str> {
    build
        .objects
        .iter()
        .map(|object| object.identity().name)
        .collect()
}
