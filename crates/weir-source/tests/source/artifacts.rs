//! Tarballs, written and downloaded.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use tar::EntryType;
use tempfile::TempDir;
use weir_e2e::net::FileServer;
use weir_e2e::{process, tools};
use weir_source::{Cache, Error, Limits, Snapshot};

use crate::{Bed, assert_fails, files, paths};

struct Storage {
    cache: Cache,
    server: FileServer,
    _root: TempDir,
}

impl Storage {
    fn new(snapshot_bytes: u64) -> Result<Self> {
        let root = tempfile::tempdir()?;
        let limits = Limits {
            snapshot_bytes,
            ..Limits::default()
        };
        Ok(Self {
            cache: Cache::open(root.path(), limits)?,
            server: FileServer::start()?,
            _root: root,
        })
    }

    /// Each digest is another source's.
    fn download(&self, digest: &str) -> Result<Snapshot, Error> {
        self.download_for(digest, digest)
    }

    fn download_for(&self, source: &str, digest: &str) -> Result<Snapshot, Error> {
        self.cache.artifact(
            source,
            &self.server.url("a.tar.gz"),
            digest,
            Duration::from_secs(60),
        )
    }

    /// Publishes `tarball` and downloads it.
    fn round_trip(&self, tarball: &[u8]) -> Result<Result<Snapshot, Error>> {
        self.server.put("a.tar.gz", tarball)?;
        Ok(self.download(&digest("sha256", tarball)?))
    }
}

fn digest(algorithm: &str, bytes: &[u8]) -> Result<String> {
    let line = process::run_with_input(tools::command("openssl")?.args([algorithm, "-r"]), bytes)?;
    Ok(format!(
        "{algorithm}:{}",
        line.split(' ').next().unwrap_or_default()
    ))
}

/// A tarball of exactly these entries, which a well-behaved writer might refuse.
fn tarball(entries: &[(&str, EntryType, &[u8])]) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, kind, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, *content)?;
    }
    Ok(tar.into_inner()?.finish()?)
}

#[test]
fn a_written_tarball_has_flux_layout_and_reads_back() -> Result<()> {
    let bed = Bed::new()?;
    let long = format!("d/{}", "n".repeat(120));
    bed.repo
        .write("run.sh", "true")?
        .write(&long, "long")?
        .write("d.yaml", "")?;
    std::fs::set_permissions(
        bed.repo.path().join("run.sh"),
        PermissionsExt::from_mode(0o755),
    )?;
    symlink("run.sh", bed.repo.path().join("link"))?;
    bed.repo.commit("First")?;
    let (snapshot, mut bytes) = (bed.snapshot()?, Vec::new());
    let written = snapshot.write_tarball(&mut bytes)?;
    assert_eq!(
        (&written.digest, written.size),
        (&digest("sha256", &bytes)?, bytes.len() as u64)
    );

    let mut list = Command::new("tar");
    list.args([
        "--list",
        "--verbose",
        "--gzip",
        "--numeric-owner",
        "--utc",
        "--file=-",
    ]);
    let listing = process::run_with_input(&mut list, &bytes)?;
    let listing =
        Vec::from_iter(listing.replace("1970-01-01 00:00", "").split_whitespace()).join(" ");
    let expected = format!(
        "drwxr-x--- 0/0 0 . drwxr-x--- 0/0 0 d -rw------- 0/0 4 {long} -rw------- 0/0 0 d.yaml -rwx------ 0/0 4 run.sh"
    );
    assert_eq!(listing, expected);

    let downloaded = Storage::new(1 << 20)?.round_trip(&bytes)??;
    assert_eq!(files(&downloaded)?, files(&snapshot)?);
    assert_eq!(downloaded.write_tarball(std::io::sink())?, written);
    Ok(())
}

#[test]
fn tarballs_from_other_tools_are_read() -> Result<()> {
    let bed = Bed::new()?;
    let long = format!("deploy/{}.yaml", "é".repeat(70));
    bed.repo.write(&long, "a: 1")?.commit("First")?;
    let output = bed.root.path().join("out.tgz");
    let mut flux = tools::command("flux")?;
    flux.args(["build", "artifact", "--path"])
        .arg(bed.repo.path())
        .arg("--output")
        .arg(&output);
    let mut git = bed.repo.command()?;
    git.args(["archive", "HEAD", "--output"]).arg(&output);
    let mut tar = Command::new("tar");
    tar.current_dir(bed.repo.path())
        .arg("-czf")
        .arg(&output)
        .arg(format!("./{long}"));
    for mut tool in [flux, git, tar] {
        process::run(&mut tool)?;
        let snapshot = Storage::new(1 << 20)?.round_trip(&std::fs::read(&output)?)??;
        assert_eq!(files(&snapshot)?, [(long.clone(), "a: 1".into())].into());
    }
    Ok(())
}

#[test]
fn each_digest_is_checked_and_downloaded_once() -> Result<()> {
    let storage = Storage::new(1 << 20)?;
    let bytes = tarball(&[("a", EntryType::Regular, b"a")])?;
    assert_fails!(
        storage.download(&digest("sha256", &bytes)?),
        NotFound,
        "404"
    );
    storage.server.put("a.tar.gz", &bytes)?;
    let blake3 = format!("blake3:{}", blake3::hash(&bytes));
    for digest in [
        digest("sha256", &bytes)?,
        digest("sha384", &bytes)?,
        digest("sha512", &bytes)?,
        blake3,
    ] {
        let before = storage.server.requests();
        std::thread::scope(|scope| {
            for caller in [(); 8].map(|()| scope.spawn(|| storage.download(&digest)?.read("a"))) {
                assert_eq!(caller.join().unwrap(), Ok(b"a".into()));
            }
        });
        assert_eq!(storage.server.requests(), before + 1);
        assert_fails!(
            storage.download(&digest.replace(':', ":00")),
            DigestMismatch,
            &digest
        );
    }
    for digest in ["", "md5:00", "sha256:xyz"] {
        assert_fails!(storage.download(digest), InvalidData, "is not a sha256");
    }
    Ok(())
}

#[test]
fn the_least_recently_used_artifact_goes_and_stays_readable() -> Result<()> {
    let storage = Storage::new(10_000)?;
    let [a, b, c] =
        ["a", "b", "c"].map(|name| tarball(&[(name, EntryType::Regular, &[b'x'; 4000])]));
    let (a, b, c) = (a?, b?, c?);
    storage.round_trip(&a)??;
    let held = storage.round_trip(&b)??;
    for (tarball, requests) in [(&a, 2), (&c, 3), (&a, 3), (&b, 4)] {
        storage.round_trip(tarball)??;
        assert_eq!(storage.server.requests(), requests);
    }
    assert_eq!(paths(&held)?, "b");
    Ok(())
}

#[test]
fn a_source_keeps_only_its_last_two_artifacts() -> Result<()> {
    let storage = Storage::new(1 << 20)?;
    for (name, requests) in [("a", 1), ("b", 2), ("a", 2), ("c", 3), ("b", 3), ("a", 4)] {
        let bytes = tarball(&[(name, EntryType::Regular, b"x")])?;
        storage.server.put("a.tar.gz", &bytes)?;
        let snapshot = storage.download_for("source", &digest("sha256", &bytes)?)?;
        assert_eq!(
            (&*paths(&snapshot)?, storage.server.requests()),
            (name, requests)
        );
    }
    Ok(())
}

#[test]
fn an_artifact_is_at_hand_only_for_the_source_and_url_that_it_came_from() -> Result<()> {
    let storage = Storage::new(1 << 20)?;
    let bytes = tarball(&[("a", EntryType::Regular, b"x")])?;
    storage.server.put("a.tar.gz", &bytes)?;
    let (url, sum) = (storage.server.url("a.tar.gz"), digest("sha256", &bytes)?);
    let at_hand = |source, url, sum| {
        let snapshot = storage.cache.artifact_at_hand(source, url, sum);
        snapshot.map(|snapshot| snapshot.id())
    };
    assert_eq!(at_hand("source", &url, &sum), None);
    let id = storage.download_for("source", &sum)?.id();
    assert_eq!(at_hand("source", &url, &sum), Some(id));
    let (other_url, other_sum) = (storage.server.url("b.tar.gz"), digest("sha256", b"")?);
    assert_eq!(at_hand("other", &url, &sum), None);
    assert_eq!(at_hand("source", &other_url, &sum), None);
    assert_eq!(at_hand("source", &url, &other_sum), None);
    Ok(())
}

#[test]
fn a_bad_tarball_is_refused() -> Result<()> {
    use EntryType::{Fifo, GNULongName, Link, Regular, Symlink};
    let storage = Storage::new(100_000)?;
    let refused = |entries: &[(&str, EntryType, &[u8])]| storage.round_trip(&tarball(entries)?);
    assert_fails!(
        refused(&[("a", Symlink, b"")])?,
        InvalidData,
        "'a' is a link"
    );
    assert_fails!(refused(&[("a", Link, b"")])?, InvalidData, "'a' is a link");
    assert_fails!(
        refused(&[("a", Fifo, b"")])?,
        InvalidData,
        "neither a file nor a folder"
    );
    for path in ["../a", "/a", "a/../../b"] {
        assert_fails!(
            refused(&[(path, Regular, b"")])?,
            InvalidData,
            "leads outside"
        );
    }
    for [first, second] in [["a", "a/b"], ["a/b", "a"]] {
        assert_fails!(
            refused(&[(first, Regular, b""), (second, Regular, b"")])?,
            InvalidData,
            "both a file and a folder"
        );
    }
    let zeros = vec![0; 70_000];
    assert_fails!(
        refused(&[("a", Regular, &zeros), ("b", Regular, &zeros)])?,
        TooLarge,
        "snapshot size limit"
    );
    assert_fails!(
        refused(&[("././@LongLink", GNULongName, &zeros)])?,
        InvalidData,
        "a header is too long"
    );

    let whole = tarball(&[("a", Regular, &zeros)])?;
    for bytes in [b"not gzip", &whole[..whole.len() / 2]] {
        assert_fails!(
            storage.round_trip(bytes)?,
            InvalidData,
            "not a valid gzipped tarball"
        );
    }
    assert_fails!(
        storage.round_trip(&[0; 100_001])?,
        TooLarge,
        "the response is over"
    );
    Ok(())
}

#[test]
fn a_few_deep_paths_cannot_fill_the_index() -> Result<()> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for n in 0..500 {
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        tar.append_data(&mut header, format!("{n}/{}f", "d/".repeat(250)), &b""[..])?;
    }
    let downloaded = Storage::new(100_000)?.round_trip(&tar.into_inner()?.finish()?)?;
    assert_fails!(
        downloaded,
        TooLarge,
        "more folders than the limit of 100000"
    );
    Ok(())
}

#[test]
fn a_download_shares_the_memory_budget_and_its_errors_hide_its_path() -> Result<()> {
    let (root, server) = (tempfile::tempdir()?, FileServer::start()?);
    let limits = Limits {
        memory_bytes: 1 << 20,
        ..Limits::default()
    };
    let cache = Cache::open(root.path(), limits)?;
    let (bed, mut tarball) = (crate::Bed::new()?, Vec::new());
    for n in 0..200 {
        bed.repo.write(&n.to_string(), "")?;
    }
    bed.repo.commit("Files")?;
    let digest = bed.snapshot()?.write_tarball(&mut tarball)?.digest;
    let url = server.put("secret.tar.gz", tarball)?;
    let timeout = Duration::from_secs(60);

    // As builds would.
    cache.held_memory().fetch_add(1 << 20, Ordering::Relaxed);
    let download = |url: &str| cache.artifact("app", url, &digest, timeout);
    assert_fails!(download(&url), Crowded, "more memory than the limit");
    let file = server.put("file", [0; 10_000])?;
    assert_fails!(
        cache.get(&file, timeout),
        Crowded,
        "more memory than the limit"
    );
    cache.held_memory().fetch_sub(1 << 20, Ordering::Relaxed);
    download(&url)?;
    assert!(crate::limits::held(&cache) > 200 * 100);

    let error = assert_fails!(download(&format!("{url}.absent")), NotFound, "127.0.0.1");
    assert!(!error.to_string().contains("secret"));
    Ok(())
}
