//! Layers, and what is published of them.

use std::io::Read;

use anyhow::Result;
use serde_json::json;
use tar::EntryType::{Link, Regular, Symlink};
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::net::Gate;
use weir_source::oci::{Reference, Source, Target};

use super::{Bed, FLUX_LAYER, MANIFEST, manifest, tarball};
use crate::{assert_fails, files, paths, sha256};

#[test]
fn what_flux_pushes_is_pulled_once_and_then_costs_one_head() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let digest = bed
        .registry
        .push("team/app:latest", &[("a.yaml", "one"), ("b/c.yaml", "two")])?;
    let registry = bed.cache.registry("app", &bed.source())?;
    let resolved = registry.resolve(&registry.select(&Reference::default(), None)?)?;
    assert_eq!(resolved.revision, format!("latest@{digest}"));
    let layer = registry.pull(&resolved.digest, None)?;
    assert_eq!(
        layer.annotations()["org.opencontainers.image.revision"],
        "main@sha1:0123abc"
    );
    let whole = layer.extract(None)?;
    assert_eq!(files(&whole.snapshot)?["b/c.yaml"], "two");
    assert_eq!(
        bed.cache.unpack(&whole.tarball.unwrap())?.id(),
        whole.snapshot.id()
    );
    let part = layer.extract(Some("/b"))?;
    assert_eq!(
        (&*paths(&part.snapshot)?, part.tarball.is_none()),
        ("a.yaml", true)
    );
    assert_eq!(
        bed.requests(),
        [
            "GET /v2/ 200",
            "HEAD manifests/latest 200",
            "GET manifests 200",
            "GET blobs 200"
        ]
    );

    drop((registry, layer));
    bed.pull("app", &bed.source())?;
    assert_eq!(bed.requests(), ["HEAD manifests/latest 200"]);
    bed.registry.push("team/app:latest", &[("new.yaml", "")])?;
    assert_eq!(
        paths(&bed.pull("app", &bed.source())?.files()?)?,
        "new.yaml"
    );
    Ok(())
}

#[test]
fn equal_requests_share_one_download_until_all_are_forgotten() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    bed.put("latest", &[(FLUX_LAYER, b"content")])?;
    let keys = ["a", "b", "c", "d", "e", "f"];
    let downloads = || {
        bed.requests()
            .iter()
            .filter(|line| line.contains("blobs"))
            .count()
    };
    std::thread::scope(|scope| {
        for key in keys {
            scope.spawn(|| bed.pull(key, &bed.source()).unwrap());
        }
    });
    assert_eq!(downloads(), 1);
    let blob = bed.pull("a", &bed.source())?.blob().clone();
    keys.iter().for_each(|key| bed.cache.forget(key));
    assert_eq!(
        bed.cache
            .held_memory()
            .load(std::sync::atomic::Ordering::SeqCst),
        0
    );
    bed.pull("a", &bed.source())?;
    assert_eq!(downloads(), 1);

    let mut streamed = String::new();
    blob.reader().read_to_string(&mut streamed)?;
    assert_eq!(
        (&*streamed, blob.size(), blob.digest()),
        ("content", 7, &*sha256("content"))
    );
    assert_fails!(blob.read(6), TooLarge, "6 bytes");
    assert_eq!(bed.cache.blob(&blob.read(7)?)?.digest(), blob.digest());
    Ok(())
}

#[test]
fn the_layer_is_the_first_of_its_type() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let digest = bed.put(
        "latest",
        &[("a", b"first"), ("b", b"second"), ("b", b"third")],
    )?;
    let registry = bed.cache.registry("app", &bed.source())?;
    for (media_type, expected) in [(None, "first"), (Some(""), "first"), (Some("b"), "second")] {
        assert_eq!(
            registry.pull(&digest, media_type)?.blob().read(10)?,
            expected.as_bytes()
        );
    }
    assert_fails!(
        registry.pull(&digest, Some("c")),
        InvalidLayer,
        "layer with media type 'c'"
    );
    assert_fails!(
        registry.pull(&digest, None)?.extract(None),
        InvalidLayer,
        "not a valid gzipped"
    );
    assert_fails!(
        registry.pull(&bed.put("empty", &[])?, None),
        InvalidLayer,
        "no layers"
    );
    Ok(())
}

#[test]
fn an_index_stands_for_its_linux_amd64_manifest() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let child = |architecture: &str| -> Result<_> {
        let layers = [(FLUX_LAYER, architecture.as_bytes())];
        bed.put(architecture, &layers)?;
        let mut manifest = manifest(&layers);
        manifest["annotations"] = json!({"for": architecture});
        let digest = bed
            .registry
            .put_manifest("team/app", architecture, &manifest)?;
        let platform = json!({"os": "linux", "architecture": architecture});
        Ok(
            json!({"mediaType": MANIFEST, "digest": digest, "size": manifest.to_string().len(), "platform": platform}),
        )
    };
    let index = |children| {
        let kind = "application/vnd.oci.image.index.v1+json";
        let index = json!({"schemaVersion": 2, "mediaType": kind, "manifests": children, "annotations": {"for": "all"}});
        bed.registry.put_manifest("team/app", "latest", &index)
    };
    let digest = index(vec![child("arm64")?, child("amd64")?])?;
    let registry = bed.cache.registry("app", &bed.source())?;
    assert_eq!(
        registry.resolve(&Target::Tag("latest".into()))?.digest,
        digest
    );
    let layer = registry.pull(&digest, None)?;
    assert_eq!(
        (&*layer.blob().read(10)?, &*layer.annotations()["for"]),
        (&b"amd64"[..], "amd64")
    );
    assert_fails!(
        registry.pull(&index(vec![child("arm64")?])?, None),
        InvalidLayer,
        "linux/amd64"
    );
    Ok(())
}

#[test]
fn extraction_drops_links_and_ignored_files_and_then_needs_a_new_tarball() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let extract = |extra| -> Result<_> {
        bed.put(
            "latest",
            &[(FLUX_LAYER, &tarball(&[("d/a", Regular, "text"), extra])?)],
        )?;
        let extracted = bed.pull("app", &bed.source())?.extract(None)?;
        assert!(extracted.tarball.is_none());
        Ok(extracted.snapshot)
    };
    assert_eq!(paths(&extract(("link", Symlink, "d/a"))?)?, "d/a");
    assert_eq!(files(&extract(("copy", Link, "./d/a"))?)?["copy"], "text");
    assert!(extract(("copy", Link, "absent")).is_err());
    assert_eq!(
        paths(&extract((".sourceignore", Regular, "d/"))?)?,
        ".sourceignore"
    );
    assert_eq!(paths(&extract(("logo.png", Regular, ""))?)?, "d/a");
    assert_eq!(
        paths(&bed.pull("app", &bed.source())?.files()?)?,
        "d/a logo.png"
    );
    Ok(())
}

#[test]
fn what_helm_pushes_is_found_by_version_or_range() -> Result<()> {
    let (bed, charts) = (Bed::new(Gate::Open)?, HelmRepo::start()?);
    for version in ["1.0.0", "1.1.0+build", "2.0.0-rc.1"] {
        bed.registry
            .push_chart("team", &charts.package("app", version, &[])?)?;
    }
    bed.put("v3.0.0", &[(FLUX_LAYER, b"not a chart")])?;
    let source = Source {
        url: format!("oci://{}/team/", bed.front.address()),
        ..bed.source()
    };
    let registry = bed.cache.chart_registry("app", &source, "app")?;
    for (wanted, expected) in [
        ("", "1.1.0+build"),
        ("1.0.x", "1.0.0"),
        ("1.1.0+build", "1.1.0+build"),
        (">=1.0.0-0", "2.0.0-rc.1"),
    ] {
        let (version, target) = registry.select_chart(wanted)?;
        assert_eq!(version, expected);
        let package = registry.pull_chart(&registry.resolve(&target)?.digest)?;
        assert_eq!(
            package.read(1 << 20)?,
            std::fs::read(charts.dir().join(format!("app-{version}.tgz")))?
        );
        assert_eq!(paths(&bed.cache.unpack(&package)?)?, "app/Chart.yaml");
    }
    assert_fails!(registry.select_chart("3.x"), NoMatchingVersion, "3.x");
    let other = registry.resolve(&registry.select_chart("v3.0.0")?.1)?;
    assert_fails!(
        registry.pull_chart(&other.digest),
        InvalidLayer,
        "helm.chart.content"
    );
    Ok(())
}
