//! Public keys and X.509 certificates.

mod certificate;
mod key;

pub(crate) use certificate::{Certificate, instant};
pub(crate) use key::{Curve, Hash, Key, Scheme};
