//! Buckets in S3, Google Cloud Storage and Azure Blob Storage.
//!
//! [`Cache::bucket`](crate::Cache::bucket) lists a [`Source`], and downloads the objects that are
//! new or changed since it last did:
//!
//! ```no_run
//! # use weir_source::{Cache, bucket};
//! # fn run(cache: &Cache) -> Result<(), weir_source::Error> {
//! let source = bucket::Source::new(bucket::Provider::Generic, "minio.example:9000", "manifests");
//! let content = cache.bucket("Bucket/default/app", &source)?;
//! println!("{}: {}", content.revision, content.files);
//! # Ok(()) }
//! ```
//!
//! Every call lists the bucket with its own credential. Sources share downloads only if they are
//! equal in all but their timeouts. Credentials come from the source's Secret, or without one from
//! its identity, and from nowhere else.

mod azure;
mod download;
mod fetch;
mod gcs;
mod listing;
mod mirror;
mod parse;
mod s3;
mod service;
mod source;
mod wire;

pub(crate) use fetch::Buckets;
pub use fetch::Content;
pub use source::{Provider, Source, Sts, StsProvider};
