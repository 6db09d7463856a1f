//! Buckets that are too large or change meanwhile, and servers that hang or lie.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use anyhow::Result;
use weir_e2e::net::{Front, Listener, Response, http_handler};
use weir_source::Limits;

use super::s3::{MINIO, bucket};
use super::{Bed, downloads, revision};
use crate::{assert_fails, paths};

const LIST: &str = "list-type=2";

/// Answers with `response` wherever the request's target has `part`.
fn answer(front: &Front, part: &'static str, response: Response) {
    front.intercept(move |request| request.target.contains(part).then(|| response.clone()));
}

fn page(content: &str) -> Response {
    Response::new(
        200,
        format!("<ListBucketResult>{content}</ListBucketResult>"),
    )
}

#[test]
fn a_broken_listing_never_passes_for_fewer_files() -> Result<()> {
    let (bed, (source, front)) = (Bed::new()?, bucket(&["a.yaml"])?);
    let good = bed.fetch(&source)?;
    let more = "<IsTruncated>true</IsTruncated>";
    for (response, cause) in [
        (Response::new(200, ""), "not the expected XML"),
        (
            Response::new(200, "<html>Sign in</html>"),
            "not the expected XML",
        ),
        (
            Response::new(200, "<ListBucketResult><Name>a</Name>"),
            "not the expected XML",
        ),
        (page(&"<a>".repeat(100_000)), "not the expected XML"),
        (page("<Contents><Size>1</Size></Contents>"), "has no name"),
        (page(more), "cut short"),
        (
            page(&format!(
                "{more}<NextContinuationToken>1</NextContinuationToken>"
            )),
            "in a circle",
        ),
    ] {
        answer(&front, LIST, response);
        assert_fails!(bed.fetch(&source), InvalidData, cause);
    }
    answer(&front, LIST, page(&" ".repeat(9 << 20)));
    assert_fails!(bed.fetch(&source), TooLarge, "limit of 8 MiB");

    front.intercept(|_| None);
    front.take_requests();
    assert_eq!(bed.fetch(&source)?.snapshot.id(), good.snapshot.id());
    assert!(downloads(&front).is_empty());
    Ok(())
}

#[test]
fn a_download_must_agree_with_the_listing() -> Result<()> {
    let (bed, (source, front)) = (Bed::new()?, bucket(&["b.yaml"])?);
    let etag = MINIO.put(&source.bucket, "a.yaml", "whole")?;
    for body in ["half", "whole and more"] {
        answer(
            &front,
            "a.yaml",
            Response::new(200, body).with_header("etag", &etag),
        );
        assert_fails!(
            bed.fetch(&source),
            InvalidData,
            "'a.yaml': it does not have the 5 bytes"
        );
    }
    answer(&front, "a.yaml", Response::new(200, "whole"));
    assert_fails!(bed.fetch(&source), InvalidData, "no ETag");
    answer(
        &front,
        "a.yaml",
        Response::new(404, "<Error><Code>NoSuchKey</Code></Error>"),
    );
    assert_fails!(
        bed.fetch(&source),
        NotFound,
        "'a.yaml' is listed, but is not found"
    );
    answer(
        &front,
        ".sourceignore",
        Response::new(404, "a proxy's page"),
    );
    assert_fails!(
        bed.fetch(&source),
        NotFound,
        "failed to get '.sourceignore'"
    );
    Ok(())
}

#[test]
fn objects_that_change_or_vanish_meanwhile_amend_the_revision() -> Result<()> {
    let (bed, (source, front)) = (Bed::new()?, bucket(&["a.yaml", "b.yaml"])?);
    let (name, etag) = (source.bucket.clone(), Arc::new(Mutex::new(String::new())));
    let written = etag.clone();
    front.intercept(move |request| {
        if request.target.ends_with("a.yaml") {
            *written.lock().unwrap() = MINIO.put(&name, "a.yaml", "longer than before").unwrap();
        } else if request.target.ends_with("b.yaml") {
            MINIO.delete(&name, "b.yaml").unwrap();
        }
        None
    });
    let content = bed.fetch(&source)?;
    assert_eq!(
        content.revision,
        revision(&[("a.yaml", etag.lock().unwrap().clone())].into())
    );
    assert_eq!((&*paths(&content.snapshot)?, content.files), ("a.yaml", 1));
    assert_eq!(content.snapshot.read("a.yaml")?, b"longer than before");
    Ok(())
}

#[test]
fn a_hanging_download_costs_only_that_fetch_and_what_arrived_is_kept() -> Result<()> {
    let (bed, (mut source, front)) = (Bed::new()?, bucket(&["a.yaml"])?);
    let (other, _other_front) = bucket(&["other.yaml"])?;
    bed.fetch(&source)?;
    for key in ["b.yaml", "c.yaml"] {
        MINIO.put(&source.bucket, key, key)?;
    }
    let (gate, has_hung) = (Arc::new(Barrier::new(2)), AtomicBool::new(false));
    let held = gate.clone();
    front.intercept(move |request| {
        let hangs = request.target.ends_with("c.yaml") && !has_hung.swap(true, SeqCst);
        hangs.then(|| {
            held.wait();
            held.wait();
            Response::new(500, "")
        })
    });
    source.timeout = Duration::from_secs(5);
    std::thread::scope(|scope| {
        let hanging = scope.spawn(|| bed.fetch(&source));
        gate.wait();
        assert_eq!(bed.fetch_as("other", &other).unwrap().files, 1);
        assert_fails!(hanging.join().unwrap(), TimedOut, "timed out");
        gate.wait();
    });
    assert_eq!(downloads(&front), ["a.yaml", "b.yaml"]);
    source.timeout = Duration::from_secs(60);
    assert_eq!(bed.fetch(&source)?.snapshot.read("b.yaml")?, b"b.yaml");
    assert_eq!(downloads(&front), ["c.yaml"]);
    Ok(())
}

#[test]
fn each_answer_about_the_region_is_understood() -> Result<()> {
    let (source, front) = bucket(&[])?;
    let located = |region| {
        Response::new(
            200,
            format!("<LocationConstraint>{region}</LocationConstraint>"),
        )
    };
    let refused = Response::new(403, "<Error><Code>AccessDenied</Code></Error>");
    for (response, region) in [
        (located(""), "us-east-1"),
        (located("EU"), "eu-west-1"),
        (located("group:placement"), "group:placement"),
        (page(&" ".repeat(100_000)), "us-east-1"),
        (
            refused
                .clone()
                .with_header("x-amz-bucket-region", "ap-south-2"),
            "ap-south-2",
        ),
        (refused, "us-east-1"),
    ] {
        front.intercept(move |request| {
            let is_in_region = request
                .header("authorization")
                .contains(&format!("/{region}/s3/"));
            Some(match &request.target {
                target if target.contains("location") => response.clone(),
                target if target.contains(LIST) && is_in_region => page(""),
                _ => Response::new(404, "<Error><Code>NoSuchKey</Code></Error>"),
            })
        });
        assert_eq!(
            Bed::new()?.fetch(&source).map(|it| it.files),
            Ok(0),
            "{region}"
        );
    }
    Ok(())
}

#[test]
fn a_busy_server_is_asked_again() -> Result<()> {
    let ((source, front), is_over) = (bucket(&["a.yaml"])?, AtomicBool::new(false));
    front.intercept(move |request| {
        let is_busy = request.target.ends_with("a.yaml") && !is_over.swap(true, SeqCst);
        is_busy.then(|| Response::new(503, "").with_header("retry-after", "0"))
    });
    assert_eq!(Bed::new()?.fetch(&source)?.files, 1);
    Ok(())
}

#[test]
fn a_redirect_takes_no_signature_to_another_server() -> Result<()> {
    let (source, front) = bucket(&["a.yaml"])?;
    let elsewhere = Listener::start(http_handler(|request| {
        let names = request
            .headers
            .keys()
            .filter(|it| it.starts_with("x-amz") || *it == "authorization");
        Ok(Response::new(200, names.count().to_string()).with_header("etag", "other"))
    }))?;
    let location = format!("http://{}/", elsewhere.address());
    answer(
        &front,
        "a.yaml",
        Response::new(307, "").with_header("location", &location),
    );
    assert_eq!(Bed::new()?.fetch(&source)?.snapshot.read("a.yaml")?, b"0");
    Ok(())
}

#[test]
fn a_bucket_past_a_limit_is_refused_before_any_download() -> Result<()> {
    let (mut source, front) = bucket(&["a.yaml"])?;
    MINIO.put(&source.bucket, "large.yaml", vec![b'#'; 2 << 20])?;
    let bed = Bed::within(Limits {
        snapshot_bytes: 1 << 20,
        memory_bytes: 4 << 20,
        ..Limits::default()
    })?;
    assert_fails!(bed.fetch(&source), TooLarge, "snapshot size limit of 1 MiB");
    assert!(downloads(&front).is_empty());
    source.ignore = "large.yaml".into();
    assert_eq!(bed.fetch(&source)?.files, 1);

    let pages = AtomicUsize::new(0);
    front.intercept(move |request| {
        let number = pages.fetch_add(1, SeqCst);
        let object =
            |index| format!("<Contents><Key>{number}/{index}</Key><Size>0</Size></Contents>");
        let more = format!(
            "<IsTruncated>true</IsTruncated><NextContinuationToken>{number}</NextContinuationToken>"
        );
        request
            .target
            .contains(LIST)
            .then(|| page(&(more + &String::from_iter((0..1000).map(object)))))
    });
    assert_fails!(bed.fetch(&source), TooLarge, "more memory than the limit");
    Ok(())
}
