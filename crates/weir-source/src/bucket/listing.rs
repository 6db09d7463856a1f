//! The objects that a source takes of a bucket.

use std::collections::{BTreeMap, HashSet};

use ring::digest::{Context, SHA256, digest};
use weir_auth::Limit;

use super::download;
use super::parse::Object;
use super::service::Service;
use super::source::Source;
use crate::error::fault;
use crate::memory::{Account, Loan};
use crate::net::Deadline;
use crate::snapshot::ignore::{self, KeyFilter};
use crate::snapshot::tree;
use crate::{Error, Limits, Result};

/// An entry beside its key and ETag, in a map that is half full.
const ENTRY_BYTES: u64 = 2 * size_of::<(String, Object)>() as u64 + 32;
/// As many as S3 allows, and as Azure's 1,024 characters can take.
const LONGEST_KEY: usize = 4096;
/// Pages may be empty, so the objects do not bound them.
const MOST_PAGES: usize = 100_000;

pub(super) struct Listing {
    pub(super) objects: BTreeMap<String, Object>,
    /// The `.sourceignore` at the root. It is among the files, and has no part in the revision.
    pub(super) ignore_file: Option<Vec<u8>>,
    memory: Loan,
}

impl Listing {
    pub(super) async fn read(
        service: &Service,
        source: &Source,
        limits: Limits,
        account: &Account,
        deadline: Deadline,
    ) -> Result<Self> {
        let mut listing = Self {
            objects: BTreeMap::new(),
            ignore_file: None,
            memory: account.loan(),
        };
        let read = listing.read_ignore_file(service, deadline).await;
        read.map_err(|error| error.context(format_args!("failed to get '{}'", ignore::FILE_NAME)))?;
        let own = crate::text(listing.ignore_file.as_deref().unwrap_or_default());
        let filter = KeyFilter::new([&own, &source.ignore], account)?;
        let (mut token, mut seen, mut bytes) = (None, HashSet::new(), 0_u64);
        loop {
            let page = service.page(&source.prefix, token.as_deref(), account, deadline);
            let (page, _room) = (page.await).map_err(|it| it.context("failed to list objects"))?;
            for (key, object) in page.objects {
                deadline.check()?;
                if key.len() > LONGEST_KEY {
                    return Err(Error::too_large(
                        "an object's name",
                        "name",
                        LONGEST_KEY as u64,
                    ));
                }
                if !key.ends_with('/') && key != ignore::FILE_NAME && !filter.ignores(&key) {
                    bytes = bytes.saturating_add(object.size);
                    listing.add(key, object)?;
                }
            }
            if bytes > limits.snapshot_bytes {
                return Err(Error::too_large(
                    "its content",
                    "snapshot",
                    limits.snapshot_bytes,
                ));
            }
            let Some(next) = page.next else {
                return Ok(listing);
            };
            if !seen.insert(digest(&SHA256, next.as_bytes()).as_ref().to_vec()) {
                return Err(fault!(InvalidData, "the listing's pages go in a circle"));
            } else if seen.len() >= MOST_PAGES {
                return Err(fault!(
                    TooLarge,
                    "the listing has more pages than the limit of {MOST_PAGES}"
                ));
            }
            token = Some(next);
        }
    }

    async fn read_ignore_file(&mut self, service: &Service, deadline: Deadline) -> Result<()> {
        let Some(opened) = service.open(ignore::FILE_NAME, None, deadline).await? else {
            return Ok(());
        };
        // UTF-16 takes twice the bytes.
        let (mut bytes, limit) = (Vec::new(), Limit("pattern", 2 * ignore::MOST_BYTES));
        let collect = |chunk: &[u8]| {
            self.memory.grow(4 * chunk.len() as u64)?;
            bytes.extend_from_slice(chunk);
            Ok(())
        };
        download::read_content(opened, limit, collect).await?;
        self.ignore_file = Some(bytes);
        Ok(())
    }

    fn add(&mut self, key: String, object: Object) -> Result<()> {
        // No URL can hold such a name, so it cannot even be asked for.
        if key.is_empty() || key.contains('\0') || key.split('/').any(|it| matches!(it, "." | ".."))
        {
            return Err(fault!(
                InvalidPath,
                "the object '{key}' has a name that is no safe path; rename it, or add it to 'ignore'"
            ));
        }
        if self.objects.len() as u64 >= tree::MOST_ENTRIES {
            return Err(tree::too_many());
        }
        self.memory
            .grow(ENTRY_BYTES + (key.len() + object.etag.len()) as u64)?;
        self.objects.insert(key, object);
        Ok(())
    }

    /// What the revision is, unless a download gives another ETag.
    pub(super) fn revision(&self) -> String {
        revision(
            self.objects
                .iter()
                .map(|(key, object)| (&**key, &*object.etag)),
        )
    }
}

/// Flux's revision of these keys, which are sorted, and their ETags.
pub(super) fn revision<'a>(objects: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut hash = Context::new(&SHA256);
    for (key, etag) in objects {
        [key, " ", etag, "\n"]
            .iter()
            .for_each(|part| hash.update(part.as_bytes()));
    }
    format!("sha256:{}", hex::encode(hash.finish()))
}
