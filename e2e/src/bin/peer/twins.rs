//! Two clusters that get the same changes: at first one under Flux, and one under weir.

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::tools;

use crate::difference::{self, Verdicts};
use crate::release::Release;
use crate::site::{Controller, RELEASES, SOURCES, Site};

/// The namespace of the Helm repository `index`.
pub(crate) const HOME: &str = "default";

const CONTROLLERS: [Controller; 2] = [Controller::Flux, Controller::Weir];

pub(crate) struct Twins {
    /// In the order of [`CONTROLLERS`].
    sites: [Site; 2],
    pub(crate) charts: HelmRepo,
    pub(crate) verdicts: Verdicts,
}

impl Twins {
    /// Serves the charts in these folders.
    pub(crate) fn start(peer: &Path, folders: &[PathBuf]) -> Result<Self> {
        let charts = HelmRepo::start()?;
        for folder in folders {
            charts.helm(&["package", &folder.to_string_lossy()])?;
        }
        charts.index(&[])?;
        let twins = Self {
            sites: together(CONTROLLERS, |controller| Site::start(peer, controller))?,
            charts,
            verdicts: Verdicts::default(),
        };
        let index = json!({"spec": {"url": twins.charts.url(), "interval": "1h"}});
        twins.both(|site| site.apply(SOURCES, "HelmRepository", (HOME, "index"), index.clone()))?;
        twins.both(Site::fetch)?;
        Ok(twins)
    }

    /// Does the same in both. Flux's result comes first.
    pub(crate) fn both<T: Send>(&self, work: impl Fn(&Site) -> Result<T> + Sync) -> Result<[T; 2]> {
        together(self.pairs(), |(site, controller)| {
            work(site).with_context(|| format!("under {controller:?}"))
        })
    }

    fn pairs(&self) -> [(&Site, Controller); 2] {
        std::array::from_fn(|place| (&self.sites[place], CONTROLLERS[place]))
    }

    pub(crate) fn under_flux(&self) -> &Site {
        &self.sites[0]
    }

    /// Reads these HelmReleases of [`HOME`], by name.
    pub(crate) fn read(&self, names: &[&str], form: fn(&Release) -> Value) -> Result<[Value; 2]> {
        self.both(|site| {
            let read =
                |name: &&str| Ok((name.to_string(), form(&Release::read(site, (HOME, name))?)));
            Ok(names
                .iter()
                .map(read)
                .collect::<Result<Map<_, _>>>()?
                .into())
        })
    }

    /// Gives each cluster to the other controller, which must change nothing of these releases.
    pub(crate) fn switch(&mut self, names: &[&str]) -> Result<()> {
        let before = self.read(names, Release::exact)?;
        self.sites.reverse();
        together(self.pairs(), |(site, controller)| {
            site.hand_to(controller)?;
            site.fetch()?;
            // The first answer may be that of a run that found the source still at work.
            (0..2).try_for_each(|_| site.reconcile_all(RELEASES, "helmreleases"))
        })?;
        let [by_flux, by_weir] = self.read(names, Release::exact)?;
        let count = names.len();
        for (step, before, after) in [
            ("weir takes over from helm-controller", &before[0], &by_weir),
            ("helm-controller takes over from weir", &before[1], &by_flux),
        ] {
            let claim =
                format!("{step}: {count} releases have no write, and their statuses no change");
            self.verdicts
                .judge(&claim, &difference::between(before, after));
        }
        Ok(())
    }
}

/// Creates a HelmRelease of the chart `chart` in `index`, unless its spec names another source.
pub(crate) fn declare(site: &Site, at: (&str, &str), chart: &str, mut spec: Value) -> Result<()> {
    spec["interval"] = "1h".into();
    if spec.get("chartRef").is_none() && spec.get("chart").is_none() {
        let source = json!({"kind": "HelmRepository", "name": "index", "namespace": HOME});
        spec["chart"] =
            json!({"spec": {"chart": chart, "version": ">=0.0.0-0", "sourceRef": source}});
    }
    site.apply(RELEASES, "HelmRelease", at, json!({"spec": spec}))
}

/// A file or a chart in `e2e/peer`.
pub(crate) fn fixture(name: &str) -> PathBuf {
    tools::project_root().join("e2e/peer").join(name)
}

pub(crate) fn read_fixture<T: DeserializeOwned>(name: &str) -> Result<T> {
    Ok(serde_yaml::from_str(&std::fs::read_to_string(fixture(
        name,
    ))?)?)
}

fn together<I: Send, T: Send>(
    [first, second]: [I; 2],
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<[T; 2]> {
    thread::scope(|scope| {
        let other = scope.spawn(|| work(second));
        Ok([work(first)?, other.join().map_err(|_| anyhow!("a panic"))??])
    })
}
