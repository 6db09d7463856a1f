//! All that a template can learn of the world.

use std::time::SystemTime;

use ring::rand::{SecureRandom, SystemRandom};

/// The arguments of `lookup`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Query<'a> {
    /// The group and version.
    pub api_version: &'a str,
    /// The kind.
    pub kind: &'a str,
    /// Empty for all namespaces, or none.
    pub namespace: &'a str,
    /// Empty for a list.
    pub name: &'a str,
}

/// The cluster, the clock and chance. The defaults are those of `helm template`.
pub trait Host {
    /// An object or a list, or `None` if it does not exist. An error ends the run.
    fn lookup(&self, _query: Query<'_>) -> Result<Option<serde_json::Value>, String> {
        Ok(None)
    }

    /// Learns the answer to `.Capabilities.APIVersions.Has`.
    fn note_api(&self, _name: &str, _is_served: bool) {}

    /// The time.
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    /// Fills `bytes` with randomness that is fit for keys.
    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), String> {
        let filled = SystemRandom::new().fill(bytes);
        filled.map_err(|_| "the system gives no randomness".to_owned())
    }
}

/// A [`Host`] with no cluster.
#[derive(Clone, Copy, Debug)]
pub struct Offline;

impl Host for Offline {}
