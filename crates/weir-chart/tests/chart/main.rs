//! Charts through the crate's API, with the real `helm` as the judge.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod build;
mod crypto;
mod errors;
mod generated;
mod language;
mod limits;
mod load;
mod origins;
mod render;
mod schemas;
mod set;
mod support;
