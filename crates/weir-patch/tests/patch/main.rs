//! Patches, as text in and data out.
#![allow(clippy::unwrap_used)]

mod extensions;
mod json;
mod strategic;

fn yaml(text: &str) -> weir_yaml::Node {
    weir_yaml::parse_first(text, &Default::default()).unwrap()
}
