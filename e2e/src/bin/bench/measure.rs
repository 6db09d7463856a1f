//! Takes one contender through the works.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use weir_e2e::process::Server;

use crate::audit::{self, Audit, Requests};
use crate::bed::Bed;
use crate::contender::{Contender, Delivery, Programs, Running};
use crate::drift::{self, Repairs};
use crate::fleet::Change;
use crate::stage::Stage;
use crate::usage;

/// Long enough that no periodic run falls into a measurement.
pub(crate) const INTERVAL: &str = "24h";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    FirstApply,
    OneApp,
    Base,
    Prune,
    Move,
    Finalize,
    Install,
    Upgrade,
    Idle,
    Drop,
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
            Self::Install => "Install",
            Self::Upgrade => "Upgrade",
            Self::Idle => "Nothing to do",
            Self::Drop => "Drop an object",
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

/// What all had used when a work began.
pub(crate) struct Meter<'a> {
    stage: &'a Stage,
    cpu: Option<Shares>,
    server_cpu: f64,
    harness_cpu: f64,
    start: Instant,
}

impl<'a> Meter<'a> {
    pub(crate) fn start(stage: &'a Stage, running: &Running) -> Result<Self> {
        // So that the servers have finished with the harness's last requests.
        std::thread::sleep(Duration::from_secs(1));
        Ok(Self {
            stage,
            cpu: Shares::of(running, cpu)?,
            server_cpu: stage.server_cpu()?,
            harness_cpu: cpu(std::process::id())?,
            start: Instant::now(),
        })
    }

    fn seconds(&self, time: Instant) -> f64 {
        time.duration_since(self.start).as_secs_f64()
    }

    /// Waits until the contender is silent. The work's time is that of the last of `ready`.
    pub(crate) fn read(
        &self,
        (contender, work): (Contender, Work),
        ready: &[Instant],
        running: &Running,
        audit: &mut Audit,
    ) -> Result<Row> {
        audit.wait_for_quiet()?;
        Ok(Row {
            contender,
            work,
            time: self.seconds(ready.iter().copied().fold(self.start, Instant::max)),
            fetch: None,
            changed_app: None,
            cpu: Shares::of(running, cpu)?.map(|now| now.since(self.cpu)),
            memory: Shares::of(running, usage::peak_memory)?,
            server_cpu: self.stage.server_cpu()? - self.server_cpu,
            harness_cpu: cpu(std::process::id())? - self.harness_cpu,
            requests: audit.take()?,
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
    let works = [
        (Work::FirstApply, Change::All),
        (Work::OneApp, Change::App(app)),
        (Work::Base, Change::Base),
        (Work::Prune, Change::Prune),
        (Work::Move, Change::Move),
        (Work::Finalize, Change::Delete),
    ];
    let is_due = |(work, _): &(Work, _)| contender.is_weir() || Work::COMPARED.contains(work);
    for (work, change) in works.into_iter().filter(is_due) {
        if work == Work::Finalize {
            repairs = Some(drift::measure(&bed)?);
            audit.wait_for_quiet()?;
            audit.take()?;
        }
        if work != Work::FirstApply {
            bed.fleet.commit(change)?;
        }
        let meter = Meter::start(&bed.stage, &running)?;
        if work == Work::FirstApply {
            running = Running::start(programs, contender, &bed)?;
        }
        let Delivery { fetched, ready } = running.deliver(&bed, change).context(work.name())?;
        let row = Row {
            fetch: fetched.map(|time| meter.seconds(time)),
            changed_app: (work == Work::OneApp).then(|| meter.seconds(ready[app])),
            ..meter.read((contender, work), &ready, &running, &mut audit)?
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
    for work in Vec::from_iter(rows.iter().map(|row| row.work)) {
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
