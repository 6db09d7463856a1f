//! Whether an OCI artifact is signed, with cosign or notation, by someone whom a [`Policy`] trusts.
//!
//! [`Verifier::verify`] judges one manifest digest, and the caller then pulls by that digest. The
//! crate opens no connection: it reads signatures through a [`Registry`], and everything else
//! through a [`Web`]. Both block.

mod cosign;
mod error;
mod notation;
mod pki;
mod policy;
mod registry;
mod text;
mod verdict;
mod verifier;
mod web;

pub use error::{Error, Refusal, Unavailable};
pub use policy::{Identity, Policy, Provider};
pub use registry::{Referrer, Registry};
pub use verdict::{Artifact, Verdict};
pub use verifier::Verifier;
pub use web::{Web, WebRequest};
