//! One fetch of a bucket: list, compare, download.

use std::sync::OnceLock;
use std::time::Duration;

use super::listing::Listing;
use super::mirror::Mirror;
use super::s3::Session;
use super::service::Service;
use super::source::Source;
use crate::error::fault;
use crate::memory::Account;
use crate::net::Deadline;
use crate::shared::{Hold, Shared, Turns, turn};
use crate::store::Store;
use crate::{Error, ErrorKind, Result, Snapshot};

/// How often a bucket is listed in one fetch, if objects vanish before they are downloaded.
const MOST_LISTINGS: usize = 3;

/// A bucket at one revision.
#[derive(Clone, Debug)]
pub struct Content {
    /// Flux's: `sha256:<hex>` of the objects' keys and ETags.
    pub revision: String,
    /// The number of objects in the revision, which Flux's event reports.
    pub files: usize,
    /// Those objects, and the bucket's `.sourceignore`. Ignore rules have been applied.
    pub snapshot: Snapshot,
}

/// What is known of each bucket, under the whole of the source that fetched it.
#[derive(Default)]
pub(crate) struct Buckets(Shared<Source, Known>);

#[derive(Default)]
struct Known {
    account: OnceLock<Account>,
    session: Session,
    /// With the latest content, whose index equal sources share too.
    mirror: Turns<(Mirror, Option<Content>)>,
}

impl Buckets {
    pub(crate) fn fetch(&self, source: &Source, store: &Store, hold: Hold) -> Result<Content> {
        let known = self.0.get(Source {
            timeout: Duration::ZERO,
            ..source.clone()
        });
        hold.keep("bucket", &known);
        let mut content = known.fetch(source, store);
        // S3 has many answers for keys that have ended, with the status 400 or 403.
        let is_refusal =
            |error: &Error| matches!(error.kind(), ErrorKind::Refused | ErrorKind::InvalidData);
        if content.as_ref().is_err_and(is_refusal) && known.session.discard_keys() {
            content = known.fetch(source, store);
        }
        content.map_err(|mut error| {
            known.session.end();
            if let Some((cloud, identity)) = source.acting() {
                error = error.blaming(identity.on(cloud), cloud.right_to_read());
            }
            error.context(format_args!("bucket '{}'", source.bucket))
        })
    }
}

impl Known {
    fn fetch(&self, source: &Source, store: &Store) -> Result<Content> {
        let account = self.account.get_or_init(|| store.budget.account());
        let deadline = Deadline::after(source.timeout);
        let service = deadline.run(Service::connect(source, &self.session, store, deadline))?;
        let list = |deadline: Deadline| {
            deadline.run(Listing::read(
                &service,
                source,
                store.limits,
                account,
                deadline,
            ))
        };
        let mut listing = list(deadline)?;
        let deadline = Deadline::after(source.timeout);
        let mut state = turn(&self.mirror, deadline)?;
        let (mirror, latest) = match &mut *state {
            Some(state) => state,
            none => none.insert((Mirror::new(account)?, None)),
        };
        if let Some(content) = latest
            .as_ref()
            .filter(|it| it.revision == listing.revision())
        {
            return Ok(content.clone());
        }
        // A file that is left out gets its objects pruned, so only a listing may leave it out.
        for listings in 1.. {
            mirror.update(&listing, &service, store, deadline)?;
            match mirror.missing(&listing) {
                None => break,
                Some(key) if listings == MOST_LISTINGS => {
                    return Err(fault!(
                        NotFound,
                        "the object '{key}' is listed, but is not found"
                    ));
                }
                Some(_) => listing = list(deadline)?,
            }
        }
        let revision = mirror.revision();
        *latest = None;
        let content = Content {
            revision,
            files: listing.objects.len(),
            snapshot: mirror.snapshot(listing.ignore_file.as_deref(), store)?,
        };
        Ok(latest.insert(content).clone())
    }
}
