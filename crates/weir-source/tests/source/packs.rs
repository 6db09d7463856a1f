//! Packs and answers that Git would not send, from a server that gives a fixed reply.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

use std::io::Write;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use flate2::{Compression, write::ZlibEncoder};
use git2::{ObjectType, Oid};
use tempfile::TempDir;
use weir_e2e::net::{Listener, Response, http_handler};
use weir_source::{Cache, Error, GitSource, Limits, Selection, Snapshot};

use crate::{Bed, assert_fails, files};

/// A number in the form of Git's packs: seven bits to a byte, the low ones first.
pub(crate) fn number(value: usize) -> Vec<u8> {
    match value {
        0..128 => vec![value as u8],
        _ => [vec![value as u8 | 128], number(value >> 7)].concat(),
    }
}

pub(crate) fn packed(kind: u8, base: &[u8], content: &[u8]) -> Result<Vec<u8>> {
    let first = 128 | kind << 4 | (content.len() & 15) as u8;
    let header = [&[first], &number(content.len() >> 4)[..], base].concat();
    let mut encoder = ZlibEncoder::new(header, Compression::fast());
    encoder.write_all(content)?;
    Ok(encoder.finish()?)
}

fn pack(entries: &[Vec<u8>]) -> Vec<u8> {
    let count = (entries.len() as u32).to_be_bytes();
    [&b"PACK\0\0\0\x02"[..], &count, &entries.concat(), &[0; 20]].concat()
}

fn frame(line: &[u8]) -> Vec<u8> {
    [format!("{:04x}", line.len() + 4).as_bytes(), line].concat()
}

fn in_bands(pack: &[u8]) -> Vec<u8> {
    let parts = pack.chunks(100).map(|part| frame(&[&[1], part].concat()));
    let parts = Vec::from_iter(parts).concat();
    [&b"0008NAK\n"[..], &frame(b"\x02Counting"), &parts, b"0000"].concat()
}

/// The branch `master` has the files `a` and `b`, of which `b` is a delta.
struct Fixed {
    /// The commit, the tree, `b` and `a`. The delta comes before its base.
    entries: Vec<Vec<u8>>,
    reply: Arc<Mutex<Vec<u8>>>,
    server: Listener,
    cache: Cache,
    _root: TempDir,
}

impl Fixed {
    fn start() -> Result<Self> {
        let blob = |content: &[u8]| Oid::hash_object(ObjectType::Blob, content);
        let (a, b) = (blob(b"first")?, blob(b"fir")?);
        let tree = [b"100644 a\0", a.as_bytes(), b"100664 b\0", b.as_bytes()].concat();
        let commit = format!("tree {}\n\n", Oid::hash_object(ObjectType::Tree, &tree)?);
        let id = Oid::hash_object(ObjectType::Commit, commit.as_bytes())?;
        let master = frame(format!("{id} refs/heads/master\0side-band\n").as_bytes());
        let listing = [
            &frame(b"# service=git-upload-pack\n")[..],
            b"0000",
            &master,
            b"0000",
        ]
        .concat();
        let reply = Arc::new(Mutex::new(Vec::new()));
        let current = reply.clone();
        let server = Listener::start(http_handler(move |request| {
            let body = match &*request.method {
                "GET" => listing.clone(),
                _ => current.lock().unwrap().clone(),
            };
            Ok(Response::new(200, body).with_header("content-type", "application/x-git-"))
        }))?;
        let root = tempfile::tempdir()?;
        Ok(Self {
            entries: vec![
                packed(1, &[], commit.as_bytes())?,
                packed(2, &[], &tree)?,
                packed(7, a.as_bytes(), b"\x05\x03\x90\x03")?,
                packed(3, &[], b"first")?,
            ],
            reply,
            server,
            cache: Cache::open(root.path(), Limits::default())?,
            _root: root,
        })
    }

    fn fetch(&self, reply: Vec<u8>) -> Result<Snapshot, Error> {
        *self.reply.lock().unwrap() = reply;
        self.cache.forget("app");
        let source = GitSource::new(format!("http://{}/app", self.server.address()));
        let checkout = self.cache.fetch("app", &source)?;
        checkout.snapshot(&Selection::default())
    }
}

fn assert_whole(snapshot: &Snapshot) -> Result<()> {
    let found = Vec::from_iter(files(snapshot)?.into_values());
    assert_eq!(found, ["first", "fir"]);
    Ok(())
}

#[test]
fn a_delta_may_precede_its_base_and_a_pack_may_come_unframed() -> Result<()> {
    let fixed = Fixed::start()?;
    let pack = pack(&fixed.entries);
    assert_whole(&fixed.fetch(in_bands(&pack))?)?;
    assert_whole(&fixed.fetch([b"0008NAK\n", &pack[..]].concat())?)
}

#[test]
fn a_bad_answer_is_refused_by_name() -> Result<()> {
    let fixed = Fixed::start()?;
    let [commit, tree, delta, base] = [0, 1, 2, 3].map(|n| &fixed.entries[n]);
    let of = |entries: &[&Vec<u8>]| {
        in_bands(&pack(&Vec::from_iter(entries.iter().map(|it| it.to_vec()))))
    };
    let its_own_base = packed(6, &[0], b"\x00\x00")?;
    for (reply, cause) in [
        (of(&[commit, tree, delta]), "lacks the base of a delta"),
        (of(&[commit, tree, base]), "did not send the object"),
        (of(&[&its_own_base]), "base is not before it"),
        (of(&[&packed(5, &[], b"")?]), "unknown type"),
        (in_bands(b"PACK\0\0\0\x02\0\x10\0\0"), "too short"),
        (frame(b"ERR not our ref"), "the server said: not our ref"),
        (
            frame(b"\x03out of memory"),
            "the server said: out of memory",
        ),
        (frame(b"NAK\n"), "no pack"),
        (b"<html>".into(), "not in Git's protocol"),
    ] {
        assert_fails!(fixed.fetch(reply), InvalidData, cause);
    }
    Ok(())
}

#[test]
fn no_change_to_an_answer_gives_other_files_or_keeps_memory() -> Result<()> {
    let fixed = Fixed::start()?;
    let reply = in_bands(&pack(&fixed.entries));
    let mut refused = 0;
    for at in 0..reply.len() {
        let mut flipped = reply.clone();
        flipped[at] ^= 1 << (at % 8);
        for changed in [flipped, reply[..at].to_vec()] {
            match fixed.fetch(changed) {
                Ok(snapshot) => assert_whole(&snapshot)?,
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > reply.len());
    fixed.cache.forget("app");
    assert_eq!(crate::limits::held(&fixed.cache), 0);
    Ok(())
}

#[test]
fn long_chains_of_deltas_across_packs_give_gits_files() -> Result<()> {
    let bed = Bed::new()?;
    let mut expected = std::collections::BTreeMap::new();
    for round in 0..3 {
        // Each file is most like the next, and over 64 KiB, which is the longest copy.
        for n in 0..30 {
            let line = |line| format!("{line} {}\n", line < 50 * n + round);
            let content = String::from_iter((0..7000).map(line));
            bed.repo.write(&n.to_string(), &content)?;
            expected.insert(n.to_string(), content);
        }
        bed.repo.commit("Change")?;
        assert!(files(&bed.snapshot()?)? == expected);
    }
    Ok(())
}
