//! Checks the journal of another build against this one's inputs, and takes it over.

use super::journal::{Event, Question};
use super::log::Files;
use crate::inputs::{EncryptedFile, Read};
use crate::lock::lock;
use crate::shared::{Digest, digest};

impl Files<'_> {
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
