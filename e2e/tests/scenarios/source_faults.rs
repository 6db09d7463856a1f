//! A Git server that hangs, dies or rewrites history, and a cache that is damaged or full.

use std::fs::File;
use std::io::{self, Read};
use std::net::{Shutdown, TcpStream};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use weir_e2e::net::Listener;
use weir_e2e::process;

use crate::world::*;

const QUICK_RETRY: &[&str] = &["--max-retry-delay=1s"];

/// Text that does not compress to much less than `length` bytes.
fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| random.alphanumeric()).collect()
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    entries
        .flat_map(|entry| match entry.path() {
            path if path.is_dir() => files_under(&path),
            path => vec![path],
        })
        .collect()
}

type Damage = fn(&File) -> io::Result<()>;

const OVERWRITE: Damage = |file| file.write_all_at(&vec![b'x'; file.metadata()?.len() as usize], 0);
const TRUNCATE: Damage = |file| file.set_len(0);

/// Damages every file in place, or only the packs.
fn damage(cache: &Path, extension: Option<&str>, how: Damage) -> Result<()> {
    let mut files = files_under(cache);
    files.retain(|file| extension.is_none_or(|wanted| file.extension() == Some(wanted.as_ref())));
    assert!(!files.is_empty());
    for path in files {
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
        how(&File::options().write(true).open(path)?)?;
    }
    Ok(())
}

#[test]
fn a_server_that_hangs_or_dies_in_the_pack_costs_only_that_fetch() -> Result<()> {
    #[derive(Clone, Copy, PartialEq)]
    enum Server {
        Works,
        Hangs,
        Dies,
    }
    let world = World::with_flags(QUICK_RETRY)?;
    let server = Arc::new(Mutex::new(Server::Works));
    let (current, port) = (server.clone(), world.git.port());
    let relay = Listener::start(Arc::new(move |client| {
        let mode = *current.lock().unwrap();
        let git = TcpStream::connect(("127.0.0.1", port))?;
        let (mut from, mut to) = (client.try_clone()?, git.try_clone()?);
        let requests = std::thread::spawn(move || io::copy(&mut from, &mut to));
        let allowed = if mode == Server::Works {
            u64::MAX
        } else {
            10_000
        };
        let passed = io::copy(&mut git.take(allowed), &mut &client)?;
        if mode == Server::Hangs && passed == allowed {
            let _ = requests.join();
        }
        Ok(client.shutdown(Shutdown::Both)?)
    }))?;
    let url = format!("http://{}/repo.git", relay.address());
    world.patch(
        "gitrepo/repo",
        &format!("spec: {{url: '{url}', timeout: 2s}}"),
    )?;
    world.deploy(&config_map("a", "1"), "")?;

    *server.lock().unwrap() = Server::Dies;
    let revision = world.push(&[
        ("app/all.yaml", &config_map("b", "1")),
        ("large", &noise(50_000)),
    ])?;
    world.fails("gitrepo/repo", "GitOperationFailed", "unable to clone")?;
    *server.lock().unwrap() = Server::Hangs;
    world.fails("gitrepo/repo", "GitOperationFailed", "timed out after 2s")?;
    let app = world.reconcile("ks/app")?;
    assert_eq!(condition(&app, "Ready")["status"], "True");
    assert_eq!(world.config_maps()?, "a=1");

    *server.lock().unwrap() = Server::Works;
    world.applied("app", &revision)?;
    assert_eq!(world.config_maps()?, "b=1");
    Ok(())
}

#[test]
fn a_force_push_is_followed_back_and_to_an_unrelated_history() -> Result<()> {
    let world = World::new()?;
    let kept = config_map("kept", "1");
    world.deploy(&(config_map("a", "1") + &kept), "")?;
    let original = world.get("cm/kept")?;
    world.update(&(config_map("b", "1") + &kept))?;
    let follow = |commit: String| {
        world.request("gitrepo/repo")?;
        world.applied("app", &commit)?;
        world.config_maps()
    };

    world.repo.git(&["reset", "--hard", "HEAD~"])?;
    assert_eq!(follow(world.repo.force_push()?)?, "a=1 kept=1");

    world.repo.git(&["update-ref", "-d", "HEAD"])?;
    world.write("app/all.yaml", &(config_map("c", "1") + &kept))?;
    assert_eq!(follow(world.repo.commit("Anew")?)?, "c=1 kept=1");
    assert_eq!(world.get("cm/kept")?, original);
    Ok(())
}

#[test]
fn a_cache_that_was_damaged_at_rest_is_replaced() -> Result<()> {
    let cache = tempfile::tempdir()?;
    let flag = format!("--storage-path={}", cache.path().display());
    let mut world = World::with_flags(&[&flag])?;
    world.deploy(&config_map("a", "1"), "")?;
    world.weir = None;
    damage(cache.path(), None, OVERWRITE)?;
    let damaged = files_under(cache.path());

    world.start_weir(&[&flag])?;
    let app = world.reconcile("ks/app")?;
    assert_eq!(condition(&app, "Ready")["status"], "True");
    assert_eq!(world.config_maps()?, "a=1");
    assert!(!damaged.iter().any(|file| file.exists()));
    Ok(())
}

#[test]
fn a_cache_that_is_damaged_in_use_prunes_nothing_and_heals_without_a_commit() -> Result<()> {
    heals_from(OVERWRITE)
}

#[test]
fn a_pack_that_is_truncated_in_use_is_an_error_and_heals() -> Result<()> {
    heals_from(TRUNCATE)
}

fn heals_from(how: Damage) -> Result<()> {
    let cache = tempfile::tempdir()?;
    let world = World::with_flags(&[&format!("--storage-path={}", cache.path().display())])?;
    world.write("other/all.yaml", &config_map("b", "1"))?;
    let app = world.deploy(&config_map("a", "1"), "")?;
    let revision = text(&app["status"]["lastAppliedRevision"]);
    damage(cache.path(), Some("pack"), how)?;

    world.reconcile("ks/app")?;
    assert_eq!(world.config_maps()?, "a=1");
    // No build has read this folder yet, so none can have it in memory.
    world.kustomize("other", "")?;
    world.fails("ks/other", "BuildFailed", "source cache")?;

    world.request("gitrepo/repo")?;
    world.applied("other", revision)?;
    world.applied("app", revision)?;
    assert_eq!(world.config_maps()?, "a=1 b=1");
    Ok(())
}

/// A limit on the size of files stands in for a full disk, which would take a mount: a write
/// fails part of the way through, with `EFBIG` in place of `ENOSPC`.
#[test]
fn a_full_disk_keeps_the_last_artifact_and_clears_when_there_is_room() -> Result<()> {
    let mut world = World::new()?;
    world.weir = None;
    let pid = world.dir.path().join("pid");
    world.weir = Some(world.weir_with("weir", |weir| {
        // The signal would end it, and a full disk sends none.
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"trap '' XFSZ; echo $$ >"$0"; exec "$@""#]);
        shell
            .arg(&pid)
            .arg(weir.get_program())
            .args(weir.get_args());
        shell.envs(
            weir.get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        shell.args(QUICK_RETRY);
        *weir = shell;
    })?);
    let pid = std::fs::read_to_string(pid)?;
    let allow = |bytes: &str| {
        let arguments = ["--pid", pid.trim(), &format!("--fsize={bytes}:")];
        process::run(Command::new("prlimit").args(arguments))
    };
    world.deploy(&config_map("0", "1"), "")?;

    // First the pack does not fit. Then it is small, and the tarball of all files does not.
    for (value, large) in [("1", Some(noise(400_000))), ("2", None)] {
        let objects = world.config_maps()?;
        allow("200000")?;
        large.map_or(Ok(()), |large| world.write("large", &large))?;
        let revision = world.push(&[("app/all.yaml", &config_map(value, "1"))])?;
        world.fails("gitrepo/repo", "ArchiveOperationFailed", "File too large")?;
        let app = world.reconcile("ks/app")?;
        assert_eq!(condition(&app, "Ready")["status"], "True");
        assert_eq!(world.config_maps()?, objects);

        allow("unlimited")?;
        world.applied("app", &revision)?;
        assert_eq!(world.config_maps()?, format!("{value}=1"));
    }
    Ok(())
}
