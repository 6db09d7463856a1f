//! Commits for a long time, to show whether weir's memory grows.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::bed::Bed;
use crate::contender::{Contender, Programs, Running};
use crate::fleet::Change;
use crate::report::mebibytes;
use crate::{interrupt, usage};

/// A usual one, so that full checks are part of the load.
const INTERVAL: &str = "10m";
/// One commit in this many is to the base.
const BASE_EVERY: usize = 10;
const LINES: u32 = 60;

pub(crate) fn run(
    programs: &Programs,
    size: usize,
    length: Duration,
    pace: Duration,
) -> Result<()> {
    let contender = if programs.has_peer() {
        Contender::Behind
    } else {
        Contender::Weir
    };
    programs.check(contender, "kustomize-controller")?;
    let mut bed = Bed::new(tempfile::tempdir()?, &[], size, INTERVAL)?;
    contender.prepare(&bed)?;
    let mut running = Running::start(programs, contender, &bed)?;
    let weir = running.applier.as_ref().context("weir does not run")?.id();
    running.deliver(&bed, Change::All)?;
    let first = mebibytes(usage::resident_memory(weir)?);
    println!("{contender}, {size} Kustomizations: {first} resident after the first apply\n");
    println!("Minute  Commits  Resident  Anonymous");

    let start = Instant::now();
    let (mut samples, mut next_line) = (Vec::new(), start);
    loop {
        let (commit, due) = (samples.len() + 1, Instant::now() + pace);
        let change = match commit % BASE_EVERY {
            0 => Change::Base,
            _ => Change::App(commit % size),
        };
        bed.fleet.commit(change)?;
        running.deliver(&bed, change)?;
        while let Some(left) = due.checked_duration_since(Instant::now()) {
            interrupt::check()?;
            std::thread::sleep(left.min(Duration::from_secs(1)));
        }
        let (resident, is_last) = (usage::resident_memory(weir)?, start.elapsed() >= length);
        let anonymous = usage::anonymous_memory(weir)?;
        samples.push(anonymous);
        if is_last || Instant::now() >= next_line {
            next_line += length / LINES;
            let minute = start.elapsed().as_secs_f64() / 60.0;
            println!(
                "{minute:6.1}  {commit:7}  {}  {}",
                mebibytes(resident),
                mebibytes(anonymous)
            );
        }
        if is_last {
            break;
        }
    }
    bed.verify()?;

    let tenth = samples.len().div_ceil(10);
    let (first, last) = (
        median(&samples[..tenth]),
        median(&samples[samples.len() - tenth..]),
    );
    println!(
        "\nMedian anonymous memory in the first tenth of the commits: {}. In the last tenth: {} ({:+.1}%). Peak resident: {}.",
        mebibytes(first),
        mebibytes(last),
        (last / first - 1.0) * 100.0,
        mebibytes(usage::peak_memory(weir)?),
    );
    Ok(())
}

fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}
