//! Small repositories that would take much memory.

use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use weir_e2e::process;
use weir_source::{Cache, Limits, Selection};

use crate::packs::{number, packed};
use crate::{Bed, assert_fails};

/// Runs `git` in the repository that is served, so that no push repacks what it makes.
fn git(bed: &Bed, arguments: &str, input: impl AsRef<[u8]>) -> Result<String> {
    let mut git = bed.repo.command()?;
    git.current_dir(bed.repo.bare_path())
        .args(arguments.split(' '));
    Ok(process::run_with_input(&mut git, input.as_ref())?
        .trim()
        .into())
}

/// Makes the entries of `listing` the whole of the branch `main`.
fn publish(bed: &Bed, listing: &str) -> Result<()> {
    let tree = git(bed, "mktree", listing)?;
    let commit = git(bed, &format!("commit-tree {tree}"), "Message")?;
    git(bed, &format!("update-ref refs/heads/main {commit}"), "").map(drop)
}

pub(crate) fn held(cache: &Cache) -> usize {
    cache.held_memory().load(Ordering::Relaxed)
}

fn with_memory(memory_bytes: usize) -> Result<Bed> {
    let mut bed = Bed::new()?;
    let limits = Limits {
        memory_bytes,
        ..Limits::default()
    };
    bed.cache = Cache::open(bed.root.path(), limits)?;
    Ok(bed)
}

#[test]
fn a_small_pack_cannot_name_a_huge_file() -> Result<()> {
    const BLOCK: usize = 1 << 16;
    const COPIES: usize = 2049;
    let bed = Bed::new()?;
    let base = git(&bed, "hash-object --stdin", [0; BLOCK])?;
    // The instruction 128 copies the first block of the base.
    let delta = [number(BLOCK), number(BLOCK * COPIES), vec![128; COPIES]].concat();
    let mut pack = b"PACK\0\0\0\x02\0\0\0\x02".to_vec();
    pack.extend(packed(3, &[], &[0; BLOCK])?);
    pack.extend(packed(7, &hex::decode(&base)?, &delta)?);
    pack.extend(digest(&SHA1_FOR_LEGACY_USE_ONLY, &pack).as_ref());
    git(&bed, "index-pack --stdin", pack)?;
    let all = git(
        &bed,
        "cat-file --batch-all-objects --batch-check=%(objectname)",
        "",
    )?;
    let huge = all.lines().find(|id| *id != base).context("no delta")?;

    publish(
        &bed,
        &format!("100644 blob {base}\ta\n100644 blob {huge}\tb\n"),
    )?;
    assert_fails!(
        bed.fetch(),
        TooLarge,
        "over the Git object size limit of 128 MiB"
    );
    publish(&bed, &format!("100644 blob {base}\ta\n"))?;
    assert_eq!(bed.snapshot()?.size("a"), Some(BLOCK as u64));
    Ok(())
}

#[test]
fn names_and_links_cannot_fill_the_index() -> Result<()> {
    let bed = Bed::new()?;
    let blob = git(&bed, "hash-object -w --stdin", "x".repeat(4000))?;
    let repeated = |count, entry: &str| {
        (0..count)
            .map(|n| format!("{entry}{n}\n"))
            .collect::<String>()
    };
    let long_names = repeated(100, &format!("100644 blob {blob}\t{}", "x".repeat(4000)));
    let folder = git(&bed, "mktree", long_names)?;
    for listing in [
        repeated(200, &format!("040000 tree {folder}\t")),
        repeated(17_000, &format!("120000 blob {blob}\t")),
    ] {
        publish(&bed, &listing)?;
        assert_fails!(bed.fetch(), TooLarge, "over the index size limit of 64 MiB");
    }

    let modules = git(&bed, "hash-object -w --stdin", "[\n".repeat(1 << 20))?;
    publish(&bed, &format!("100644 blob {modules}\t.gitmodules\n"))?;
    let fetched = bed.fetch_with(|source| source.recurse_submodules = true);
    assert_fails!(
        fetched,
        TooLarge,
        "'.gitmodules' is over the file size limit of 1 MiB"
    );
    Ok(())
}

#[test]
fn an_index_counts_for_as_long_as_anything_holds_it() -> Result<()> {
    let bed = with_memory(4 << 20)?;
    let blob = git(&bed, "hash-object -w --stdin", "")?;
    let files = |count| String::from_iter((0..count).map(|n| format!("100644 blob {blob}\t{n}\n")));
    publish(&bed, &files(11_000))?;
    let fetch = |key| bed.cache.fetch(key, &bed.source());
    let first = fetch("first")?.snapshot(&Selection::default())?;
    bed.cache.forget("first");
    assert_fails!(fetch("second"), Crowded, "the limit of 4194304 bytes");

    publish(&bed, &files(10))?;
    fetch("small")?;
    publish(&bed, &files(11_000))?;
    drop(first);
    fetch("second")?;
    for key in ["small", "second"] {
        bed.cache.forget(key);
    }
    assert_eq!(held(&bed.cache), 0);
    Ok(())
}

#[test]
fn large_objects_take_turns_and_one_past_the_limit_is_refused() -> Result<()> {
    let bed = with_memory(4 << 20)?;
    let zeros = |bytes| git(&bed, "hash-object -w --stdin", vec![0; bytes]);
    publish(&bed, &format!("100644 blob {}\ta\n", zeros(3 << 20)?))?;
    let (cache, source) = (&bed.cache, &bed.source());
    let archive = |key| {
        let files = cache.fetch(key, source)?.snapshot(&Selection::default())?;
        files.write_tarball(std::io::sink())
    };
    std::thread::scope(|scope| {
        let all = ["a", "b", "c", "d"].map(|key| scope.spawn(move || archive(key)));
        all.into_iter()
            .try_for_each(|one| one.join().unwrap().map(drop))
    })?;

    publish(&bed, &format!("100644 blob {}\ta\n", zeros(5 << 20)?))?;
    assert_fails!(bed.fetch(), TooLarge, "needs more memory than the limit");
    Ok(())
}
