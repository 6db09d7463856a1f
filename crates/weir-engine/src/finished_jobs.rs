//! Which Jobs of waves have run as they are now declared. A Job may be gone by the next run, so a
//! condition remembers it.

use std::collections::{BTreeMap, HashSet};

use weir_api::FluxStatus;
use weir_apply::{Manifest, ObjectRef};

use crate::KustomizationRef;
use crate::digest::short_digest;

/// The condition.
pub const JOBS_FINISHED: &str = "JobsFinished";
const HEADING: &str = "These Jobs of waves have run, by the digests of their names and manifests:";
/// A condition's message holds 32 kB.
const MOST: usize = 1_500;

pub(crate) struct FinishedJobs {
    /// The digest of each one's manifest, by that of its name.
    finished: BTreeMap<String, String>,
    /// The same two, of each that the build has.
    declared: Vec<(ObjectRef, String, String)>,
}

impl FinishedJobs {
    pub(crate) fn new(kustomization: KustomizationRef<'_>, manifests: &[Manifest]) -> Self {
        let mut conditions = kustomization.status.conditions().iter();
        let condition = conditions.find(|it| it.type_ == JOBS_FINISHED);
        let words = condition.into_iter().flat_map(|it| it.message.split(' '));
        let pairs = words.filter_map(|word| word.split_once('='));
        let declare = |job: &Manifest| {
            let name = short_digest([job.object().inventory_id()])[..8].to_owned();
            (
                job.object().clone(),
                name,
                short_digest([job.pack().json()])[..10].to_owned(),
            )
        };
        Self {
            finished: pairs
                .map(|(name, manifest)| (name.into(), manifest.into()))
                .collect(),
            declared: manifests
                .iter()
                .filter(|it| it.is_wave_job())
                .map(declare)
                .collect(),
        }
    }

    /// Those that need not run.
    pub(crate) fn objects(&self) -> HashSet<ObjectRef> {
        let all = self.declared.iter();
        let finished = all.filter(|(_, name, manifest)| self.finished.get(name) == Some(manifest));
        finished.map(|(job, ..)| job.clone()).collect()
    }

    /// Notes of each Job among `objects` that it has finished, or else that it is about to run.
    pub(crate) fn note<'o>(
        &mut self,
        objects: impl Iterator<Item = &'o ObjectRef>,
        have_finished: bool,
    ) {
        if self.declared.is_empty() {
            return;
        }
        let objects = HashSet::<_>::from_iter(objects);
        for (_, name, manifest) in self.declared.iter().filter(|it| objects.contains(&it.0)) {
            match have_finished {
                true => self.finished.insert(name.clone(), manifest.clone()),
                false => self.finished.remove(name),
            };
        }
    }

    /// That of the condition, if the build has any that has finished.
    pub(crate) fn message(&self) -> Option<String> {
        let names = self.declared.iter().map(|(_, name, _)| name);
        let words = names.filter_map(|name| Some(format!(" {name}={}", self.finished.get(name)?)));
        let words: String = words.take(MOST).collect();
        (!words.is_empty()).then(|| format!("{HEADING}{words}"))
    }
}
