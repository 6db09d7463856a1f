//! What building a base asked and did, so that another build can take the base from the cache.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::HashSet;
use weir_object::Schemas;
use weir_yaml::{FileId, Location, Node, Str};

use crate::error::{Result, WarningKind};
use crate::files::{Files, lock};
use crate::resource::Resource;
use crate::shared::{Digest, digest};
use crate::{EncryptedFile, Read};

/// Something that a base's content depends on, or a mark that it leaves on its build.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Event {
    /// A question, and the digest of its answer.
    Asked(Question, Digest),
    Named(FileId, Arc<str>),
    Warned(Location, WarningKind, String),
    /// The directory of a kustomization, which may close a cycle in another build.
    Entered(String),
    Saw(Crd),
    /// Something that cannot be checked cheaply, or must not be kept.
    Uncacheable,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Question {
    Path(String),
    File(String),
    /// Whether the keys leave this file as it is. A tenant who has them gets other objects.
    IsPlain {
        path: String,
        name: String,
        is_env: bool,
    },
}

/// A CustomResourceDefinition. Only the first of a kind counts, so those of one kind are equal.
#[derive(Clone)]
pub(crate) struct Crd(pub(crate) Node);

impl PartialEq for Crd {
    fn eq(&self, other: &Self) -> bool {
        Schemas::defined_by(&self.0) == Schemas::defined_by(&other.0)
    }
}

impl Eq for Crd {}

impl Hash for Crd {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Schemas::defined_by(&self.0).hash(state);
    }
}

/// Events in their order, each once.
pub(crate) type Events = Arc<[Event]>;

impl Files<'_> {
    /// Only a build with a cache keeps a journal. It runs on one thread, so the order is fixed.
    pub(crate) fn note(&self, event: impl FnOnce() -> Event) {
        if self.options.shared.is_some() {
            let event = event();
            lock(&self.log).journal.push(event);
        }
    }

    /// Notes that `value` was read at `path` in `source`, so that a caller can mask a copy of a secret.
    pub(crate) fn note_copy(&self, source: &Resource, path: &str, value: &Node) {
        let is_data = ["data", "stringData"]
            .iter()
            .any(|section| path.trim_start_matches('.').starts_with(section));
        // A copy can be the source of another, which takes only a part of it.
        let is_part_of_copy = || {
            let copies = &lock(&self.log).copied_secrets;
            value.text().len() >= 4 && copies.iter().any(|it| it.contains(value.text().as_str()))
        };
        if (is_data && source.id().kind == "Secret") || is_part_of_copy() {
            let values = value.entries().iter().map(|entry| &entry.value);
            self.note_secrets(values.chain([value]).map(|node| node.text().clone()));
            self.note(|| Event::Uncacheable);
        }
    }

    pub(crate) fn note_secrets(&self, texts: impl Iterator<Item = Str>) {
        let copies = &mut lock(&self.log).copied_secrets;
        copies.extend(texts.filter(|text| !text.trim().is_empty()));
    }

    /// Runs `work`, and gives its events too.
    pub(crate) fn journaled<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Events)> {
        let start = lock(&self.log).journal.len();
        let outcome = work()?;
        let journal = &mut lock(&self.log).journal;
        let mut seen = HashSet::default();
        let events = journal[start..].iter().filter(|event| seen.insert(*event));
        let events: Events = events.cloned().collect();
        Ok((outcome, events))
    }

    /// Notes that work which this build has done before is used again.
    pub(crate) fn repeat(&self, events: &[Event], at: Location) -> Result<()> {
        self.meter
            .spend(events.iter().map(Event::bytes).sum(), at)?;
        lock(&self.log).journal.extend_from_slice(events);
        Ok(())
    }

    /// The digest of what the inputs say to `question` now, unless they fail.
    pub(crate) fn answer(&self, question: &Question) -> Option<Digest> {
        let read = |path| {
            let size = self.inputs.size(path);
            self.cache()
                .filter(|cache| size.is_none_or(|size| cache.admits(size)))?;
            self.inputs.read(path, self.options.limits.file_bytes).ok()
        };
        Some(match question {
            Question::Path(path) => digest(self.inputs.resolve(path).ok()?),
            Question::File(path) => digest(read(path)?),
            Question::IsPlain { path, name, is_env } => {
                let (is_env, bytes) = (*is_env, &read(path)?);
                let file = EncryptedFile {
                    name,
                    is_env,
                    bytes,
                };
                digest(self.inputs.decrypt_file(&file).ok()?.is_none())
            }
        })
    }

    /// Leaves the marks of another build's `events` on this one. It does nothing, and gives false,
    /// if one of their file numbers has another meaning here.
    pub(crate) fn adopt(&self, events: &[Event]) -> bool {
        let log = &mut *lock(&self.log);
        let clashes = |event: &Event| matches!(event, Event::Named(file, name) if !log.names.is_free(*file, name));
        if events.iter().any(clashes) {
            return false;
        }
        for event in events {
            match event.clone() {
                Event::Asked(Question::Path(path), _) => drop(log.reads.insert(Read::Path(path))),
                Event::Asked(Question::File(path), _) => drop(log.reads.insert(Read::File(path))),
                Event::Named(file, name) => log.names.insert(file, name),
                Event::Warned(at, kind, message) => log.warnings.push((at, kind, message)),
                _ => {}
            }
        }
        log.journal.extend_from_slice(events);
        true
    }
}

impl Event {
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Asked(Question::IsPlain { path, name, .. }, _) => path.len() + name.len(),
                Self::Asked(Question::Path(text) | Question::File(text), _)
                | Self::Warned(_, _, text)
                | Self::Entered(text) => text.len(),
                Self::Named(_, name) => name.len(),
                Self::Saw(_) | Self::Uncacheable => 0,
            }
    }
}
