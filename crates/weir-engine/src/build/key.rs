//! All that went into a build, by which it is known to be still right without running it.

use std::collections::BTreeSet;

use weir_build::{Inputs, Read};
use weir_object::semver::Version;
use weir_source::{ContentId, Snapshot};

use crate::build::inputs::{BuildInputs, SnapshotFiles};
use crate::digest::{Digest, Digester};

#[derive(Clone, Copy)]
enum Question {
    Path,
    File,
    Listing,
}

#[derive(Default)]
pub(super) struct BuildKey {
    /// The spec, the variables and the keys.
    pub(super) given: Digest,
    snapshot: Option<ContentId>,
    questions: Vec<(Question, Box<str>)>,
    answers: Digest,
    /// What the snapshot does not decide, each with the digest of its answer.
    outside: Vec<(Read, Option<Digest>)>,
}

impl BuildKey {
    pub(super) fn new(
        given: Digest,
        reads: BTreeSet<Read>,
        inputs: &BuildInputs<SnapshotFiles>,
    ) -> Self {
        let mut key = Self {
            given,
            snapshot: Some(inputs.files.0.id()),
            ..Self::default()
        };
        for read in reads {
            match read {
                Read::Path(path) => key.questions.push((Question::Path, path.into())),
                Read::File(path) => key.questions.push((Question::File, path.into())),
                Read::Listing(path) => key.questions.push((Question::Listing, path.into())),
                // The keys are part of what was given.
                Read::Decryption => {}
                // Building again for this would only replace a chart's passwords at every interval.
                Read::Chance => {}
                // A released version does not change, and kustomize pulls it only once too.
                Read::Chart(chart) if Version::from_tag(&chart.version).is_some() => {}
                Read::Repository(..) | Read::Url(_) | Read::Chart(_) | Read::Crd { .. } => {
                    let answer = inputs.answer_to(&read);
                    key.outside.push((read, answer));
                }
            }
        }
        key.questions.shrink_to_fit();
        key.answers = key.ask(&inputs.files.0);
        key
    }

    /// Reads no file, since a snapshot knows the id of each.
    pub(super) fn holds_in(&self, snapshot: &Snapshot) -> bool {
        self.snapshot == Some(snapshot.id()) || self.ask(snapshot) == self.answers
    }

    pub(super) fn reaches_outside(&self) -> bool {
        !self.outside.is_empty()
    }

    /// Resolves remote bases, and reads URLs and CRDs, again. It blocks.
    pub(super) fn holds_outside(&self, inputs: &BuildInputs<SnapshotFiles>, limit: usize) -> bool {
        self.outside.iter().all(|(read, answer)| {
            let is_answered = match read {
                Read::Repository(repository, revision) => {
                    return inputs
                        .checkout(repository)
                        .is_ok_and(|now| now.revision == *revision);
                }
                Read::Url(url) => inputs.download(url, limit).is_ok(),
                Read::Chart(chart) => inputs.pull_chart(chart).is_ok(),
                Read::Crd { group, kind } => inputs.crd(group, kind).is_ok(),
                _ => false,
            };
            is_answered && inputs.answer_to(read) == *answer
        })
    }

    fn ask(&self, snapshot: &Snapshot) -> Digest {
        let (files, mut answers) = (SnapshotFiles(snapshot.clone()), Digester::default());
        for (question, path) in &self.questions {
            let entries = match question {
                Question::File => {
                    let id = snapshot.content_id(path).ok().flatten();
                    answers.add(id.as_ref().map_or(&[][..], |id| &id.0));
                    continue;
                }
                Question::Path => files.resolve(path).map(Vec::from_iter),
                Question::Listing => {
                    for name in files.links(path).into_iter().flatten() {
                        answers.add(name);
                    }
                    files.list(path)
                }
            };
            answers.add(entries.as_ref().map_or(usize::MAX, Vec::len).to_le_bytes());
            for entry in entries.into_iter().flatten() {
                answers.add([entry.kind as u8]).add(entry.path);
            }
        }
        answers.finish()
    }
}
