//! Lets libgit2 speak Git's protocol over a connection of ours.
//!
//! libgit2 sees one made-up URL, so no credential, proxy or `insteadOf` rule passes through it.

use std::cell::RefCell;
use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;
use git2::transport::{Service, SmartSubtransport, SmartSubtransportStream, Transport};
use git2::{AutotagOption, Direction, FetchOptions, Oid, Remote, RemoteCallbacks, Repository};

use super::Job;
use crate::net::{Endpoint, Wire};
use crate::{Error, Result, lock};

const SCHEME: &str = "weir";
/// Enough for about a million refs, all of which libgit2 holds in memory.
const MOST_LISTING_BYTES: u64 = 64 << 20;

thread_local! {
    /// The factory is global and takes no argument, but runs on the thread that connects.
    static CONNECTING: RefCell<Option<Stream>> = const { RefCell::new(None) };
}

static REGISTERED: LazyLock<Result<()>> = LazyLock::new(|| {
    // Snapshots keep their own index, so libgit2's cache of objects would only take memory.
    git2::opts::enable_caching(false);
    let factory = |remote: &Remote| {
        let stream = CONNECTING.take();
        let stream = stream.ok_or_else(|| git2::Error::from_str("no connection"))?;
        let stateless = lock(&stream.0).wire.is_stateless();
        Transport::smart(remote, stateless, stream)
    };
    #[allow(unsafe_code)]
    // SAFETY: this must not race with another registration or with the making of a transport.
    // It runs once, and `Session::open`, which makes all transports, waits for it.
    let outcome = unsafe { git2::transport::register(SCHEME, factory) };
    Ok(outcome?)
});

/// A name that the remote offers. An annotated tag appears again, as `<name>^{}`, with its commit.
pub(super) struct Advertised {
    pub(super) name: String,
    pub(super) id: Oid,
}

/// One conversation: a listing, and then at most one download.
pub(super) struct Session<'repo> {
    remote: Remote<'repo>,
    stream: Stream,
}

impl<'repo> Session<'repo> {
    pub(super) fn open(
        repository: &'repo Repository,
        endpoint: &Endpoint,
        job: &Job,
    ) -> Result<Self> {
        REGISTERED.clone()?;
        let stream = Stream(Arc::new(Mutex::new(Connection {
            wire: endpoint.connect(job.deadline)?,
            job: job.clone(),
            listed: Some(0),
            unread: Bytes::new(),
            failure: None,
        })));
        let mut remote = repository.remote_anonymous(&format!("{SCHEME}://remote"))?;
        CONNECTING.set(Some(stream.clone()));
        let connected = remote.connect(Direction::Fetch);
        CONNECTING.set(None);
        connected.map_err(|error| stream.explain(error))?;
        lock(&stream.0).listed = None;
        Ok(Self { remote, stream })
    }

    pub(super) fn refs(&self) -> Result<Vec<Advertised>> {
        let advertised = |head: &git2::RemoteHead| Advertised {
            name: head.name().to_owned(),
            id: head.oid(),
        };
        Ok(self.remote.list()?.iter().map(advertised).collect())
    }

    /// Stores a pack with these refs or hashes, and with their history unless `shallow`.
    pub(super) fn download(mut self, wanted: &[String], shallow: bool) -> Result<()> {
        // Resolving a pack's deltas reads nothing from the network, and can take long.
        let deadline = lock(&self.stream.0).job.deadline;
        let mut callbacks = RemoteCallbacks::new();
        callbacks.transfer_progress(|_| deadline.check().is_ok());
        let mut options = FetchOptions::new();
        options.remote_callbacks(callbacks);
        options
            .depth(shallow.into())
            .download_tags(AutotagOption::None);
        let outcome = self.remote.download(wanted, Some(&mut options));
        outcome.map_err(|error| self.stream.explain(error))
    }
}

struct Connection {
    wire: Wire,
    job: Job,
    /// While the refs are being read, how many bytes have come.
    listed: Option<u64>,
    unread: Bytes,
    /// libgit2 carries only text, so the typed error waits here.
    failure: Option<Error>,
}

impl Connection {
    fn receive(&mut self) -> Result<Bytes> {
        let chunk = self.job.deadline.run(self.wire.read())?.unwrap_or_default();
        let size = chunk.len() as u64;
        let limit = self.job.limits.snapshot_bytes;
        if let Some(listed) = &mut self.listed {
            *listed += size;
            if *listed > MOST_LISTING_BYTES {
                return Err(Error::too_large(
                    "the list of refs",
                    "listing",
                    MOST_LISTING_BYTES,
                ));
            }
        } else if self.job.downloaded.fetch_add(size, Ordering::Relaxed) + size > limit {
            return Err(Error::too_large("the download", "snapshot", limit));
        }
        Ok(chunk)
    }

    /// Git allows any bytes in a ref's name, but `git2` panics on a name that is not UTF-8.
    fn receive_refs(&mut self) -> Result<Bytes> {
        let mut raw = self.receive()?.to_vec();
        while raw.last().is_some_and(|byte| !byte.is_ascii()) {
            match self.receive()? {
                more if more.is_empty() => break,
                more => raw.extend_from_slice(&more),
            }
        }
        let mut text = Vec::with_capacity(raw.len());
        for chunk in raw.utf8_chunks() {
            text.extend_from_slice(chunk.valid().as_bytes());
            text.extend(chunk.invalid().iter().map(|_| b'?'));
        }
        Ok(text.into())
    }

    fn fail(&mut self, error: Error) -> io::Error {
        io::Error::other(self.failure.get_or_insert(error).clone())
    }
}

#[derive(Clone)]
struct Stream(Arc<Mutex<Connection>>);

impl Stream {
    fn explain(&self, error: git2::Error) -> Error {
        let mut connection = lock(&self.0);
        let late = connection.job.deadline.check().err();
        connection
            .failure
            .take()
            .or(late)
            .unwrap_or_else(|| error.into())
    }
}

impl SmartSubtransport for Stream {
    fn action(
        &self,
        _url: &str,
        service: Service,
    ) -> std::result::Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        if service == Service::UploadPack {
            lock(&self.0).unread.clear();
        }
        Ok(Box::new(self.clone()))
    }

    fn close(&self) -> std::result::Result<(), git2::Error> {
        Ok(())
    }
}

impl io::Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut connection = lock(&self.0);
        if connection.unread.is_empty() {
            let received = match connection.listed {
                Some(_) => connection.receive_refs(),
                None => connection.receive(),
            };
            connection.unread = received.map_err(|error| connection.fail(error))?;
        }
        let length = buffer.len().min(connection.unread.len());
        buffer[..length].copy_from_slice(&connection.unread.split_to(length));
        Ok(length)
    }
}

impl io::Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let connection = &mut *lock(&self.0);
        let written = connection.job.deadline.run(connection.wire.write(bytes));
        written.map_err(|error| connection.fail(error))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
