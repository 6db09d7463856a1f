//! From a kustomization to its objects. `accumulate` has the recursion, and calls on the others.

mod accumulate;
mod bases;
mod builder;
mod finish;
mod gathered;
mod openapi;
mod plugins;
mod scope;
mod steps;

pub(crate) use builder::Builder;
