//! A conversation with `git-upload-pack`, in the first version of its protocol, which all servers
//! speak. weir has at most one commit to offer, so a download takes one request.

use std::io::Write;
use std::sync::atomic::Ordering;

use git2::Oid;

use super::Job;
use super::packet::{FLUSH, Packet, Packets, frame, malformed};
use super::reference::full_hash;
use crate::error::fault;
use crate::memory::Loan;
use crate::net::Endpoint;
use crate::{Error, ErrorKind, Result};

/// Enough for about a million refs.
const MOST_LISTING_BYTES: u64 = 64 << 20;
/// What a ref takes beside its name: in the list, parsed as a version, and in a request.
const REF_BYTES: u64 = 320;
/// Of each group, the first that the server offers is asked for. Azure DevOps insists on the first.
const CAPABILITIES: [&[&str]; 5] = [
    &["multi_ack_detailed", "multi_ack"],
    &["side-band-64k", "side-band"],
    &["ofs-delta"],
    &["shallow"],
    &["no-progress"],
];

/// A name that the remote offers. An annotated tag appears again, as `<name>^{}`, with its commit.
pub(super) struct Advertised {
    pub(super) name: String,
    pub(super) id: Oid,
}

/// A listing, and then at most one download.
pub(super) struct Session {
    /// Those that were of interest, and the first. So it is empty only if the repository is.
    pub(super) refs: Vec<Advertised>,
    capabilities: String,
    packets: Packets,
    has_asked: bool,
    job: Job,
    memory: Loan,
}

impl Session {
    pub(super) fn open(
        endpoint: &Endpoint,
        is_of_interest: impl Fn(&Advertised) -> bool,
        job: &Job,
    ) -> Result<Self> {
        let mut left = MOST_LISTING_BYTES;
        let count = move |bytes| {
            let too_large = || Error::too_large("the list of refs", "listing", MOST_LISTING_BYTES);
            left = left.checked_sub(bytes).ok_or_else(too_large)?;
            Ok(())
        };
        let mut session = Self {
            refs: Vec::new(),
            capabilities: String::new(),
            packets: Packets::new(endpoint.connect(job.deadline)?, job, count),
            has_asked: false,
            job: job.clone(),
            memory: job.account.loan(),
        };
        session.list(is_of_interest).map(|()| session)
    }

    fn list(&mut self, is_of_interest: impl Fn(&Advertised) -> bool) -> Result<()> {
        let mut in_preamble = false;
        loop {
            let line = match self.packets.next()?.ok_or_else(broken_off)? {
                Packet::Line(line) => line,
                Packet::Flush if std::mem::take(&mut in_preamble) => continue,
                Packet::Flush => return Ok(()),
                Packet::Pack => return Err(malformed()),
            };
            let line = String::from_utf8_lossy(&line);
            let line = line.trim_end_matches('\n');
            let (line, capabilities) = line.split_once('\0').unwrap_or((line, ""));
            if self.capabilities.is_empty() {
                capabilities.clone_into(&mut self.capabilities);
            }
            in_preamble = line.starts_with('#');
            let offered = match line.split_once(' ').ok_or_else(malformed)? {
                ("ERR", complaint) => return Err(fault!(Refused, "the server said: {complaint}")),
                ("#" | "version" | "shallow", _) | (_, "capabilities^{}") => continue,
                (id, _) if id.len() == 64 => {
                    return Err(fault!(
                        InvalidData,
                        "SHA-256 repositories are not supported"
                    ));
                }
                (id, name) => Advertised {
                    id: full_hash(id).ok_or_else(malformed)?,
                    name: name.to_owned(),
                },
            };
            if self.refs.is_empty() || is_of_interest(&offered) {
                self.memory
                    .grow(REF_BYTES + 2 * offered.name.len() as u64)?;
                self.refs.push(offered);
            }
        }
    }

    /// Writes a pack with these objects, and with their history unless `shallow`. The server leaves
    /// out what the commit `known` has too.
    pub(super) fn download(
        &mut self,
        wanted: &[Oid],
        known: Option<Oid>,
        shallow: bool,
        pack: impl Write,
    ) -> Result<()> {
        let mut bounds = Vec::new();
        if self.offers("shallow") {
            bounds.extend(known.map(|id| format!("shallow {id}")));
            bounds.extend(shallow.then(|| "deepen 1".to_owned()));
        }
        self.receive(&self.request(wanted, "thin-pack", &bounds, known), pack)
    }

    /// Writes a pack that needs no other, with the commits that `tip` has and `known` has not.
    /// Their files come too if the server cannot leave them out.
    pub(super) fn download_history(
        &mut self,
        tip: Oid,
        known: Oid,
        pack: impl Write,
    ) -> Result<()> {
        let bounds = Vec::from_iter(self.offers("filter").then(|| "filter blob:none".to_owned()));
        self.receive(&self.request(&[tip], "filter", &bounds, Some(known)), pack)
    }

    fn receive(&mut self, request: &str, mut pack: impl Write) -> Result<()> {
        let (downloaded, limit) = (self.job.downloaded.clone(), self.job.limits.snapshot_bytes);
        let count = move |bytes| match downloaded.fetch_add(bytes, Ordering::Relaxed) + bytes {
            all if all > limit => Err(Error::too_large("the download", "snapshot", limit)),
            _ => Ok(()),
        };
        self.has_asked = true;
        self.packets.ask(request, count)?;

        let mut write = |bytes: &[u8]| pack.write_all(bytes).map_err(Error::storage);
        let mut has_begun = false;
        loop {
            match self.packets.next()? {
                None if has_begun => return Err(broken_off()),
                None => return Err(fault!(InvalidData, "the server sent no pack")),
                Some(Packet::Flush) if has_begun => return Ok(()),
                Some(Packet::Line(line)) => match &*line {
                    [1, part @ ..] => {
                        has_begun = true;
                        write(part)?;
                    }
                    [3, complaint @ ..] | [b'E', b'R', b'R', b' ', complaint @ ..] => {
                        let complaint = String::from_utf8_lossy(complaint);
                        return Err(fault!(InvalidData, "the server said: {complaint}"));
                    }
                    // Progress, acknowledgements and the edge of the history.
                    _ => {}
                },
                Some(Packet::Flush) => {}
                Some(Packet::Pack) => break,
            }
        }
        // Only the end of the connection ends it. If that came early, indexing will tell.
        loop {
            match self.packets.raw() {
                Ok(Some(part)) => write(&part)?,
                Err(error)
                    if !matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Refused) =>
                {
                    return Err(error);
                }
                _ => return Ok(()),
            }
        }
    }

    /// Whether it may hand out an object that no ref points to.
    pub(super) fn serves_hashes(&self) -> bool {
        self.offers("allow-reachable-sha1-in-want") || self.offers("allow-tip-sha1-in-want")
    }

    fn offers(&self, capability: &str) -> bool {
        self.capabilities.split(' ').any(|its| its == capability)
    }

    /// Asks for `capability` beside the usual ones. `bounds` are lines that narrow what is sent.
    fn request(
        &self,
        wanted: &[Oid],
        capability: &str,
        bounds: &[String],
        known: Option<Oid>,
    ) -> String {
        let own = [capability];
        let chosen = CAPABILITIES.into_iter().chain([&own[..]]);
        let chosen = chosen.filter_map(|group| group.iter().find(|name| self.offers(name)));
        let mut chosen: String = chosen.flat_map(|name| [" ", name]).collect();
        let mut request = String::new();
        for id in wanted {
            request += &frame(&format!("want {id}{}", std::mem::take(&mut chosen)));
        }
        request.extend(bounds.iter().map(|line| frame(line)));
        request += FLUSH;
        request.extend(known.map(|id| frame(&format!("have {id}"))));
        request + &frame("done")
    }
}

impl Drop for Session {
    /// A server that is not told that nothing is wanted logs an error.
    fn drop(&mut self) {
        if !self.has_asked && !self.packets.wire.is_stateless() {
            let _ = self.packets.ask(FLUSH, |_| Ok(()));
        }
    }
}

fn broken_off() -> Error {
    fault!(Unreachable, "the server's answer broke off")
}
