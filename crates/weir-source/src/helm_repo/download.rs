//! A conditional, compressed download.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use flate2::read::MultiGzDecoder;
use reqwest::StatusCode;
use reqwest::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, DATE, ETAG, HeaderMap, HeaderName, HeaderValue,
    IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
};
use weir_auth::Limit;
use weir_auth::http::{self, Request};

use crate::error::fault;
use crate::net::Deadline;
use crate::store::Store;
use crate::{Blob, Error, Result};

/// A server that goes by a file's time and size misses some changes, such as a rollback.
const CONDITION_LIFE: Duration = Duration::from_hours(1);

/// The header that asks whether a file has changed.
#[derive(Clone)]
pub(super) struct Condition {
    name: HeaderName,
    value: HeaderValue,
    since: Instant,
}

impl Condition {
    fn of(headers: &HeaderMap) -> Option<Self> {
        let modified = headers.get(LAST_MODIFIED);
        // A file may change again within the second of its time, and so of an ETag made from that.
        if modified.is_some() && modified == headers.get(DATE) {
            return None;
        }
        let by_tag = headers.get(ETAG).map(|tag| (IF_NONE_MATCH, tag));
        let (name, value) = by_tag.or(modified.map(|time| (IF_MODIFIED_SINCE, time)))?;
        Some(Self {
            name,
            value: value.clone(),
            since: Instant::now(),
        })
    }
}

/// The file, and the condition for the next time; or `None` if it has not changed.
pub(super) fn if_changed(
    mut request: Request,
    is_authorized: bool,
    condition: Option<&Condition>,
    store: &Store,
    deadline: Deadline,
) -> Result<Option<(Blob, Option<Condition>)>> {
    let condition = condition.filter(|its| its.since.elapsed() < CONDITION_LIFE);
    if let Some(Condition { name, value, .. }) = condition {
        request = request.header(name.clone(), value.clone());
    }
    let response = deadline.run(request.fixed_header(ACCEPT_ENCODING, "gzip").answer())?;
    if condition.is_some() && response.status() == StatusCode::NOT_MODIFIED {
        return Ok(None);
    }
    http::success(&response, is_authorized)?;
    let next = Condition::of(response.headers());
    let encoding = response.headers().get(CONTENT_ENCODING);
    let is_gzip = encoding.is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"gzip"));
    let limit = Limit("index", store.limits.index_bytes);
    let mut file = deadline.run(store.save(response, limit))?;
    if is_gzip {
        file = inflate(&file, limit, store)?;
    }
    Ok(Some((file, next)))
}

fn inflate(file: &Blob, limit: Limit, store: &Store) -> Result<Blob> {
    let (mut input, mut output) = (MultiGzDecoder::new(file.reader()), store.writer()?);
    let invalid = |error: io::Error| fault!(InvalidData, "the response is not valid gzip: {error}");
    let mut buffer = vec![0; 64 << 10];
    while let length @ 1.. = input.read(&mut buffer).map_err(invalid)? {
        if output.size() + length as u64 > limit.1 {
            return Err(Error::from(limit.passed_by("the response")));
        }
        output.append(&buffer[..length])?;
    }
    Ok(output.finish())
}
