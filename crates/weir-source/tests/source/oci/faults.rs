//! A registry that misbehaves costs only that fetch.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tar::EntryType::Regular;
use weir_e2e::net::{Gate, Listener, Response};
use weir_source::Limits;
use weir_source::oci::Source;

use super::{Bed, FLUX_LAYER, manifest, tarball};
use crate::assert_fails;

/// Answers each GET whose path holds `part` with `response`.
fn answer(bed: &Bed, part: &'static str, response: Response) {
    bed.front.intercept(move |request| {
        (request.method == "GET" && request.target.contains(part)).then(|| response.clone())
    });
}

#[test]
fn content_that_is_not_what_its_digest_says_is_refused() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    bed.put("latest", &[(FLUX_LAYER, b"genuine")])?;
    let other = manifest(&[(FLUX_LAYER, b"changed")]).to_string();
    for (part, body, expected) in [
        ("blobs", "changed", "doesn't match"),
        ("blobs", "genuin", "doesn't match"),
        ("blobs", "genuine and more", "longer than the 7 bytes"),
        ("manifests", &other, "the manifest does not have its digest"),
    ] {
        answer(&bed, part, Response::new(200, body));
        assert_fails!(bed.pull("app", &bed.source()), DigestMismatch, expected);
    }
    bed.front.intercept(|_| None);
    assert_eq!(bed.pull("app", &bed.source())?.blob().read(7)?, b"genuine");
    Ok(())
}

#[test]
fn a_blob_that_stalls_or_breaks_off_fails_and_the_next_pull_succeeds() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    bed.put("latest", &[(FLUX_LAYER, b"genuine")])?;
    let redirect_to_half = |stalls: bool| -> Result<_> {
        let storage = Listener::start(Arc::new(move |mut stream| {
            let _request = stream.read(&mut [0; 4096])?;
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 7\r\n\r\ngen")?;
            let _end = stalls.then(|| stream.read(&mut [0]));
            Ok(())
        }))?;
        let location = format!("http://{}/?signature=hunter2", storage.address());
        answer(
            &bed,
            "blobs",
            Response::new(307, "").with_header("location", &location),
        );
        Ok(storage)
    };
    let _storage = redirect_to_half(false)?;
    let error = assert_fails!(
        bed.pull("app", &bed.source()),
        Unreachable,
        "failed to download the layer"
    );
    assert!(!error.to_string().contains("hunter2"), "{error}");
    let _storage = redirect_to_half(true)?;
    let hasty = Source {
        timeout: Duration::from_secs(1),
        ..bed.source()
    };
    assert_fails!(bed.pull("app", &hasty), TimedOut, "timed out after 1s");
    bed.front.intercept(|_| None);
    bed.pull("app", &bed.source())?;
    Ok(())
}

#[test]
fn a_rate_limit_is_passed_on_and_not_fought() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let busy = Response::new(429, "").with_header("retry-after", "600");
    bed.front
        .intercept(move |request| request.target.contains("manifests").then(|| busy.clone()));
    let error = assert_fails!(bed.pull("app", &bed.source()), Unreachable, "429");
    assert_eq!(error.retry_after(), Some(Duration::from_secs(600)));
    assert_eq!(
        bed.requests(),
        ["GET /v2/ 200", "HEAD manifests/latest 429"]
    );
    Ok(())
}

#[test]
fn what_passes_a_limit_is_refused() -> Result<()> {
    let limits = Limits {
        snapshot_bytes: 10_000,
        ..Limits::default()
    };
    let bed = Bed::with_limits(Gate::Open, limits)?;
    bed.put("latest", &[(FLUX_LAYER, &[0; 10_001])])?;
    assert_fails!(
        bed.pull("app", &bed.source()),
        TooLarge,
        "the layer is over"
    );
    assert!(!bed.requests().concat().contains("blobs"));
    bed.put(
        "latest",
        &[(
            FLUX_LAYER,
            &tarball(&[("a", Regular, &"0".repeat(10_001))])?,
        )],
    )?;
    assert_fails!(
        bed.pull("app", &bed.source())?.extract(None),
        TooLarge,
        "snapshot size limit"
    );
    bed.put("latest", &[])?;
    answer(
        &bed,
        "manifests",
        Response::new(200, vec![b' '; (4 << 20) + 1]),
    );
    assert_fails!(
        bed.pull("app", &bed.source()),
        TooLarge,
        "manifest size limit of 4 MiB"
    );
    Ok(())
}
