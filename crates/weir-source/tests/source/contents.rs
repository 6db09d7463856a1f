//! Which files a source publishes, and how paths lead to them.

use std::os::unix::fs::symlink;

use anyhow::Result;
use weir_e2e::git::{Auth, GitServer, Repo};
use weir_source::{Include, Kind, Selection};

use crate::{Bed, assert_fails, files, paths};

fn with_files(names: &str) -> Result<Bed> {
    let bed = Bed::new()?;
    for name in names.split(' ') {
        bed.repo.write(name, format!("# {name}"))?;
    }
    bed.repo.commit("Files")?;
    Ok(bed)
}

/// Records `commit` of `url` at `path`, as `git submodule add` does.
pub(crate) fn add_submodule(repo: &Repo, path: &str, url: &str, commit: &str) -> Result<String> {
    for (key, value) in [("path", path), ("url", url)] {
        repo.git(&[
            "config",
            "--file",
            ".gitmodules",
            &format!("submodule.{path}.{key}"),
            value,
        ])?;
    }
    std::fs::create_dir_all(repo.path().join(path))?;
    repo.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{commit},{path}"),
    ])?;
    repo.commit("Submodule")
}

#[test]
fn links_are_followed_inside_the_snapshot_only() -> Result<()> {
    let bed = with_files("base/app/a.yaml base/b.yaml base-2 image.png")?;
    let links = [
        ("app", "base/app"),
        ("base/app/up", "../b.yaml"),
        ("absolute", "/base/b.yaml"),
        ("base/out", "../../app"),
        ("loop", "loop"),
        ("ignored", "image.png"),
    ];
    for (link, target) in links {
        symlink(target, bed.repo.path().join(link))?;
    }
    bed.repo.commit("Links")?;
    let snapshot = bed.snapshot()?;

    let listing = Vec::from_iter(
        snapshot
            .list("")?
            .into_iter()
            .map(|entry| format!("{}:{:?}", entry.name, entry.kind)),
    );
    assert_eq!(
        listing.join(" "),
        "absolute:Link app:Link base:Directory base-2:File ignored:Link loop:Link"
    );
    assert_eq!(snapshot.kind("app")?, Some(Kind::Directory));
    assert_eq!(snapshot.read("./app//up")?, b"# base/b.yaml");
    assert_eq!(
        snapshot.real_path("app/../b.yaml")?.as_deref(),
        Some("base/b.yaml")
    );
    assert_eq!(
        snapshot.content_id("app")?,
        snapshot.content_id("base/app")?
    );
    for path in ["ignored", "absent", "base-2/below"] {
        assert_eq!(snapshot.kind(path)?, None);
        assert_fails!(snapshot.read(path), NotFound, path);
    }
    for path in ["absolute", "base/out/a.yaml", "base/../../a"] {
        assert_fails!(snapshot.read(path), InvalidPath, "leads outside");
    }
    assert_fails!(snapshot.kind("loop"), InvalidPath, "loop of symbolic links");
    assert_fails!(snapshot.read("base"), InvalidPath, "is a folder");
    assert_fails!(snapshot.list("base-2"), InvalidPath, "is not a folder");
    Ok(())
}

#[test]
fn ignore_patterns_follow_flux() -> Result<()> {
    let bed = with_files(
        ".gitignore .sops.yaml a.md a.png ci/.github/w docs/a.md docs/keep/k.yaml x/docs {a,b}",
    )?;
    let checkout = bed.fetch()?;
    let cases = [
        (
            "# no pattern\n\n",
            "a.md docs/a.md docs/keep/k.yaml x/docs {a,b}",
        ),
        (
            "*.md",
            ".sops.yaml a.png ci/.github/w docs/keep/k.yaml x/docs {a,b}",
        ),
        ("/*\r\n!/docs/keep/  \r\n", "docs/keep/k.yaml"),
        (
            "*\n!*.yaml\n!.gitignore\n.sops.yaml",
            ".gitignore docs/keep/k.yaml",
        ),
        ("*\n!docs/", "docs/a.md docs/keep/k.yaml"),
        ("*\n!docs", "docs/a.md docs/keep/k.yaml x/docs"),
        ("*\n!/a.*\n!docs/*.md", "a.md a.png docs/a.md"),
        ("*\n!docs/**/k.yaml\n!**/w", "ci/.github/w docs/keep/k.yaml"),
        ("*\n!x/docs/**", "x/docs"),
        ("*\n!**/*/k.yaml\n!**/*/a.md\n!**/**", "docs/a.md"),
        ("*\n!a.[!m]d\n!**.png", "a.md a.png docs/a.md"),
        ("*\n!{a,b}\n!a.[^m]*\n![", "a.png {a,b}"),
    ];
    for (patterns, expected) in cases {
        let selection = Selection {
            ignore: Some(patterns.into()),
            ..Selection::default()
        };
        assert_eq!(
            paths(&checkout.snapshot(&selection)?)?,
            expected,
            "{patterns}"
        );
    }

    bed.repo.write(".sourceignore", "\u{feff}*.md\r\n.*\r\n")?;
    bed.repo
        .write("docs/.sourceignore", "!/a.md\nkeep\na.png")?
        .commit("Ignore")?;
    let snapshot = bed.snapshot()?;
    assert_eq!(paths(&snapshot)?, "a.png docs/a.md x/docs {a,b}");
    assert_eq!(
        (snapshot.kind("ci")?, snapshot.kind("docs/keep")?),
        (Some(Kind::Directory), None)
    );

    bed.repo
        .write(".sourceignore", "name\n".repeat(300_000))?
        .commit("Endless")?;
    assert_fails!(bed.snapshot(), TooLarge, "pattern size limit of 1 MiB");
    Ok(())
}

#[test]
fn a_sparse_checkout_keeps_prefixes() -> Result<()> {
    let bed = with_files("apps/a/f apps/ab/f apps/b/f infra/f root")?;
    let checkout = bed.fetch()?;
    let sparse = |dirs: &str| {
        checkout.snapshot(&Selection {
            sparse_checkout: dirs.split(' ').map(String::from).collect(),
            ..Selection::default()
        })
    };
    assert_eq!(paths(&sparse("./apps/a/ infra")?)?, "apps/a/f infra/f");
    assert_eq!(paths(&sparse("apps/a")?)?, "apps/a/f apps/ab/f");
    assert_fails!(
        sparse("infra app"),
        NotFound,
        "sparse checkout dir 'app' does not exist"
    );
    Ok(())
}

#[test]
fn includes_are_placed_before_patterns_apply() -> Result<()> {
    let other = with_files("deploy/a.yaml deploy/notes.md top")?.snapshot()?;
    let bed = with_files("own/f")?;
    let checkout = bed.fetch()?;
    let including = |places: &[(&str, &str)]| {
        let include = |&(from, to): &(&str, &str)| Include {
            snapshot: other.clone(),
            from_path: from.into(),
            to_path: to.into(),
        };
        checkout.snapshot(&Selection {
            includes: places.iter().map(include).collect(),
            ignore: Some("*.md".into()),
            ..Selection::default()
        })
    };
    let snapshot = including(&[
        ("./deploy/", "own/new/base"),
        ("", "../all"),
        ("top", "own/f"),
    ])?;
    assert_eq!(
        paths(&snapshot)?,
        "all/deploy/a.yaml all/top own/f own/new/base/a.yaml"
    );
    assert_eq!(files(&snapshot)?["own/f"], "# top");
    assert_fails!(including(&[("absent", "x")]), Include, "does not exist");
    assert_fails!(including(&[("", "own")]), Include, "already exists");
    assert_fails!(
        including(&[("", "own/f/x")]),
        Include,
        "'f' is not a folder"
    );
    Ok(())
}

#[test]
fn submodules_are_filled_at_their_recorded_commits() -> Result<()> {
    for server in [
        GitServer::http(Auth::Basic("robot", "password"))?,
        GitServer::ssh()?,
    ] {
        let bed = Bed::on(server)?;
        let (middle, inner) = (bed.server.repo("team/middle")?, bed.server.repo("inner")?);
        let pinned = inner.write("f", "pinned")?.commit("Pinned")?;
        inner.write("f", "later")?.commit("Later")?;
        let commit = add_submodule(&middle, "inner", inner.url(), &pinned)?;
        add_submodule(&bed.repo, "vendor/middle", "../team/middle.git", &commit)?;
        assert_eq!(bed.snapshot()?.list("vendor/middle")?, []);

        let recursive = || bed.fetch_with(|source| source.recurse_submodules = true);
        let snapshot = recursive()?.snapshot(&Selection::default())?;
        assert_eq!(
            files(&snapshot)?,
            [("vendor/middle/inner/f".into(), "pinned".into())].into()
        );
        let listings = bed.server.listings();
        recursive()?;
        assert_eq!(bed.server.listings(), listings + 1);

        let local = format!("file://{}", inner.bare_path().display());
        add_submodule(&bed.repo, "local", &local, &pinned)?;
        assert_fails!(recursive(), InvalidData, "submodule 'local': invalid URL");
    }
    Ok(())
}

#[test]
fn a_submodule_on_another_server_gets_no_credential() -> Result<()> {
    let auth = Auth::Basic("robot", "password");
    let bed = Bed::on(GitServer::http(auth.clone())?)?;
    for (auth, readable) in [(Auth::None, true), (auth, false)] {
        let elsewhere = GitServer::http(auth)?;
        let library = elsewhere.repo("library")?;
        add_submodule(
            &bed.repo,
            "library",
            library.url(),
            &library.commit("First")?,
        )?;
        let outcome = bed.fetch_with(|source| source.recurse_submodules = true);
        if readable {
            outcome?;
        } else {
            assert_fails!(
                outcome,
                Refused,
                "submodule 'library': authentication required"
            );
        }
    }
    Ok(())
}
