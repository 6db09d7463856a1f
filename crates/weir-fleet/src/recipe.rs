//! Builds one Kustomization, and tells a fault from what only a cluster or a network could supply.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use weir_build::{
    Checkout, EncryptedFile, Entry, Error, ErrorKind, InputError, Inputs, Mask, Overlay, Place,
    Strategy,
};
use weir_engine::{BuildInputs, SnapshotFiles};
use weir_yaml::Node;

use crate::built::{Built, Context};
use crate::crds::CrdFiles;
use crate::kustomization::Kustomization;
use crate::options::Options;
use crate::outcome::Outcome;
use crate::values::CIPHERTEXT;
use crate::variables::Variables;

/// All that a build depends on.
pub(crate) struct Recipe {
    pub(crate) context: Context,
    /// A cluster's folder has none.
    pub(crate) kustomization: Option<Kustomization>,
    pub(crate) path: String,
    pub(crate) variables: Variables,
}

impl Recipe {
    pub(crate) fn has_inputs_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.context.source, &other.context.source)
            && (&self.kustomization, &self.variables) == (&other.kustomization, &other.variables)
    }

    pub(crate) fn build(&self, options: &Options, crds: &CrdFiles) -> Outcome {
        if self.path.contains("${") {
            return Outcome::Skipped("its path has a variable whose value is not known".to_owned());
        }
        let source = &self.context.source;
        let unread = source.unread_pin().filter(|_| options.needs_pins);
        if let Some(why) = unread.or_else(|| source.lacks(&self.path)) {
            return Outcome::Skipped(why);
        }
        let overlay = match self.overlay(options) {
            Ok(overlay) => Overlay {
                allow_ciphertext: true,
                ..overlay
            },
            Err(error) => return self.failed(vec![Outcome::fault(None, error)], None),
        };
        let inputs = Watched {
            inputs: BuildInputs::new(
                SnapshotFiles(self.context.source.files.clone()),
                options.remotes.clone(),
            )
            .with_helm(options.allows_helm),
            crds,
            out_of_reach: OnceLock::new(),
            encrypted: Mutex::default(),
        };
        let run = |options| {
            weir_build::build_flux(&inputs, &self.path, &overlay, options).map(|build| Built {
                build,
                context: self.context.clone(),
                variables: self.variables.clone(),
            })
        };
        let first = match run(&options.build) {
            Ok(built) => return Outcome::Built(built.into()),
            Err(error) => error,
        };
        if let Some(why) = self.excuse(&first, &inputs) {
            return Outcome::Skipped(why);
        }
        let going_on = weir_build::Options {
            keeps_going: true,
            ..options.build.clone()
        };
        let (mut errors, mut rest) = (vec![first], run(&going_on).ok());
        for error in rest
            .iter_mut()
            .flat_map(|it| std::mem::take(&mut it.build.faults))
        {
            let is_told = |it: &Error| (&it.place, &it.message) == (&error.place, &error.message);
            if !errors.iter().any(is_told) && self.excuse(&error, &inputs).is_none() {
                errors.push(error);
            }
        }
        self.failed(errors, rest.map(Arc::new))
    }

    fn overlay(&self, options: &Options) -> serde_json::Result<Overlay> {
        let Some(kustomization) = &self.kustomization else {
            return Ok(Overlay::default());
        };
        let mut overlay = kustomization.as_ref().overlay()?;
        if let Some(post_build) = &mut overlay.post_build {
            for (name, variable) in &self.variables.defined {
                match &variable.value {
                    Some(value) if !(variable.is_secret && options.hide_secrets) => {
                        post_build
                            .substitute_from
                            .insert(name.clone(), value.clone());
                        if variable.is_secret {
                            post_build.secret.insert(name.clone());
                        }
                    }
                    _ => {
                        post_build.substitute.remove(name);
                        post_build.hidden.insert(name.clone());
                    }
                }
            }
            (post_build.allow_unset, post_build.keep_unset) = (true, true);
            if !self.variables.is_empty() {
                post_build.substitute_strategy = Strategy::Always;
            }
        }
        Ok(overlay)
    }

    /// Why the controller may not meet `error`.
    fn excuse(&self, error: &Error, inputs: &Watched<'_>) -> Option<String> {
        let source = &self.context.source;
        let missing = match &error.kind {
            ErrorKind::Missing(path) => Some(&**path),
            _ => None,
        };
        let place = error
            .place
            .as_ref()
            .map(|place| self.context.translate(place));
        let at = place.map(|place| format!(" ({place})")).unwrap_or_default();
        if inputs.out_of_reach.get().is_some() && error.kind == ErrorKind::Unreadable {
            return Some(format!("{}{at}", error.message));
        }
        let is_wanted = |gap: &&String| missing.is_some_and(|path| path.starts_with(*gap));
        if let Some(gap) = source.gaps.iter().find(is_wanted) {
            return Some(format!(
                "its source includes `{gap}` from another repository"
            ));
        }
        if missing.is_some_and(|path| path.contains("${")) {
            return Some(format!(
                "a path has a variable whose value is not known{at}"
            ));
        }
        self.kustomization.as_ref()?.spec.decryption.as_ref()?;
        let file = &error.place.as_ref()?.file;
        let encrypted = inputs
            .encrypted
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let is_encrypted = encrypted
            .iter()
            .any(|name| file.rsplit('/').next() == name.rsplit('/').next());
        is_encrypted.then(|| {
            format!(
                "it cannot be built without decrypting `{}`",
                source.origin(file)
            )
        })
    }

    fn failed(&self, mut errors: Vec<Error>, rest: Option<Arc<Built>>) -> Outcome {
        let translate = |place: &Place| self.context.translate(place);
        let mask = Mask::new(self.variables.secrets());
        for error in &mut errors {
            let declared = || self.context.declaration.as_ref()?.field(&["spec", "path"]);
            error.place = error.place.as_ref().map(translate).or_else(declared);
            error.chain = error.chain.iter().map(translate).collect();
            if let ErrorKind::Missing(path) = &error.kind
                && let Some(why) = self.context.source.left_out(path)
            {
                error.message = format!("`{path}` {why}");
            }
            error.message = mask.apply(&error.message);
        }
        Outcome::Failed(errors, rest)
    }
}

/// A source's files. It notes what the build could not have.
struct Watched<'a> {
    inputs: BuildInputs<SnapshotFiles>,
    crds: &'a CrdFiles,

    out_of_reach: OnceLock<()>,
    encrypted: Mutex<Vec<String>>,
}

impl Watched<'_> {
    fn note(&self, error: &InputError) {
        use weir_source::ErrorKind::{Refused, TimedOut, Unreachable};
        let kind = error.downcast_ref().map(weir_source::Error::kind);
        if matches!(kind, None | Some(Unreachable | TimedOut | Refused)) {
            self.out_of_reach.get_or_init(|| ());
        }
    }
}

impl Inputs for Watched<'_> {
    fn resolve(&self, path: &str) -> Result<Option<Entry>, InputError> {
        self.inputs.resolve(path)
    }

    fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>, InputError> {
        self.inputs.read(path, limit)
    }

    fn size(&self, path: &str) -> Option<usize> {
        self.inputs.size(path)
    }

    fn list(&self, path: &str) -> Result<Vec<Entry>, InputError> {
        self.inputs.list(path)
    }

    fn checkout(&self, repository: &weir_build::Repository) -> Result<Checkout, InputError> {
        self.inputs
            .checkout(repository)
            .inspect_err(|error| self.note(error))
    }

    fn download(&self, url: &str, limit: usize) -> Result<Vec<u8>, InputError> {
        self.inputs
            .download(url, limit)
            .inspect_err(|error| self.note(error))
    }

    fn links(&self, path: &str) -> Result<Vec<String>, InputError> {
        self.inputs.links(path)
    }

    fn helm(&self) -> Option<&dyn weir_build::ChartHost> {
        self.inputs.helm()
    }

    fn pull_chart(&self, chart: &weir_build::ChartReference) -> Result<Vec<u8>, InputError> {
        self.inputs
            .pull_chart(chart)
            .inspect_err(|error| self.note(error))
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Node>, InputError> {
        Ok(self
            .crds
            .given(group, kind)
            .or_else(|| Some(self.crds.in_files(group, kind)?.1)))
    }

    fn decrypt_file(&self, file: &EncryptedFile<'_>) -> Result<Option<Vec<u8>>, InputError> {
        if String::from_utf8_lossy(file.bytes).contains(CIPHERTEXT) {
            let mut encrypted = self
                .encrypted
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            encrypted.push(file.name.to_owned());
        }
        Ok(None)
    }
}
