//! Reading an answer.

use reqwest::Response;

use super::retry::retry_after;
use crate::error::fault;
use crate::{Error, Limit};

/// Turns any status but success into an error. `is_authorized` says whether a credential was sent.
pub fn success(response: &Response, is_authorized: bool) -> Result<(), Error> {
    let status = response.status();
    let mut error = match status.as_u16() {
        200..300 => return Ok(()),
        401 if !is_authorized => fault!(Refused, "authentication required ({status})"),
        401 | 403 => fault!(Refused, "authorization failed ({status})"),
        407 => fault!(Refused, "the proxy refused its credentials ({status})"),
        404 => fault!(NotFound, "not found ({status})"),
        400 => fault!(InvalidData, "the server answered {status}"),
        _ => fault!(Unreachable, "the server answered {status}"),
    };
    error.retry_after = retry_after(response);
    Err(error)
}

/// Passes on a body's chunks, and fails as soon as it is known to pass `limit`.
pub async fn read_body<E: From<Error>>(
    mut response: Response,
    limit: Limit,
    mut sink: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let too_large = || limit.passed_by("the response");
    let Limit(_, mut left) = limit;
    if response
        .content_length()
        .is_some_and(|length| length > left)
    {
        return Err(too_large().into());
    }
    while let Some(chunk) = response.chunk().await.map_err(Error::from)? {
        left = left.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
        sink(&chunk)?;
    }
    Ok(())
}

/// A whole body, for a `limit` so low that no budget need count it.
pub async fn read_to_vec(response: Response, limit: Limit) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    let collect = |chunk: &[u8]| {
        body.extend_from_slice(chunk);
        Ok::<_, Error>(())
    };
    read_body(response, limit, collect).await?;
    Ok(body)
}
