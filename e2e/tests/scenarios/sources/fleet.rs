//! All five kinds together, on weir alone.

use weir_e2e::fault_proxy::Call;

use super::*;

const SOURCES: [&str; 5] = [
    "gitrepo/repo",
    "ocirepo/app",
    "helmrepo/index",
    "hc/web",
    "bucket/files",
];

struct Fleet {
    registry: Registry,
    charts: HelmRepo,
    minio: Minio,
    digest: String,
}

impl Fleet {
    fn declare(world: &World) -> Result<Self> {
        let (registry, charts) = (Registry::start()?, helm_repo(&["1.0.0"])?);
        let minio = Minio::start()?;
        minio.create("files")?;
        minio.put("files", "b.yaml", world.fill(&config_map("b", "1")))?;
        let digest = push(world, &registry, "latest", "1")?;
        let manifests = [
            oci("app", registry.address(), ""),
            index("index", charts.address(), ""),
            chart("web", "HelmRepository/index", "chart: web"),
            bucket("files", &minio),
        ];
        world.apply(&manifests.concat())?;
        Ok(Self {
            registry,
            charts,
            minio,
            digest,
        })
    }
}

fn ready(world: &World, source: &str) -> Result<Value> {
    world.until(source, |live| {
        condition(live, "Ready")["status"] == "True"
            && live["status"]["observedGeneration"] == live["metadata"]["generation"]
    })
}

/// Of a fleet whose bucket fails.
fn metrics_and_status_show_each_kind(world: &World) -> Result<()> {
    let mut status = weir_e2e::weir::command()?;
    status.args(["status", "-n", &world.ns]);
    status.env("KUBECONFIG", world.cluster().kubeconfig());
    let screen = String::from_utf8(process::output(&mut status, b"")?.stdout)?;
    let metrics = http_get(&world.weir.as_ref().unwrap().metrics_address, "/metrics")?;
    let metrics = String::from_utf8(metrics)?;
    for (kind, name, ready) in [
        ("OCIRepository", "app", "True"),
        ("HelmRepository", "index", "True"),
        ("HelmChart", "web", "True"),
        ("Bucket", "files", "False"),
    ] {
        let labels = [
            ("kind", kind),
            ("name", name),
            ("type", "Ready"),
            ("status", ready),
        ];
        let is_sample = |line: &str| {
            line.starts_with("gotk_reconcile_condition{")
                && labels
                    .iter()
                    .all(|(label, value)| line.contains(&format!("{label}=\"{value}\"")))
        };
        let sample = metrics.lines().find(|line| is_sample(line));
        assert!(
            sample.is_some_and(|it| it.ends_with(" 1.0")),
            "{kind}: {sample:?}"
        );
        assert!(
            screen.contains(&format!("{kind}/{}/{name}", world.ns)),
            "{screen}"
        );
    }
    Ok(())
}

#[test]
fn every_kind_reports_as_flux_does_and_is_applied_and_deleted() -> Result<()> {
    let world = World::new()?;
    let fleet = Fleet::declare(&world)?;
    let (registry, digest_of_app) = (fleet.registry.address(), &fleet.digest);
    let of_index = digest(&std::fs::read(fleet.charts.dir().join("index.yaml"))?);
    let manifest = world.fill(&config_map("b", "1"));
    let etag = fleet.minio.put("files", "b.yaml", manifest)?;
    let of_bucket = digest(format!("b.yaml {etag}\n").as_bytes());
    let pulled = "pulled 'web' chart with version '1.0.0'";
    let mut published = Vec::new();
    for (source, folder, revision, file, alias, reason, message, event) in [
        (
            "ocirepo/app",
            "ocirepository/$NS/app/",
            format!("latest@{digest_of_app}"),
            format!("/{digest_of_app}.tar.gz"),
            "/latest.tar.gz",
            "Succeeded",
            format!("stored artifact for digest 'latest@{digest_of_app}'"),
            format!("with revision 'latest@{digest_of_app}' from 'oci://{registry}/app', origin"),
        ),
        (
            "helmrepo/index",
            "helmrepository/$NS/index/",
            of_index.clone(),
            format!("/index-{}.yaml", &of_index[7..]),
            "/index.yaml",
            "Succeeded",
            format!("stored artifact: revision '{of_index}'"),
            format!("B from '{}'", fleet.charts.url()),
        ),
        (
            "hc/web",
            "helmchart/$NS/web/",
            "1.0.0".into(),
            "/web-1.0.0.tgz".into(),
            "/latest.tar.gz",
            PULLED,
            pulled.into(),
            pulled.into(),
        ),
        (
            "bucket/files",
            "bucket/$NS/files/",
            of_bucket.clone(),
            format!("/{}.tar.gz", &of_bucket[7..]),
            "/latest.tar.gz",
            "Succeeded",
            format!("stored artifact: revision '{of_bucket}'"),
            "stored artifact with 1 fetched files from 'files' bucket".into(),
        ),
    ] {
        let live = world.reports(source, reason, &message)?;
        assert_eq!(
            conditions(&live),
            format!("ArtifactInStorage=True/{reason} Ready=True/{reason}")
        );
        assert_eq!(artifact(&live)["revision"], revision);
        let path = text(&artifact(&live)["path"]);
        assert!(
            path.starts_with(&world.fill(folder)) && path.ends_with(&file),
            "{path}"
        );
        assert!(text(&live["status"]["url"]).ends_with(alias));
        assert_eq!(get_url(&live["status"]["url"])?, download(&live)?);
        assert_eq!(live["metadata"]["finalizers"][0], "finalizers.fluxcd.io");
        let stored = reason.replace("Succeeded", "NewArtifact");
        let stored = if reason == PULLED { PULLED } else { &stored };
        assert_eq!(world.event(&event)?["reason"], stored);
        published.push((source, live));
    }
    let served: Value = serde_json::from_slice(&download(&published[1].1)?)?;
    assert_eq!(served["entries"]["web"][0]["version"], "1.0.0");

    let from = |kind, name| format!("{{path: ., sourceRef: {{kind: {kind}, name: {name}}}}}");
    world.kustomize("oci", &from("OCIRepository", "app"))?;
    world.kustomize("bucket", &from("Bucket", "files"))?;
    let applied = world.applied("oci", digest_of_app)?;
    assert_eq!(
        applied["status"]["lastAppliedOriginRevision"],
        "main@sha1:0123abc"
    );
    world.applied("bucket", &of_bucket)?;
    world.deploy(&config_map("c", "1"), "")?;
    assert_eq!(world.config_maps()?, "a=1 b=1 c=1");

    // A layer that is copied keeps the files that extraction ignores.
    let copy = "spec: {ignore: '*', layerSelector: {operation: copy}}";
    let second = push(&world, &fleet.registry, "latest", "2")?;
    world.patch("ocirepo/app", copy)?;
    fleet.minio.delete("files", "b.yaml")?;
    let manifest = world.fill(&config_map("d", "2"));
    fleet.minio.put("files", "deep/d.yaml", manifest)?;
    let changed = world.reconcile("bucket/files")?;
    world.applied("oci", &second)?;
    world.applied("bucket", text(&artifact(&changed)["revision"]))?;
    assert_eq!(world.config_maps()?, "a=2 c=1 d=2");

    world.patch("bucket/files", "spec: {bucketName: absent}")?;
    world.fails("bucket/files", "BucketOperationFailed", "absent")?;
    assert_eq!(files(&world.get("bucket/files")?)?, ["deep/d.yaml"]);
    metrics_and_status_show_each_kind(&world)?;

    world.run(&format!("delete --timeout=90s {}", SOURCES.join(" ")))?;
    for (source, live) in &published {
        until(source, || get_url(&artifact(live)["url"]).is_err())?;
    }
    world.fails("ks/oci", "ArtifactFailed", "not found")?;
    assert_eq!(world.config_maps()?, "a=2 c=1 d=2");
    Ok(())
}

#[test]
fn a_suspended_source_has_the_same_files_after_a_restart() -> Result<()> {
    let mut world = World::new()?;
    let fleet = Fleet::declare(&world)?;
    let spec = "chart: web, valuesFiles: [blue.yaml]";
    world.apply(&chart("blue", "HelmRepository/index", spec))?;
    world.apply(&chart("packed", "HelmRepository/index", spec))?;
    let sources = [&SOURCES[1..], &["hc/blue", "hc/packed"]].concat();
    let mut before = Vec::new();
    for source in &sources {
        before.push(download(&ready(&world, source)?)?);
        world.patch(source, "spec: {suspend: true}")?;
    }
    let restored = |world: &World, source| eventually(|| download(&world.get(source)?));
    let second = push(&world, &fleet.registry, "latest", "2")?;
    world.weir = None;
    // As if source-controller had packed it, into other bytes.
    let of_flux = json!({"status": {"artifact": {
        "digest": digest(b"other bytes"), "path": "helmchart/$NS/packed/web.tgz", "url": "",
    }}});
    world.patch("hc/packed --subresource=status", &of_flux.to_string())?;
    world.start_weir(&[])?;
    for (source, before) in sources.iter().zip(&before) {
        assert!(restored(&world, source)? == *before, "{source}");
    }

    // A bucket has no history, so what it held cannot be had again.
    fleet.minio.put("files", "more", "")?;
    world.start_weir(&[])?;
    world.fails("bucket/files", "NoArtifact", "resume this source")?;
    world.kubectl.flux("resume source bucket files")?;
    assert_eq!(files(&world.get("bucket/files")?)?, ["b.yaml", "more"]);
    world.kubectl.flux("resume source oci app")?;
    world.reports("ocirepo/app", "Succeeded", &second).map(drop)
}

#[test]
fn sources_that_are_left_to_flux_get_no_write() -> Result<()> {
    let mut world = World::behind_proxy(&["--sources=flux"])?;
    let charts = helm_repo(&["1.0.0"])?;
    let front = Front::http(charts.address(), weir_e2e::net::Gate::Open)?;
    let address = front.address();
    let spec = format!("endpoint: '{address}', bucketName: files, insecure: true");
    let manifests = [
        oci("app", address, ""),
        index("index", address, ""),
        chart_registry("registry", address, ""),
        chart("web", "HelmRepository/index", "chart: web"),
        source("Bucket", "files", &spec),
        kustomization("app", "sourceRef: {kind: OCIRepository, name: app}"),
    ];
    world.apply(&manifests.concat())?;
    world.reconcile("ks/app")?;
    let is_write = |call: &Call| call.is_write() && call.path.contains("/source.toolkit");
    assert_eq!(world.take_requests(is_write), [""; 0]);
    assert_eq!(front.take_requests(), [""; 0]);

    world.start_weir(&[])?;
    ready(&world, "hc/web")?;
    assert_ne!(world.take_requests(is_write), [""; 0]);
    Ok(())
}
