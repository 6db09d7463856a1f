//! Reading and printing, through the public interface.
#![allow(clippy::unwrap_used)]

mod block_style;
mod printing;
mod properties;
mod reading;

use weir_yaml::{Error, Node, ParseOptions, Quoting};

/// The documents of `text`, as kustomize would output them.
fn load(text: &str) -> Result<Vec<Node>, Error> {
    let roots = weir_yaml::parse(text, &ParseOptions::default())?;
    roots
        .iter()
        .map(|root| root.normalize(Quoting::Kept))
        .collect()
}
