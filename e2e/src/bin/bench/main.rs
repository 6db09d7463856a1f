//! `make bench`, `bench-sources`, `bench-releases`, `bench-ui` and `soak`: weir, Flux and a bare client on the
//! same generated work. docs/performance.md has the method.

mod api;
mod audit;
mod bed;
mod chart;
mod contender;
mod drift;
mod fleet;
mod floor;
mod interrupt;
mod measure;
mod progress;
mod releases;
mod report;
mod soak;
mod sources;
mod stage;
mod ui;
mod usage;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, ValueEnum};

use crate::contender::{Contender, Programs};
use crate::measure::Work;

/// Measure weir beside Flux and a bare client
#[derive(Parser)]
enum Mode {
    /// Measure a first apply, a commit to one app and a commit to the base
    Compare(Compare),
    /// Keep committing, and follow weir's resident memory
    Soak(Soak),
    /// Measure how OCIRepositories and HelmCharts become Ready
    Sources(sources::Options),
    /// Measure how HelmReleases are installed, upgraded and left alone
    Releases(releases::Options),
    /// Measure how soon the web page is usable and shows a change, and what it asks while idle
    Ui(ui::Options),
}

#[derive(Args)]
struct Compare {
    #[command(flatten)]
    programs: Programs,
    /// Numbers of Kustomizations
    #[arg(long, value_delimiter = ',', default_value = "100,1000")]
    sizes: Vec<NonZeroUsize>,
    /// Whom to measure [default: all that can run]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Name>,
    /// The floor runs once with each number of connections, and its best time counts
    #[arg(long, value_delimiter = ',', default_value = "16,64")]
    connections: Vec<NonZeroUsize>,
    /// Where to draw the largest size, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// List the requests by verb, resource and status code
    #[arg(long)]
    breakdown: bool,
}

#[derive(Args)]
struct Soak {
    /// With --peer, weir runs behind source-controller
    #[command(flatten)]
    programs: Programs,
    /// The number of Kustomizations
    #[arg(long, default_value = "200")]
    size: NonZeroUsize,
    /// How long to keep committing
    #[arg(long, default_value = "60")]
    minutes: f64,
    /// Seconds from one commit to the next, or more if the fleet takes longer
    #[arg(long, default_value = "10")]
    pace: f64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    Weir,
    /// weir behind source-controller
    Behind,
    Floor,
    Flux,
}

fn main() -> Result<()> {
    let mode = Mode::parse();
    interrupt::listen()?;
    match mode {
        Mode::Compare(options) => compare(&options),
        Mode::Sources(options) => sources::run(&options),
        Mode::Releases(options) => releases::run(&options),
        Mode::Ui(options) => ui::run(&options),
        Mode::Soak(options) => soak::run(
            &options.programs,
            options.size.get(),
            Duration::try_from_secs_f64(options.minutes * 60.0).context("invalid --minutes")?,
            Duration::try_from_secs_f64(options.pace).context("invalid --pace")?,
        ),
    }
}

fn compare(options: &Compare) -> Result<()> {
    let contenders = options.contenders();
    for &contender in &contenders {
        options.programs.check(contender, "kustomize-controller")?;
    }
    if let Some(chart) = &options.chart {
        let has_folder = std::path::absolute(chart)?
            .parent()
            .is_some_and(|dir| dir.is_dir());
        ensure!(
            has_folder,
            "the folder of {} does not exist",
            chart.display()
        );
    }
    let mut sizes: Vec<_> = options.sizes.iter().map(|size| size.get()).collect();
    sizes.sort_unstable();
    for size in sizes {
        report::heading(size);
        let mut rows = Vec::new();
        for &contender in &contenders {
            let repairs = measure::run(&options.programs, contender, size, |row| {
                report::row(&row);
                rows.push(row);
            });
            let context = || format!("{contender}, with {size} Kustomizations");
            if let Some(repairs) = repairs.with_context(context)? {
                report::repairs(contender, &repairs);
            }
        }
        if options.breakdown {
            report::breakdown(&rows);
        }
        rows.retain(|row| Work::COMPARED.contains(&row.work));
        measure::keep_best_floor(&mut rows);
        report::ratios(&rows);
        if let Some(chart) = &options.chart {
            std::fs::write(chart, chart::draw(size, &rows))?;
            println!("\nThe chart is in {}.", chart.display());
        }
    }
    Ok(())
}

impl Compare {
    fn contenders(&self) -> Vec<Contender> {
        let names = match (self.contenders.as_slice(), self.programs.has_peer()) {
            ([], true) => Name::value_variants(),
            ([], false) => &[Name::Weir, Name::Floor],
            (names, _) => names,
        };
        let floor = |connections: &NonZeroUsize| Contender::Floor(connections.get());
        let contenders = names.iter().flat_map(|name| match name {
            Name::Weir => vec![Contender::Weir],
            Name::Behind => vec![Contender::Behind],
            Name::Floor => self.connections.iter().map(floor).collect(),
            Name::Flux => vec![Contender::Flux],
        });
        contenders.collect()
    }
}
