//! Hands releases from helm-controller to weir and back, and the other way round. After each switch
//! the new controller rolls back to a revision of the other's, and upgrades.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use weir_e2e::process::retry;
use weir_e2e::registry::Registry;
use weir_e2e::weir::http_get;

use crate::difference;
use crate::release::{Release, unassigned};
use crate::site::{PATIENCE, RELEASES, SOURCES, condition, escaped, path};
use crate::twins::{HOME, Twins, declare, fixture, read_fixture};

/// `e2e/peer/switch.yaml`.
#[derive(Deserialize)]
struct Fleet {
    /// The data of a ConfigMap and of a Secret, both named `values`.
    values: Value,
    /// Each chart's HelmReleases, with their specs.
    releases: BTreeMap<String, BTreeMap<String, Value>>,
    /// Every pair of them is a key and a value in `pairs` of the values.
    fragments: Vec<String>,
}

pub(crate) fn run(peer: &Path) -> Result<()> {
    let mut fleet: Fleet = read_fixture("switch.yaml")?;
    fleet.values["pairs"] = escaped(&json!({"pairs": pairs(&fleet.fragments)})).into();
    let names = Vec::from_iter(
        fleet
            .releases
            .values()
            .flat_map(BTreeMap::keys)
            .map(String::as_str),
    );

    let mut twins = Twins::start(peer, &["shop", "plain"].map(fixture))?;
    let registry = Registry::start()?;
    registry.push_chart("charts", &twins.charts.dir().join("shop-1.0.0.tgz"))?;
    let source = json!({"spec": {"url": registry.url("charts/shop"), "insecure": true, "interval": "1h", "ref": {"tag": "1.0.0"}}});
    twins.both(|site| {
        site.apply(SOURCES, "OCIRepository", (HOME, "shop"), source.clone())?;
        site.apply(
            "/api/v1",
            "ConfigMap",
            (HOME, "values"),
            json!({"data": fleet.values}),
        )?;
        site.apply(
            "/api/v1",
            "Secret",
            (HOME, "values"),
            json!({"stringData": fleet.values}),
        )?;
        site.fetch()?;
        for (chart, releases) in &fleet.releases {
            for (name, spec) in releases {
                let mut spec = spec.clone();
                spec["upgrade"]["remediation"]["remediateLastFailure"] = true.into();
                declare(site, (HOME, name), chart, spec)?;
            }
        }
        Ok(())
    })?;
    compare(&mut twins, &names, "an install", ("Ready", "True"))?;
    observe(&mut twins, &names)?;

    for round in [1, 2] {
        twins.switch(&names)?;
        for (step, is_broken, end) in [
            (
                "a rollback to the other's revision",
                true,
                ("Stalled", "True"),
            ),
            ("an upgrade", false, ("Ready", "True")),
        ] {
            let patch = json!({"spec": {"values": {"broken": is_broken, "round": round}}});
            twins.both(|site| {
                let change = |name: &&str| {
                    site.api
                        .merge(&path(RELEASES, "helmreleases", (HOME, name)), &patch)
                        .map(drop)
                };
                names.iter().try_for_each(change)
            })?;
            compare(&mut twins, &names, step, end)?;
        }
    }
    twins.verdicts.conclude()
}

fn pairs(fragments: &[String]) -> Value {
    let all = (fragments.iter()).flat_map(|first| {
        fragments
            .iter()
            .map(move |second| format!("{first}{second}"))
    });
    Map::from_iter(all.map(|text| (text.clone(), text.into()))).into()
}

/// Waits until each release has this condition and its run is over, and compares the clusters.
fn compare(
    twins: &mut Twins,
    names: &[&str],
    step: &str,
    (kind, truth): (&str, &str),
) -> Result<()> {
    twins.both(|site| {
        names.iter().try_for_each(|name| {
            let is_over = |it: &Value| {
                condition(it, kind)["status"] == truth
                    && condition(it, "Reconciling").is_null()
                    && it["status"]["observedGeneration"] == it["metadata"]["generation"]
            };
            site.until(&path(RELEASES, "helmreleases", (HOME, name)), is_over)
                .map(drop)
        })
    })?;
    let mut differences = unassigned(&twins.read(names, Release::portable)?);
    differences.retain(|it| it.key() != "random" || it.sides.contains(&None));
    // A CRD that releases share has the labels of the first under weir, and of the last under Flux.
    differences.retain(|it| {
        !it.path
            .ends_with("shop.example.com/metadata/labels/helm.toolkit.fluxcd.io/name")
    });
    // helm-controller drops it in a rollback.
    differences.retain(|it| it.key() != "ociDigest" || !it.sides.contains(&None));
    let claim = format!("{step} gives the same objects, records and statuses under both");
    twins.verdicts.judge(&claim, &differences);
    Ok(())
}

/// Runs `weir run --observe` beside helm-controller.
fn observe(twins: &mut Twins, names: &[&str]) -> Result<()> {
    let [before, _] = twins.read(names, Release::exact)?;
    let weir = twins.under_flux().weir(&["--observe"])?;
    retry(PATIENCE, || {
        let metrics = String::from_utf8(http_get(&weir.metrics_address, "/metrics")?)?;
        let is_at_rest = |name: &&str| {
            let mut lines = metrics
                .lines()
                .filter(|line| line.contains("observed_changes{"));
            lines.any(|line| line.contains(&format!("name=\"{name}\"")) && line.ends_with(" 0"))
        };
        ensure!(
            names.iter().all(is_at_rest),
            "--observe would change something:\n{}",
            weir.log()
        );
        Ok(())
    })?;
    let [after, _] = twins.read(names, Release::exact)?;
    let claim = "--observe beside helm-controller finds nothing to change, and writes nothing";
    twins
        .verdicts
        .judge(claim, &difference::between(&before, &after));
    Ok(())
}
