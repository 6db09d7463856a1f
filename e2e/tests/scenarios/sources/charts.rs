//! HelmCharts from each kind of source, as `helm` reads them.

use weir_e2e::net::Gate;

use super::*;

const METADATA: &str = "apiVersion: v2\nname: shop\nversion: 0.1.0\n";

fn write_chart(world: &World, metadata: &str) -> Result<()> {
    for (path, content) in CHART.iter().chain([&("Chart.yaml", metadata)]) {
        world.write(&format!("shop/{path}"), content)?;
    }
    Ok(())
}

#[test]
fn a_chart_follows_its_index() -> Result<()> {
    let (world, repo) = (World::new()?, helm_repo(&["1.0.0", "1.1.0"])?);
    let front = Front::http(repo.address(), Gate::Open)?;
    let from = "HelmRepository/index";
    let manifests = [
        chart("any", from, "chart: web"),
        chart("old", from, "chart: web, version: 1.0.x"),
        chart("next", from, "chart: web, version: 2.0.0"),
        chart("typo", from, "chart: web, valuesFiles: [absent.yaml]"),
        chart(
            "blue",
            from,
            "chart: web, valuesFiles: [values.yaml, absent.yaml, blue.yaml], ignoreMissingValuesFiles: true",
        ),
    ];
    world.apply(&manifests.concat())?;
    world.fails("hc/any", "SourceUnavailable", "not found")?;
    world.apply(&index("index", front.address(), ""))?;

    let any = world.reports("hc/any", PULLED, "'1.1.0'")?;
    assert!(download(&any)? == std::fs::read(repo.dir().join("web-1.1.0.tgz"))?);
    assert_eq!(any["status"]["observedChartName"], "web");
    assert_eq!(
        any["status"]["observedSourceArtifactRevision"],
        artifact(&world.get("helmrepo/index")?)["revision"]
    );
    world.reports("hc/old", PULLED, "'1.0.0'")?;
    let merged = "version '1.1.0+1' and merged values files [values.yaml blue.yaml]";
    let blue = world.reports("hc/blue", PACKAGED, merged)?;
    assert_eq!(rendered(&repo, &blue)?, ["web 1.1.0+1 blue"]);
    assert_eq!(
        blue["status"]["observedValuesFiles"],
        json!(["values.yaml", "blue.yaml"])
    );
    for (name, kind, reason, part) in [
        ("hc/typo", "BuildFailed", "ValuesFilesError", "absent.yaml"),
        ("hc/next", "FetchFailed", "InvalidChartReference", "2.0.0"),
    ] {
        world.fails(name, reason, part)?;
        let live = world.get(name)?;
        for kind in [kind, "Stalled"] {
            assert_eq!(condition(&live, kind)["reason"], reason);
        }
    }
    let mut requests = front.take_requests();
    requests.sort();
    let files = ["index.yaml", "web-1.0.0.tgz", "web-1.1.0.tgz"];
    assert_eq!(requests, files.map(|file| format!("GET /{file} 200")));
    world.reconcile("helmrepo/index")?;
    world.reconcile("hc/any")?;
    assert_eq!(front.take_requests(), ["GET /index.yaml 304"]);

    repo.package("web", "2.0.0", &CHART)?;
    repo.index(&[])?;
    world.request("helmrepo/index")?;
    world.reports("hc/any", PULLED, "'2.0.0'")?;
    let next = world.reports("hc/next", PULLED, "'2.0.0'")?;
    assert_eq!(
        conditions(&next),
        format!("ArtifactInStorage=True/{PULLED} Ready=True/{PULLED}")
    );

    repo.package("web", "3.0.0", &CHART)?;
    repo.index(&[])?;
    repo.package("web", "3.0.0", &[])?;
    world.request("helmrepo/index")?;
    world.fails("hc/any", "ChartPullError", "not what the index lists")?;
    assert_eq!(rendered(&repo, &world.get("hc/any")?)?, ["web 2.0.0 red"]);
    Ok(())
}

#[test]
fn a_chart_follows_the_tags_of_a_registry() -> Result<()> {
    let (world, registry, helm) = (World::new()?, Registry::start()?, HelmRepo::start()?);
    registry.push_chart("charts", &helm.package("web", "1.0.0+build", &CHART)?)?;
    let front = Front::http(registry.address(), Gate::Basic)?;
    let from = "HelmRepository/registry";
    let repository = chart_registry("registry", front.address(), "secretRef: {name: login}");
    let manifests = [
        login("login", Front::PASSWORD),
        repository.clone(),
        chart("any", from, "chart: web"),
        chart("next", from, "chart: web, version: 1.1.0"),
    ];
    world.apply(&manifests.concat())?;
    let any = world.reports("hc/any", PULLED, "'1.0.0+build'")?;
    assert_eq!(rendered(&helm, &any)?, ["web 1.0.0+build red"]);
    world.fails("hc/next", "ChartPullError", "1.1.0")?;
    registry.push_chart("charts", &helm.package("web", "1.1.0", &CHART)?)?;
    world.reports("hc/next", PULLED, "'1.1.0'")?;

    // Such a repository has no artifact, and so only its own changes can tell its charts.
    world.run("delete helmrepo/registry")?;
    world.fails("hc/any", "SourceUnavailable", "not found")?;
    world.apply(&repository)?;
    world.reports("hc/any", PULLED, "'1.1.0'")?;
    world.patch("helmrepo/registry", "spec: {secretRef: null}")?;
    world
        .fails("hc/any", "AuthenticationFailed", "401")
        .map(drop)
}

#[test]
fn a_folder_in_git_is_packed_with_its_dependencies() -> Result<()> {
    let (mut world, repo) = (World::new()?, helm_repo(&["1.0.0"])?);
    let front = Front::http(repo.address(), Gate::Basic)?;
    let needs = format!(
        "dependencies: [{{name: web, version: 1.x, repository: 'http://{}/'}}]",
        front.address()
    );
    write_chart(&world, &format!("{METADATA}{needs}"))?;
    let revision = world.push(&[
        ("shop/.helmignore", "*.md"),
        ("shop/notes.md", ""),
        ("prod.yaml", "colour: green"),
    ])?;
    world.fetched("repo", &revision)?;
    let from = "GitRepository/repo";
    let by_revision = "chart: ./shop, reconcileStrategy: Revision, valuesFiles: [prod.yaml]";
    let manifests = [
        chart("plain", from, "chart: shop"),
        chart("prod", from, by_revision),
        chart("typo", from, "chart: absent"),
    ];
    world.apply(&manifests.concat())?;
    world.fails("hc/typo", "InvalidChartReference", "absent")?;
    world.fails("hc/plain", "DependencyBuildError", "401")?;
    let repository = index("index", front.address(), "secretRef: {name: login}");
    world.apply(&(login("login", Front::PASSWORD) + &repository))?;

    let plain = world.reports("hc/plain", PACKAGED, "'shop' chart with version '0.1.0'")?;
    assert_eq!(
        rendered(&repo, &plain)?,
        ["web 1.0.0 red", "shop 0.1.0 red"]
    );
    assert!(!files(&plain)?.contains(&"shop/notes.md".into()));
    let version = |revision: &str| format!("0.1.0+{}.1", &revision["main@sha1:".len()..][..12]);
    let prod = world.reports("hc/prod", PACKAGED, &version(&revision))?;
    let expected = format!("shop {} green", version(&revision));
    assert_eq!(rendered(&repo, &prod)?[1], expected);

    let revision = world.push(&[("shop/values.yaml", "colour: pink")])?;
    world.reports("hc/prod", PACKAGED, &version(&revision))?;
    assert_eq!(
        world.event("raise the version")?["reason"],
        "VersionNotRaised"
    );
    let edited = world.until("hc/plain", |live| {
        live["status"]["observedSourceArtifactRevision"] == revision
    })?;
    assert_eq!(rendered(&repo, &edited)?[1], "shop 0.1.0 pink");

    // A commit to other files asks nothing of the dependency's repository.
    world.run("delete hc/prod")?;
    front.take_requests();
    let revision = world.push(&[("README", "other")])?;
    world.until("hc/plain", |live| {
        live["status"]["observedSourceArtifactRevision"] == revision
    })?;
    assert_eq!(front.take_requests(), [""; 0]);

    world.start_weir(&[])?;
    let again = world.reconcile("hc/plain")?;
    download(&again)?;
    for field in ["digest", "path", "lastUpdateTime"] {
        assert_eq!(artifact(&again)[field], artifact(&edited)[field]);
    }
    Ok(())
}

#[test]
fn a_bucket_holds_folders_and_packages() -> Result<()> {
    let (world, minio, helm) = (World::new()?, Minio::start()?, HelmRepo::start()?);
    let from = "Bucket/files";
    let manifests = [
        bucket("files", &minio),
        chart("folder", from, "chart: shop, reconcileStrategy: Revision"),
        chart("package", from, "chart: web.tgz"),
    ];
    world.apply(&manifests.concat())?;
    world.fails("hc/folder", "NoSourceArtifact", "Bucket source 'files'")?;

    minio.create("files")?;
    for (path, content) in CHART.iter().chain([&("Chart.yaml", METADATA)]) {
        minio.put("files", &format!("shop/{path}"), *content)?;
    }
    let package = std::fs::read(helm.package("web", "1.0.0", &CHART)?)?;
    minio.put("files", "web.tgz", package.clone())?;
    let live = world.reconcile("bucket/files")?;
    let version = format!("0.1.0+{}", &text(&artifact(&live)["revision"])[7..19]);
    let folder = world.reports("hc/folder", PACKAGED, &version)?;
    assert_eq!(rendered(&helm, &folder)?, [format!("shop {version} red")]);
    assert!(download(&world.reports("hc/package", PULLED, "'1.0.0'")?)? == package);
    Ok(())
}
