//! Keyless cosign and notation signatures, by authorities and logs that a test sets up with OpenSSL.
#![allow(
    clippy::unwrap_used,
    reason = "tests build these inside tables and closures, and a failure is the test's"
)]

mod attach;
pub mod authority;
pub mod notary;
pub mod sigstore;

pub use attach::Subject;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};

/// The raw hash.
pub fn sha256(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes.as_ref());
    digest.as_ref().to_vec()
}

/// `sha256:<hex>`.
pub fn digest_of(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", hex::encode(sha256(bytes)))
}

/// In the standard alphabet, with padding.
pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// A whole second, so many hours from now.
pub fn in_hours(hours: i64) -> Timestamp {
    let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
    now + SignedDuration::from_hours(hours)
}
