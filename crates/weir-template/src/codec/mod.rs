//! Values to and from JSON, YAML and TOML, byte for byte as Helm's libraries have them.

pub(crate) mod json;
pub(crate) mod toml;
pub(crate) mod yaml;
