//! Input that is made to exhaust the controller. It is refused, and another tenant goes on.

use anyhow::{Context, Result};
use serde_json::json;
use weir_e2e::process;

use crate::world::*;

const MEMORY: &str = "more memory than the limit of 536870912 bytes";
/// 64 KiB, which limits count as a thousand nodes, so that a test reaches them with little work.
fn long() -> String {
    "x".repeat(64 << 10)
}

fn object(fields: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, {fields}}}\n")
}

fn list(item: &str, count: usize) -> String {
    format!("[{}]", vec![item; count].join(","))
}

/// Writes a folder with one manifest and a kustomization that has these further settings.
fn folder(world: &World, name: &str, settings: &str, manifest: &str) -> Result<()> {
    let kustomization = format!("resources: [a.yaml]\n{settings}");
    world.write(&format!("{name}/kustomization.yaml"), &kustomization)?;
    world.write(&format!("{name}/a.yaml"), manifest)
}

/// Starts a Kustomization for each name and spec at once, together with a good tenant's commit.
fn assert_refused(world: &World, cases: &[(&str, &str, &str)]) -> Result<()> {
    world.deploy(&config_map("good", "1"), "")?;
    let all: String = (cases
        .iter()
        .map(|(name, spec, _)| kustomization(name, spec)))
    .collect();
    world.apply(&all)?;
    world.update(&config_map("good", "2"))?;
    for (name, _, cause) in cases {
        let live = world.until(&format!("ks/{name}"), |live| {
            text(&condition(live, "Ready")["message"]).contains(cause)
        })?;
        let ready = condition(&live, "Ready");
        assert!(ready["status"] == "False" && text(&ready["message"]).len() < 1024);
    }
    assert_eq!(world.config_maps()?, "good=2");
    assert_peak_under(world, 1 << 10)
}

fn assert_peak_under(world: &World, mebibytes: u64) -> Result<()> {
    let process = world.weir.as_ref().unwrap().id();
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes: u64 = peak
        .context("weir has ended")?
        .trim_end_matches("kB")
        .trim()
        .parse()?;
    println!("peak memory: {} MiB", kibibytes >> 10);
    assert!(kibibytes < mebibytes << 10, "weir took {kibibytes} KiB");
    Ok(())
}

#[test]
fn each_kind_of_hostile_input_is_refused_by_name() -> Result<()> {
    let world = World::with_flags(&["--max-file-bytes=1000000"])?;
    let laughs = (1..10).map(|n| format!("a{n}: &a{n} {}", list(&format!("*a{}", n - 1), 10)));
    let laughs = object(&format!("a0: &a0 x, {}", Vec::from_iter(laughs).join(", ")));
    folder(&world, "aliases", "", &laughs)?;
    let remote = world.git.repo("remote")?;
    remote.write("kustomization.yaml", "resources: [a.yaml]")?;
    remote.write("large/kustomization.yaml", "#".repeat(1_000_001))?;
    remote.write("a.yaml", &laughs)?.commit("Laugh")?;
    folder(
        &world,
        "remote",
        &format!("bases: ['{}']", remote.url()),
        "",
    )?;
    folder(
        &world,
        "large",
        &format!("bases: ['{}//large']", remote.url()),
        "",
    )?;
    folder(&world, "deep", "", &"[".repeat(100_000))?;
    folder(&world, "cycle", "bases: [../other]", "")?;
    folder(&world, "other", "bases: [../cycle]", "")?;

    let outside = world.dir.path().join("outside.yaml");
    std::fs::write(&outside, world.fill(&config_map("outside", "1")))?;
    folder(&world, "path", "bases: [../../outside.yaml]", "")?;
    folder(&world, "link", "bases: [link.yaml]", "")?;
    std::os::unix::fs::symlink(outside, world.repo.path().join("link/link.yaml"))?;

    let pattern =
        "patches: [{patch: '- {op: remove, path: /a}', target: {name: '((a{999}){999}){999}'}}]";
    folder(&world, "pattern", pattern, &object("a: b"))?;
    let copies = list(r#"{"op": "copy", "from": "/a", "path": "/a/-"}"#, 60);
    let copies = format!("patches: [{{target: {{}}, patch: '{copies}'}}]");
    folder(
        &world,
        "copies",
        &copies,
        &object(&format!("a: [{}]", long())),
    )?;
    folder(
        &world,
        "variables",
        "",
        &object("a: '${a//x/${a//x/${a}}}'"),
    )?;
    let variables = format!("postBuild: {{substitute: {{a: {}}}}}", "x".repeat(10_000));
    let doubling = format!("['x']{}.size() > 0", ".map(x, x + x)".repeat(40));
    let cel = format!("{{path: app, dependsOn: [{{name: app, readyExpr: \"{doubling}\"}}]}}");

    let too_many_aliases = "aliases add more than the limit of 1000000 nodes";
    assert_refused(
        &world,
        &[
            ("aliases", "", too_many_aliases),
            ("remote", "", too_many_aliases),
            ("large", "", "over the file size limit of 1000000 bytes"),
            ("deep", "", "deeper than the limit of 256 levels"),
            ("cycle", "", "a directory that includes it"),
            ("path", "", "leads outside the source"),
            ("link", "", "leads outside the source"),
            ("pattern", "", "exceeds size limit"),
            ("copies", "", "copies more than the limit of 1000000 nodes"),
            ("variables", &variables, "passes the limit of 1000000 bytes"),
            ("cel", &cel, "size() > 0': it "),
        ],
    )
}

#[test]
fn many_huge_builds_at_once_stay_within_the_memory_limit() -> Result<()> {
    let world = World::with_flags(&["--concurrent=20"])?;
    let aliases = object(&format!("a: &a {}, b: {}", long(), list("*a", 900)));
    folder(&world, "documents", "", &aliases.repeat(12))?;
    folder(&world, "dense", "", &list("", 5_000_000))?;
    let doubling = "{source: {kind: ConfigMap, fieldPath: a}, targets: [{select: {}, fieldPaths: [a.b, a.c]}]}";
    let tree = object(&format!("a: {{b: [{}], c: []}}", long()));
    folder(
        &world,
        "replacements",
        &format!("replacements: {}", list(doubling, 60)),
        &tree,
    )?;
    for level in 0..40 {
        folder(
            &world,
            &format!("fan{level}"),
            &format!("bases: [../a{level}, ../b{level}]"),
            "",
        )?;
        for side in ["a", "b"] {
            let settings = format!("bases: [../fan{}]\nnamePrefix: {side}", level + 1);
            folder(&world, &format!("{side}{level}"), &settings, "")?;
        }
    }
    folder(&world, "fan40", "", &object(&format!("a: {}", long())))?;
    // Each of these builds would write 1.3 GB of names.
    let containers = object(&format!("containers: {}", list("{image: a}", 5000)));
    let images = format!("images: [{{name: a, newName: {}}}]", long().repeat(4));
    folder(&world, "images", &images, &containers)?;

    let names: Vec<_> = (0..12).map(|n| format!("images{n}")).collect();
    let mut cases = vec![
        ("documents", "", MEMORY),
        ("dense", "", MEMORY),
        ("fan0", "", MEMORY),
        // Which limit comes first depends on what the others hold.
        ("replacements", "", "the limit of"),
    ];
    cases.extend(names.iter().map(|name| (&**name, "path: images", MEMORY)));
    assert_refused(&world, &cases)
}

/// With a quarter of the default limit, and so in a quarter of the time. Each kind of source takes
/// over 50 MiB, and would keep it or hold it for seconds.
#[test]
fn twenty_hostile_sources_at_once_stay_within_the_memory_limit() -> Result<()> {
    let world = World::with_flags(&["--max-build-memory=134217728", "--min-retry-delay=1h"])?;
    world.deploy(&config_map("good", "1"), "")?;
    let names = world.git.repo("names")?;
    let git = |arguments: &str, input: &str| {
        let mut git = names.command()?;
        git.current_dir(names.bare_path());
        let output = process::run_with_input(git.args(arguments.split(' ')), input.as_bytes());
        output.map(|id| id.trim().to_owned())
    };
    // Small in Git. Once a file of each is ignored, the folders are all copies.
    let blob = git("hash-object -w --stdin", "")?;
    let files = (0..100).map(|n| format!("100644 blob {blob}\t{}{n}\n", "x".repeat(4000)));
    let ignored = format!("100644 blob {blob}\ta.png\n");
    let folder = git("mktree", &(String::from_iter(files) + &ignored))?;
    let folders = (0..160).map(|n| format!("040000 tree {folder}\t{n}\n"));
    let tree = git("mktree", &String::from_iter(folders))?;
    let commit = git(&format!("commit-tree {tree}"), "Names")?;
    git(&format!("update-ref refs/heads/main {commit}"), "")?;
    let patterns = world.git.repo("patterns")?;
    let lines = String::from_iter((0..100_000).map(|n| format!("?{n}.a\n")));
    patterns.write(".sourceignore", lines)?.commit("Ignore")?;

    let source = |n: usize| {
        let url = [&names, &patterns][n % 2].url();
        let spec = json!({"url": url, "ref": {"branch": "main"}});
        git_repository(&format!("hostile{n}"), spec)
    };
    world.apply(&Vec::from_iter((0..20).map(source)).join("\n---\n"))?;
    world.update(&config_map("good", "2"))?;
    for n in 0..20 {
        let name = format!("gitrepo/hostile{n}");
        world.fails(&name, "GitOperationFailed", "more memory than")?;
    }
    world.update(&config_map("good", "3"))?;
    assert_peak_under(&world, 256)
}
