//! The fields of a Flux Kustomization that shape its build.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Deserialize;
use weir_object::Target;
use weir_yaml::Location;

use crate::config::{Image, Kustomization, Patch};
use crate::crd_schemas::CRD_SCHEMAS;
use crate::fault::{Result, require};
use crate::files::{Files, Site};
use crate::remote::{self, RemoteBase};
use crate::settings::Located;
use crate::warning::WarningKind;

/// What a Flux Kustomization adds to its directory. It deserializes from the Kustomization's
/// `spec`, whose other fields it ignores.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Overlay {
    /// The Kustomization itself, for the owner labels. It is not part of the spec.
    #[serde(skip)]
    pub owner: Option<Owner>,
    /// The value of its [`CRD_SCHEMAS`] annotation, which replaces the file's. It is not part of the spec.
    #[serde(skip)]
    pub crd_schemas: Option<String>,
    /// Whether [`Ciphertext`](crate::Ciphertext) may stay, for a caller that has no keys and applies
    /// nothing. It is not part of the spec.
    #[serde(skip)]
    pub allow_ciphertext: bool,
    /// Paths of the [`Inputs`](crate::Inputs) that ignore rules exclude, for a caller whose files are
    /// not an artifact. It is not part of the spec.
    #[serde(skip)]
    pub ignored: BTreeSet<String>,
    /// Replaces the file's `namespace`.
    pub target_namespace: Option<String>,
    /// Replaces the file's `namePrefix`.
    pub name_prefix: Option<String>,
    /// Replaces the file's `nameSuffix`.
    pub name_suffix: Option<String>,
    /// Follow the file's own patches.
    pub patches: Vec<InlinePatch>,
    /// Merge into the file's own images by name.
    pub images: Vec<ImageOverride>,
    /// Follow the file's own components.
    pub components: Vec<String>,
    /// Whether a missing entry of `components` is skipped.
    pub ignore_missing_components: bool,
    /// Added last, to each object's own metadata only.
    pub common_metadata: Option<CommonMetadata>,
    /// Replaces the file's `buildMetadata`.
    pub build_metadata: Vec<String>,
    /// Variable substitution.
    pub post_build: Option<PostBuild>,
}

/// The name and namespace of a Kustomization.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Owner {
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
}

/// An entry of `spec.patches`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct InlinePatch {
    /// A strategic merge patch or a JSON patch.
    pub patch: String,
    /// The objects to patch, if not the one that the patch names.
    pub target: Option<Target>,
}

/// An entry of `spec.images`. An empty field changes nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ImageOverride {
    /// The image to change, without a tag.
    pub name: String,
    /// Its new name.
    pub new_name: String,
    /// Its new tag.
    pub new_tag: String,
    /// Its new digest.
    pub digest: String,
}

/// `spec.commonMetadata`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct CommonMetadata {
    /// Labels to set.
    pub labels: BTreeMap<String, String>,
    /// Annotations to set.
    pub annotations: BTreeMap<String, String>,
}

/// `spec.postBuild`. `Debug` shows no values.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PostBuild {
    /// The variables that the spec itself gives. They win over `substitute_from`.
    pub substitute: BTreeMap<String, String>,
    /// The variables from the ConfigMaps and Secrets that the spec names, which the caller reads.
    #[serde(skip)]
    pub substitute_from: BTreeMap<String, String>,
    /// When to substitute.
    pub substitute_strategy: Strategy,
    /// Whether a variable with no value and no default becomes empty text, with a warning, as it
    /// did before Flux 2.9. Otherwise it is an error. It is not part of the spec.
    #[serde(skip)]
    pub allow_unset: bool,
    /// With `allow_unset`, whether such a variable stays as `${name}`, for a caller that cannot
    /// know them all. It is not part of the spec.
    #[serde(skip)]
    pub keep_unset: bool,
    /// Variables that have a value which the caller does not give. Their expressions stay whole,
    /// and take no default. It is not part of the spec.
    #[serde(skip)]
    pub hidden: BTreeSet<String>,
    /// Variables whose values are secret. A slice or another form of one is then among
    /// [`Build::copied_secrets`](crate::Build::copied_secrets). It is not part of the spec.
    #[serde(skip)]
    pub secret: BTreeSet<String>,
}

/// `spec.postBuild.substituteStrategy`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
pub enum Strategy {
    /// Only if there is at least one variable.
    #[default]
    WithVariables,
    /// Even with none, so that defaults apply.
    Always,
}

impl fmt::Debug for PostBuild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set()
            .entries(self.substitute_from.keys().chain(self.substitute.keys()))
            .finish()
    }
}

impl Overlay {
    /// Edits the top kustomization, as Flux does. No overlay is wrapped around it.
    pub(super) fn edit(
        &self,
        kustomization: &mut Kustomization,
        files: &Files<'_>,
        directory: &Site,
    ) -> Result<()> {
        if !self.ignored.is_empty() {
            self.drop_ignored(kustomization, files, directory);
        }
        for (own, replacement, field) in [
            (
                &mut kustomization.namespace,
                &self.target_namespace,
                "spec.targetNamespace",
            ),
            (
                &mut kustomization.name_prefix,
                &self.name_prefix,
                "spec.namePrefix",
            ),
            (
                &mut kustomization.name_suffix,
                &self.name_suffix,
                "spec.nameSuffix",
            ),
        ] {
            if let Some(text) = replacement {
                *own = Located::new(text.clone(), files.register(field));
            }
        }
        if let Some(setting) = &self.crd_schemas {
            let pairs = [(CRD_SCHEMAS.to_owned(), setting.clone())].into();
            kustomization.metadata.annotations =
                Located::new(pairs, files.register("metadata.annotations"));
        }
        for (index, patch) in self.patches.iter().enumerate() {
            let at = files.register(&format!("spec.patches[{index}]"));
            kustomization.patches.push(patch.at(at));
        }
        for (index, path) in self.components.iter().enumerate() {
            let at = files.register(&format!("spec.components[{index}]"));
            let is_local = !path.starts_with('/')
                && !remote::is_http(path)
                && RemoteBase::parse(path).is_none();
            require(
                is_local,
                at,
                "a component's path must be local and relative",
            )?;
            if !self.ignore_missing_components
                || files
                    .find(&directory.join(path), at)
                    .is_ok_and(|found| found.is_some())
            {
                kustomization
                    .components
                    .push(Located::new(path.clone(), at));
            }
        }
        for (index, image) in self.images.iter().enumerate() {
            let images = &mut kustomization.images;
            let position = images
                .iter()
                .position(|own| own.name == image.name)
                .unwrap_or_else(|| {
                    images.push(Located::new(
                        Image {
                            name: image.name.clone(),
                            ..Image::default()
                        },
                        Default::default(),
                    ));
                    images.len() - 1
                });
            images[position].at = files.register(&format!("spec.images[{index}]"));
            image.edit(&mut images[position].value);
        }
        if !self.build_metadata.is_empty() {
            kustomization
                .build_metadata
                .clone_from(&self.build_metadata);
        }
        Ok(())
    }

    /// As `flux build` does, for the top kustomization alone.
    fn drop_ignored(&self, kustomization: &mut Kustomization, files: &Files<'_>, directory: &Site) {
        let is_written = !kustomization.is_generated;
        for entries in [&mut kustomization.resources, &mut kustomization.components] {
            entries.retain(|entry| {
                let is_ignored = self.ignored.contains(&directory.join(entry).path);
                if is_ignored && is_written {
                    let message = "this entry is left out by the ignore rules, so the controller will not find it";
                    files.warn(entry.at, WarningKind::Ignored, message);
                }
                !is_ignored
            });
        }
    }
}

impl InlinePatch {
    /// As an entry of a kustomization's `patches`.
    pub(super) fn at(&self, at: Location) -> Located<Patch> {
        let patch = Patch {
            patch: Located::new(self.patch.clone(), at),
            target: self.target.clone(),
            ..Patch::default()
        };
        Located::new(patch, at)
    }
}

impl ImageOverride {
    fn edit(&self, image: &mut Image) {
        if !self.new_name.is_empty() {
            image.new_name.clone_from(&self.new_name);
        }
        if !self.new_tag.is_empty() || !self.digest.is_empty() {
            (image.new_tag, image.digest) = (self.new_tag.clone(), self.digest.clone());
        }
    }
}
