//! Records, digests and manifests. Each expected digest and text was made by helm-controller's code.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod config_digest;
mod manifest;
mod record;
