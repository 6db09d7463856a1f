//! What the controller, or the API server after it, would find wrong with a fleet.

mod builds;
mod graph;
mod objects;
mod portable;
mod references;
mod shared_patches;

use std::collections::BTreeSet;

use rayon::prelude::*;
use weir_build::{Mask, Place};

use self::shared_patches::SharedPatches;
use crate::schema::Types;
use crate::{Fleet, Key, Member};

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// It fails the check.
    Error,
    /// It works, but perhaps not as it was meant to.
    Warning,
    /// It cannot be known without the cluster.
    Note,
}

/// What a [`Finding`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "docs/reference/check.md describes each")]
pub enum Rule {
    Build,
    Refused,
    UnknownKind,
    UnknownField,
    WrongType,
    MissingField,
    Dependency,
    Cycle,
    Reference,
    UnsetVariable,
    UnmatchedPatch,
    Duplicate,
    Portable,
    Manifest,
    Skipped,
    Pinned,
    Unchecked,
}

impl Rule {
    /// Each rule, with the name that users know it by.
    pub const ALL: [(Self, &str); 17] = [
        (Self::Build, "build"),
        (Self::Refused, "refused"),
        (Self::UnknownKind, "unknown-kind"),
        (Self::UnknownField, "unknown-field"),
        (Self::WrongType, "wrong-type"),
        (Self::MissingField, "missing-field"),
        (Self::Dependency, "dependency"),
        (Self::Cycle, "cycle"),
        (Self::Reference, "reference"),
        (Self::UnsetVariable, "unset-variable"),
        (Self::UnmatchedPatch, "unmatched-patch"),
        (Self::Duplicate, "duplicate"),
        (Self::Portable, "portable"),
        (Self::Manifest, "manifest"),
        (Self::Skipped, "skipped"),
        (Self::Pinned, "pinned"),
        (Self::Unchecked, "unchecked"),
    ];

    /// Its name in [`ALL`](Self::ALL).
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// One thing to tell of a fleet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// What it is about.
    pub rule: Rule,
    /// The line to look at.
    pub place: Option<Place>,
    /// One cause, and where there is one the remedy. It holds no secret.
    pub message: String,
    /// The Kustomization that it came up in.
    pub kustomization: Option<Key>,
}

impl Member {
    fn finding(
        &self,
        severity: Severity,
        rule: Rule,
        place: Option<Place>,
        message: impl ToString,
    ) -> Finding {
        let message = message.to_string().replace(char::is_control, " ");
        Finding {
            severity,
            rule,
            place: place.or_else(|| self.declaration.as_ref()?.place()),
            message,
            kustomization: self.key.clone(),
        }
    }
}

impl Fleet<'_> {
    /// Hides what any of its builds took from a Secret. One build's names reach another's messages.
    pub fn mask(&self) -> Mask {
        let builds = self.members.iter().filter_map(|it| it.outcome.built());
        Mask::new(BTreeSet::from_iter(
            builds.flat_map(|built| built.secrets()),
        ))
    }

    /// All findings, in no order. A file that several Kustomizations build gives one for each.
    pub fn check(&self) -> Vec<Finding> {
        let builds = self
            .members
            .iter()
            .filter_map(|member| member.outcome.built());
        let nodes = builds
            .flat_map(|built| &built.build.objects)
            .map(|object| &object.node);
        let types = Types::new(nodes, &self.crds);
        let shared = SharedPatches::new(&self.members);
        let of_member = |member| {
            let mut findings = builds::findings(member, &shared);
            findings.extend(objects::findings(member, &types, self.portable));
            if self.portable {
                findings.extend(portable::in_member(member));
            }
            findings
        };
        let mut findings: Vec<_> = self.members.par_iter().flat_map_iter(of_member).collect();
        findings.extend(graph::dependencies(&self.members));
        findings.extend(references::misspelt(&self.members));
        findings.extend(graph::duplicates(&self.members, &types));
        findings.extend(objects::unchecked(&self.members, &types));
        if self.portable {
            findings.extend(portable::in_ignore_files(&self.repository.files));
        }
        let mask = self.mask();
        for finding in &mut findings {
            finding.message = mask.apply(&finding.message);
            if let Some(key) = &mut finding.kustomization {
                for part in [&mut key.cluster, &mut key.namespace, &mut key.name] {
                    *part = mask.apply(part);
                }
            }
        }
        findings
    }
}
