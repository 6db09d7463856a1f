//! Artifacts and Helm charts in OCI registries.
//!
//! [`Cache::registry`](crate::Cache::registry) turns a [`Source`] into a [`Registry`], with no
//! request. Each step after that blocks, and ends by the source's timeout:
//!
//! ```no_run
//! # use weir_source::{Cache, oci};
//! # fn run(cache: &Cache, reference: &oci::Reference) -> Result<(), weir_source::Error> {
//! let source = oci::Source::new("oci://registry.example/team/app");
//! let registry = cache.registry("OCIRepository/default/app", &source)?;
//! let target = registry.select(reference, None)?; // Lists tags, for a range.
//! let resolved = registry.resolve(&target)?; // One HEAD, for a tag.
//! // Stop here if `resolved.revision` is known. Else call `registry.verify`, and then:
//! let layer = registry.pull(&resolved.digest, None)?;
//! let files = layer.extract(None)?.snapshot; // Or publish `layer.blob()` as it is.
//! # Ok(()) }
//! ```
//!
//! For a chart the steps are [`Cache::chart_registry`](crate::Cache::chart_registry),
//! [`Registry::select_chart`], [`Registry::resolve`] and [`Registry::pull_chart`].
//!
//! Sources share connections, challenges, tokens and downloads where all that these depend on is
//! equal, credentials included.

mod layer;
mod parse;
mod pull;
mod registry;
mod session;
mod sign_in;
mod signatures;
mod source;
mod tags;

pub use layer::{Extracted, Layer};
pub(crate) use registry::Registries;
pub use registry::{Registry, Resolved};
pub use source::{Credentials, Reference, Source, Target};
pub use weir_auth::Login;
pub use weir_cloud::ACCOUNT_TOKEN;
pub use weir_signature::{Error as VerificationError, Identity, Policy, Provider, Verdict};
