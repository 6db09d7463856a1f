use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use weir_object::Identity;
use weir_yaml::{KeyOrder, Location, Node, Str};

use crate::error::Error;
use crate::files::Log;
use crate::inputs::Read;
use crate::mask::Mask;
use crate::meter::Meter;
use crate::place::{FileNames, Place};
use crate::resource::Resource;
use crate::revision::Revision;
use crate::warning::Warning;

/// The outcome of a build. A large one counts against
/// [`Limits::memory_bytes`](crate::Limits::memory_bytes) until it is dropped.
#[derive(Debug, Clone)]
pub struct Build {
    /// The objects, in the order of output.
    pub objects: Vec<Object>,
    /// What its author should know, in the order of the files and lines.
    pub warnings: Vec<Warning>,
    /// What it has gone on after, with [`Options::keeps_going`](crate::Options::keeps_going).
    pub faults: Vec<Error>,
    /// All that it asked of its inputs.
    pub reads: BTreeSet<Read>,
    /// Whether it has no objects, though no kustomization says `resources: []` or deletes them all.
    pub is_accidentally_empty: bool,
    copied_secrets: CopiedSecrets,
    names: FileNames,
    memory: Arc<Meter>,
}

/// Kept out of `Debug`.
#[derive(Clone)]
struct CopiedSecrets(BTreeSet<Str>);

/// Counts against the memory limit until it is dropped; see [`Build::keep`].
#[derive(Debug)]
pub struct Kept {
    _memory: Arc<Meter>,
}

/// A built object. It may hold secrets, so `Debug` shows only its name.
#[derive(Clone)]
pub struct Object {
    /// Its content. Each node is placed at the line that wrote it; see [`Build::place`].
    pub node: Node,
    /// The line that declares or generates it.
    pub place: Option<Place>,
    /// Its state after each pass that changed it, if [`Options::trace`](crate::Options::trace) is set.
    /// See also [`Options::trace_substitution`](crate::Options::trace_substitution).
    pub history: Vec<Revision>,
}

impl Build {
    pub(crate) fn new(
        resources: Vec<Resource>,
        asks_for_nothing: bool,
        log: Log,
        meter: Meter,
    ) -> Self {
        let Log {
            names,
            reads,
            warnings,
            faults,
            copied_secrets,
            ..
        } = log;
        let faults = faults.into_iter().map(|fault| {
            fault.into_error(
                &names,
                &Mask::new(copied_secrets.iter().map(|it| it.as_str())),
            )
        });
        let object = |resource: Resource| Object {
            node: resource.node,
            place: names.place(resource.at),
            history: resource.history,
        };
        Self {
            is_accidentally_empty: resources.is_empty() && !asks_for_nothing,
            objects: resources.into_iter().map(object).collect(),
            warnings: Warning::placed(warnings, &names),
            faults: faults.collect(),
            reads,
            copied_secrets: CopiedSecrets(copied_secrets),
            names,
            memory: Arc::new(meter),
        }
    }

    /// The estimate of what its objects take, or 0 if it is too small to count.
    pub fn memory_bytes(&self) -> usize {
        self.memory.spent()
    }

    /// Frees the objects, and goes on counting the `bytes` of a smaller form that the caller keeps.
    pub fn keep(self, bytes: usize) -> Kept {
        self.memory.shrink_to(bytes);
        Kept {
            _memory: self.memory,
        }
    }

    /// The file and line of a location in one of this build's nodes.
    pub fn place(&self, at: Location) -> Option<Place> {
        self.names.place(at)
    }

    /// The values that `replacements` or `vars` read from a Secret, which need not be among the
    /// objects, and what expressions made of [`PostBuild::secret`](crate::PostBuild::secret) variables.
    pub fn copied_secrets(&self) -> impl Iterator<Item = &str> {
        self.copied_secrets.0.iter().map(|secret| secret.trim())
    }

    /// Each object as kustomize prints it. They go between `---` lines.
    pub fn to_yaml(&self) -> Vec<String> {
        self.objects
            .par_iter()
            // Huge objects stand together, and a batch of them cannot be shared between threads.
            .with_max_len(1)
            .map(|object| weir_yaml::print(&object.node, KeyOrder::Sorted))
            .collect()
    }
}

impl Object {
    /// Its group, version, kind, namespace and name.
    pub fn identity(&self) -> Identity<'_> {
        Identity::of(&self.node)
    }

    /// Its content.
    pub fn to_json(&self) -> serde_json::Value {
        self.node.to_json()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.identity())
    }
}

impl fmt::Debug for CopiedSecrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}
