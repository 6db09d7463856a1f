//! The test bed: real servers on loopback, and the real clients that talk to them.

pub mod process;
pub mod tools;
