//! Installs each case of a corpus of charts under both controllers, and compares the results.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::difference::{self, Difference};
use crate::release::{Release, documents, unassigned};
use crate::site::{RELEASES, Site, condition, path, text};
use crate::twins::{Twins, declare};

const NAME: &str = "t";

/// A line of `cases.tsv`, whose form `e2e/tools/conformance_charts.py` describes.
struct Case<'a> {
    chart: &'a str,
    values: Option<&'a str>,
    varies: bool,
    /// How many cases of its chart come before it.
    rank: usize,
}

pub(crate) fn run(
    peer: &Path,
    corpus: &Path,
    each: Option<usize>,
    is_chosen: impl Fn(&str) -> bool,
) -> Result<()> {
    let table = fs::read_to_string(corpus.join("cases.tsv"))?;
    let mut cases = cases(table.lines().skip(1).filter(|line| is_chosen(line)))?;
    cases.retain(|case| each.is_none_or(|most| case.rank < most));
    ensure!(!cases.is_empty(), "there is no such case");
    // Every chart has its turn early, and later cases find the CRDs of all the charts.
    cases.sort_by_key(|case| case.rank);
    let folders = BTreeSet::from_iter(cases.iter().map(|case| corpus.join(case.chart)));
    let mut twins = Twins::start(peer, &Vec::from_iter(folders))?;
    let mut refused = 0;
    for (place, case) in cases.iter().enumerate() {
        let (namespace, title) = (
            format!("case-{place}"),
            format!("{} {}", case.chart, case.values.unwrap_or("-")),
        );
        let chart: Value = serde_yaml::from_str(&fs::read_to_string(
            corpus.join(case.chart).join("Chart.yaml"),
        )?)?;
        let values = case
            .values
            .map(|file| fs::read_to_string(corpus.join(file)))
            .transpose()?;
        let releases = twins.both(|site| {
            let attempt = || install(site, &namespace, text(&chart["name"]), values.as_deref());
            let first = attempt()?;
            // helm-controller does not always find the kinds of the CRDs that it has just made.
            if !text(&condition(&first.resource, "Ready")["message"]).contains("ensure CRDs") {
                return Ok(first);
            }
            uninstall(site, &namespace)?;
            attempt()
        });
        let releases = releases.context(title.clone())?;
        let outcomes = releases
            .each_ref()
            .map(|it| condition(&it.resource, "Ready"));
        if outcomes.iter().all(|it| it["status"] == "False") {
            let [by_flux, by_weir] =
                outcomes.map(|it| String::from_iter(text(&it["message"]).chars().take(300)));
            println!("neither installs: {title}\n  < {by_flux:?}\n  > {by_weir:?}");
            refused += 1;
        } else if outcomes[0]["status"] != outcomes[1]["status"] {
            twins
                .verdicts
                .judge(&title, &difference::between(outcomes[0], outcomes[1]));
        } else {
            let mut differences = unassigned(&releases.each_ref().map(|it| by_name(it.portable())));
            differences.retain(|it| !is_origin_of_earlier_crd(it, &namespace));
            if case.varies && !differences.is_empty() {
                let random = case.random_keys(&twins, corpus)?;
                differences.retain(|it| !random.contains(it.key()) || it.sides.contains(&None));
            }
            twins.verdicts.judge(&title, &differences);
        }
        twins
            .both(|site| uninstall(site, &namespace))
            .context(title)?;
    }
    println!(
        "{} cases, of which neither controller installs {refused}",
        cases.len()
    );
    twins.verdicts.conclude()
}

/// Sorts the objects of each kind, since Helm's `keys` gives a chart's loop a random order.
fn by_name(mut release: Value) -> Value {
    let sort = |list: Option<&mut Value>, kind: fn(&Value) -> &str, name: &str| {
        let list = list.and_then(Value::as_array_mut);
        let kinds = list
            .into_iter()
            .flat_map(|it| it.chunk_by_mut(|a, b| kind(a) == kind(b)));
        kinds.for_each(|it| it.sort_by_cached_key(|one| one.pointer(name).map(Value::to_string)));
    };
    let manifest = release.pointer_mut("/records/1/manifest");
    sort(manifest, |it| text(&it["kind"]), "/metadata/name");
    let entries = release.pointer_mut("/status/inventory/entries");
    sort(
        entries,
        |it| text(&it["id"]).rsplit('_').next().unwrap_or_default(),
        "/id",
    );
    release
}

/// With `crds: Create`, helm-controller overwrites a CRD that an earlier case has left. weir does not.
fn is_origin_of_earlier_crd(difference: &Difference, namespace: &str) -> bool {
    let Difference { path, sides } = difference;
    path.contains("/customresourcedefinitions/")
        && path.ends_with("/labels/helm.toolkit.fluxcd.io/namespace")
        && matches!(sides, [Some(by_flux), Some(by_weir)]
            if by_flux == namespace && text(by_weir).starts_with("case-"))
}

/// Those that `helm template` renders.
fn cases<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Vec<Case<'a>>> {
    let (mut cases, mut counts) = (Vec::new(), HashMap::new());
    for line in lines.filter(|line| !line.trim().is_empty() && !line.ends_with("\tfails")) {
        let [chart, values, expected] = Vec::from_iter(line.split('\t'))[..] else {
            bail!("{line:?} is not a chart, values and an expectation");
        };
        cases.push(Case {
            chart,
            values: Some(values).filter(|it| *it != "-"),
            varies: expected == "varies",
            rank: *counts
                .entry(chart)
                .and_modify(|count| *count += 1)
                .or_insert(0),
        });
    }
    Ok(cases)
}

impl Case<'_> {
    /// The keys whose values differ between two runs of `helm template`.
    fn random_keys(&self, twins: &Twins, corpus: &Path) -> Result<BTreeSet<String>> {
        let [chart, values] = [self.chart, self.values.unwrap_or_default()]
            .map(|it| corpus.join(it).display().to_string());
        let mut arguments = vec!["template", NAME, &chart, "--kube-version=1.34.3"];
        arguments.extend(self.values.iter().flat_map(|_| ["--values", &values]));
        let render = || documents(&twins.charts.helm(&arguments)?);
        let differences = difference::between(&render()?, &render()?);
        Ok(differences.iter().map(|it| it.key().to_owned()).collect())
    }
}

fn install(site: &Site, namespace: &str, chart: &str, values: Option<&str>) -> Result<Release> {
    let at = (namespace, NAME);
    site.apply("/api/v1", "Namespace", ("", namespace), json!({}))?;
    let data = json!({"data": {"values.yaml": values.unwrap_or_default()}});
    site.apply("/api/v1", "ConfigMap", (namespace, "case-values"), data)?;
    site.until(
        &path("/api/v1", "serviceaccounts", (namespace, "default")),
        Value::is_object,
    )?;
    let spec = json!({
        "timeout": "1m",
        "install": {"disableWait": true},
        "uninstall": {"disableWait": true, "disableHooks": true},
        "valuesFrom": [{"kind": "ConfigMap", "name": "case-values"}],
    });
    declare(site, at, chart, spec)?;
    let resource = site.until(&path(RELEASES, "helmreleases", at), |it| {
        match text(&condition(it, "Ready")["reason"]) {
            "InstallSucceeded" => it["status"]["observedGeneration"] == 1,
            reason => ["InstallFailed", "ValuesError"].contains(&reason),
        }
    })?;
    let cause = text(&condition(&resource, "Ready")["message"]);
    if let Some(missing) = cause
        .split("namespaces \"")
        .nth(1)
        .and_then(|it| it.split_once("\" not found"))
    {
        // The chart names a namespace of its own.
        uninstall(site, namespace)?;
        site.apply("/api/v1", "Namespace", ("", missing.0), json!({}))?;
        return install(site, namespace, chart, values);
    }
    // One that has failed may be at its next try already.
    let mut release = Release::read(site, at)?;
    release.resource = resource;
    Ok(release)
}

/// The next case may need the names of its objects.
fn uninstall(site: &Site, namespace: &str) -> Result<()> {
    let resource = path(RELEASES, "helmreleases", (namespace, NAME));
    let objects = Release::read(site, (namespace, NAME))?.objects;
    site.api.delete(&resource)?;
    site.until(&resource, Value::is_null)?;
    for object in objects.keys() {
        site.until(object, |it| it["metadata"]["deletionTimestamp"].is_null())?;
    }
    Ok(())
}
