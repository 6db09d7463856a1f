//! Lends the page the work of `weir diff`, `weir approve` and `weir explain`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use kube::Client;
use serde_json::Value;
use tokio::runtime::Handle;
use weir_api::HelmRelease;
use weir_engine::{Engine, HeldChange, Settings};
use weir_source::{Cache, WorkTree};
use weir_status::Id;
use weir_ui::{Diff, Origin, Part, PlanError};

use crate::checkout::{Checkout, CheckoutArgs};
use crate::{diff, explain};

pub(super) struct Planner {
    /// The page's own, since the kubeconfig may name another cluster by now.
    client: Client,
    runtime: Handle,
    settings: Settings,
    flags: CheckoutArgs,
    /// The folder that the user named, or else the root.
    dir: Option<PathBuf>,
    root: Option<PathBuf>,
    /// Each use of the checkout builds a fleet, so they take turns.
    turn: Mutex<()>,
}

impl Planner {
    pub(super) fn new(
        client: Client,
        settings: Settings,
        flags: CheckoutArgs,
        dir: Option<PathBuf>,
    ) -> Result<Self> {
        let root = match &dir {
            Some(dir) => Some(flags.open(Some(dir))?.work_tree.root().to_owned()),
            None => flags.root_around(&std::env::current_dir()?)?,
        };
        Ok(Self {
            client,
            runtime: Handle::current(),
            settings,
            flags,
            dir: dir.or(root.clone()),
            root,
            turn: Mutex::default(),
        })
    }

    /// The files are read anew each time.
    fn in_checkout<T>(
        &self,
        part: &Part,
        work: impl FnOnce(&CheckoutArgs, Checkout) -> Result<T>,
    ) -> Result<T, PlanError> {
        let (root, dir) = self
            .root
            .as_ref()
            .zip(self.dir.as_ref())
            .ok_or("there is no checkout")?;
        // It is the cluster's text, and must not lead elsewhere on this machine.
        let folder = (part.folder.as_ref())
            .and_then(|it| root.join(it.trim_start_matches('/')).canonicalize().ok());
        let folder = folder.filter(|it| it.starts_with(root) && it.is_dir());
        // Only the cluster may have the GitRepository, and its URL tells whether that is this checkout.
        let (mut flags, remotes) = (self.flags.clone(), WorkTree::at(root)?.remotes());
        let is_here = |(_, url): &(String, String)| {
            remotes.iter().any(|it| WorkTree::is_same_remote(it, url))
        };
        flags.source.extend(
            part.repository
                .clone()
                .filter(is_here)
                .map(|(name, _)| name),
        );
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let checkout = flags.open(Some(folder.as_ref().unwrap_or(dir)));
        checkout
            .and_then(|it| work(&flags, it))
            .map_err(|error| format!("{error:#}").into())
    }
}

impl weir_ui::Planner for Planner {
    fn checkout(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    fn held(&self, change: HeldChange) -> Diff {
        diff::page::of_edits(change.edits, change.notes)
    }

    fn compare(&self, owner: &Id, commit: Option<&str>) -> Result<Vec<Diff>, PlanError> {
        self.in_checkout(&Part::default(), |flags, mut checkout| {
            if let Some(commit) = commit {
                let files = checkout.at_revision(commit);
                checkout.repository =
                    files.with_context(|| format!("fetch {commit} into this clone"))?;
            }
            let (client, settings) = (self.client.clone(), self.settings.clone());
            (self.runtime).block_on(diff::page::of_owner(
                owner,
                client,
                (flags, checkout),
                settings,
            ))
        })
    }

    fn drift(
        &self,
        release: &HelmRelease,
        plain_values: Option<&Value>,
    ) -> Result<Diff, PlanError> {
        let cache = Cache::open(&std::env::temp_dir(), Default::default())?;
        let engine = Engine::new(self.client.clone(), Arc::new(cache), self.settings.clone());
        let found = engine.release_drift(release.into(), plain_values);
        let (edits, notes) = self.runtime.block_on(found)?;
        Ok(diff::page::of_edits(edits, notes))
    }

    fn explain(
        &self,
        part: &Part,
        owner: &Id,
        object: &str,
        field: Option<&str>,
    ) -> Result<Vec<Origin>, PlanError> {
        self.in_checkout(part, |flags, checkout| {
            explain::page::origins((flags, checkout), owner, object, field)
        })
    }

    fn declared(&self, part: &Part, object: &Id) -> Result<Vec<Value>, PlanError> {
        self.in_checkout(part, |_, checkout| {
            explain::page::declared(checkout, object)
        })
    }
}
