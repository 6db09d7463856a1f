//! Artifacts that `flux` and `helm` push to a real registry.

mod access;
mod content;
mod faults;
mod references;
mod signatures;

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_e2e::net::{Front, Gate};
use weir_e2e::registry::Registry;
use weir_source::oci::{Layer, Source, Target};
use weir_source::{Cache, Error, Limits};

use crate::sha256;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const FLUX_LAYER: &str = "application/vnd.cncf.flux.content.v1.tar+gzip";

/// A cache, and a registry behind a front.
struct Bed {
    cache: Cache,
    _root: TempDir,
    registry: Registry,
    front: Front,
}

impl Bed {
    fn new(gate: Gate) -> Result<Self> {
        Self::with_limits(gate, Limits::default())
    }

    fn with_limits(gate: Gate, limits: Limits) -> Result<Self> {
        let (root, registry) = (tempfile::tempdir()?, Registry::start()?);
        Ok(Self {
            cache: Cache::open(root.path(), limits)?,
            _root: root,
            front: Front::http(registry.address(), gate)?,
            registry,
        })
    }

    /// The repository `team/app`, through the front.
    fn source(&self) -> Source {
        Source {
            insecure: true,
            ..Source::new(format!("oci://{}/team/app", self.front.address()))
        }
    }

    /// Resolves the tag `latest`, and pulls its first layer.
    fn pull(&self, key: &str, source: &Source) -> Result<Layer, Error> {
        let registry = self.cache.registry(key, source)?;
        let resolved = registry.resolve(&Target::Tag("latest".into()))?;
        registry.pull(&resolved.digest, None)
    }

    /// Stores a manifest that has these layers, each a media type and its content.
    fn put(&self, tag: &str, layers: &[(&str, &[u8])]) -> Result<String> {
        for (_, content) in layers {
            self.registry
                .put_blob("team/app", &sha256(content), content)?;
        }
        self.registry
            .put_manifest("team/app", tag, &manifest(layers))
    }

    /// The requests since the last call, without repository, digests and queries.
    fn requests(&self) -> Vec<String> {
        let shorten = |line: &String| {
            let line = line.replace("/v2/team/app/", "");
            let words = line
                .split(' ')
                .flat_map(|word| word.split('?').next()?.split("/sha256:").next());
            Vec::from_iter(words).join(" ")
        };
        self.front.take_requests().iter().map(shorten).collect()
    }
}

fn manifest(layers: &[(&str, &[u8])]) -> Value {
    let describe = |(kind, content): &(&str, &[u8])| json!({"mediaType": kind, "digest": sha256(content), "size": content.len()});
    json!({"schemaVersion": 2, "mediaType": MANIFEST, "layers": Vec::from_iter(layers.iter().map(describe))})
}

/// Each entry is a path, a kind, and its content or the target of its link.
fn tarball(entries: &[(&str, tar::EntryType, &str)]) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for &(path, kind, text) in entries {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_size(if kind.is_file() { text.len() as u64 } else { 0 });
        match kind.is_file() {
            true => tar.append_data(&mut header, path, text.as_bytes())?,
            false => tar.append_link(&mut header, path, text)?,
        }
    }
    Ok(tar.into_inner()?.finish()?)
}
