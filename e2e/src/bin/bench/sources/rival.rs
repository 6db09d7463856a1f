//! Takes one controller through one load.

use std::time::{Duration, Instant};

use anyhow::Result;
use weir_e2e::flux::Flux;
use weir_e2e::process::Server;
use weir_e2e::weir::Weir;

use super::load::{Batch, Load};
use crate::audit::{self, Audit};
use crate::contender::{Programs, ensure_alive};
use crate::progress::Progress;
use crate::stage::Stage;
use crate::{interrupt, usage};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Rival {
    Weir,
    /// source-controller
    Flux,
    /// source-controller with its cache of Helm indexes, which is off by default
    Cached,
}

/// Times are in seconds, and memory in MiB.
pub(super) struct Outcome {
    pub(super) rival: Rival,
    pub(super) time: f64,
    pub(super) requests: f64,
    pub(super) cpu: f64,
    pub(super) memory: f64,
    pub(super) server_cpu: f64,
}

impl Rival {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Weir => "weir",
            Self::Flux => "Flux",
            Self::Cached => "Flux with its index cache",
        }
    }

    /// Fails unless every source becomes Ready at the revision that the load names.
    pub(super) fn measure(
        self,
        programs: &Programs,
        concurrent: usize,
        load: &Load,
    ) -> Result<Outcome> {
        let dir = tempfile::tempdir()?;
        let mut audit = Audit::prepare(dir.path())?;
        let stage = Stage::new(dir, &audit::FLAGS)?;
        let watch = |batch: &Batch, declared| Progress::watch(&stage, &batch.collection, declared);
        load.first.declare(&stage)?;
        let first = watch(&load.first, load.first.revisions.len())?;
        let dependents = match &load.dependents {
            Some(batch) => Some((batch, watch(batch, 0)?)),
            None => None,
        };
        // So that the servers have finished with the harness's last requests.
        std::thread::sleep(Duration::from_secs(1));

        let (server_before, start) = (stage.server_cpu()?, Instant::now());
        let controller = self.start(programs, concurrent, &stage)?;
        let check = || ensure_alive(&controller).and_then(|()| interrupt::check());
        let mut ready = first.wait(&load.first.revisions, check)?;
        if let Some((batch, progress)) = dependents {
            batch.declare(&stage)?;
            ready = progress.wait(&batch.revisions, check)?;
        }
        audit.wait_for_quiet()?;
        let end = ready.into_iter().fold(start, Instant::max);
        Ok(Outcome {
            rival: self,
            time: (end - start).as_secs_f64(),
            requests: audit.take()?.values().sum::<u64>() as f64,
            cpu: usage::cpu(controller.id())?.as_secs_f64(),
            memory: usage::peak_memory(controller.id())?,
            server_cpu: stage.server_cpu()? - server_before,
        })
    }

    fn start(self, programs: &Programs, concurrent: usize, stage: &Stage) -> Result<Server> {
        let (kubeconfig, dir) = (stage.contender_kubeconfig()?, stage.in_memory.path());
        let concurrent = format!("--concurrent={concurrent}");
        let flux =
            |flags: &[&str]| Flux::new(programs.peer()?, &kubeconfig, dir).source_controller(flags);
        match self {
            Self::Weir => Weir::start_binary(&programs.weir()?, &kubeconfig, dir, |weir| {
                weir.arg(&concurrent);
            })
            .map(Weir::into_server),
            Self::Flux => flux(&[&concurrent]),
            Self::Cached => flux(&[&concurrent, "--helm-cache-max-size=10"]),
        }
    }
}
