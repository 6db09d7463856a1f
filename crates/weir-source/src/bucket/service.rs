//! The two things that every storage service does: list objects, and give one.

use super::azure::Azure;
use super::gcs::Gcs;
use super::parse::{self, Object, Page};
use super::s3::{self, S3};
use super::source::{Provider, Source, StsProvider};
use super::wire::{self, Opened};
use crate::Result;
use crate::error::fault;
use crate::memory::{Account, Loan};
use crate::net::Deadline;
use crate::store::Store;

/// The body as it grows, and the objects that are parsed from it.
const PAGE_EXPANSION: u64 = 6;

/// One bucket, with the credential for it.
pub(super) enum Service {
    S3(S3),
    Gcs(Gcs),
    Azure(Azure),
}

impl Service {
    /// Checks the source and its Secrets. Only S3 may make requests here, for keys and the region.
    pub(super) async fn connect(
        source: &Source,
        session: &s3::Session,
        store: &Store,
        deadline: Deadline,
    ) -> Result<Self> {
        match (source.provider, source.sts.as_ref().map(|sts| sts.provider)) {
            (Provider::Gcp, _) => Gcs::new(source, store).map(Self::Gcs),
            (Provider::Azure, _) => Azure::new(source, store).map(Self::Azure),
            (Provider::Generic, Some(StsProvider::Aws))
            | (Provider::Aws, Some(StsProvider::Ldap)) => Err(fault!(
                InvalidProvider,
                "the STS provider must be 'aws' for the provider 'aws', and 'ldap' for 'generic'"
            )),
            _ => S3::connect(source, session, deadline).await.map(Self::S3),
        }
    }

    /// The page that `token` asks for, or the first, and the memory that it takes.
    pub(super) async fn page(
        &self,
        prefix: &str,
        token: Option<&str>,
        account: &Account,
        deadline: Deadline,
    ) -> Result<(Page, Loan)> {
        let (response, parse): (_, fn(&[u8]) -> _) = match self {
            Self::S3(s3) => (s3.list(prefix, token, deadline).await?, parse::s3_page),
            Self::Gcs(gcs) => (gcs.list(prefix, token, deadline).await?, parse::gcs_page),
            Self::Azure(azure) => (
                azure.list(prefix, token, deadline).await?,
                parse::azure_page,
            ),
        };
        let body = wire::load(response, wire::PAGE, PAGE_EXPANSION, account).await?;
        Ok((parse(&body.bytes).map_err(wire::invalid)?, body._room))
    }

    /// Begins a download, unless the object is gone. `listed` is its entry, if it was listed.
    pub(super) async fn open(
        &self,
        key: &str,
        listed: Option<&Object>,
        deadline: Deadline,
    ) -> Result<Option<Opened>> {
        match self {
            Self::S3(s3) => s3.open(key, deadline).await,
            Self::Gcs(gcs) => gcs.open(key, listed, deadline).await,
            Self::Azure(azure) => azure.open(key, deadline).await,
        }
    }
}
