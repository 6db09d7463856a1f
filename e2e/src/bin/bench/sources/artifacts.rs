//! OCIRepositories, each with a repository and an artifact of its own.

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::registry::Registry;

use super::archive::{manifest, pack, sha256};
use super::load::{Batch, Load};
use crate::fleet::app_name;
use crate::interrupt;
use crate::report::count;

const FILES: usize = 8;
const SETTINGS: usize = 20;

/// Pushes artifacts of the form that `flux push artifact` makes.
pub(super) fn push(registry: &Registry, size: usize) -> Result<Load> {
    let mut sources = Batch::new("OCIRepository", "ocirepositories");
    for name in (0..size).map(app_name) {
        interrupt::check()?;
        let repository = format!("apps/{name}");
        let put = |kind: &str, content: &[u8]| -> Result<Value> {
            let digest = format!("sha256:{}", sha256(content));
            registry.put_blob(&repository, &digest, content)?;
            let media_type = format!("application/vnd.cncf.flux.{kind}");
            Ok(json!({"mediaType": media_type, "digest": digest, "size": content.len()}))
        };
        let file = |file| {
            let content = manifest(&format!("{name}-{file}"), SETTINGS);
            (format!("deploy/part-{file}.yaml"), content)
        };
        let artifact = json!({
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": put("config.v1+json", b"{}")?,
            "layers": [put("content.v1.tar+gzip", &pack((0..FILES).map(file))?)?],
            "annotations": {
                "org.opencontainers.image.created": "2025-01-01T00:00:00Z",
                "org.opencontainers.image.source": format!("https://git.example/{name}"),
                "org.opencontainers.image.revision": format!("main@sha1:{}", &sha256(&name)[..40]),
            },
        });
        let digest = registry.put_manifest(&repository, "stable", &artifact)?;
        let url = registry.url(&repository);
        let spec = json!({"url": url, "ref": {"tag": "stable"}, "insecure": true});
        sources.add(&name, spec, format!("stable@{digest}"));
    }
    Ok(Load {
        title: format!("{} OCIRepositories", count(size as f64)),
        first: sources,
        dependents: None,
    })
}
