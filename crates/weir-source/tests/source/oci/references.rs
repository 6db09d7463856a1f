//! Tags, digests and ranges.

use anyhow::Result;
use serde_json::json;
use weir_e2e::net::{Gate, Response};
use weir_source::Error;
use weir_source::oci::{Reference, Target};

use super::{Bed, FLUX_LAYER, manifest};
use crate::assert_fails;

fn select(bed: &Bed, range: &str, filter: &str, media_type: Option<&str>) -> Result<Target, Error> {
    let reference = Reference {
        semver: Some(range.into()),
        semver_filter: Some(filter.into()),
        tag: Some("unused".into()),
        digest: Some(String::new()),
    };
    bed.cache
        .registry("app", &bed.source())?
        .select(&reference, media_type)
}

fn tag(name: &str) -> Target {
    Target::Tag(name.into())
}

#[test]
fn a_range_takes_the_highest_tag_that_its_filter_lets_through() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    for name in [
        "1.2.0",
        "v1.10.0",
        "1.11",
        "1.12.0_build",
        "2.0.0-beta.1",
        "2.0.0-rc.1",
        "latest",
    ] {
        bed.put(name, &[(FLUX_LAYER, b"")])?;
    }
    let helm = Some("application/vnd.cncf.helm.chart.content.v1.tar+gzip");
    assert_eq!(select(&bed, "*", "", None)?, tag("v1.10.0"));
    assert_eq!(select(&bed, "*", "", helm)?, tag("1.12.0_build"));
    assert_eq!(select(&bed, ">=1.0.0-0", "", None)?, tag("2.0.0-rc.1"));
    assert_eq!(
        select(&bed, ">=1.0.0-0", r"beta\.\d", None)?,
        tag("2.0.0-beta.1")
    );
    assert_fails!(
        select(&bed, "3.x", "", None),
        NoMatchingVersion,
        "no match found for semver: 3.x"
    );
    assert_fails!(
        select(&bed, "new", "", None),
        InvalidReference,
        "not a range"
    );
    assert_fails!(
        select(&bed, "*", "(", None),
        InvalidReference,
        "semverFilter"
    );
    Ok(())
}

#[test]
fn a_list_that_is_cut_with_no_link_is_continued() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    for patch in 1000..=2000 {
        bed.registry
            .put_manifest("team/app", &format!("1.0.{patch}"), &manifest(&[]))?;
    }
    assert_eq!(select(&bed, "*", "", None)?, tag("1.0.2000"));
    Ok(())
}

#[test]
fn links_are_followed_on_the_registry_itself() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let elsewhere = bed.registry.address();
    bed.front.intercept(move |request| {
        let (tags, next) = match request.target.split_once('?')?.1 {
            "n=1000" => (json!(["1.0.0"]), "/v2/team/app/tags/list?page=2".into()),
            "page=2" => (
                json!(null),
                format!("http://{elsewhere}/v2/team/app/tags/list?page=3"),
            ),
            _ => (json!(["1.2.0", "1.1.0"]), "?page=3".into()),
        };
        let page = Response::new(200, json!({"tags": tags}).to_string());
        Some(page.with_header(
            "link",
            &format!(r#"<?page=0>; rel="prev", <{next}>; rel="next""#),
        ))
    });
    assert_eq!(select(&bed, "*", "", None)?, tag("1.2.0"));
    Ok(())
}

#[test]
fn a_digest_wins_and_needs_no_request_to_resolve() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let digest = bed.put("latest", &[(FLUX_LAYER, b"")])?;
    let registry = bed.cache.registry("app", &bed.source())?;
    let reference = Reference {
        digest: Some(digest.clone()),
        semver: Some("*".into()),
        ..Reference::default()
    };
    assert_eq!(
        registry
            .resolve(&registry.select(&reference, None)?)?
            .revision,
        digest
    );
    assert_fails!(
        registry.resolve(&Target::Digest("sha256:abc".into())),
        InvalidReference,
        "not a digest"
    );
    assert_fails!(
        registry.resolve(&tag("../../other")),
        InvalidReference,
        "not a tag"
    );
    assert_fails!(
        registry.pull("latest", None),
        InvalidReference,
        "not a digest"
    );
    assert!(bed.requests().is_empty());

    assert_fails!(
        registry.resolve(&tag("absent")),
        NotFound,
        "MANIFEST_UNKNOWN"
    );
    bed.front
        .intercept(|request| (request.method == "HEAD").then(|| Response::new(405, "")));
    assert_eq!(registry.resolve(&tag("latest"))?.digest, digest);
    Ok(())
}
