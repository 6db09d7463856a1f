//! A desired object, checked and in the form that is sent.

use std::sync::Arc;

use serde_json::Value;

use crate::error::Cause;
use crate::ownership::{Mark, PRUNE, SSA};
use crate::{Error, ObjectRef, OwnerKind, is_wave_job, normalize, wave_of};

const APPLY_MODE: &str = "weir.gitops/apply";

/// serde_json reads 128 levels, and `managedFields` puts a few above an object's own.
const DEEPEST: usize = 120;
/// The API server reads no larger request.
const LARGEST: usize = 3 << 20;

/// Knows where the parts of a manifest were written.
pub trait Origin: Send + Sync {
    /// `file:line` of the field at a JSON pointer, or of the nearest one above it that exists.
    fn locate(&self, pointer: &str) -> Option<String>;
}

/// The [`Origin`] of a manifest that has no lines which its user wrote.
pub struct Unplaced;

impl Origin for Unplaced {
    fn locate(&self, _pointer: &str) -> Option<String> {
        None
    }
}

/// An object as it should be.
#[derive(Clone)]
pub struct Manifest {
    pub(crate) object: ObjectRef,
    pub(crate) body: Value,
    /// Whether it only edits an object that something else owns.
    pub(crate) patch_only: bool,
    /// Whose marks count on it.
    owner: OwnerKind,
    /// The body as it was built, which planning does not edit.
    json: Arc<str>,
    origin: Arc<dyn Origin>,
}

/// A [`Manifest`] in a tenth of the room, to be kept between runs. Clones share it.
#[derive(Clone)]
pub struct Packed {
    object: ObjectRef,
    patch_only: bool,
    owner: OwnerKind,
    json: Arc<str>,
    origin: Arc<dyn Origin>,
}

impl Packed {
    /// One whose [`json`](Self::json) was stored.
    pub fn restore(json: &str, patch_only: bool, owner: OwnerKind) -> serde_json::Result<Self> {
        Ok(Self {
            object: ObjectRef::of(&serde_json::from_str(json)?),
            patch_only,
            owner,
            json: json.into(),
            origin: Arc::new(Unplaced),
        })
    }

    /// The manifest again.
    pub fn unpack(&self) -> Manifest {
        Manifest {
            object: self.object.clone(),
            // serde_json wrote this text, and its depth was checked.
            body: serde_json::from_str(&self.json).unwrap_or_default(),
            patch_only: self.patch_only,
            owner: self.owner,
            json: self.json.clone(),
            origin: self.origin.clone(),
        }
    }

    /// Where the manifest says that the object is.
    pub fn object(&self) -> &ObjectRef {
        &self.object
    }

    /// What is sent.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// Whether it only edits an object that something else owns.
    pub fn is_patch_only(&self) -> bool {
        self.patch_only
    }

    /// Whether it is marked so that nothing is ever written for it.
    pub fn is_unmanaged(&self) -> bool {
        self.owner.sees(Mark::Unmanaged, &self.unpack().body)
    }

    /// Whether a live object is kept equal to it.
    pub fn is_enforced(&self) -> bool {
        let body = self.unpack().body;
        !self.owner.sees(Mark::Unmanaged, &body) && !self.owner.sees(Mark::IfNotPresent, &body)
    }

    pub(crate) fn says(&self, manifest: &Manifest) -> bool {
        self.json == manifest.json
    }
}

impl Manifest {
    /// Checks a built object and brings it into the form that is sent.
    pub fn new(body: Value, owner: OwnerKind, origin: Arc<dyn Origin>) -> Result<Self, Error> {
        let mut manifest = Self {
            object: ObjectRef::of(&body),
            body,
            patch_only: false,
            owner,
            json: Arc::default(),
            origin,
        };
        match manifest.prepare() {
            Ok(json) => Ok(Self { json, ..manifest }),
            Err(cause) => Err(cause.in_manifest(&manifest)),
        }
    }

    fn prepare(&mut self) -> Result<Arc<str>, Cause> {
        if depth(&self.body) > DEEPEST {
            return Err(Cause::TooDeep(DEEPEST));
        }
        wave_of(&self.body).map_err(Cause::Wave)?;
        let metadata = &self.body["metadata"];
        let opted_out = metadata["annotations"]["kustomize.toolkit.fluxcd.io/decrypt"].as_str();
        // An operator's custom resource may hold ciphertext on purpose.
        if self.object.is_built_in()
            && self.body["sops"].get("mac").is_some()
            && !opted_out.is_some_and(|value| value.eq_ignore_ascii_case("disabled"))
        {
            return Err(Cause::Encrypted);
        }
        match metadata["annotations"][APPLY_MODE].as_str() {
            None => {}
            Some("patch")
                if self.owner.sees(Mark::Merge, &self.body)
                    && self.owner.sees(Mark::NoPrune, &self.body) =>
            {
                self.patch_only = true
            }
            Some("patch") => return Err(Cause::UnguardedPatch),
            Some(other) => return Err(Cause::UnknownApplyMode(other.to_owned())),
        }
        if self.patch_only {
            // On the live object these would speak for its real owner.
            let labels = self.owner.ownership();
            for key in [
                APPLY_MODE,
                SSA,
                PRUNE,
                labels.name_label,
                labels.namespace_label,
            ] {
                remove_label_or_annotation(&mut self.body, key);
            }
        }
        normalize::normalize(&self.object, &mut self.body, self.patch_only)?;
        match self.body.to_string() {
            json if json.len() > LARGEST => Err(Cause::TooLarge(json.len(), LARGEST)),
            json => Ok(json.into()),
        }
    }

    /// Where the manifest says that the object is. Only a server knows if the namespace counts.
    pub fn object(&self) -> &ObjectRef {
        &self.object
    }

    /// What is sent.
    pub fn body(&self) -> &Value {
        &self.body
    }

    /// Whether it is a Job that is removed when it has finished.
    pub fn deletes_itself(&self) -> bool {
        self.object.kind == "Job" && self.body["spec"].get("ttlSecondsAfterFinished").is_some()
    }

    /// Whether it is a Job that runs once for each manifest.
    pub fn is_wave_job(&self) -> bool {
        !self.patch_only && is_wave_job(&self.body)
    }

    /// The form in which it is kept.
    pub fn pack(&self) -> Packed {
        Packed {
            object: self.object.clone(),
            patch_only: self.patch_only,
            owner: self.owner,
            json: self.json.clone(),
            origin: self.origin.clone(),
        }
    }

    pub(crate) fn locate(&self, pointer: &str) -> Option<String> {
        self.origin.locate(pointer)
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn remove_label_or_annotation(body: &mut Value, key: &str) {
    let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) else {
        return;
    };
    for carrier in ["labels", "annotations"] {
        if let Some(Value::Object(entries)) = metadata.get_mut(carrier) {
            entries.remove(key);
            if entries.is_empty() {
                metadata.remove(carrier);
            }
        }
    }
}
