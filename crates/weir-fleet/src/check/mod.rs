//! What the controller, or the API server after it, would find wrong with a fleet.

mod accepted;
mod builds;
mod cycles;
mod finding;
mod graph;
mod mentions;
mod objects;
mod pods;
mod portable;
mod references;
mod releases;
mod shared_patches;
mod unlisted;
mod unprocessed;
mod waits;

use std::collections::BTreeSet;

use rayon::prelude::*;
use weir_build::Mask;

use self::shared_patches::SharedPatches;
use crate::schema::Types;
use crate::walk::{Fleet, Member};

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
    /// `releases` are those that it has [rendered](Self::render), and `clusters` all of its repository.
    pub fn check(&self, releases: &[Member], clusters: &[Fleet<'_>]) -> Vec<Finding> {
        let all = self.members.iter().chain(releases);
        let objects = all
            .clone()
            .filter_map(|it| it.outcome.built())
            .flat_map(|built| &built.build.objects);
        let crds = releases
            .iter()
            .flat_map(|it| &it.release)
            .flat_map(|it| &it.crds);
        let types = Types::new(crds.chain(objects.map(|object| &object.node)), &self.crds);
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
        findings.par_extend(
            releases
                .par_iter()
                .flat_map_iter(|it| releases::findings(it, &types)),
        );
        findings.extend(graph::dependencies(&self.members, &self.members));
        findings.extend(graph::dependencies(releases, &self.members));
        findings.extend(references::misspelt(&self.members, releases));
        let peers = clusters.iter().flat_map(|it| &it.members);
        findings.extend(unprocessed::findings(
            &self.members,
            peers,
            &self.repository.files,
        ));
        findings.extend(unlisted::findings(&self.members, &self.repository.files));
        findings.extend(waits::findings(all.clone(), &types));
        findings.extend(graph::duplicates(all, &types));
        findings.extend(objects::unchecked(&self.members, &types));
        if self.portable {
            findings.extend(portable::in_ignore_files(&self.repository.files));
            findings.extend(releases.iter().flat_map(portable::in_release));
        }
        accepted::drop_accepted(&mut findings, &self.repository.files);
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
