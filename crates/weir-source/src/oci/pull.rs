//! From a tag to a digest, and from a digest to a layer.

use std::collections::BTreeMap;

use reqwest::Method;
use weir_auth::Limit;

use super::parse::manifest::{self, Choice};
use super::parse::name::is_digest;
use super::session::Call;
use crate::artifact::Digest;
use crate::error::fault;
use crate::memory::Loaded;
use crate::{Blob, ErrorKind, Result};

pub(super) const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";
/// What the distribution specification asks every registry to accept, and most accept no more.
pub(super) const MANIFEST: Limit = Limit("manifest", 4 << 20);
const MOST_INDEXES: usize = 4;

pub(super) async fn digest_of(call: Call<'_>, tag: &str) -> Result<String> {
    let head = call
        .answer(Method::HEAD, &call.path("manifests", tag), MANIFESTS)
        .await?;
    let stated = head.headers().get("docker-content-digest");
    let stated = stated
        .and_then(|value| value.to_str().ok())
        .filter(|text| is_digest(text));
    match (head.status().as_u16(), stated) {
        (200, Some(digest)) => return Ok(digest.into()),
        // It has had its tries, and a GET would only count against the rate.
        (429, _) => drop(call.success(head).await?),
        _ => {}
    }
    // Not every registry answers a HEAD, and only a GET tells why it fails.
    Ok(Digest::sha256(&manifest(call, tag).await?.bytes).to_string())
}

async fn manifest(call: Call<'_>, reference: &str) -> Result<Loaded> {
    let response = call
        .send(Method::GET, &call.path("manifests", reference), MANIFESTS)
        .await?;
    call.load(response, MANIFEST).await
}

/// The chosen layer, and the annotations of its manifest. Each step is checked against its digest.
pub(super) async fn layer(
    call: Call<'_>,
    digest: &str,
    media_types: &[&str],
    limit: Limit,
) -> Result<(Blob, BTreeMap<String, String>)> {
    let mut digest = digest.to_owned();
    for _ in 0..=MOST_INDEXES {
        let body = manifest(call, &digest).await?;
        if !Digest::parse(&digest)?.is_of(&body.bytes) {
            return Err(fault!(
                DigestMismatch,
                "the manifest does not have its digest '{digest}'"
            ));
        }
        let choice = manifest::choose(&body.bytes, media_types);
        match choice.map_err(|cause| fault!(InvalidLayer, "{cause}"))? {
            Choice::Manifest(child) => digest = child,
            Choice::Layer(layer, _) if layer.size > limit.1 => {
                return Err(limit.passed_by("the layer").into());
            }
            Choice::Layer(layer, annotations) => {
                let blob = blob(call, &layer.digest, layer.size).await;
                let blob = blob.map_err(|error| error.context("failed to download the layer"))?;
                return Ok((blob, annotations));
            }
        }
    }
    Err(fault!(
        InvalidLayer,
        "indexes are nested deeper than the limit of {MOST_INDEXES}"
    ))
}

async fn blob(call: Call<'_>, digest: &str, size: u64) -> Result<Blob> {
    let response = call
        .send(Method::GET, &call.path("blobs", digest), "*/*")
        .await?;
    match call
        .session
        .store
        .save(response, Limit("layer", size))
        .await
    {
        Err(error) if error.kind() == ErrorKind::TooLarge => Err(fault!(
            DigestMismatch,
            "it is longer than the {size} bytes that the manifest states"
        )),
        saved => saved?.checked(&Digest::parse(digest)?),
    }
}
