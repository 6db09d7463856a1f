//! A build in the form that outlasts a process.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_apply::{ObjectRef, OwnerKind, Packed};

use super::output::{Build, Built, digest_of};
use crate::redact::Secrets;

/// All that is needed to apply a build again. It holds that one's secrets.
#[derive(Serialize, Deserialize)]
pub struct StoredBuild {
    /// Each as it is sent, and whether it is patch-only.
    manifests: Vec<(String, bool)>,
    variables: Secrets,
    secrets: Secrets,
}

impl Build {
    /// The form in which it is stored.
    pub fn to_stored(&self) -> StoredBuild {
        let manifests = self.0.manifests.iter();
        StoredBuild {
            manifests: manifests
                .map(|it| (it.json().to_owned(), it.is_patch_only()))
                .collect(),
            variables: self.0.variables.clone(),
            secrets: self.0.secrets.clone(),
        }
    }

    /// Its manifest of an object, with the secrets masked.
    pub(crate) fn public_manifest(&self, object: &ObjectRef) -> Option<Value> {
        let mut body = self
            .manifest(&object.inventory_id())?
            .unpack()
            .body()
            .clone();
        self.0.secrets.mask_values(&mut body);
        Some(body)
    }

    pub(crate) fn has_secret_variables(&self) -> bool {
        !self.0.variables.is_empty()
    }
}

impl StoredBuild {
    /// The build, if it is the one with this digest. Whoever may write Secrets must not choose what is applied.
    pub fn restore(self, digest: &str) -> Option<Build> {
        let restore = |(json, patch_only): &(String, bool)| {
            Packed::restore(json, *patch_only, OwnerKind::Kustomization).ok()
        };
        let mut built = Built::default();
        built.manifests = self.manifests.iter().map(restore).collect::<Option<_>>()?;
        built.digest = digest_of(&built.manifests);
        (built.variables, built.secrets) = (self.variables, self.secrets);
        (built.digest == digest).then(|| Build(Arc::new(built)))
    }
}
