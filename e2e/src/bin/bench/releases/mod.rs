//! `make bench-releases`: weir, helm-controller and a bare client on many releases of one chart.

mod catalog;
mod edition;
mod estate;
mod floor;
mod pods;
mod trial;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::catalog::Catalog;
use crate::contender::{Contender, Programs};
use crate::measure::{self, Row};
use crate::report::{self, CONTENDER, Table, WORK, count, mebibytes, rounded, seconds, shares};

const MEASUREMENTS: Table<10> = Table([
    CONTENDER,
    WORK,
    ("Time", 8),
    ("Requests", 0),
    ("Requests each", 0),
    ("Controller CPU", 17),
    ("CPU each", 0),
    ("Peak memory", 19),
    ("Server CPU", 0),
    ("Harness CPU", 0),
]);

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    programs: Programs,
    /// Numbers of HelmReleases
    #[arg(long, value_delimiter = ',', default_value = "1000")]
    sizes: Vec<NonZeroUsize>,
    /// The folder of the chart [default: a small generated one]
    #[arg(long, value_name = "DIR")]
    chart: Option<PathBuf>,
    /// How a HelmRelease names its chart
    #[arg(long, default_value = "ref")]
    form: Form,
    /// How many releases share a namespace
    #[arg(long, default_value = "10")]
    per_namespace: NonZeroUsize,
    /// Have releases wait, for Deployments that are ready this long after each change
    #[arg(long, value_name = "SECONDS")]
    pods: Option<u16>,
    /// Whom to measure [default: all that can run]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Name>,
    /// The floor runs once with each number of connections, and its best time counts
    #[arg(long, value_delimiter = ',', default_value = "32")]
    connections: Vec<NonZeroUsize>,
    /// List the requests by verb, resource and status code
    #[arg(long)]
    breakdown: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Form {
    /// chartRef, to one OCIRepository
    Ref,
    /// chart, from one HelmRepository of type oci, which gives each release a HelmChart
    Template,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Name {
    Weir,
    Floor,
    Flux,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let contenders = options.contenders()?;
    for &contender in &contenders {
        options.programs.check(contender, "helm-controller")?;
    }
    let catalog = Catalog::publish(options.chart.as_deref(), options.form)?;
    for size in options.sizes.iter().map(|size| size.get()) {
        report::title(size, "HelmRelease");
        MEASUREMENTS.head();
        let mut rows = Vec::new();
        for &contender in &contenders {
            let ended = trial::run(options, &catalog, contender, size, |row| {
                print(&row, size as f64);
                rows.push(row);
            });
            ended.with_context(|| format!("{contender}, with {size} HelmReleases"))?;
        }
        if options.breakdown {
            report::breakdown(&rows);
        }
        measure::keep_best_floor(&mut rows);
        report::ratios(&rows);
    }
    Ok(())
}

impl Options {
    fn contenders(&self) -> Result<Vec<Contender>> {
        let has_floor = self.form == Form::Ref && self.pods.is_none();
        ensure!(
            has_floor || !self.contenders.contains(&Name::Floor),
            "the floor runs only with --form=ref, and without --pods"
        );
        let mut names = self.contenders.clone();
        if names.is_empty() {
            names.push(Name::Weir);
            names.extend(has_floor.then_some(Name::Floor));
            names.extend(self.programs.has_peer().then_some(Name::Flux));
        }
        let floors = self.connections.iter().map(|it| Contender::Floor(it.get()));
        let contenders = names.iter().flat_map(|name| match name {
            Name::Weir => vec![Contender::Weir],
            Name::Floor => floors.clone().collect(),
            Name::Flux => vec![Contender::Flux],
        });
        Ok(contenders.collect())
    }
}

fn print(row: &Row, size: f64) {
    let cpu_each = row
        .cpu
        .map(|cpu| format!("{} ms", rounded(1e3 * cpu.total() / size)));
    MEASUREMENTS.row([
        row.contender.to_string(),
        row.work.name().to_owned(),
        seconds(row.time),
        count(row.request_count()),
        rounded(row.request_count() / size),
        shares(row.cpu, seconds),
        cpu_each.unwrap_or_default(),
        shares(row.memory, mebibytes),
        seconds(row.server_cpu),
        seconds(row.harness_cpu),
    ]);
}
