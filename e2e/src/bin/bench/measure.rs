//! Takes one contender through the works.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use weir_e2e::process::Server;

use crate::audit::{self, Audit, Requests};
use crate::bed::Bed;
use crate::contender::{Contender, Delivery, Programs, Running};
use crate::drift::{self, Repairs};
use crate::fleet::Change;
use crate::usage;

/// Long enough that no periodic run falls into a measurement.
const INTERVAL: &str = "24h";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    FirstApply,
    OneApp,
    Base,
    Prune,
    Move,
    Finalize,
}

/// One work by one contender. Times are in seconds, and memory in MiB.
pub(crate) struct Row {
    pub(crate) contender: Contender,
    pub(crate) work: Work,
    pub(crate) time: f64,
    /// Until the source had the commit.
    pub(crate) fetch: Option<f64>,
    /// Until the one changed app was Ready.
    pub(crate) changed_app: Option<f64>,
    pub(crate) requests: Requests,
    /// The floor has no process of its own to measure.
    pub(crate) cpu: Option<Shares>,
    pub(crate) memory: Option<Shares>,
    pub(crate) server_cpu: f64,
    pub(crate) harness_cpu: f64,
}

/// A figure for each of a contender's processes.
#[derive(Clone, Copy)]
pub(crate) struct Shares {
    pub(crate) applier: f64,
    pub(crate) source_controller: Option<f64>,
}

impl Work {
    /// Those that every contender does.
    pub(crate) const COMPARED: [Self; 3] = [Self::FirstApply, Self::OneApp, Self::Base];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::FirstApply => "First apply",
            Self::OneApp => "Commit to one app",
            Self::Base => "Commit to the base",
            Self::Prune => "Prune in every app",
            Self::Move => "Move every app",
            Self::Finalize => "Delete every app",
        }
    }
}

impl Row {
    pub(crate) fn request_count(&self) -> f64 {
        self.requests.values().sum::<u64>() as f64
    }
}

impl Shares {
    pub(crate) fn total(self) -> f64 {
        self.applier + self.source_controller.unwrap_or_default()
    }

    fn of(running: &Running, read: impl Fn(u32) -> Result<f64>) -> Result<Option<Self>> {
        let read =
            |server: &Option<Server>| server.as_ref().map(|server| read(server.id())).transpose();
        let source_controller = read(&running.source_controller)?;
        Ok(read(&running.applier)?.map(|applier| Self {
            applier,
            source_controller,
        }))
    }

    fn since(self, before: Option<Self>) -> Self {
        before.map_or(self, |before| Self {
            applier: self.applier - before.applier,
            source_controller: self
                .source_controller
                .zip(before.source_controller)
                .map(|(now, before)| now - before),
        })
    }
}

/// Reports each row once the cluster is known to be right.
pub(crate) fn run(
    programs: &Programs,
    contender: Contender,
    size: usize,
    mut report: impl FnMut(Row),
) -> Result<Option<Repairs>> {
    let dir = tempfile::tempdir()?;
    let mut audit = Audit::prepare(dir.path())?;
    let mut bed = Bed::new(dir, &audit::FLAGS, size, INTERVAL)?;
    contender.prepare(&bed)?;
    // In the middle, where no order of names favours it.
    let app = size / 2;
    let mut running = Running::default();
    let mut repairs = None;
    let more = [Work::Prune, Work::Move, Work::Finalize].into_iter();
    for work in Work::COMPARED
        .into_iter()
        .chain(more.filter(|_| contender.is_weir()))
    {
        if work == Work::Finalize {
            repairs = Some(drift::measure(&bed)?);
            audit.wait_for_quiet()?;
            audit.take()?;
        }
        let change = match work {
            Work::FirstApply => Change::All,
            Work::OneApp => Change::App(app),
            Work::Base => Change::Base,
            Work::Prune => Change::Prune,
            Work::Move => Change::Move,
            Work::Finalize => Change::Delete,
        };
        if work != Work::FirstApply {
            bed.fleet.commit(change)?;
        }
        // So that the servers have finished with the harness's last requests.
        std::thread::sleep(Duration::from_secs(1));
        let before = Shares::of(&running, cpu)?;
        let (server_before, harness_before) = (bed.stage.server_cpu()?, cpu(std::process::id())?);
        let start = Instant::now();
        if work == Work::FirstApply {
            running = Running::start(programs, contender, &bed)?;
        }
        let Delivery { fetched, ready } = running.deliver(&bed, change).context(work.name())?;
        audit.wait_for_quiet()?;
        let seconds = |time: &Instant| time.duration_since(start).as_secs_f64();
        let row = Row {
            contender,
            work,
            time: ready.iter().map(seconds).fold(0.0, f64::max),
            fetch: fetched.as_ref().map(seconds),
            changed_app: (work == Work::OneApp).then(|| seconds(&ready[app])),
            cpu: Shares::of(&running, cpu)?.map(|now| now.since(before)),
            memory: Shares::of(&running, usage::peak_memory)?,
            server_cpu: bed.stage.server_cpu()? - server_before,
            harness_cpu: cpu(std::process::id())? - harness_before,
            requests: audit.take()?,
        };
        bed.verify().context(work.name())?;
        let has_deleted = row
            .requests
            .keys()
            .any(|request| request.starts_with("delete"));
        ensure!(
            work != Work::Move || !has_deleted,
            "a move deleted an object"
        );
        report(row);
    }
    Ok(repairs)
}

/// Leaves, for each work, only the fastest of the floor's runs.
pub(crate) fn keep_best_floor(rows: &mut Vec<Row>) {
    for work in Work::COMPARED {
        let is_rival = |row: &Row| row.work == work && row.contender.is_floor();
        let best = rows
            .iter()
            .filter(|row| is_rival(row))
            .map(|row| row.time)
            .fold(f64::INFINITY, f64::min);
        rows.retain(|row| !is_rival(row) || row.time <= best);
    }
}

fn cpu(process: u32) -> Result<f64> {
    Ok(usage::cpu(process)?.as_secs_f64())
}
