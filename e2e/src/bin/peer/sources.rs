//! Hands every kind of source to weir and back, under a helm-controller that keeps running.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use weir_e2e::bucket::Minio;
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::registry::Registry;

use crate::fleet::{Bed, RETRY_SOON, State, compare};

const CHART: [(&str, &str); 3] = [
    ("values.yaml", "colour: red\n"),
    ("blue.yaml", "colour: blue\n"),
    (
        "templates/map.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\ndata:\n  key: {{ .Chart.Version }} {{ .Values.colour }}\n",
    ),
];

const SOURCES: &str = "\
- [GitRepository, git, {url: '$GIT', ref: {branch: main}}]
- [Bucket, bucket, {endpoint: '$MINIO', bucketName: files, insecure: true, secretRef: {name: minio}}]
- [HelmRepository, index, {url: '$INDEX'}]
- [HelmRepository, registry, {type: oci, url: 'oci://$REGISTRY/charts', insecure: true}]
- [OCIRepository, extract, {url: 'oci://$REGISTRY/extract', insecure: true, ref: {semver: '*'}}]
- [OCIRepository, copy, {url: 'oci://$REGISTRY/copy', insecure: true, ref: {semver: '*'}, layerSelector: {operation: copy}}]
- [OCIRepository, chart, {url: 'oci://$REGISTRY/charts/web', insecure: true, ref: {semver: '*'}}]
- [OCIRepository, layer, {url: 'oci://$REGISTRY/charts/web', insecure: true, ref: {semver: '*'},
    layerSelector: {operation: copy, mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip}}]
- [Kustomization, git, {path: app, prune: true, sourceRef: {kind: GitRepository, name: git}}]
- [Kustomization, bucket, {path: app, prune: true, sourceRef: {kind: Bucket, name: bucket}}]
- [Kustomization, extract, {prune: true, sourceRef: {kind: OCIRepository, name: extract}}]
- [Kustomization, copy, {prune: true, sourceRef: {kind: OCIRepository, name: copy}}]
";

/// `$SET` tells those that are installed under Flux from those that are installed under weir.
const RELEASES: &str = "\
- [HelmRelease, $SET-index, {chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: index}}}}]
- [HelmRelease, $SET-blue, {chart: {spec: {chart: web, valuesFiles: [blue.yaml], sourceRef: {kind: HelmRepository, name: index}}}}]
- [HelmRelease, $SET-registry, {chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: registry}}}}]
- [HelmRelease, $SET-git, {chart: {spec: {chart: web, reconcileStrategy: Revision, sourceRef: {kind: GitRepository, name: git}}}}]
- [HelmRelease, $SET-bucket, {chart: {spec: {chart: web, reconcileStrategy: Revision, sourceRef: {kind: Bucket, name: bucket}}}}]
- [HelmRelease, $SET-chart, {chartRef: {kind: OCIRepository, name: chart}}]
- [HelmRelease, $SET-layer, {chartRef: {kind: OCIRepository, name: layer}}]
";

struct Fleet<'a> {
    bed: &'a Bed,
    registry: Registry,
    charts: HelmRepo,
    minio: Minio,
}

pub(crate) fn hand_over(bed: &Bed) -> Result<()> {
    bed.cluster.install_crds_of("helm-controller")?;
    let fleet = Fleet::new(bed)?;
    let start_flux = || -> Result<_> {
        let sources = bed.flux.source_controller(&[])?;
        // Or the other controllers would retry the URLs of weir's artifacts for minutes.
        fleet.fetch()?;
        Ok((sources, bed.flux.kustomize_controller(&[RETRY_SOON])?))
    };
    fleet.publish("1.0.0")?;
    fleet.declare(SOURCES)?;
    let flux = start_flux()?;
    let _helm = bed.flux.helm_controller()?;
    fleet.declare(&RELEASES.replace("$SET", "flux"))?;
    let by_flux = fleet.settle("1.0.0", 11)?;

    drop(flux);
    let weir = bed.weir("--sources=builtin")?;
    let step = "weir takes over every kind of source";
    compare(step, &by_flux, &fleet.settle("1.0.0", 11)?)?;

    fleet.publish("1.1.0")?;
    fleet.fetch()?;
    fleet.declare(&RELEASES.replace("$SET", "weir"))?;
    let by_weir = fleet.settle("1.1.0", 18)?;
    println!("ok: helm-controller upgrades 7 releases from weir's artifacts, and installs 7");

    drop(weir);
    let _flux = start_flux()?;
    let step = "Flux takes every kind of source back";
    compare(step, &by_weir, &fleet.settle("1.1.0", 18)?)
}

impl<'a> Fleet<'a> {
    fn new(bed: &'a Bed) -> Result<Self> {
        let minio = Minio::start()?;
        minio.create("files")?;
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "minio"}, "stringData": minio.secret()});
        bed.kubectl.apply(&secret.to_string())?;
        Ok(Self {
            bed,
            registry: Registry::start()?,
            charts: HelmRepo::start()?,
            minio,
        })
    }

    /// Puts a chart and a ConfigMap of this version on every server.
    fn publish(&self, version: &str) -> Result<()> {
        let map = |name: &str| {
            format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: default}}, data: {{key: {version}}}}}"
            )
        };
        let package = self.charts.package("web", version, &CHART)?;
        self.charts.index(&[])?;
        self.registry.push_chart("charts", &package)?;
        for name in ["extract", "copy"] {
            let reference = format!("{name}:{version}");
            self.registry
                .push(&reference, &[("map.yaml", &map(name))])?;
        }
        let metadata = format!("apiVersion: v2\nname: web\nversion: {version}\n");
        for (path, content) in CHART.iter().chain([&("Chart.yaml", &*metadata)]) {
            self.bed.repo.write(&format!("web/{path}"), content)?;
            self.minio.put("files", &format!("web/{path}"), *content)?;
        }
        self.minio.put("files", "app/map.yaml", map("bucket"))?;
        self.bed
            .repo
            .remove("app")?
            .write("app/map.yaml", map("git"))?;
        self.bed.repo.commit("Release").map(drop)
    }

    /// `objects` lists the kind, the name and the spec of each.
    fn declare(&self, objects: &str) -> Result<()> {
        let objects = objects
            .replace("$GIT", self.bed.repo.url())
            .replace("$MINIO", &self.minio.address().to_string())
            .replace("$INDEX", &self.charts.url())
            .replace("$REGISTRY", &self.registry.address().to_string());
        let objects: Vec<(String, String, Value)> = serde_yaml::from_str(&objects)?;
        let items = Vec::from_iter(objects.into_iter().map(|(kind, name, mut spec)| {
            let version = match &*kind {
                "Kustomization" => "kustomize.toolkit.fluxcd.io/v1",
                "HelmRelease" => "helm.toolkit.fluxcd.io/v2",
                _ => "source.toolkit.fluxcd.io/v1",
            };
            spec["interval"] = "1h".into();
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
        }));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        self.bed.kubectl.apply(&list.to_string()).map(drop)
    }

    fn fetch(&self) -> Result<()> {
        self.bed.reconcile("gitrepo,bucket,ocirepo --all")?;
        self.bed.reconcile("helmrepo/index")?;
        match self.bed.kubectl.run("get hc -o name")?.is_empty() {
            true => Ok(()),
            false => self.bed.reconcile("hc --all"),
        }
    }

    /// Has every object reconciled from what is published now, which must give this many
    /// ConfigMaps of `version`.
    fn settle(&self, version: &str, count: usize) -> Result<State> {
        let kubectl = &self.bed.kubectl;
        self.fetch()?;
        kubectl.run("wait ks,hr --all --timeout=120s --for=condition=Ready")?;
        self.bed.reconcile("ks,hr --all")?;
        kubectl.run("wait ks,hr --all --timeout=120s --for=condition=Ready")?;
        let list = kubectl.get("gitrepo,bucket,ocirepo,helmrepo,hc,ks,hr,configmaps,secrets")?;
        let mut state = State::new();
        let mut deployed = 0;
        for object in list["items"].as_array().context("no list")? {
            let key = object["data"]["key"].as_str().unwrap_or_default();
            deployed += usize::from(key.starts_with(version));
            let name = format!("{}/{}", object["kind"], object["metadata"]["name"]);
            state.insert(name.replace('"', ""), summary(object));
        }
        ensure!(deployed == count, "{deployed} ConfigMaps have {version}");
        Ok(state)
    }
}

/// Any write shows in that of a ConfigMap or a release's Secret. A status is without its times and URLs.
fn summary(object: &Value) -> Value {
    let Some(status) = object.get("status") else {
        return object["metadata"]["resourceVersion"].clone();
    };
    let conditions = status["conditions"].as_array().into_iter().flatten();
    let conditions = State::from_iter(conditions.map(|it| {
        let words = json!([it["status"], it["reason"], it["message"]]);
        (it["type"].to_string(), words)
    }));
    let fields = [
        "observedGeneration",
        "observedChartName",
        "observedLayerSelector",
        "observedSourceArtifactRevision",
        "lastAppliedRevision",
        "lastAppliedOriginRevision",
        "lastAttemptedRevision",
        "inventory",
    ];
    let artifact = &status["artifact"];
    json!([
        conditions,
        fields.map(|field| &status[field]),
        [&artifact["revision"], &artifact["metadata"]],
        artifact["path"]
            .as_str()
            .and_then(|it| it.rsplit('/').next()),
        object["metadata"]["finalizers"],
    ])
}
