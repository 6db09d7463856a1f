//! How to run a build, and within which bounds.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::shared::Shared;

/// Bounds on one build. Past one, the build fails and names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Limits {
    /// The bytes in one file, or in one value or object that the build puts together.
    pub file_bytes: usize,
    /// The nesting and the aliases of one document.
    pub yaml: weir_yaml::Limits,
    /// How deeply kustomizations may include one another.
    pub kustomization_depth: usize,
    /// The objects in a build, and the kustomizations that it visits.
    pub objects: usize,
    /// The estimated bytes that a build holds, together with those that have the same
    /// [`Options::shared`]. One that needs under 1/128 of this is never refused because of others.
    pub memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 64 << 20,
            yaml: weir_yaml::Limits::default(),
            kustomization_depth: 100,
            objects: 100_000,
            memory_bytes: 512 << 20,
        }
    }
}

/// How to run a build. Nothing here changes the objects of one that has no fault.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The bounds.
    pub limits: Limits,
    /// The directory, as a path of the [`Inputs`](crate::Inputs), from which messages name files.
    pub working_directory: String,
    /// Whether to keep each object's [`history`](crate::Object::history).
    pub trace: bool,
    /// Whether to keep at least the two revisions before and after `PostBuild`, which is far cheaper.
    pub trace_substitution: bool,
    /// Whether to warn of what Flux would read differently.
    pub portable: bool,
    /// Whether to warn of an entry of `images` that matches nothing, which a build for a cluster has no use for.
    pub warns_of_images: bool,
    /// Whether to go on without an entry, a patch or an object that fails, and list it in
    /// [`Build::faults`](crate::Build::faults). The objects are then fit only to be checked.
    pub keeps_going: bool,
    /// The cache and the memory budget of a process that runs many builds. With it, a build stays
    /// on the caller's thread, so that a large one holds up no other.
    pub shared: Option<Arc<Shared>>,
    /// Set it to end the build soon, with [`Class::Interrupted`](crate::Class::Interrupted).
    pub cancel: Arc<AtomicBool>,
}
