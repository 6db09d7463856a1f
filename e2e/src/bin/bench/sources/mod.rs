//! `make bench-sources`: weir and source-controller on the same registry and Helm repository.

pub(crate) mod archive;
mod artifacts;
mod charts;
mod load;
mod rival;

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::registry::Registry;

use self::load::Load;
use self::rival::Rival;
use crate::contender::Programs;
use crate::report::{Table, count, mebibytes, ratio, seconds};

const MEASUREMENTS: Table<6> = Table([
    ("Contender", 25),
    ("Time", 8),
    ("Requests", 0),
    ("Controller CPU", 0),
    ("Peak memory", 0),
    ("Server CPU", 0),
]);
const RATIOS: Table<5> = Table([
    ("weir against", 25),
    ("Sooner", 8),
    ("Fewer requests", 0),
    ("Less CPU", 0),
    ("Less memory", 0),
]);

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    programs: Programs,
    /// The number of OCIRepositories; 0 leaves them out
    #[arg(long, default_value = "1000")]
    artifacts: usize,
    /// The number of HelmCharts; 0 leaves them out
    #[arg(long, default_value = "200")]
    charts: usize,
    /// The size of their index, in megabytes
    #[arg(long, default_value = "20")]
    index_mb: f64,
    /// Every contender's --concurrent
    #[arg(long, default_value = "16")]
    concurrent: NonZeroUsize,
    /// Whom to measure [default: all that can run]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Rival>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let programs = &options.programs;
    let rivals = match (options.contenders.as_slice(), programs.has_peer()) {
        ([], true) => Rival::value_variants(),
        ([], false) => &[Rival::Weir],
        (rivals, _) => rivals,
    };
    for rival in rivals {
        let program = match rival {
            Rival::Weir => programs.weir()?,
            Rival::Flux | Rival::Cached => programs.peer()?.join("source-controller"),
        };
        let shown = program.display();
        ensure!(program.is_file(), "there is no program {shown}");
    }
    ensure!(
        (0.0..=1000.0).contains(&options.index_mb),
        "--index-mb must be from 0 to 1000"
    );
    if options.artifacts > 0 {
        let registry = Registry::start()?;
        let load = artifacts::push(&registry, options.artifacts)?;
        let without_cache = rivals.iter().filter(|&&rival| rival != Rival::Cached);
        compare(options, without_cache, &load)?;
    }
    if options.charts > 0 {
        let server = HelmRepo::start()?;
        let load = charts::publish(&server, options.charts, (options.index_mb * 1e6) as usize)?;
        compare(options, rivals.iter(), &load)?;
    }
    Ok(())
}

fn compare<'a>(
    options: &Options,
    rivals: impl Iterator<Item = &'a Rival>,
    load: &Load,
) -> Result<()> {
    println!("\n## {}", load.title);
    MEASUREMENTS.head();
    let mut outcomes = Vec::new();
    for rival in rivals {
        let outcome = rival.measure(&options.programs, options.concurrent.get(), load);
        let outcome = outcome.with_context(|| format!("{}, with {}", rival.name(), load.title))?;
        MEASUREMENTS.row([
            rival.name().to_owned(),
            seconds(outcome.time),
            count(outcome.requests),
            seconds(outcome.cpu),
            mebibytes(outcome.memory),
            seconds(outcome.server_cpu),
        ]);
        outcomes.push(outcome);
    }
    if let Some(weir) = outcomes.iter().find(|its| its.rival == Rival::Weir) {
        let others = outcomes.iter().filter(|its| its.rival != Rival::Weir);
        RATIOS.print(others.map(|flux| {
            [
                flux.rival.name().to_owned(),
                ratio(flux.time, weir.time),
                ratio(flux.requests, weir.requests),
                ratio(flux.cpu, weir.cpu),
                ratio(flux.memory, weir.memory),
            ]
        }));
    }
    Ok(())
}
