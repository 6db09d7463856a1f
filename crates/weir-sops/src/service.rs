//! Whatever can unwrap a data key.

use std::collections::BTreeMap;

/// One copy of a document's data key, or of a key group's share of it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Wrapped<'a> {
    /// The list of the `sops` section that holds it, such as `age` or `pgp`.
    pub service: &'a str,
    /// Whom it is encrypted for, or nothing if the document does not say.
    pub recipient: &'a str,
    /// Its field `enc`.
    pub key: &'a str,
    /// The whole section in its flat form, and the name of this item there.
    pub(crate) section: &'a BTreeMap<String, String>,
    pub(crate) item: &'a str,
}

impl<'a> Wrapped<'a> {
    /// One of its fields, such as `arn`.
    pub fn field(&self, name: &str) -> Option<&'a str> {
        let value = self.section.get(&format!("{}__map_{name}", self.item));
        value.map(String::as_str)
    }

    /// The entries of a field that is a mapping, such as `context`.
    pub fn entries(&self, name: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let prefix = format!("{}__map_{name}__map_", self.item);
        let below = self.section.range(prefix.clone()..);
        below.map_while(move |(key, value)| Some((key.strip_prefix(&prefix)?, value.as_str())))
    }
}

/// A data key, or a share of one.
pub type DataKey = Vec<u8>;

/// Private keys, or a server that holds them.
pub trait KeyService: Send + Sync {
    /// The plain key, or `None` if it is wrapped for a service of another kind.
    fn unwrap(&self, key: &Wrapped) -> Result<Option<DataKey>, KeyError>;
}

/// Why a service did not unwrap a key of its own kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyError {
    /// It has no key that fits, and trying again will not help. It may know what would.
    WrongKey(Option<String>),
    /// A server would not unwrap it, for this cause, which names the key.
    Refused(String),
    /// It could not be asked, for this cause. The document and the keys may be sound.
    Unavailable(String),
}
