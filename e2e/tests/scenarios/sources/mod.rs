//! OCIRepository, HelmRepository, HelmChart and Bucket, on real registries, repositories and buckets.

mod buckets;
mod charts;
mod connections;
mod definitions;
mod faults;
mod fleet;
mod oci;
mod recipes;
mod repositories;
mod signatures;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use weir_e2e::bucket::Minio;
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::net::Front;
use weir_e2e::process;
use weir_e2e::registry::Registry;
use weir_e2e::weir::http_get;

use crate::artifacts::digest;
use crate::world::*;

const PULLED: &str = "ChartPullSucceeded";
const PACKAGED: &str = "ChartPackageSucceeded";

/// With these files, a chart renders to `<name> <version> <colour>`.
const CHART: [(&str, &str); 3] = [
    ("values.yaml", "colour: red\n"),
    ("blue.yaml", "colour: blue\n"),
    (
        "templates/map.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Chart.Name }} }\ndata:\n  key: {{ .Chart.Name }} {{ .Chart.Version }} {{ .Values.colour }}\n",
    ),
];

/// `spec` is the fields of a mapping in flow style.
pub(crate) fn source(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: source.toolkit.fluxcd.io/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{interval: 1h, {spec}}}}}\n"
    )
}

/// An OCIRepository for the repository `app` of the registry at `address`.
fn oci(name: &str, address: SocketAddr, spec: &str) -> String {
    let spec = format!("url: 'oci://{address}/app', insecure: true, {spec}");
    source("OCIRepository", name, &spec)
}

fn index(name: &str, address: SocketAddr, spec: &str) -> String {
    let spec = format!("url: 'http://{address}', {spec}");
    source("HelmRepository", name, &spec)
}

/// A HelmRepository for the folder `charts` of the registry at `address`.
fn chart_registry(name: &str, address: SocketAddr, spec: &str) -> String {
    let spec = format!("type: oci, url: 'oci://{address}/charts', insecure: true, {spec}");
    source("HelmRepository", name, &spec)
}

/// `from` is `<kind>/<name>`.
fn chart(name: &str, from: &str, spec: &str) -> String {
    let (kind, from) = from.split_once('/').unwrap();
    let spec = format!("sourceRef: {{kind: {kind}, name: {from}}}, {spec}");
    source("HelmChart", name, &spec)
}

/// A Bucket for the bucket `files`, with its Secret.
fn bucket(name: &str, minio: &Minio) -> String {
    let spec = format!(
        "endpoint: '{}', bucketName: files, insecure: true, secretRef: {{name: minio}}",
        minio.address()
    );
    let secret = secret("minio", &minio.secret());
    format!("---\n{secret}{}", source("Bucket", name, &spec))
}

pub(crate) fn secret_with(name: &str, entries: &[(&str, &str)]) -> String {
    let entries = entries
        .iter()
        .map(|&(key, value)| (key.into(), value.into()));
    format!("---\n{}", secret(name, &BTreeMap::from_iter(entries)))
}

/// The login of a [`Front`], as a Helm repository's Secret.
fn login(name: &str, password: &str) -> String {
    secret_with(
        name,
        &[("username", Front::USERNAME), ("password", password)],
    )
}

/// Pushes the ConfigMap `a` with this value to `app:<tag>`, and gives the digest.
fn push(world: &World, registry: &Registry, tag: &str, value: &str) -> Result<String> {
    let manifest = world.fill(&config_map("a", value));
    registry.push(&format!("app:{tag}"), &[("a.yaml", &manifest)])
}

/// A Helm repository with these versions of the chart `web`.
fn helm_repo(versions: &[&str]) -> Result<HelmRepo> {
    let repo = HelmRepo::start()?;
    for version in versions {
        repo.package("web", version, &CHART)?;
    }
    repo.index(&[])?;
    Ok(repo)
}

fn artifact(source: &Value) -> &Value {
    &source["status"]["artifact"]
}

fn get_url(url: &Value) -> Result<Vec<u8>> {
    let rest = text(url).strip_prefix("http://").context("no URL")?;
    let (address, path) = rest.split_at(rest.find('/').context("no path")?);
    http_get(address, path)
}

/// The file of a source's artifact, which must be as the status describes it.
fn download(source: &Value) -> Result<Vec<u8>> {
    let artifact = artifact(source);
    let file = get_url(&artifact["url"])?;
    assert_eq!(
        json!([digest(&file), file.len()]),
        json!([artifact["digest"], artifact["size"]])
    );
    Ok(file)
}

/// The sorted paths of the files in a source's tarball.
fn files(source: &Value) -> Result<Vec<String>> {
    let listing = process::run_with_input(Command::new("tar").arg("-tvz"), &download(source)?)?;
    let files = listing.lines().filter(|line| line.starts_with('-'));
    let paths = files.filter_map(|line| line.rsplit(' ').next());
    let mut paths = Vec::from_iter(paths.map(str::to_owned));
    paths.sort();
    Ok(paths)
}

/// What `helm template` makes of a HelmChart's artifact, for each chart in it.
fn rendered(helm: &HelmRepo, chart: &Value) -> Result<Vec<String>> {
    let package = tempfile::Builder::new().suffix(".tgz").tempfile()?;
    std::fs::write(&package, download(chart)?)?;
    let output = helm.helm(&["template", &package.path().to_string_lossy()])?;
    let values = output.lines().filter_map(|it| it.strip_prefix("  key: "));
    Ok(values.map(str::to_owned).collect())
}
