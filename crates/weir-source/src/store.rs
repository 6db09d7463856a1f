//! What every download draws on.

use std::sync::Arc;

use reqwest::Response;
use weir_auth::{Limit, Tokens, http};

use crate::artifact::{self, BlobWriter, Links, Unpacked};
use crate::folder::Folder;
use crate::memory::Budget;
use crate::{Blob, Limits, Result};

/// A cache's disk, memory, limits and tokens.
#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) folder: Arc<Folder>,
    pub(crate) limits: Limits,
    pub(crate) budget: Arc<Budget>,
    pub(crate) tokens: Arc<Tokens>,
}

impl Store {
    pub(crate) fn writer(&self) -> Result<BlobWriter> {
        BlobWriter::new(&self.folder)
    }

    /// Streams a body to disk, so that only bytes with the right digest need ever be parsed.
    pub(crate) async fn save(&self, response: Response, limit: Limit) -> Result<Blob> {
        let mut writer = self.writer()?;
        http::read_body(response, limit, |chunk| writer.append(chunk)).await?;
        Ok(writer.finish())
    }

    pub(crate) fn unpack(&self, tarball: &Blob, links: Links) -> Result<Unpacked> {
        let (spool, account) = (self.folder.spool()?, self.budget.account());
        artifact::unpack(tarball.reader(), links, spool, self.limits, &account)
    }
}
