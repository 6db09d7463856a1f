//! What a build gives, in the form in which it is kept between runs.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use weir_apply::{Manifest, ObjectRef, OwnerKind, Packed};
use weir_source::Snapshot;

use super::children::Children;
use super::key::BuildKey;
use super::lines::Lines;
use crate::object_keys::keys_of;
use crate::redact::Secrets;

/// What a Kustomization declares at one revision. Clones share it. The default declares nothing.
#[derive(Clone, Default)]
pub struct Build(pub(crate) Arc<Built>);

#[derive(Default)]
pub(crate) struct Built {
    pub(crate) manifests: Vec<Packed>,
    /// Objects that must not be sent, which keep all others from being sent too.
    pub(crate) refused: Vec<weir_apply::Error>,
    pub(crate) warnings: Vec<String>,
    /// The values that were substituted from Secrets.
    pub(crate) variables: Secrets,
    /// Those, and all that was decrypted, is in a Secret or was copied from one.
    pub(crate) secrets: Secrets,
    pub(super) key: BuildKey,
    /// The estimate of its manifests when they are unpacked, or 0 if that is small.
    pub(crate) unpacked_bytes: usize,
    _memory: Option<weir_build::Kept>,
    pub(super) digest: String,
    is_accidentally_empty: bool,
    /// By inventory id, among the manifests.
    places: OnceLock<HashMap<String, Option<usize>>>,
    keys: OnceLock<Box<[u64]>>,
    children: OnceLock<Children>,
}

impl Build {
    pub(super) fn new(
        built: weir_build::Build,
        key: BuildKey,
        variables: Secrets,
        mut secrets: Secrets,
    ) -> Self {
        let mut build = Built::default();
        for object in &built.objects {
            match Manifest::new(
                object.to_json(),
                OwnerKind::Kustomization,
                Arc::new(Lines::of(&built, object)),
            ) {
                Ok(manifest) => {
                    let packed = manifest.pack();
                    note_secret_data(&manifest, &mut secrets);
                    build.manifests.push(packed);
                }
                Err(error) => build.refused.push(error),
            }
        }
        secrets.extend(&variables);
        built.copied_secrets().for_each(|value| secrets.add(value));
        let packed_bytes = build
            .manifests
            .iter()
            .map(|packed| packed.json().len())
            .sum::<usize>()
            + secrets.bytes()
            + variables.bytes();
        Self(Arc::new(Built {
            warnings: built
                .warnings
                .iter()
                .map(|warning| variables.mask(&warning.to_string()))
                .collect(),
            digest: digest_of(&build.manifests),
            variables,
            secrets,
            key,
            is_accidentally_empty: built.is_accidentally_empty,
            unpacked_bytes: built.memory_bytes(),
            _memory: Some(built.keep(packed_bytes)),
            ..build
        }))
    }

    /// `sha256:<hex>` of the manifests.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// Whether any file, listing or path that it read is different in `snapshot`.
    pub fn is_affected_by(&self, snapshot: &Snapshot) -> bool {
        !self.0.key.holds_in(snapshot)
    }

    /// Whether it is the very result that `other` is, and so was not built again.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether it has no objects, though no kustomization says that it should have none.
    pub(crate) fn is_accidentally_empty(&self) -> bool {
        self.0.is_accidentally_empty
    }

    /// Whether it read a remote base, a URL or a CRD.
    pub(crate) fn reaches_outside(&self) -> bool {
        self.0.key.reaches_outside()
    }

    /// The objects that it declares. A patch-only manifest declares none.
    pub(crate) fn declared(&self) -> impl Iterator<Item = &ObjectRef> {
        let whole = self
            .0
            .manifests
            .iter()
            .filter(|manifest| !manifest.is_patch_only());
        whole
            .map(Packed::object)
            .chain(self.0.refused.iter().map(weir_apply::Error::object))
    }

    /// Whether it declares the object with this inventory id.
    pub(crate) fn declares(&self, id: &str) -> bool {
        self.places().contains_key(id)
    }

    /// The manifest that declares the object with this inventory id, unless that is refused.
    pub(crate) fn manifest(&self, id: &str) -> Option<&Packed> {
        self.0.manifests.get((*self.places().get(id)?)?)
    }

    fn places(&self) -> &HashMap<String, Option<usize>> {
        self.0.places.get_or_init(|| {
            let whole = self
                .0
                .manifests
                .iter()
                .enumerate()
                .filter(|(_, it)| !it.is_patch_only());
            let whole = whole.map(|(place, manifest)| (manifest.object(), Some(place)));
            let objects = whole.chain(self.0.refused.iter().map(|error| (error.object(), None)));
            let ids = |(object, place)| readings(object).map(|it| (it.inventory_id(), place));
            objects.flat_map(ids).collect()
        })
    }

    /// Those under which a scan finds its objects.
    pub(crate) fn keys(&self) -> &[u64] {
        self.0.keys.get_or_init(|| {
            let objects = self.declared().flat_map(readings);
            let mut keys = Vec::from_iter(objects.flat_map(|object| keys_of(&object)));
            keys.sort_unstable();
            keys.dedup();
            keys.into()
        })
    }

    pub(crate) fn children(&self) -> &Children {
        (self.0.children).get_or_init(|| Children::among(&self.0.manifests))
    }
}

pub(super) fn digest_of(manifests: &[Packed]) -> String {
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    for manifest in manifests {
        digest.update(manifest.json().as_bytes());
        digest.update(if manifest.is_patch_only() {
            b"patch"
        } else {
            b""
        });
    }
    format!("sha256:{}", hex::encode(digest.finish()))
}

/// kustomize gives a namespace to any kind that it does not know, and an id has none if the kind
/// has none.
fn readings(object: &ObjectRef) -> [ObjectRef; 2] {
    let unscoped = ObjectRef {
        namespace: String::new(),
        ..object.clone()
    };
    [object.clone(), unscoped]
}

fn note_secret_data(manifest: &Manifest, secrets: &mut Secrets) {
    let data = manifest.body()["data"]
        .as_object()
        .filter(|_| manifest.object().kind == "Secret");
    for encoded in data
        .into_iter()
        .flat_map(|data| data.values())
        .filter_map(|value| value.as_str())
    {
        secrets.add(&String::from_utf8_lossy(
            &BASE64_STANDARD.decode(encoded).unwrap_or_default(),
        ));
    }
}
