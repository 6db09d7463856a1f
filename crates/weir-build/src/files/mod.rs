//! The one door to the [`Inputs`](crate::Inputs). It records every read and numbers every file.
//!
//! [`Files`] is defined in `log`. `load` adds bytes, `parse` trees, and `manifest` and
//! `kustomization` what those mean.

mod journal;
mod kustomization;
mod load;
mod log;
pub(crate) mod manifest;
mod parse;
mod replay;
mod site;

pub(crate) use journal::{Crd, Event, Events};
pub(crate) use kustomization::KUSTOMIZATION_NAMES;
pub(crate) use load::Source;
pub(crate) use log::{Files, Log};
pub(crate) use site::{Site, SiteKey};
