//! Asks the inputs for files, directories and remote bases, and records each question.

use std::sync::Arc;

use weir_yaml::Location;

use super::journal::{Event, Question};
use super::log::{Files, LOG_BYTES};
use super::site::Site;
use crate::error::Class;
use crate::fault::{Cause, Result};
use crate::inputs::{ChartReference, EncryptedFile, Entry, EntryKind, InputError, Inputs, Read};
use crate::lock::lock;
use crate::paths;
use crate::remote::{self, RemoteBase};
use crate::shared::digest;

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

impl Files<'_> {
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

    pub(crate) fn links(&self, directory: &Site) -> Result<Vec<String>> {
        self.ask(
            directory,
            Location::default(),
            Read::Listing,
            |inputs, path| inputs.links(path),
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
            lock(&self.log).names.mark_decrypted(source.start.file);
        }
        Ok(source)
    }

    pub(crate) fn helm(&self) -> Option<&dyn weir_chart::Host> {
        self.inputs.helm()
    }

    pub(crate) fn pull_chart(
        &self,
        chart: ChartReference,
    ) -> std::result::Result<Vec<u8>, InputError> {
        let package = self.inputs.pull_chart(&chart);
        self.record(Read::Chart(chart));
        package
    }

    pub(crate) fn size(&self, file: &Site) -> Option<usize> {
        self.inputs_of(file).size(&file.path)
    }

    pub(crate) fn read(&self, directory: &Site, file: &Site, at: Location) -> Result<Source> {
        self.check_reach(directory, file, at)?;
        let limit = self.options.limits.file_bytes;
        // Git inflates a file into one buffer, from which it is copied. A longer one is refused unread.
        let size = self.size(file).filter(|size| *size <= limit);
        let room = self.meter.borrow(size.unwrap_or(0).saturating_mul(2), at)?;
        let bytes = self.ask(file, at, Read::File, |inputs, path| {
            inputs.read(path, limit)
        })?;
        drop(room);
        self.admit(&self.name(file), file.path.clone(), bytes, at)
    }

    /// kustomize keeps its load restrictions inside a remote base, whatever its flags say.
    pub(super) fn check_reach(&self, directory: &Site, file: &Site, at: Location) -> Result<()> {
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
}
