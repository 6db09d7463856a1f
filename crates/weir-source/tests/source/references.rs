//! Each form of `ref`, and the revision that Flux would give it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use weir_e2e::git::GitServer;
use weir_e2e::process::run;
use weir_source::{Error, Reference, Selection};

use crate::{Bed, assert_fails};

/// The revision for fields written as `branch=main;commit=…`.
fn revision(bed: &Bed, fields: &str) -> Result<String, Error> {
    let field = |name: &str| {
        let mut values = fields
            .split(';')
            .filter_map(|field| field.strip_prefix(name));
        values.next().map(str::to_owned)
    };
    let reference = Reference {
        commit: field("commit="),
        name: field("name="),
        tag: field("tag="),
        semver: field("semver="),
        branch: field("branch="),
    };
    let checkout = bed.fetch_with(|source| source.reference = reference)?;
    Ok(checkout.revision().to_owned())
}

#[test]
fn each_form_gives_its_revision() -> Result<()> {
    let bed = Bed::new()?;
    let old = bed.repo.commit("Behind every ref")?;
    let light = bed.repo.commit("Tagged")?;
    bed.repo.tag("v1.0.0")?;
    let annotated = bed.repo.commit("Annotated")?;
    bed.repo.tag_with("app/v2", &["--message", "Two"])?;
    let main = bed.repo.commit("Main")?;
    let master = bed.repo.branch("master")?.commit("Master")?;
    let pull = bed.repo.branch("feature/x")?.commit("Feature")?;
    bed.repo.git(&["push", "origin", "HEAD:refs/pull/1/head"])?;
    let latin1 = OsStr::from_bytes(b"HEAD:refs/heads/caf\xe9");
    run(bed.repo.command()?.args(["push", "origin"]).arg(latin1))?;
    bed.repo.git(&["push", "origin", "HEAD:refs/heads/café"])?;

    let cases = [
        ("", "master@", &master),
        ("branch=;tag=", "master@", &master),
        ("branch=main", "main@", &main),
        ("branch=feature/x", "feature/x@", &pull),
        ("branch=café", "café@", &pull),
        ("tag=v1.0.0", "v1.0.0@", &light),
        ("tag=app/v2;semver=1.x;branch=main", "app/v2@", &annotated),
        ("semver=1.x;branch=main", "v1.0.0@", &light),
        (
            "name=refs/pull/1/head;tag=v1.0.0",
            "refs/pull/1/head@",
            &pull,
        ),
        ("name=refs/tags/app/v2", "refs/tags/app/v2@", &annotated),
        (
            "name=refs/tags/app/v2^{}",
            "refs/tags/app/v2^{}@",
            &annotated,
        ),
        (&format!("commit={old};tag=v1.0.0"), "", &old),
        (&format!("commit={old};branch=main"), "main@", &old),
        (&format!("commit={annotated}"), "", &annotated),
        (&format!("commit={main}"), "", &main),
    ];
    for fresh in [false, true] {
        for (fields, label, commit) in cases {
            if fresh {
                bed.cache.forget("default/app");
            }
            assert_eq!(
                revision(&bed, fields)?,
                format!("{label}sha1:{commit}"),
                "{fields}"
            );
        }
    }

    assert_fails!(
        revision(&bed, "branch=nope"),
        NotFound,
        "remote ref 'refs/heads/nope'"
    );
    assert_fails!(
        revision(&bed, "tag=main"),
        NotFound,
        "remote ref 'refs/tags/main'"
    );
    assert_fails!(
        revision(&bed, &format!("commit={old};branch=nope")),
        NotFound,
        "refs/heads/nope"
    );
    assert_fails!(
        revision(&bed, &format!("commit={}", &old[..8])),
        InvalidReference,
        "40 hex digits"
    );
    Ok(())
}

#[test]
fn a_commit_is_found_on_a_server_that_takes_no_hashes() -> Result<()> {
    for bed in [Bed::new()?, Bed::on(GitServer::ssh()?)?] {
        let old = bed.repo.write("a", "old")?.commit("Old")?;
        bed.repo.write("a", "new")?.commit("New")?;
        let absent = format!("commit={}", "1".repeat(40));
        assert_fails!(
            revision(&bed, &absent),
            NotFound,
            "couldn't find commit '1111"
        );

        let setting = ["config", "uploadpack.allowReachableSHA1InWant", "false"];
        run(bed
            .repo
            .command()?
            .current_dir(bed.repo.bare_path())
            .args(setting))?;
        bed.cache.forget("default/app");
        bed.fetch()?;
        let pinned = || bed.fetch_with(|source| source.reference.commit = Some(old.clone()));
        assert_eq!(
            pinned()?.snapshot(&Selection::default())?.read("a")?,
            b"old"
        );
        let fetches = bed.server.fetches();
        pinned()?;
        assert_eq!(bed.server.fetches(), fetches);
    }
    Ok(())
}

#[test]
fn a_range_takes_its_highest_tag() -> Result<()> {
    let bed = Bed::new()?;
    bed.repo.commit("First")?;
    let tags = "0.0.3 0.0.4 v0.2.3 0.2.9 0.3.0 1.0.0 v1.2.0 1.2.3 1.2.10 1.3.0-rc.2 1.3.0-rc.10 \
                1.3.0 1.9.0 2.0.0-alpha 2.0.0-beta 9.9 v10 release-9.0.0";
    for tag in tags.split(' ') {
        bed.repo.git(&["tag", tag])?;
    }
    bed.repo.git(&["push", "--tags"])?;
    let cases = [
        ("*", "1.9.0"),
        (">=1.0.0-0", "2.0.0-beta"),
        (">= 1.0.0-0, <1.3.0", "1.3.0-rc.10"),
        ("1.2", "1.2.10"),
        ("1.2.x", "1.2.10"),
        ("=v1.2.3", "1.2.3"),
        ("~1.2.3", "1.2.10"),
        ("~> 1", "1.9.0"),
        ("^1.2", "1.9.0"),
        ("^0.2.3", "0.2.9"),
        ("^0.0.3", "0.0.3"),
        ("^0", "0.3.0"),
        ("<=1.2", "1.2.10"),
        ("<1.2", "1.0.0"),
        (">1.2 <1.9", "1.3.0"),
        ("1.x !=1.9.0 !=1.3", "1.2.10"),
        ("0.1 - 1.2", "1.2.10"),
        ("0.2.3 - 1.2.0", "v1.2.0"),
        ("0.0.x || 0.2.3 || >5", "v0.2.3"),
    ];
    for (range, tag) in cases {
        let found = revision(&bed, &format!("semver={range}"))?;
        assert!(
            found.starts_with(&format!("{tag}@")),
            "{range} gave {found}"
        );
    }
    assert_fails!(
        revision(&bed, "semver=>1"),
        NotFound,
        "no match found for semver: >1"
    );
    for range in [
        "latest",
        ">=",
        "1 ||",
        "- 1",
        "1.2.3.4",
        "99999999999999999999",
    ] {
        assert_fails!(
            revision(&bed, &format!("semver={range}")),
            InvalidReference,
            range
        );
    }
    Ok(())
}

#[test]
fn equal_versions_are_settled_by_commit_time() -> Result<()> {
    let bed = Bed::new()?;
    for (build, year) in [("a", 2021), ("b", 2023), ("c", 2022)] {
        let mut git = bed.repo.command()?;
        git.env("GIT_COMMITTER_DATE", format!("{year}-01-01T00:00:00Z"));
        run(git.args(["commit", "--allow-empty", "--message", build]))?;
        bed.repo
            .tag_with(&format!("1.0.0+{build}"), &["--message", build])?;
    }
    assert!(revision(&bed, "semver=1.0.0")?.starts_with("1.0.0+b@"));
    Ok(())
}

#[test]
fn a_commit_must_be_on_its_branch() -> Result<()> {
    for (bed, filters) in [
        (Bed::new()?, "true"),
        (Bed::on(GitServer::ssh()?)?, "false"),
    ] {
        let setting = ["config", "uploadpack.allowFilter", filters];
        run(bed
            .repo
            .command()?
            .current_dir(bed.repo.bare_path())
            .args(setting))?;
        let on_main = |commit: &str| revision(&bed, &format!("branch=main;commit={commit}"));
        let refused = |commit: &str| {
            let text = format!("unable to resolve commit object for '{commit}'");
            assert_fails!(on_main(commit), NotFound, &text);
        };
        let root = bed.repo.write("a", "root")?.commit("Root")?;
        let side = bed
            .repo
            .branch("side")?
            .write("b", "side")?
            .commit("Side")?;
        // Having it in the cache proves nothing.
        revision(&bed, "branch=side")?;
        refused(&side);
        let before = bed.repo.branch("main")?.commit("Before the merge")?;
        refused(&side);
        refused(&"1".repeat(40));
        assert_eq!(on_main(&root)?, format!("main@sha1:{root}"));

        bed.repo.git(&["merge", "--no-edit", "side"])?;
        bed.repo.commit("After the merge")?;
        on_main(&side)?;
        let counts = (bed.server.listings(), bed.server.fetches());
        on_main(&side)?;
        assert_eq!((bed.server.listings() - 1, bed.server.fetches()), counts);
        bed.repo.commit("Later")?;
        on_main(&side)?;
        bed.repo.amend("Rewritten")?;
        on_main(&side)?;

        bed.repo.git(&["reset", "--hard", &before])?;
        bed.repo.force_push()?;
        refused(&side);
        on_main(&before)?;
    }
    Ok(())
}
