//! Takes one contender through the works.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use weir_e2e::flux::Flux;

use super::catalog::Catalog;
use super::estate::{Estate, RELEASES, Target};
use super::floor::Floor;
use super::{Options, pods};
use crate::audit::{self, Audit, Requests};
use crate::contender::{Contender, FLUX_TUNING, Running};
use crate::measure::{Meter, Row, Work};
use crate::progress::Progress;
use crate::stage::Stage;

const REQUEST: &str = "now";

/// Reports each row once the cluster is known to be right.
pub(super) fn run(
    options: &Options,
    catalog: &Catalog,
    contender: Contender,
    size: usize,
    mut report: impl FnMut(Row),
) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let mut audit = Audit::prepare(dir.path())?;
    let stage = Stage::new(dir, &audit::FLAGS)?.with_releases()?;
    let estate = Estate::declare(&stage, options, catalog, size)?;
    let progress = Progress::watch(&stage, RELEASES, size)?;
    if let Some(seconds) = options.pods {
        pods::start(&stage, Duration::from_secs(seconds.into()));
    }
    let floor = match contender {
        Contender::Floor(connections) => Some(Floor::new(&stage.cluster, connections)?),
        _ => None,
    };
    let mut running = Running::default();
    for (work, target) in works(catalog, contender) {
        let meter = Meter::start(&stage, &running)?;
        match work {
            Work::Install if floor.is_some() => {}
            Work::Install => {
                let sources = (&FLUX_TUNING[..], || estate.await_source());
                let applier = |flux: &Flux| flux.helm_controller_with(&FLUX_TUNING);
                running =
                    Running::controllers(&options.programs, contender, &stage, sources, applier)?;
            }
            Work::Idle => estate.request(target.request)?,
            _ => estate.choose(target.edition)?,
        }
        if let Some(floor) = &floor {
            stage
                .runtime
                .block_on(floor.deliver(&estate.releases, work, target))?;
        }
        let ready = progress.wait(&estate.revisions(target), || running.check());
        let row = meter.read(
            (contender, work),
            &ready.context(work.name())?,
            &running,
            &mut audit,
        )?;
        estate.verify(target, &catalog.first).context(work.name())?;
        if work == Work::Idle && contender.is_weir() {
            ensure_only_answers(&row.requests, size)?;
        }
        report(row);
    }
    Ok(())
}

fn works(catalog: &Catalog, contender: Contender) -> Vec<(Work, Target<'_>)> {
    let target = |edition, number, request| Target {
        edition,
        number,
        request,
    };
    let mut works = vec![
        (Work::Install, target(&catalog.first, 1, "")),
        (Work::Upgrade, target(&catalog.second, 2, "")),
        (Work::Idle, target(&catalog.second, 2, REQUEST)),
    ];
    let third = catalog.third.as_ref().filter(|_| contender.is_weir());
    works.extend(third.map(|third| (Work::Drop, target(third, 3, REQUEST))));
    works
}

/// With nothing to do, the only write is the status that answers the request.
fn ensure_only_answers(requests: &Requests, size: usize) -> Result<()> {
    let is_read = |request: &str| {
        ["get ", "list ", "watch "]
            .iter()
            .any(|verb| request.starts_with(verb))
    };
    let writes = Vec::from_iter(requests.iter().filter(|(request, _)| !is_read(request)));
    ensure!(
        writes.iter().map(|(_, number)| **number).sum::<u64>() == size as u64,
        "weir wrote with nothing to do: {writes:?}"
    );
    Ok(())
}
