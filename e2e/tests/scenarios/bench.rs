//! The benchmark's harness, on a fleet too small to say anything of speed.

use std::process::Command;

use anyhow::Result;
use weir_e2e::process;

#[test]
fn the_benchmark_counts_the_contenders_requests_and_no_others() -> Result<()> {
    let mut bench = Command::new(env!("CARGO_BIN_EXE_bench"));
    bench.args([
        "compare",
        "--sizes=3",
        "--contenders=floor",
        "--connections=2",
    ]);
    let table = process::run(&mut bench)?;
    let rows = table.lines().filter(|line| line.starts_with("| floor"));
    let requests: Vec<_> = rows
        .map(|row| row.split('|').nth(6).unwrap().trim())
        .collect();
    assert_eq!(
        requests,
        [3 * 17, 7 + 2 * 2, 3 * 7].map(|count| count.to_string()),
        "{table}"
    );
    Ok(())
}

#[test]
fn the_benchmark_of_sources_takes_weir_to_every_revision() -> Result<()> {
    let mut bench = Command::new(env!("CARGO_BIN_EXE_bench"));
    bench.args(["sources", "--artifacts=3", "--charts=2", "--index-mb=0.1"]);
    let tables = process::run(&mut bench)?;
    let rows = tables.lines().filter(|line| line.starts_with("| weir "));
    assert_eq!(rows.count(), 2, "{tables}");
    for title in ["3 OCIRepositories", "2 HelmCharts from an index of 0.1 MB"] {
        assert!(tables.contains(title), "{tables}");
    }
    Ok(())
}

/// The requests for each work of one contender, with three releases.
fn requests_for_releases(arguments: &[&str]) -> Result<Vec<u32>> {
    let mut bench = Command::new(env!("CARGO_BIN_EXE_bench"));
    let tables = process::run(bench.args(["releases", "--sizes=3"]).args(arguments))?;
    let counts = tables
        .lines()
        .filter_map(|row| row.split('|').nth(4)?.trim().parse().ok());
    Ok(counts.collect())
}

#[test]
fn the_floor_of_releases_sends_what_the_manual_lists() -> Result<()> {
    let requests = requests_for_releases(&["--contenders=floor"])?;
    assert_eq!(requests, [3 * 11, 3 * 9, 3 * 2]);
    Ok(())
}

#[test]
fn the_benchmark_of_releases_takes_weir_through_every_work() -> Result<()> {
    let requests = requests_for_releases(&["--form=template", "--pods=0"])?;
    assert_eq!(requests.len(), 4, "{requests:?}");
    assert_eq!(requests[2], 3 * 2, "a list and an answer for each");
    Ok(())
}
