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
