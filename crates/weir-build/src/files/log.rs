//! What a build has read and remarked on, and the numbers of its files.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use weir_object::Identity;
use weir_yaml::{FileId, Location, Node, Str};

use super::journal::{Event, Events};
use super::site::{Site, SiteKey};
use crate::fault::{Fault, Result};
use crate::inputs::{Checkout, Inputs, Read};
use crate::lock::lock;
use crate::meter::Meter;
use crate::options::Options;
use crate::paths;
use crate::place::{FileNames, one_line};
use crate::remote::{self, Repository};
use crate::shared::{Digest, Shared, digest};
use crate::warning::WarningKind;

const LONGEST_WARNING: usize = 480;
const MOST_FAULTS: usize = 100;
/// What the log takes for an entry, apart from its text.
pub(super) const LOG_BYTES: usize = 256;

/// What a build has read and remarked on.
#[derive(Default)]
pub(crate) struct Log {
    pub(crate) names: FileNames,
    pub(crate) reads: BTreeSet<Read>,
    pub(crate) warnings: Vec<(Location, WarningKind, String)>,
    /// Those that the build has gone on after.
    pub(crate) faults: Vec<Fault>,
    pub(crate) journal: Vec<Event>,
    pub(crate) copied_secrets: BTreeSet<weir_yaml::Str>,
}

pub(crate) struct Files<'a> {
    pub(crate) inputs: &'a dyn Inputs,
    pub(crate) options: &'a Options,
    pub(crate) meter: Meter,
    pub(crate) log: Mutex<Log>,
    is_parallel: bool,
    /// A base that many overlays share is parsed once.
    pub(super) manifests: Mutex<HashMap<SiteKey, Manifests>>,
    pub(super) checkouts: Mutex<HashMap<Repository, Checkout>>,
}

/// The objects in a file, and the events of reading it.
type Manifests = (Arc<[Node]>, Events);

impl<'a> Files<'a> {
    pub(crate) fn new(inputs: &'a dyn Inputs, options: &'a Options) -> Self {
        Self {
            inputs,
            options,
            meter: Meter::new(options),
            log: Mutex::default(),
            is_parallel: options.shared.is_none(),
            manifests: Mutex::default(),
            checkouts: Mutex::default(),
        }
    }

    pub(crate) fn finish(self) -> (Log, Meter) {
        (std::mem::take(&mut lock(&self.log)), self.meter)
    }

    pub(crate) fn is_parallel(&self) -> bool {
        self.is_parallel
    }

    pub(crate) fn on_one_thread(self) -> Self {
        Self {
            is_parallel: false,
            ..self
        }
    }

    /// The cache, until something is decrypted: plaintext can then be anywhere in the build.
    pub(crate) fn cache(&self) -> Option<&'a Shared> {
        let shared = self.options.shared.as_deref()?;
        (!lock(&self.log).reads.contains(&Read::Decryption)).then_some(shared)
    }

    pub(crate) fn record(&self, read: Read) {
        if !matches!(read, Read::Path(_) | Read::File(_)) {
            self.note(|| Event::Uncacheable);
        }
        lock(&self.log).reads.insert(read);
    }

    pub(crate) fn warn(&self, at: Location, kind: WarningKind, message: impl AsRef<str>) {
        let message = one_line(message.as_ref(), LONGEST_WARNING);
        // A refusal stands, so the next step meets it.
        if self.meter.spend(LOG_BYTES + 2 * message.len(), at).is_ok() {
            self.note(|| Event::Warned(at, kind.clone(), message.clone()));
            lock(&self.log).warnings.push((at, kind, message));
        }
    }

    /// Passes a fault on, unless the build [keeps going](Options::keeps_going).
    pub(crate) fn tolerate(&self, outcome: Result<()>) -> Result<()> {
        let fault = match outcome {
            Err(fault) if self.options.keeps_going && !fault.cause.is_limit() => fault,
            outcome => return outcome,
        };
        self.note(|| Event::Uncacheable);
        let faults = &mut lock(&self.log).faults;
        if faults.len() == MOST_FAULTS {
            return Ok(());
        }
        // What it lacks may have been in what was left out.
        if !fault.cause.is_absence() || faults.iter().all(|it| it.cause.is_absence()) {
            faults.push(*fault);
        }
        Ok(())
    }

    pub(crate) fn unportable(&self, at: Location, message: &str) {
        if self.options.portable {
            self.warn(at, WarningKind::Unportable, message);
        }
    }

    /// Numbers a text, and gives the location that stands for all of it.
    pub(crate) fn register(&self, name: &str) -> Location {
        self.number(name, None)
    }

    /// A number comes from the `content` where it can, so that every build gives that content the
    /// same one, and can use a cached tree as it is.
    pub(super) fn number(&self, name: &str, content: Option<Digest>) -> Location {
        let candidates = content
            .into_iter()
            .chain((0_u64..).map(|n| digest((name, n))));
        let names = &mut lock(&self.log).names;
        let file = candidates
            .map(|[a, b, c, d, ..]| FileId(u32::from_le_bytes([a, b, c, d])))
            .find(|file| names.is_free(*file, name))
            .unwrap_or_default();
        names.insert(file, name.into());
        Location { file, line: 0 }
    }

    pub(crate) fn is_decrypted(&self, file: FileId) -> bool {
        lock(&self.log).names.is_decrypted(file)
    }

    /// A file that is read before and after a decryption may have two numbers.
    pub(crate) fn is_same_line(&self, a: Location, b: Location) -> bool {
        a == b || {
            let names = &lock(&self.log).names;
            names.place(a) == names.place(b)
        }
    }

    /// How messages name `site`.
    pub(crate) fn name(&self, site: &Site) -> String {
        match site.repository() {
            Some(repository) => format!("{}//{}", remote::redacted(&repository.url), site.path),
            None => paths::relative(&site.path, &self.options.working_directory),
        }
    }

    /// Only a build with a cache keeps a journal. It runs on one thread, so the order is fixed.
    pub(crate) fn note(&self, event: impl FnOnce() -> Event) {
        if self.options.shared.is_some() {
            let event = event();
            lock(&self.log).journal.push(event);
        }
    }

    /// Notes that `value` was read at `path` in `source`, so that a caller can mask a copy of a secret.
    pub(crate) fn note_copy(&self, source: &Identity<'_>, path: &str, value: &Node) {
        let is_data = ["data", "stringData"]
            .iter()
            .any(|section| path.trim_start_matches('.').starts_with(section));
        // A copy can be the source of another, which takes only a part of it.
        let is_part_of_copy = || {
            let copies = &lock(&self.log).copied_secrets;
            value.text().len() >= 4 && copies.iter().any(|it| it.contains(value.text().as_str()))
        };
        if (is_data && source.kind == "Secret") || is_part_of_copy() {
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
}
