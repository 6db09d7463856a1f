//! Signatures by the real cosign, and by authorities and logs that the tests set up with OpenSSL.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod keyed;
mod keyless;
mod notation;
mod public_root;
mod revocation;
mod support;
mod trust_policy;
