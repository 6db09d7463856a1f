//! Who does the work, and their processes.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use weir_e2e::flux::Flux;
use weir_e2e::process::Server;
use weir_e2e::weir::{self, Weir};

use crate::bed::Bed;
use crate::fleet::Change;
use crate::floor::Floor;
use crate::interrupt;
use crate::stage::Stage;

/// What Flux's documentation advises for a large fleet.
pub(crate) const FLUX_TUNING: [&str; 2] = ["--concurrent=20", "--requeue-dependency=5s"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Contender {
    Flux,
    Weir,
    /// weir behind source-controller.
    Behind,
    /// The bare client, with this many connections.
    Floor(usize),
}

#[derive(clap::Args)]
pub(crate) struct Programs {
    /// The weir to measure [default: the one beside this program]
    #[arg(long, value_name = "FILE")]
    weir: Option<PathBuf>,
    /// The folder of Flux's controllers
    #[arg(long, value_name = "DIR")]
    peer: Option<PathBuf>,
}

/// A contender at work on one cluster.
#[derive(Default)]
pub(crate) struct Running {
    /// weir, kustomize-controller or helm-controller.
    pub(crate) applier: Option<Server>,
    pub(crate) source_controller: Option<Server>,
    floor: Option<Floor>,
}

pub(crate) struct Delivery {
    /// When the source had the commit, if it was asked to fetch it.
    pub(crate) fetched: Option<Instant>,
    /// When each app became Ready.
    pub(crate) ready: Vec<Instant>,
}

impl Contender {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Flux => "Flux",
            Self::Weir => "weir",
            Self::Behind => "weir + source-controller",
            Self::Floor(_) => "floor",
        }
    }

    pub(crate) fn is_weir(self) -> bool {
        matches!(self, Self::Weir | Self::Behind)
    }

    pub(crate) fn is_floor(self) -> bool {
        matches!(self, Self::Floor(_))
    }

    /// What must be in the cluster before the clock starts.
    pub(crate) fn prepare(self, bed: &Bed) -> Result<()> {
        if self != Self::Behind {
            return Ok(());
        }
        // By this Deployment weir knows to leave sources alone. Nothing here makes pods of it.
        let labels = json!({"app": "source-controller"});
        let deployment = json!({"metadata": {"name": "source-controller"}, "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "manager", "image": "none"}]}},
        }});
        let deployments = "/apis/apps/v1/namespaces/flux-system/deployments";
        bed.stage
            .runtime
            .block_on(bed.stage.api.create(deployments, &deployment))
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Floor(connections) => write!(f, "floor, {connections} connections"),
            _ => f.write_str(self.name()),
        }
    }
}

impl Programs {
    pub(crate) fn has_peer(&self) -> bool {
        self.peer.is_some()
    }

    /// Fails at once, and not after the contenders before this one have run. `applier` is the
    /// controller of Flux that is to do the work.
    pub(crate) fn check(&self, contender: Contender, applier: &str) -> Result<()> {
        let needed = match contender {
            Contender::Flux => vec![
                self.peer()?.join("source-controller"),
                self.peer()?.join(applier),
            ],
            Contender::Weir => vec![self.weir()?],
            Contender::Behind => vec![self.peer()?.join("source-controller"), self.weir()?],
            Contender::Floor(_) => vec![],
        };
        for program in needed {
            ensure!(
                program.is_file(),
                "there is no program {}",
                program.display()
            );
        }
        Ok(())
    }

    pub(crate) fn weir(&self) -> Result<PathBuf> {
        self.weir
            .as_ref()
            .map_or_else(weir::binary, |path| Ok(std::path::absolute(path)?))
    }

    pub(crate) fn peer(&self) -> Result<&Path> {
        self.peer
            .as_deref()
            .context("set PEER (--peer) to the folder of Flux's binaries")
    }
}

impl Running {
    pub(crate) fn start(programs: &Programs, contender: Contender, bed: &Bed) -> Result<Self> {
        if let Contender::Floor(connections) = contender {
            return Ok(Self {
                floor: Some(Floor::new(&bed.stage.cluster, connections)?),
                ..Self::default()
            });
        }
        let await_source = || bed.wait_for_artifact().map(drop);
        let applier = |flux: &Flux| flux.kustomize_controller(&FLUX_TUNING);
        Self::controllers(
            programs,
            contender,
            &bed.stage,
            (&[], await_source),
            applier,
        )
    }

    /// Starts source-controller with these flags if the contender has it, and then its applier.
    pub(crate) fn controllers(
        programs: &Programs,
        contender: Contender,
        stage: &Stage,
        (source_flags, await_source): (&[&str], impl FnOnce() -> Result<()>),
        applier: impl FnOnce(&Flux) -> Result<Server>,
    ) -> Result<Self> {
        let mut running = Self::default();
        let (kubeconfig, dir) = (stage.contender_kubeconfig()?, stage.in_memory.path());
        if contender != Contender::Weir {
            let flux = Flux::new(programs.peer()?, &kubeconfig, dir);
            let sources = running
                .source_controller
                .insert(flux.source_controller(source_flags)?);
            // Or each owner would first report that there is no artifact, and wait to try again.
            await_source().with_context(|| last_lines(sources))?;
            if contender == Contender::Flux {
                running.applier = Some(applier(&flux)?);
                return Ok(running);
            }
        }
        let weir = Weir::start_binary(&programs.weir()?, &kubeconfig, dir, |_| {})?;
        running.applier = Some(weir.into_server());
        Ok(running)
    }

    /// Has the last commit delivered.
    pub(crate) fn deliver(&mut self, bed: &Bed, change: Change) -> Result<Delivery> {
        let mut fetched = None;
        match (&mut self.floor, change) {
            (Some(floor), _) => bed
                .stage
                .runtime
                .block_on(floor.deliver(&bed.fleet, change))?,
            (None, Change::All) => {}
            (None, Change::Delete) => {
                let ready = vec![bed.delete_fleet()?];
                return Ok(Delivery { fetched, ready });
            }
            (None, _) => {
                bed.request_fetch()?;
                fetched = Some(bed.wait_for_artifact()?);
            }
        }
        let ready = bed.progress.wait(&bed.fleet.revisions(), || self.check())?;
        Ok(Delivery { fetched, ready })
    }

    pub(crate) fn check(&self) -> Result<()> {
        for server in self.applier.iter().chain(&self.source_controller) {
            ensure_alive(server)?;
        }
        interrupt::check()
    }
}

pub(crate) fn ensure_alive(server: &Server) -> Result<()> {
    let is_alive = Path::new(&format!("/proc/{}", server.id())).exists();
    ensure!(is_alive, "a controller has ended:\n{}", last_lines(server));
    Ok(())
}

fn last_lines(server: &Server) -> String {
    let log = server.log();
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(10)..].join("\n")
}
