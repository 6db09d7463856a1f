//! Helm repositories over HTTP(S). For `type: oci`, see [`oci`](crate::oci).
//!
//! [`Cache::helm_repository`](crate::Cache::helm_repository) turns a [`Source`] into a
//! [`Repository`], with no request. Each call on that blocks, and ends by the source's timeout:
//!
//! ```no_run
//! # use weir_source::{Cache, helm_repo};
//! # fn run(cache: &Cache) -> Result<(), weir_source::Error> {
//! let source = helm_repo::Source::new("https://charts.example/stable");
//! let index = cache.helm_repository("HelmRepository/default/stable", &source)?.index()?;
//! // A HelmChart is handed that `Index`, and downloads under its own key.
//! let entry = index.find("app", "1.x")?;
//! let package = cache.helm_repository("HelmChart/default/app", &source)?.chart(&entry)?;
//! # Ok(()) }
//! ```

mod download;
mod index;
mod parse;
mod repository;

pub use index::{Entry, Index};
pub(crate) use repository::Repositories;
pub use repository::{Repository, Source};
