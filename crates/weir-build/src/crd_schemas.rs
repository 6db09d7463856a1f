//! `weir.gitops/crd-schemas`: custom resources merge as their CustomResourceDefinition says.

use std::sync::{Mutex, MutexGuard};

use foldhash::HashMap;
use weir_object::{Identity, Schemas};
use weir_yaml::{Location, Node, Str};

use crate::config::Kustomization;
use crate::fault::{Cause, Fault, Result};
use crate::files::{Event, Files};
use crate::inputs::Read;
use crate::lock::lock;

/// The annotation, on a `kustomization.yaml` or on a Flux Kustomization, that asks for it.
pub const CRD_SCHEMAS: &str = "weir.gitops/crd-schemas";

/// A group and a kind.
type Type = (Str, Str);

/// The CRDs in a build's files.
pub(crate) type Definitions = HashMap<Type, Node>;

#[derive(Default)]
pub(crate) struct CrdSchemas {
    /// Whether the kustomization being built, or one that includes it, has asked.
    pub(crate) enabled: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    in_files: Definitions,
    /// The answers of the inputs, for the types that no file had defined when they were patched.
    asked: Vec<(Type, Result<Option<Node>>)>,
    converted: HashMap<Type, (Node, Schemas)>,
}

/// Whether `id` is of a kind that kustomize's schema lacks, in a group that a CRD may have.
pub(crate) fn is_custom(id: &Identity<'_>) -> bool {
    id.group.contains('.') && Schemas::builtin().scope(id).is_none()
}

impl CrdSchemas {
    pub(crate) fn knowing(in_files: Definitions) -> Self {
        Self {
            enabled: false,
            state: Mutex::new(State {
                in_files,
                ..State::default()
            }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Takes up what `kustomization` asks for, and gives the setting to go back to after it.
    pub(crate) fn enter(&mut self, kustomization: &Kustomization) -> Result<bool> {
        let (outer, annotations) = (self.enabled, &kustomization.metadata.annotations);
        self.enabled = match annotations.get(CRD_SCHEMAS).map(String::as_str) {
            None => outer,
            Some("enabled") => true,
            Some("disabled") => false,
            Some(_) => {
                return Err(Cause::Invalid(
                    "`weir.gitops/crd-schemas` must be `enabled` or `disabled`",
                )
                .at(annotations.at));
            }
        };
        Ok(outer)
    }

    /// Notes an object of a file, if it is a CRD.
    pub(crate) fn see(&self, object: &Node) {
        if let Some((group, kind)) = Schemas::defined_by(object) {
            self.state()
                .in_files
                .entry((group.into(), kind.into()))
                .or_insert_with(|| object.clone());
        }
    }

    /// All the CRDs in the files, if one came too late for a patch, so that the build must run again.
    pub(crate) fn take_if_late(&self) -> Option<Definitions> {
        let mut state = self.state();
        let late = state
            .asked
            .iter()
            .any(|(wanted, _)| state.in_files.contains_key(wanted));
        late.then(|| std::mem::take(&mut state.in_files))
    }

    /// The first CRD that could not be read. That fails a build only once it is known to lack the CRD.
    pub(crate) fn take_failure(&self) -> Option<Box<Fault>> {
        self.state()
            .asked
            .drain(..)
            .find_map(|(_, answer)| answer.err())
    }

    /// What the CRD of the `wanted` type says, if there is one. `as_patched` gives a CRD
    /// of the files as it is now: an earlier patch may have given it the keys that it lacked.
    pub(crate) fn for_patching(
        &self,
        wanted: Type,
        files: &Files<'_>,
        at: Location,
        as_patched: impl FnOnce(&Node) -> Option<Node>,
    ) -> Option<Schemas> {
        files.note(|| Event::Uncacheable);
        let state = &mut *self.state();
        let crd = match state.in_files.get(&wanted) {
            Some(written) => as_patched(written).unwrap_or_else(|| written.clone()),
            None => state.ask(&wanted, files, at)?,
        };
        let known = state.converted.get(&wanted);
        if let Some((_, schemas)) = known.filter(|(source, _)| source.is_clone_of(&crd)) {
            return Some(schemas.clone());
        }
        let schemas = Schemas::from_crds([&crd]);
        state.converted.insert(wanted, (crd, schemas.clone()));
        Some(schemas)
    }
}

impl State {
    /// The inputs are asked once for each type.
    fn ask(&mut self, wanted: &Type, files: &Files<'_>, at: Location) -> Option<Node> {
        if self.asked.iter().all(|(asked, _)| asked != wanted) {
            let (group, kind) = wanted;
            files.record(Read::Crd {
                group: group.to_string(),
                kind: kind.to_string(),
            });
            let unreadable =
                |error| Cause::Unreadable(format!("the CRD of {kind}.{group}"), error).at(at);
            let answer = files.inputs.crd(group, kind).map_err(unreadable);
            self.asked.push((wanted.clone(), answer));
        }
        let (_, answer) = self.asked.iter().find(|(asked, _)| asked == wanted)?;
        answer.as_ref().ok()?.clone()
    }
}
