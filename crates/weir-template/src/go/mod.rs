//! The behaviour of Go's standard library, where a template can see it.

pub mod float;
pub(crate) mod fmt;
pub(crate) mod number;
pub(crate) mod path;
pub(crate) mod regex;
pub(crate) mod strings;
pub(crate) mod time;
pub(crate) mod url;
mod verb;
