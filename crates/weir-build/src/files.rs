//! The one door to the [`Inputs`]. It records every read and numbers every file.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use weir_yaml::{FileId, Location, Node};

use crate::config::{self, Kustomization, Located, Mode};
use crate::error::{Cause, Class, Place, Result, WarningKind, one_line};
use crate::journal::{Event, Events, Question};
use crate::meter::Meter;
use crate::remote::{self, RemoteBase};
use crate::shared::{Digest, Shared, digest};
use crate::{
    Checkout, EncryptedFile, Entry, EntryKind, InputError, Inputs, Options, Read, Repository,
    manifest, paths,
};

pub(crate) const KUSTOMIZATION_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

const LONGEST_WARNING: usize = 480;
/// What the log takes for an entry, apart from its text.
const LOG_BYTES: usize = 256;

/// The name of each [`FileId`], and whether its text was decrypted.
#[derive(Debug, Clone, Default)]
pub(crate) struct FileNames(HashMap<FileId, (Arc<str>, bool)>);

impl FileNames {
    fn get(&self, file: FileId) -> Option<&(Arc<str>, bool)> {
        self.0.get(&file)
    }

    /// Whether `file` can stand for `name`.
    pub(crate) fn is_free(&self, file: FileId, name: &str) -> bool {
        file != FileId::default() && self.get(file).is_none_or(|(own, _)| **own == *name)
    }

    pub(crate) fn insert(&mut self, file: FileId, name: Arc<str>) {
        self.0.entry(file).or_insert((name, false));
    }

    pub(crate) fn place(&self, at: Location) -> Option<Place> {
        self.get(at.file).map(|(name, _)| Place {
            file: name.clone(),
            line: at.line,
        })
    }

    pub(crate) fn is_decrypted(&self, file: FileId) -> bool {
        self.get(file).is_some_and(|(_, decrypted)| *decrypted)
    }
}

/// What a build has read and remarked on.
#[derive(Default)]
pub(crate) struct Log {
    pub(crate) names: FileNames,
    pub(crate) reads: BTreeSet<Read>,
    pub(crate) warnings: Vec<(Location, WarningKind, String)>,
    pub(crate) journal: Vec<Event>,
    pub(crate) copied_secrets: BTreeSet<weir_yaml::Str>,
}

/// A path, in the local tree or in a remote base's.
#[derive(Clone)]
pub(crate) struct Site {
    remote: Option<Arc<(Repository, Checkout)>>,
    pub(crate) path: String,
}

/// What tells two [`Site`]s apart.
pub(crate) type SiteKey = (Option<Repository>, String);

impl Site {
    pub(crate) fn repository(&self) -> Option<&Repository> {
        self.remote.as_deref().map(|(repository, _)| repository)
    }

    pub(crate) fn key(&self) -> SiteKey {
        (self.repository().cloned(), self.path.clone())
    }

    pub(crate) fn join(&self, path: &str) -> Self {
        Self {
            remote: self.remote.clone(),
            path: paths::join(&self.path, path),
        }
    }
}

/// The bytes of a file.
pub(crate) struct Source {
    pub(crate) bytes: Vec<u8>,
    pub(crate) start: Location,
    /// Its path, once links are followed. A download has none.
    path: String,
}

impl Source {
    pub(crate) fn text(&self) -> Result<std::borrow::Cow<'_, str>> {
        Ok(weir_yaml::decode(&self.bytes, self.start.file)?)
    }
}

pub(crate) struct Files<'a> {
    pub(crate) inputs: &'a dyn Inputs,
    pub(crate) options: &'a Options,
    pub(crate) meter: Meter,
    pub(crate) log: Mutex<Log>,
    /// A base that many overlays share is parsed once.
    manifests: Mutex<HashMap<SiteKey, Manifests>>,
    checkouts: Mutex<HashMap<Repository, Checkout>>,
}

/// The objects in a file, and the events of reading it.
type Manifests = (Arc<[Node]>, Events);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Files<'a> {
    pub(crate) fn new(inputs: &'a dyn Inputs, options: &'a Options) -> Self {
        Self {
            inputs,
            options,
            meter: Meter::new(options),
            log: Mutex::default(),
            manifests: Mutex::default(),
            checkouts: Mutex::default(),
        }
    }

    pub(crate) fn finish(self) -> (Log, Meter) {
        (std::mem::take(&mut lock(&self.log)), self.meter)
    }

    pub(crate) fn is_parallel(&self) -> bool {
        self.options.shared.is_none()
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
    fn number(&self, name: &str, content: Option<Digest>) -> Location {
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

    fn ask<T>(
        &self,
        site: &Site,
        at: Location,
        read: fn(String) -> Read,
        question: impl FnOnce(&dyn Inputs, &str) -> std::result::Result<T, InputError>,
    ) -> Result<T> {
        self.meter.spend(LOG_BYTES + 2 * site.path.len(), at)?;
        match site.remote {
            Some(_) => self.note(|| Event::Uncacheable),
            None => self.record(read(site.path.clone())),
        }
        question(self.inputs_of(site), &site.path).map_err(|error| {
            self.note(|| Event::Uncacheable);
            Cause::Unreadable(self.name(site), error).at(at)
        })
    }

    fn inputs_of<'s>(&'s self, site: &'s Site) -> &'s dyn Inputs {
        (site.remote.as_ref()).map_or(self.inputs, |remote| &*remote.1.files)
    }

    /// What is at `site`, with links followed. Errors lie at `at`, the line that names it.
    pub(crate) fn find(&self, site: &Site, at: Location) -> Result<Option<(Site, EntryKind)>> {
        let entry = self.ask(site, at, Read::Path, |inputs, path| inputs.resolve(path))?;
        if site.remote.is_none() && entry.as_ref().is_some_and(|entry| entry.path != site.path) {
            let message = format!(
                "`{}` is a symbolic link, or below one, and Flux's artifacts have none",
                self.name(site)
            );
            self.unportable(at, &message);
        }
        self.note(|| Event::Asked(Question::Path(site.path.clone()), digest(&entry)));
        Ok(entry.map(|entry| {
            (
                Site {
                    remote: site.remote.clone(),
                    path: entry.path,
                },
                entry.kind,
            )
        }))
    }

    pub(crate) fn existing(&self, site: &Site, at: Location) -> Result<(Site, EntryKind)> {
        self.find(site, at)?
            .ok_or_else(|| Cause::NotFound(self.name(site)).at(at))
    }

    pub(crate) fn list(&self, directory: &Site) -> Result<Vec<Entry>> {
        self.ask(
            directory,
            Location::default(),
            Read::Listing,
            |inputs, path| inputs.list(path),
        )
    }

    pub(crate) fn directory(&self, site: &Site, at: Location) -> Result<Site> {
        match self.existing(site, at)? {
            (found, EntryKind::Directory) => Ok(found),
            (_, EntryKind::File) => Err(Cause::NotADirectory(self.name(site)).at(at)),
        }
    }

    /// The directory that a build starts in, which may be a remote base.
    pub(crate) fn top_directory(&self, path: &str) -> Result<Site> {
        match RemoteBase::parse(path) {
            Some(base) => self.checkout(&base, Location::default()),
            None => self.local_directory(path),
        }
    }

    pub(crate) fn local_directory(&self, path: &str) -> Result<Site> {
        let site = Site {
            remote: None,
            path: paths::join("", path),
        };
        self.directory(&site, Location::default())
            .map_err(|fault| match fault.cause {
                Cause::NotFound(_) => fault.classed(Class::PathNotFound),
                _ => fault,
            })
    }

    pub(crate) fn checkout(&self, base: &RemoteBase, at: Location) -> Result<Site> {
        self.meter.check()?;
        self.note(|| Event::Uncacheable);
        let repository = base.repository.clone();
        let known = lock(&self.checkouts).get(&repository).cloned();
        let checkout = known.map_or_else(|| self.inputs.checkout(&repository), Ok);
        let checkout = checkout
            .map_err(|error| Cause::Unreadable(remote::redacted(&repository.url), error).at(at))?;
        lock(&self.checkouts).insert(repository.clone(), checkout.clone());
        self.record(Read::Repository(
            repository.clone(),
            checkout.revision.clone(),
        ));
        self.directory(
            &Site {
                remote: Some(Arc::new((repository, checkout))),
                path: base.path.clone(),
            },
            at,
        )
    }

    /// The file or URL that a kustomization in `directory` names.
    pub(crate) fn load(&self, directory: &Site, path: &str, at: Location) -> Result<Source> {
        if remote::is_http(path) {
            self.record(Read::Url(path.to_owned()));
            let name = remote::redacted(path);
            let limit = self.options.limits.file_bytes;
            let room = self.meter.borrow(limit, at)?;
            let bytes = self.inputs.download(path, limit);
            drop(room);
            return match bytes {
                Ok(bytes) => self.admit(&name, String::new(), bytes, at),
                Err(error) => Err(Cause::Unreadable(name, error).at(at)),
            };
        }
        match self.existing(&directory.join(path), at)? {
            (file, EntryKind::File) => self.read(directory, &file, at),
            (site, EntryKind::Directory) => Err(Cause::NotAFile(self.name(&site)).at(at)),
        }
    }

    /// Like [`load`](Self::load), decrypted if it needs it. `name` tells the format.
    pub(crate) fn load_secret(
        &self,
        directory: &Site,
        path: &str,
        at: Location,
        name: &str,
        is_env: bool,
    ) -> Result<Source> {
        let mut source = self.load(directory, path, at)?;
        // Someone else's repository does not get to use this tenant's keys.
        if directory.remote.is_some() || remote::is_http(path) {
            return Ok(source);
        }
        let plaintext = self.inputs.decrypt_file(&EncryptedFile {
            name,
            is_env,
            bytes: &source.bytes,
        });
        let failed = |error| {
            Cause::Undecryptable(self.name(&directory.join(path)), error)
                .at(at)
                .classed(Class::FileDecryption)
        };
        let plaintext = plaintext.map_err(failed)?;
        self.note(|| {
            let (path, name) = (source.path.clone(), name.to_owned());
            Event::Asked(
                Question::IsPlain { path, name, is_env },
                digest(plaintext.is_none()),
            )
        });
        if let Some(bytes) = plaintext {
            self.record(Read::Decryption);
            self.meter.spend(bytes.len(), at)?;
            source.bytes = bytes;
            let names = &mut lock(&self.log).names.0;
            (names.entry(source.start.file)).and_modify(|(_, decrypted)| *decrypted = true);
        }
        Ok(source)
    }

    fn read(&self, directory: &Site, file: &Site, at: Location) -> Result<Source> {
        self.check_reach(directory, file, at)?;
        let limit = self.options.limits.file_bytes;
        // Git inflates a file into one buffer, from which it is copied. A longer one is refused unread.
        let size = self
            .inputs_of(file)
            .size(&file.path)
            .filter(|size| *size <= limit);
        let room = self.meter.borrow(size.unwrap_or(0).saturating_mul(2), at)?;
        let bytes = self.ask(file, at, Read::File, |inputs, path| {
            inputs.read(path, limit)
        })?;
        drop(room);
        self.admit(&self.name(file), file.path.clone(), bytes, at)
    }

    /// kustomize keeps its load restrictions inside a remote base, whatever its flags say.
    fn check_reach(&self, directory: &Site, file: &Site, at: Location) -> Result<()> {
        if file.remote.is_some() && !paths::is_within(&file.path, &directory.path) {
            return Err(Cause::OutsideRemoteBase(self.name(file)).at(at));
        }
        Ok(())
    }

    fn admit(&self, name: &str, path: String, bytes: Vec<u8>, at: Location) -> Result<Source> {
        let limit = self.options.limits.file_bytes;
        if bytes.len() > limit {
            return Err(Cause::TooLarge(format!("`{name}`"), limit).at(at));
        }
        self.meter.spend(bytes.len(), at)?;
        let cache = self.cache().filter(|cache| cache.admits(bytes.len()));
        let content = cache.map(|_| digest(&bytes));
        let start = self.number(name, content);
        let asked = |content| Event::Asked(Question::File(path.clone()), content);
        self.note(|| content.map_or(Event::Uncacheable, asked));
        self.note(|| Event::Named(start.file, name.into()));
        Ok(Source { bytes, start, path })
    }

    /// The objects in `file`, which a kustomization in `directory` lists at `at`.
    pub(crate) fn manifests(
        &self,
        directory: &Site,
        file: &Site,
        at: Location,
    ) -> Result<Arc<[Node]>> {
        self.check_reach(directory, file, at)?;
        let key = file.key();
        let known = lock(&self.manifests).get(&key).cloned();
        if let Some((objects, events)) = known {
            self.repeat(&events, at)?;
            return Ok(objects);
        }
        let (objects, events) = self.journaled(|| {
            let source = self.read(directory, file, at)?;
            manifest::objects(self, &source.text()?, source.start).map(Arc::<[Node]>::from)
        })?;
        lock(&self.manifests).insert(key, (objects.clone(), events));
        Ok(objects)
    }

    /// The data in a file of settings.
    pub(crate) fn settings(&self, directory: &Site, path: &Located<String>) -> Result<Node> {
        self.parse_settings(&self.load(directory, path, path.at)?)
    }

    fn parse_settings(&self, source: &Source) -> Result<Node> {
        let root = self.first_value(&source.text()?, source.start)?;
        self.spend_on_settings(&root)?;
        Ok(root)
    }

    /// The kustomization files in `directory`, each with the name that it was found by.
    pub(crate) fn kustomization_files(
        &self,
        directory: &Site,
    ) -> Result<Vec<(&'static str, Site)>> {
        let mut found = Vec::new();
        for name in KUSTOMIZATION_NAMES {
            if let Some((file, EntryKind::File)) =
                self.find(&directory.join(name), Location::default())?
            {
                found.push((name, file));
            }
        }
        Ok(found)
    }

    pub(crate) fn kustomization(&self, directory: &Site, mode: Mode) -> Result<Kustomization> {
        let nowhere = Location::default();
        match &self.kustomization_files(directory)?[..] {
            [] => Err(Cause::NoKustomization(self.name(directory)).at(nowhere)),
            [(name, file)] => {
                let root = self.parse_settings(&self.read(directory, file, nowhere)?)?;
                config::kustomization(self, &root, name, mode)
            }
            _ => Err(Cause::SeveralKustomizations(self.name(directory)).at(nowhere)),
        }
    }
}
