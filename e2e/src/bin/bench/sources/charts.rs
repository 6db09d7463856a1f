//! HelmCharts, each for another chart of one large index.

use anyhow::Result;
use serde_json::json;
use weir_e2e::helm_repo::HelmRepo;

use super::archive::{manifest, pack, sha256};
use super::load::{Batch, Load};
use crate::fleet::app_name;
use crate::interrupt;
use crate::report::count;

const REPOSITORY: &str = "charts";
/// So that a chart has as many versions, however few charts are asked for.
const INDEX_BYTES_PER_CHART: usize = 100_000;
const RELEASES_PER_MAJOR: usize = 20;
const TEMPLATES: usize = 15;

/// Serves an index of at least `bytes`, and the packages that the HelmCharts must choose from it.
pub(super) fn publish(server: &HelmRepo, size: usize, bytes: usize) -> Result<Load> {
    let (url, listed) = (server.url(), size.max(bytes / INDEX_BYTES_PER_CHART));
    let shortest = entry(&url, &app_name(0), 0, &sha256("")).len();
    let releases = bytes.div_ceil(listed * shortest).max(1);
    let mut charts = Batch::new("HelmChart", "helmcharts");
    let mut index = "apiVersion: v1\nentries:\n".to_owned();
    for chart in 0..listed {
        interrupt::check()?;
        let name = app_name(chart);
        let (chosen, range) = match chart % 2 {
            0 => (releases / 2, version(releases / 2)),
            _ => (releases.min(RELEASES_PER_MAJOR) - 1, "1.x".to_owned()),
        };
        index += &format!("  {name}:\n");
        for release in (0..releases).rev() {
            let version = version(release);
            let file = format!("{name}-{version}.tgz");
            let mut digest = sha256(&file);
            if chart < size && release == chosen {
                let package = package(&name, &version)?;
                digest = sha256(&package);
                server.put(&file, package)?;
                let source = json!({"kind": "HelmRepository", "name": REPOSITORY});
                let spec = json!({"chart": name, "version": range, "sourceRef": source});
                charts.add(&name, spec, version);
            }
            index += &entry(&url, &name, release, &digest);
        }
    }
    index += "generated: \"2025-01-01T00:00:00Z\"\n";
    server.put("index.yaml", &index)?;

    let mut repository = Batch::new("HelmRepository", "helmrepositories");
    let revision = format!("sha256:{}", sha256(&index));
    repository.add(REPOSITORY, json!({"url": url}), revision);
    Ok(Load {
        title: format!(
            "{} HelmCharts from an index of {:.1} MB, with {} versions",
            count(size as f64),
            index.len() as f64 / 1e6,
            count((listed * releases) as f64),
        ),
        first: repository,
        dependents: Some(charts),
    })
}

fn version(release: usize) -> String {
    let (major, rest) = (release / RELEASES_PER_MAJOR, release % RELEASES_PER_MAJOR);
    format!("{}.{}.{}", major + 1, rest / 4, rest % 4)
}

fn package(name: &str, version: &str) -> Result<Vec<u8>> {
    let metadata = format!("apiVersion: v2\nname: {name}\nversion: {version}\n");
    let mut files = vec![
        (format!("{name}/Chart.yaml"), metadata),
        (format!("{name}/values.yaml"), manifest(name, 600)),
    ];
    files.extend((0..TEMPLATES).map(|file| {
        let content = manifest(&format!("{name}-{file}"), 50);
        (format!("{name}/templates/part-{file}.yaml"), content)
    }));
    pack(files)
}

/// As `helm repo index` writes it, with the fields that the charts of large repositories have.
fn entry(url: &str, name: &str, release: usize, digest: &str) -> String {
    let (version, year) = (version(release), 2015 + release / 12);
    let month = release % 12 + 1;
    format!(
        r#"  - annotations:
      category: Infrastructure
      images: |
        - name: {name}
          image: registry.example/apps/{name}:{version}-debian-12-r{release}
        - name: {name}-exporter
          image: registry.example/apps/{name}-exporter:0.{release}.0-debian-12-r3
        - name: os-shell
          image: registry.example/apps/os-shell:12-debian-12-r{release}
      licenses: Apache-2.0
    apiVersion: v2
    appVersion: {version}
    created: "{year}-{month:02}-14T09:26:53.589793238Z"
    dependencies:
    - condition: database.enabled
      name: database
      repository: oci://registry.example/charts
      version: 16.x.x
    - name: common
      repository: oci://registry.example/charts
      tags:
      - common
      version: 2.x.x
    description: {name} is a server that stores, indexes and serves the records of other
      applications. It runs alone or as a cluster, with replication, backups and metrics.
    digest: {digest}
    home: https://charts.example/{name}
    icon: https://charts.example/assets/{name}/img/{name}-220x234.png
    keywords:
    - {name}
    - database
    - cluster
    - replication
    kubeVersion: '>=1.23.0-0'
    maintainers:
    - email: charts@charts.example
      name: The maintainers
      url: https://git.example/charts
    name: {name}
    sources:
    - https://git.example/charts/tree/main/{name}
    type: application
    urls:
    - {url}/{name}-{version}.tgz
    version: {version}
"#
    )
}
