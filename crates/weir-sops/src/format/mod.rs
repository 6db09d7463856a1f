//! The file formats, read as sops writes them when encrypting and written as it does when decrypting.

mod dotenv;
mod ini;
pub(crate) mod json;
mod yaml_read;
mod yaml_write;

use std::sync::LazyLock;

use regex::RegexSet;

use crate::tree::{Item, Value};
use crate::{Error, Problem};

/// A file's documents. Only YAML has more than one.
type Documents = Vec<Vec<Item>>;

/// How each format spells the MAC, in the order of [`Format::DISTINCT`].
///
/// They allow for a formatter's quotes, so that ciphertext is never taken for a plain file.
static MARKERS: LazyLock<RegexSet> = LazyLock::new(|| {
    let markers = [
        r#""mac"[ \t\r\n]*:[ \t\r\n]*"ENC\["#,
        r#"mac: ["']?ENC\["#,
        r#"sops_mac=["']?ENC\["#,
        r#"(?i-u)\bmac *= *["']?ENC\["#,
    ];
    RegexSet::new(markers).unwrap_or_default()
});

/// The formats that sops knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// One or more YAML documents.
    Yaml,
    /// A JSON object.
    Json,
    /// `KEY=value` lines.
    Dotenv,
    /// Sections of `key = value` lines.
    Ini,
    /// Any bytes, which sops wraps in JSON.
    Binary,
}

impl Format {
    /// Those that can be told apart when encrypted.
    pub(crate) const DISTINCT: [Self; 4] = [Self::Json, Self::Yaml, Self::Dotenv, Self::Ini];

    /// The format of a patch or of a generator's `files` entry. For `key=path`, pass the key.
    pub fn of_file(name: &str) -> Self {
        match name.rsplit_once('.').map(|(_, extension)| extension) {
            Some("yaml" | "yml") => Self::Yaml,
            Some("json" | "dockerconfigjson") => Self::Json,
            Some("env") => Self::Dotenv,
            Some("ini") => Self::Ini,
            _ => Self::Binary,
        }
    }

    /// The format of a generator's `envs` entry.
    pub fn of_env_file(name: &str) -> Self {
        match Self::of_file(name) {
            Self::Binary => Self::Dotenv,
            format => format,
        }
    }

    pub(crate) fn is_encrypted(self, text: &str) -> bool {
        let stored_as = if self == Self::Binary {
            Self::Json
        } else {
            self
        };
        let mut matches = MARKERS.matches(text).into_iter();
        matches.any(|index| Self::DISTINCT[index] == stored_as)
    }

    pub(crate) fn read(self, text: &str) -> Result<Documents, Error> {
        match self {
            // sops writes no JSON that YAML would read differently.
            Self::Yaml | Self::Json | Self::Binary => yaml_read::read(text),
            Self::Dotenv => Ok(vec![dotenv::read(text)?]),
            Self::Ini => Ok(vec![ini::read(text)?]),
        }
    }

    /// Takes the `sops` section out of a document.
    pub(crate) fn take_metadata(self, items: &mut Vec<Item>) -> Option<Value> {
        if self == Self::Dotenv {
            return Some(dotenv::take_metadata(items));
        }
        let is_section = |item: &Item| item.entry().is_some_and(|entry| entry.key == "sops");
        match items.remove(items.iter().rposition(is_section)?) {
            Item::Entry(entry) => Some(entry.value),
            _ => None,
        }
    }

    pub(crate) fn write(self, documents: &Documents) -> Result<Vec<u8>, Problem> {
        let first = documents.first().ok_or(Problem::Metadata)?;
        match self {
            Self::Yaml => Ok(yaml_write::write(documents).into()),
            Self::Json => json::write(first).map(Vec::from),
            Self::Dotenv => dotenv::write(first),
            Self::Ini => ini::write(documents.iter().flatten()),
            Self::Binary => {
                let data = first
                    .iter()
                    .filter_map(Item::entry)
                    .find(|entry| entry.key == "data");
                match data.map(|entry| &entry.value) {
                    Some(Value::Text(bytes)) if documents.len() == 1 => Ok(bytes.clone()),
                    _ => Err(Problem::Unrepresentable("binary data")),
                }
            }
        }
    }
}
