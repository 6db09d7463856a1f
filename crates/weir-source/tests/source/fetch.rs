//! What a fetch costs, and what the cache survives.

use std::io::Read;
use std::net::{Shutdown, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use weir_e2e::git::GitServer;
use weir_e2e::net::Listener;
use weir_source::{Cache, Limits, Selection};

use crate::{Bed, assert_fails, data, files, paths};

fn packs(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in dir.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(packs(&path)?);
        } else if path
            .extension()
            .is_some_and(|extension| extension == "pack")
        {
            found.push(path);
        }
    }
    Ok(found)
}

/// Text that compresses badly, and is the same on every run.
fn noise(length: usize) -> String {
    let mut state = 1_u32;
    let mut next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        char::from(b'0' + (state >> 26) as u8)
    };
    (0..length).map(|_| next()).collect()
}

#[test]
fn only_what_moved_is_fetched() -> Result<()> {
    for bed in [Bed::new()?, Bed::on(GitServer::ssh()?)?] {
        bed.repo.write("history", noise(300_000))?.commit("Old")?;
        bed.repo.remove("history")?.write("large", noise(100_000))?;
        let first = bed.repo.write("a/b", "1")?.commit("First\n\nBody")?;
        let checkout = bed.fetch()?;
        assert_eq!(checkout.revision(), format!("main@sha1:{first}"));
        assert_eq!((checkout.commit(), checkout.subject()), (first, "First"));
        let before = bed.snapshot()?;
        assert_eq!((bed.server.listings(), bed.server.fetches()), (2, 1));

        let second = bed.repo.write("a/b", "2")?.commit(&"é".repeat(51))?;
        let checkout = bed.fetch()?;
        assert_eq!(checkout.commit(), second);
        assert_eq!(checkout.subject(), "é".repeat(50) + "...");
        assert_eq!((bed.server.listings(), bed.server.fetches()), (3, 2));
        let sizes = packs(bed.root.path())?
            .into_iter()
            .map(|pack| Ok(pack.metadata()?.len()));
        let total: u64 = sizes.sum::<Result<_>>()?;
        assert!(
            total < 100_000,
            "history or an unchanged file was sent: {total}"
        );

        let after = bed.snapshot()?;
        assert_eq!(
            (before.read("a/b")?, after.read("a/b")?),
            (b"1".into(), b"2".into())
        );
        assert_ne!(before.id(), after.id());
        assert_ne!(before.content_id("a")?, after.content_id("a")?);
        assert_eq!(before.content_id("large")?, after.content_id("large")?);

        let forced = bed.repo.write("a/b", "3")?.amend("Rewritten")?;
        assert_eq!(bed.fetch()?.commit(), forced);
        assert_eq!(bed.snapshot()?.read("a/b")?, b"3");
    }
    Ok(())
}

#[test]
fn packs_are_bounded_while_old_snapshots_are_read() -> Result<()> {
    let bed = Bed::new()?;
    bed.repo
        .write("kept", "kept")?
        .write("n", "0")?
        .commit("0")?;
    let old = bed.snapshot()?;
    let expected = files(&old)?;
    std::thread::scope(|scope| {
        for n in 1..=36 {
            let readers = [(); 4].map(|()| {
                scope.spawn(|| (0..50).all(|_| files(&old).is_ok_and(|f| f == expected)))
            });
            bed.repo.write("n", n.to_string())?.commit("Next")?;
            assert_eq!(bed.snapshot()?.read("n")?, n.to_string().as_bytes());
            assert!(readers.into_iter().all(|reader| reader.join().unwrap()));
        }
        anyhow::Ok(())
    })?;
    drop(old);
    assert_eq!(packs(bed.root.path())?.len(), 5);

    let last = bed.snapshot()?;
    bed.cache.forget("default/app");
    drop(bed.cache);
    assert_eq!(last.read("kept")?, b"kept");
    drop(last);
    assert_eq!(bed.root.path().read_dir()?.count(), 0);
    Ok(())
}

#[test]
fn a_damaged_cache_is_rebuilt() -> Result<()> {
    let damages: [fn(&Path) -> std::io::Result<()>; 4] = [
        |pack| std::fs::remove_file(pack),
        |pack| std::fs::remove_file(pack).and_then(|()| std::fs::write(pack, "PACK")),
        |pack| std::fs::write(pack, ""),
        |pack| std::fs::remove_dir_all(pack.ancestors().nth(4).unwrap()),
    ];
    let bed = Bed::new()?;
    bed.repo.write("a", "a")?.commit("First")?;
    bed.fetch()?;
    for (round, damage) in (2..).zip(damages) {
        damage(&packs(bed.root.path())?[0])?;
        assert_eq!(bed.snapshot()?.read("a")?, b"a");
        assert_eq!(bed.server.fetches(), round);
    }
    Ok(())
}

#[test]
fn only_a_dead_process_loses_its_folder() -> Result<()> {
    let bed = Bed::new()?;
    bed.repo.commit("First")?;
    bed.fetch()?;
    let dead = bed.root.path().join("weir-sources-dead");
    std::fs::create_dir(&dead)?;
    std::fs::write(dead.join("lock"), "")?;
    // A folder with no lock is either just being made, or has lost it to a cleaner.
    let [new, old] =
        ["new", "old"].map(|name| bed.root.path().join(format!("weir-sources-{name}")));
    std::fs::create_dir(&new)?;
    std::fs::create_dir(&old)?;
    std::fs::File::open(&old)?.set_modified(std::time::UNIX_EPOCH)?;
    Cache::open(bed.root.path(), Limits::default())?;
    assert_eq!(
        [dead, old, new].map(|dir| dir.exists()),
        [false, false, true]
    );
    assert_eq!(packs(bed.root.path())?.len(), 1);
    Ok(())
}

#[test]
fn failures_name_their_cause_and_clear() -> Result<()> {
    let mut bed = Bed::new()?;
    assert_fails!(bed.fetch(), EmptyRepository, "git repository is empty");
    bed.repo.write("a", "a")?.commit("First")?;
    bed.fetch()?;

    bed.server.stop();
    let down = assert_fails!(bed.fetch(), Unreachable, "Connection refused");
    assert!(
        down.to_string()
            .starts_with("failed to checkout and determine revision: ")
    );
    bed.server.restart()?;
    assert_eq!(paths(&bed.snapshot()?)?, "a");
    assert_eq!(bed.server.fetches(), 1);

    assert_fails!(
        bed.fetch_with(|s| s.url = bed.server.url("absent")),
        NotFound,
        "404"
    );
    for url in [
        "",
        "http://user:hunter2@127.0.0.1:port/a",
        "file:///tmp/a",
        "ssh:///a",
    ] {
        let error = assert_fails!(
            bed.fetch_with(|s| s.url = url.into()),
            InvalidUrl,
            "invalid URL"
        );
        assert!(!error.to_string().contains("hunter2"));
    }
    Ok(())
}

#[test]
fn a_silent_server_meets_the_timeout() -> Result<()> {
    let bed = Bed::on(GitServer::ssh()?)?;
    let listen = |mut socket| Ok(std::io::copy(&mut socket, &mut std::io::sink()).map(drop)?);
    let silent = Listener::start(Arc::new(listen))?;
    let known_hosts =
        bed.server.secret()["known_hosts"].replace(&format!(":{} ", bed.server.port()), ":* ");
    for scheme in ["http", "https", "ssh"] {
        let outcome = bed.fetch_with(|source| {
            source.url = format!("{scheme}://{}/app.git", silent.address());
            source
                .secret
                .get_or_insert_default()
                .insert("known_hosts".into(), known_hosts.clone().into());
            source.timeout = Duration::from_millis(300);
        });
        assert_fails!(outcome, TimedOut, "timed out after 300ms");
    }
    Ok(())
}

#[test]
fn a_connection_that_breaks_in_the_pack_costs_only_that_fetch() -> Result<()> {
    for bed in [Bed::new()?, Bed::on(GitServer::ssh()?)?] {
        let allowance = Arc::new(AtomicU64::new(u64::MAX));
        let (cut, port) = (allowance.clone(), bed.server.port());
        let relay = Listener::start(Arc::new(move |client| {
            let server = TcpStream::connect(("127.0.0.1", port))?;
            let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
            std::thread::spawn(move || {
                let _ = std::io::copy(&mut from, &mut to);
                to.shutdown(Shutdown::Both)
            });
            std::io::copy(&mut server.take(cut.load(Ordering::SeqCst)), &mut &client)?;
            Ok(client.shutdown(Shutdown::Both)?)
        }))?;
        let fetch = || {
            let relayed = |text: &str| {
                text.replace(&format!(":{port}"), &format!(":{}", relay.address().port()))
            };
            let secret = bed.server.secret().into_iter();
            let checkout = bed.fetch_with(|source| {
                source.url = relayed(&source.url);
                source.secret = Some(data(secret.map(|(key, value)| (key, relayed(&value)))));
            });
            checkout?.snapshot(&Selection::default())
        };
        bed.repo.write("a", "a")?.commit("First")?;
        let before = fetch()?;
        bed.repo.write("large", noise(200_000))?.commit("Second")?;
        allowance.store(80_000, Ordering::SeqCst);
        assert_fails!(fetch(), Unreachable, "unable to clone");
        allowance.store(u64::MAX, Ordering::SeqCst);
        assert_eq!(
            (paths(&before)?, paths(&fetch()?)?),
            ("a".into(), "a large".into())
        );
        assert_eq!(packs(bed.root.path())?.len(), 2);
    }
    Ok(())
}

#[test]
fn size_limits_are_named() -> Result<()> {
    let mut bed = Bed::new()?;
    let limits = Limits {
        file_bytes: 1000,
        snapshot_bytes: 20_000,
        ..Limits::default()
    };
    bed.cache = Cache::open(bed.root.path(), limits)?;
    bed.repo
        .write("full", [b'a'; 1000])?
        .write("over", [b'a'; 1001])?
        .commit("First")?;
    let snapshot = bed.snapshot()?;
    assert_eq!(snapshot.read("full")?.len(), 1000);
    assert_fails!(
        snapshot.read("over"),
        TooLarge,
        "'over' is over the file size limit of 1000 bytes"
    );

    bed.repo
        .write("zeros", [0; 20_000])?
        .commit("Small as a pack")?;
    assert_fails!(
        bed.snapshot(),
        TooLarge,
        "the source is over the snapshot size limit"
    );
    let ignoring = Selection {
        ignore: Some("zeros".into()),
        ..Selection::default()
    };
    assert_eq!(bed.fetch()?.snapshot(&ignoring)?.id(), snapshot.id());

    bed.repo
        .write("noise", noise(40_000))?
        .commit("Large as a pack")?;
    assert_fails!(
        bed.fetch(),
        TooLarge,
        "the download is over the snapshot size limit"
    );
    Ok(())
}

#[test]
fn trees_that_repeat_or_nest_without_end_are_refused() -> Result<()> {
    let bed = Bed::new()?;
    let publish = |tree: &str| {
        let commit = bed.repo.git(&["commit-tree", "-m", "Odd", tree])?;
        bed.repo.git(&[
            "push",
            "--force",
            "origin",
            &format!("{commit}:refs/heads/main"),
        ])
    };
    bed.repo.write("a", "")?.commit("First")?;
    let mut tree = bed.repo.git(&["rev-parse", "HEAD^{tree}"])?;
    for _ in 0..9 {
        let listing: String = (0..10)
            .map(|n| format!("040000 tree {tree}\t{n}\n"))
            .collect();
        let made = weir_e2e::process::run_with_input(
            bed.repo.command()?.arg("mktree"),
            listing.as_bytes(),
        )?;
        tree = made.trim().to_owned();
    }
    publish(&tree)?;
    assert_fails!(bed.fetch(), TooLarge, "more entries than the limit");

    bed.repo
        .write(&("d/".repeat(256) + "f"), "deep")?
        .commit("Deep")?;
    let snapshot = bed.snapshot()?;
    assert_eq!(files(&snapshot)?.len(), 2);
    snapshot.write_tarball(std::io::sink())?;
    bed.repo
        .write(&("d/".repeat(257) + "f"), "")?
        .commit("Deeper")?;
    assert_fails!(bed.fetch(), TooLarge, "nested deeper");
    Ok(())
}
