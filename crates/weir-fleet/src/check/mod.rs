//! What the controller, or the API server after it, would find wrong with a fleet.

mod builds;
mod finding;
mod graph;
mod objects;
mod portable;
mod references;
mod shared_patches;

use std::collections::BTreeSet;

use rayon::prelude::*;
use weir_build::Mask;

use self::shared_patches::SharedPatches;
use crate::schema::Types;
use crate::walk::Fleet;

pub use finding::{Finding, Severity};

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
