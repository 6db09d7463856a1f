//! Charts through the crate's API, with the real `helm` as the judge.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod build;
mod load;
mod support;
