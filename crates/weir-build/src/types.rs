//! The schemas of one build.
//!
//! kustomize has a single schema, which the first `openapi` field that it meets settles for all
//! that follows. The built-in merge keys stay beside a custom schema only if something had already
//! called for them, so that is tracked here too.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use weir_object::{Identity, Schemas, Scope};
use weir_yaml::Node;

use crate::crd_schemas::CrdSchemas;

/// The namespace that kustomize counts a cluster-scoped object as being in. Patterns can match it.
pub(crate) const NO_NAMESPACE: &str = "_non_namespaceable_";

pub(crate) struct Types {
    schemas: Schemas,
    pub(crate) crds: CrdSchemas,
    /// Whether two objects may have one identity, as in the output of a chart.
    pub(crate) allows_duplicates: bool,
    settled: bool,
    merged: AtomicBool,
    met_unknown_kind: AtomicBool,
}

/// Whether anything has been merged, and whether a kind was unknown.
pub(crate) type Usage = (bool, bool);

pub(crate) fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() {
        "default"
    } else {
        namespace
    }
}

impl Types {
    pub(crate) fn new() -> Self {
        Self {
            schemas: Schemas::builtin(),
            crds: CrdSchemas::default(),
            allows_duplicates: false,
            settled: false,
            merged: false.into(),
            met_unknown_kind: false.into(),
        }
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.settled
    }

    pub(crate) fn usage(&self) -> Usage {
        (
            self.merged.load(Relaxed),
            self.met_unknown_kind.load(Relaxed),
        )
    }

    pub(crate) fn set_usage(&mut self, (merged, met_unknown_kind): Usage) {
        (self.merged, self.met_unknown_kind) = (merged.into(), met_unknown_kind.into());
    }

    /// Settles on a custom document, or with `None` on the built-in one, unless that is done.
    pub(crate) fn settle(&mut self, document: Option<&Node>) {
        if let Some(custom) = document
            .filter(|_| !self.settled)
            .map(Schemas::from_openapi)
        {
            self.schemas = match self.usage() {
                (true, _) => custom.or(Schemas::builtin()),
                (false, true) => Schemas::builtin().or(custom),
                (false, false) => custom,
            };
        }
        self.settled = true;
    }

    pub(crate) fn for_merging(&self) -> &Schemas {
        self.merged.store(true, Relaxed);
        &self.schemas
    }

    /// The schemas, for a use that kustomize does not make of them.
    pub(crate) fn as_they_are(&self) -> &Schemas {
        &self.schemas
    }

    /// `id` with the namespace that it counts as being in.
    pub(crate) fn effective<'a>(&self, id: Identity<'a>) -> Identity<'a> {
        let scope = self.schemas.scope(&id);
        if scope.is_none() && !self.met_unknown_kind.load(Relaxed) {
            self.met_unknown_kind.store(true, Relaxed);
        }
        let namespace = if scope == Some(Scope::Cluster) {
            NO_NAMESPACE
        } else {
            or_default(id.namespace)
        };
        Identity { namespace, ..id }
    }
}
