//! What a kustomization may name outside its own source.

use std::time::Duration;

use anyhow::Result;
use weir_e2e::git::{Auth, GitServer};
use weir_e2e::net::FileServer;
use weir_e2e::process::{self, Server};
use weir_e2e::tools;
use weir_source::{Cache, Limits, LocalUser, RemoteBase};

use crate::contents::add_submodule;
use crate::{Bed, assert_fails, paths};

fn at(url: &str, reference: &str) -> RemoteBase {
    let mut base = RemoteBase::new(url);
    base.reference = Some(reference.into());
    base
}

#[test]
fn refs_resolve_as_git_fetch_resolves_them() -> Result<()> {
    let bed = Bed::new()?;
    let first = bed
        .repo
        .write("f", "first")?
        .write("a.png", "")?
        .commit("First")?;
    bed.repo
        .branch("both")?
        .write("f", "branch")?
        .commit("Branch")?;
    bed.repo.branch("main")?.write("f", "tag")?.commit("Tag")?;
    bed.repo.tag_with("both", &["--message", "Tag"])?;
    bed.repo.write("f", "head")?.commit("Head")?;

    let local = format!("file://{}", bed.repo.bare_path().display());
    assert_fails!(
        bed.cache.remote_base(&at(&local, "")),
        InvalidUrl,
        "http://, https://"
    );
    for url in [bed.repo.url(), &local] {
        let fetch = |reference| {
            let mut base = at(url, reference);
            base.user = Some(LocalUser {
                ssh_dir: bed.root.path().into(),
                agent: None,
            });
            bed.cache.remote_base(&base)
        };
        let cases = [
            ("", "head"),
            ("main", "head"),
            ("both", "tag"),
            ("refs/heads/both", "branch"),
            (&first, "first"),
        ];
        for (reference, content) in cases {
            let snapshot = fetch(reference)?;
            assert_eq!(
                (snapshot.read("f")?, paths(&snapshot)?),
                (content.into(), "a.png f".into())
            );
        }
        assert_fails!(fetch("nope"), NotFound, "couldn't find remote ref 'nope'");
    }
    Ok(())
}

#[test]
fn a_hash_is_fetched_once_and_a_branch_is_asked_for_again() -> Result<()> {
    let mut bed = Bed::on(GitServer::http(Auth::Basic("robot", "password"))?)?;
    let url = bed.repo.url().replace("//", "//robot:password@");
    let first = bed.repo.write("f", "1")?.commit("First")?;
    let fetch = |cache: &Cache, reference: &str| cache.remote_base(&at(&url, reference))?.read("f");
    std::thread::scope(|scope| {
        let callers = [(); 16].map(|()| scope.spawn(|| fetch(&bed.cache, "main")));
        assert!(
            callers
                .into_iter()
                .all(|caller| caller.join().unwrap() == Ok(b"1".into()))
        );
    });
    assert_eq!(bed.server.fetches(), 1);
    bed.repo.write("f", "2")?.commit("Second")?;
    assert_eq!(
        (fetch(&bed.cache, "main")?, fetch(&bed.cache, &first)?),
        (b"2".into(), b"1".into())
    );
    assert_fails!(
        bed.cache.remote_base(&at(bed.repo.url(), &first)),
        Refused,
        "authentication required"
    );

    bed.server.stop();
    assert_eq!(fetch(&bed.cache, &first)?, b"1");
    let error = assert_fails!(fetch(&bed.cache, "main"), Unreachable, bed.repo.url());
    assert!(!error.to_string().contains("password"));
    Ok(())
}

#[test]
fn submodules_come_along_unless_turned_off() -> Result<()> {
    let bed = Bed::new()?;
    let library = bed.server.repo("library")?;
    add_submodule(
        &bed.repo,
        "library",
        "../library.git",
        &library.write("f", "")?.commit("First")?,
    )?;
    let mut base = RemoteBase::new(bed.repo.url());
    assert_eq!(
        paths(&bed.cache.remote_base(&base)?)?,
        ".gitmodules library/f"
    );
    base.submodules = false;
    assert_eq!(paths(&bed.cache.remote_base(&base)?)?, ".gitmodules");
    Ok(())
}

#[test]
fn ssh_is_for_the_local_user_with_a_key_or_an_agent() -> Result<()> {
    let bed = Bed::on(GitServer::ssh()?)?;
    bed.repo.write("f", "")?.commit("First")?;
    let mut base = RemoteBase::new(bed.repo.url());
    assert_fails!(
        bed.cache.remote_base(&base),
        InvalidUrl,
        "http://, https://"
    );

    let (home, secret) = (tempfile::tempdir()?, bed.server.secret());
    let socket = home.path().join("agent");
    base.user = Some(LocalUser {
        ssh_dir: home.path().into(),
        agent: Some(socket.clone()),
    });
    assert_fails!(
        bed.cache.remote_base(&base),
        Refused,
        "known_hosts has no key"
    );
    std::fs::write(home.path().join("known_hosts"), &secret["known_hosts"])?;
    std::fs::write(home.path().join("id_ed25519"), &secret["identity"])?;
    assert_eq!(paths(&bed.cache.remote_base(&base)?)?, "f");

    std::fs::remove_file(home.path().join("id_ed25519"))?;
    assert_fails!(bed.cache.remote_base(&base), Refused, "accepted no SSH key");
    let mut agent = Server::start(
        tools::command("ssh-agent")?.arg("-Da").arg(&socket),
        &home.path().join("log"),
    )?;
    let mut add = tools::command("ssh-add")?;
    add.arg("-").env("SSH_AUTH_SOCK", &socket);
    agent.wait_until(|| {
        process::run_with_input(&mut add, secret["identity"].as_bytes()).map(drop)
    })?;
    assert_eq!(paths(&bed.cache.remote_base(&base)?)?, "f");
    Ok(())
}

#[test]
fn one_file_is_downloaded_within_its_limit() -> Result<()> {
    let (root, server) = (tempfile::tempdir()?, FileServer::start()?);
    let limits = Limits {
        file_bytes: 4,
        ..Limits::default()
    };
    let cache = Cache::open(root.path(), limits)?;
    let get = |url: &str| cache.get(url, Duration::from_secs(60));
    assert_eq!(get(&server.put("a.yaml", "a: 1")?)?, b"a: 1");
    assert_fails!(
        get(&server.put("b.yaml", "b: 22")?),
        TooLarge,
        "file size limit of 4 bytes"
    );
    let error = assert_fails!(
        get(&server.url("absent?token=hunter2")),
        NotFound,
        "/absent'"
    );
    assert!(!error.to_string().contains("hunter2"));
    Ok(())
}
