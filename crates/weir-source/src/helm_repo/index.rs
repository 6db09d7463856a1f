//! A repository's index, and look-ups in it.

use std::io::{self, BufWriter};
use std::sync::Arc;

use weir_object::semver::{Range, Version};

use super::parse::{self, Charts, Listed, ParseError};
use crate::error::fault;
use crate::memory::Loan;
use crate::net::Deadline;
use crate::store::Store;
use crate::{Blob, Error, Result};

/// What the allocator and a map add to a text.
const OVERHEAD_BYTES: usize = 48;

/// A parsed index. Clones are cheap, and share it.
#[derive(Clone)]
pub struct Index(Arc<Parsed>);

struct Parsed {
    revision: String,
    json: Blob,
    charts: Charts,
    _memory: Loan,
}

/// One version of a chart, as an index lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The chart's name. It holds no `/`, and is not `.` or `..`.
    pub name: String,
    /// The version, as it is written there.
    pub version: String,
    /// The first of `urls`, which may be relative, or nothing.
    pub url: String,
    /// `sha256:<hex>` of the package, if the index gives that.
    pub digest: Option<String>,
}

impl Index {
    pub(super) fn parse(file: &Blob, store: &Store, deadline: Deadline) -> Result<Self> {
        let account = store.budget.account();
        let _room = account.borrow_by(parse::memory_for(file.size() as usize) as u64, deadline)?;
        let output = || {
            Ok(BufWriter::with_capacity(
                64 << 10,
                store.writer().map_err(io::Error::other)?,
            ))
        };
        let parsed = parse::parse(&file.read(store.limits.index_bytes)?, output);
        let (charts, json) = parsed.map_err(|error| match error {
            ParseError::Invalid(cause) => fault!(InvalidIndex, "{cause}"),
            ParseError::TooLarge(cause) => fault!(TooLarge, "{cause}"),
            ParseError::Output(cause) => Error::storage(cause),
        })?;
        let text = |its: &Listed| {
            its.name.as_deref().map_or(0, str::len) + its.version.len() + its.url.len()
        };
        let versions = charts
            .values()
            .flat_map(|chart| &chart.versions)
            .map(|its| size_of::<Listed>() + text(its));
        let sizes = versions.chain(charts.keys().map(|name| name.len()));
        Ok(Self(Arc::new(Parsed {
            _memory: account.keep(sizes.map(|size| (size + OVERHEAD_BYTES) as u64).sum())?,
            revision: file.digest().into(),
            json: json.into_inner().map_err(Error::storage)?.finish(),
            charts,
        })))
    }

    /// Flux's name for it: `sha256:<hex>` of the file as the server has it.
    pub fn revision(&self) -> &str {
        &self.0.revision
    }

    /// The artifact: the index as JSON, which Helm and Flux read. Its digest is not the revision.
    pub fn json(&self) -> &Blob {
        &self.0.json
    }

    /// The entry whose version is spelt just so, or else the highest in the range `version`, and
    /// of equal ones the latest. The empty range is `*`, which leaves out pre-releases.
    ///
    /// A missing chart or version is [`NoMatchingVersion`](crate::ErrorKind).
    pub fn find(&self, chart: &str, version: &str) -> Result<Entry> {
        let listed = self.0.charts.get(chart);
        let listed = listed.ok_or_else(|| {
            fault!(
                NoMatchingVersion,
                "no chart name found: the index has no '{chart}'"
            )
        })?;
        let missing = || {
            let note = match listed.invalid {
                0 => String::new(),
                count => format!(
                    "; left out for an invalid name, version, type or dependency: {count} of its entries"
                ),
            };
            fault!(
                NoMatchingVersion,
                "no '{chart}' chart with version matching '{version}' found{note}"
            )
        };
        let exact = listed
            .versions
            .iter()
            .rev()
            .filter(|its| *its.version == *version);
        let found = match exact.max_by_key(|its| its.created) {
            Some(found) => found,
            None => highest(&listed.versions, version)?.ok_or_else(missing)?,
        };
        Ok(Entry {
            name: found.name.as_deref().unwrap_or(chart).into(),
            version: found.version.to_string(),
            url: found.url.to_string(),
            digest: found
                .digest
                .map(|digest| format!("sha256:{}", hex::encode(digest))),
        })
    }
}

fn highest<'a>(listed: &'a [Listed], range: &str) -> Result<Option<&'a Listed>> {
    let range = Range::parse(if range.is_empty() { "*" } else { range });
    let range = range.map_err(|error| fault!(InvalidReference, "semver parse error: {error}"))?;
    let versions = listed
        .iter()
        .rev()
        .filter_map(|its| Some((Version::from_tag(&its.version)?, its)));
    let in_range = versions.filter(|(version, _)| range.contains(version));
    let found =
        in_range.max_by(|(a, first), (b, second)| (a, first.created).cmp(&(b, second.created)));
    Ok(found.map(|(_, its)| its))
}

impl std::fmt::Debug for Index {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Index({})", self.revision())
    }
}
