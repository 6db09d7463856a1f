//! Each view, on the playground's fleet.

use anyhow::Result;
use weir_e2e::browser::{ENTER, TAB};
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::showcase::{PASSWORD, Showcase};

use super::Visit;
use crate::world::*;

const OWNERS: &str = "/resources/Kustomization/flux-system";

#[test]
fn each_view_tells_of_the_fleet_and_is_accessible() -> Result<()> {
    let mut world = World::alone(ControlPlane::with_crds)?;
    world.run("delete gitrepo/repo")?;
    world.start_weir(&[])?;
    let showcase = Showcase::deploy(world.cluster(), &world.git)?;
    let repo = &showcase.repo;
    let page = Visit::new(&world, &world.cluster().kubeconfig(), repo.path(), &[])?;
    let commit = repo.git(&["rev-parse", "HEAD"])?;
    let host = repo.url().trim_end_matches(".git");

    overview(&page)?;
    graph(&page)?;
    failure(&page, host, commit.trim())?;
    pods(&page)?;
    release(&page)?;
    changes(&page, &world, &showcase)?;
    // The only error is the answer to a link without the token.
    let errors = page.take_errors()?;
    assert!(errors.iter().all(|it| it.contains("401")), "{errors:#?}");
    narrow(&page)
}

fn overview(page: &Visit) -> Result<()> {
    page.shows("h1", "2 root causes block 2 resources")?;
    assert_eq!(
        page.text("h2")?,
        "Root causes 2 Held 2 In progress 1 Suspended 1 Resources 14"
    );
    assert_eq!(
        page.text("#causes h3")?,
        "Kustomization flux-system/database Kustomization flux-system/search"
    );
    page.shows(
        "#causes .blocks",
        "Blocks 2: flux-system/checkout, flux-system/orders",
    )?;
    page.shows("#held", "A change waits for an approval")?;
    page.shows("#held", "Deletions wait for an approval")?;
    page.shows("#progressing", "flux-system/cache")?;
    page.shows("#suspended", "flux-system/reports")?;
    page.shows(".account", "weir as admin")?;
    page.inspect("overview")?;

    // By the keyboard alone. The cause stays, since it blocks what was searched for.
    page.press("/CHECK")?;
    page.shows("h2", "Root causes 1 Resources 1")?;
    assert_eq!(
        page.evaluate("location.search + ' ' + document.activeElement.value")?,
        "?q=CHECK CHECK"
    );
    page.press(&format!("{TAB}{TAB}{TAB}{TAB}{TAB}{ENTER}"))?;
    page.shows("h1", "database")?;
    assert_eq!(page.evaluate("document.activeElement.tagName")?, "H1");
    page.back()?;
    page.shows("h2", "Root causes 1 Resources 1")?;

    page.follow("/?namespace=flux-system")?;
    page.shows("#all h2", "Resources 13")?;
    page.click("#filter-kind", "HelmChart")?;
    page.shows("h1, #all h2", "Everything is ready Resources 1")?;
    page.click(".chips", "All")?;
    page.click("#filter-kind", "Every kind")?;
    page.click(".chips", "Held")?;
    page.shows("h2", "Held 2 Resources 2")?;
    assert_eq!(
        page.evaluate("location.search")?,
        "?namespace=flux-system&state=Held"
    );
    page.press("/nothing")?;
    page.shows(".empty", "Nothing matches")?;
    page.click(".empty", "Clear the filters")?;
    page.shows("#all h2", "Resources 14")?;
    assert_eq!(
        page.evaluate("document.querySelector('#search').value")?,
        ""
    );

    let ground = "getComputedStyle(document.body).backgroundColor";
    let light = page.evaluate(ground)?;
    page.click("#top", "Switch between light and dark")?;
    page.follow("/")?;
    assert_ne!(page.evaluate(ground)?, light);
    page.click("#top", "Switch between light and dark")?;
    assert_eq!(page.evaluate(ground)?, light);
    Ok(())
}

fn graph(page: &Visit) -> Result<()> {
    page.click("#top", "Graph")?;
    let nodes = page.shows(
        ".node title",
        "HelmRelease monitoring/metrics, Ready; made from HelmChart",
    )?;
    assert!(
        nodes.contains("orders, Waiting; waits on Kustomization flux-system/database"),
        "{nodes}"
    );
    assert_eq!(
        page.evaluate("document.querySelectorAll('.node').length")?,
        14
    );
    page.inspect("graph")?;
    page.click("#canvas", "Kustomization flux-system/orders")?;
    page.shows("#causes", "flux-system/database")?;
    page.inspect("waiting")?;
    page.click(".heading", "Show in the graph")?;
    page.shows("h1", "Graph around orders")?;
    assert_eq!(
        page.evaluate("document.querySelectorAll('.node').length")?,
        5
    );
    Ok(())
}

fn failure(page: &Visit, host: &str, commit: &str) -> Result<()> {
    page.follow(&format!("{OWNERS}/database"))?;
    page.shows("#conditions", "Its objects could not be applied")?;
    let link = |selector| {
        page.evaluate(&format!(
            "[...document.querySelectorAll('{selector}')].at(-1).href"
        ))
    };
    assert_eq!(
        link("#conditions .message a")?,
        format!("{host}/blob/{commit}/apps/database/port.yaml#L6")
    );
    assert_eq!(link("#facts a[target]")?, format!("{host}/commit/{commit}"));
    page.shows("#facts", "Release the winter storefront")?;
    page.inspect("summary")?;
    page.click("#tabs", "History")?;
    let history = page.shows("#history", "ReconciliationFailed")?;
    assert!(history.contains("ReconciliationSucceeded"), "{history}");
    page.inspect("history")?;
    page.click("#tabs", "Events")?;
    page.shows("#events", "Warning ReconciliationFailed")?;
    page.inspect("events")?;
    page.click("#tabs", "Summary")?;
    page.click("#facts", "flux-system/fleet")?;
    page.shows("#facts", "branch main")?;
    page.inspect("source")
}

fn pods(page: &Visit) -> Result<()> {
    page.follow(&format!("{OWNERS}/search/objects"))?;
    page.shows("#objects", "Failed Deployment shop/search-app")?;
    page.shows("#objects li li li", "Failed Pod search-app-")?;
    page.shows("#objects li li li", "CrashLoopBackOff: back-off 40s")?;
    page.shows("#objects", "Healthy Service shop/search-app")?;
    page.inspect("objects")?;
    page.click("#objects", "Log")?;
    page.shows(
        "#lines",
        "cannot open the index: run <search migrate> first",
    )?;
    page.settle()?;
    page.inspect("log")
}

fn release(page: &Visit) -> Result<()> {
    page.follow("/resources/HelmRelease/monitoring/metrics")?;
    page.shows("#conditions", "The cluster differs from the release")?;
    page.inspect("release")?;
    page.click("#tabs", "Values")?;
    page.shows(
        "#values pre",
        "admin: password: '***' user: ops retention: 30d",
    )?;
    assert!(!page.source()?.contains(PASSWORD));
    page.inspect("values")?;
    page.click("#tabs", "Revisions")?;
    page.shows("#history", "Revision 2 deployed metrics 1.2.0")?;
    page.inspect("revisions")?;
    page.click("#history", "Values of revision 1")?;
    page.shows("#values pre", "user: ops retention: '***'")?;
    page.click("#tabs", "Changes")?;
    page.shows("#comparison", "changed Deployment/monitoring/metrics")?;
    page.shows("#comparison :is(del, ins)", "- replicas: 3 + replicas: 2")?;
    page.inspect("release-drift")
}

fn changes(page: &Visit, world: &World, showcase: &Showcase) -> Result<()> {
    page.follow("/")?;
    page.click("#held", "Review storefront")?;
    page.shows("#held-change", "pruned ConfigMap/shop/storefront-banner")?;
    page.shows("#held-change del", "image: storefront:5.2.0")?;
    page.shows("#held-change ins", "image: storefront:5.3.0")?;
    page.inspect("held-change")?;
    page.click("#held-change", "Fields of Deployment")?;
    page.click("#fields", "spec.replicas")?;
    page.shows("#fields p", "Show every field")?;
    let turns = page.shows(".turns", "changed to 3")?;
    assert_eq!(
        turns,
        "base/deployment.yaml:6 set to 1 apps/storefront/kustomization.yaml:6 changed to 3 by the replicas transformer"
    );
    page.back()?;
    page.shows("#fields", "metadata.name")?;
    page.inspect("fields")?;

    page.follow(&format!("{OWNERS}/legacy/changes"))?;
    page.shows("#held-prune", "held ConfigMap/shop/legacy-routes")?;
    page.inspect("held-prune")?;

    // Its drift stays until its interval has passed, and the working tree's edit is no part of that.
    let scale = serde_json::json!({"spec": {"replicas": 4}});
    world.api.merge(
        "/apis/apps/v1/namespaces/shop/deployments/gateway-app",
        &scale,
    )?;
    let file = "apps/gateway/kustomization.yaml";
    let edited =
        std::fs::read_to_string(showcase.repo.path().join(file))?.replace("1.4.2", "1.5.0");
    showcase.repo.write(file, edited)?;
    page.follow(&format!("{OWNERS}/gateway/changes"))?;
    page.click("#comparison", "Drift")?;
    page.shows("#comparison del", "replicas: 4")?;
    assert_eq!(page.text("#comparison ins")?, "+ replicas: 1");
    page.inspect("drift")?;
    page.click("#comparison", "What your files would change")?;
    page.shows("#comparison ins", "image: gateway:1.5.0")
        .map(drop)
}

fn narrow(page: &Visit) -> Result<()> {
    page.resize(360, 740)?;
    for (name, path) in [
        ("overview", "/".to_owned()),
        ("graph", "/graph".to_owned()),
        ("summary", format!("{OWNERS}/search")),
        ("changes", format!("{OWNERS}/storefront/changes")),
    ] {
        page.follow(&path)?;
        page.inspect(&format!("narrow-{name}"))?;
        assert_eq!(
            page.evaluate("[...document.querySelectorAll('html, #tabs')].every(it => it.scrollWidth <= it.clientWidth)")?,
            true,
            "{path}"
        );
    }
    Ok(())
}
