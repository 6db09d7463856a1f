//! HelmRepositories: their logins, their types, and what is wrong with an index.

use weir_e2e::net::Gate;

use super::*;

#[test]
fn one_of_the_type_oci_is_only_data_and_is_healthy() -> Result<()> {
    let (world, repo) = (World::new()?, helm_repo(&["1.0.0"])?);
    let is_only_data = || {
        let live = world.get("helmrepo/charts")?;
        assert_eq!(live["status"], json!({}));
        world.until("helmrepo/charts", |live| {
            live["metadata"]["finalizers"].is_null()
        })
    };
    let registry = chart_registry("charts", repo.address(), "");
    world.deploy(&registry, "{wait: true, targetNamespace: $NS}")?;
    is_only_data()?;

    world.update(&index("charts", repo.address(), ""))?;
    let live = world.get("helmrepo/charts")?;
    download(&live)?;
    world.update(&registry)?;
    is_only_data()?;
    assert!(get_url(&artifact(&live)["url"]).is_err());
    Ok(())
}

#[test]
fn an_index_and_its_charts_are_only_for_their_login() -> Result<()> {
    let (world, repo) = (World::new()?, helm_repo(&["1.0.0"])?);
    let private = Front::http(repo.address(), Gate::Basic)?;
    // A public index that lists the private package, with its digest.
    let public = HelmRepo::start()?;
    repo.index(&["--url", &format!("http://{}", private.address())])?;
    public.put("index.yaml", std::fs::read(repo.dir().join("index.yaml"))?)?;
    let manifests = [
        login("right", &format!("\u{feff}{}\r\n", Front::PASSWORD)),
        login("wrong", "not-the-password"),
        index("owner", private.address(), "secretRef: {name: right}"),
        chart("owner", "HelmRepository/owner", "chart: web"),
    ];
    world.apply(&manifests.concat())?;
    world.reports("hc/owner", PULLED, "'1.0.0'")?;

    let manifests = [
        index("anonymous", private.address(), ""),
        index("guessed", private.address(), "secretRef: {name: wrong}"),
        index("public", public.address(), "secretRef: {name: right}"),
        chart("public", "HelmRepository/public", "chart: web"),
    ];
    world.apply(&manifests.concat())?;
    world.fails("helmrepo/anonymous", "Failed", "401")?;
    world.fails("helmrepo/guessed", "Failed", "401")?;
    world.fails("hc/public", "AuthenticationFailed", "401")?;
    world.patch("helmrepo/public", "spec: {passCredentials: true}")?;
    world.reports("hc/public", PULLED, "'1.0.0'").map(drop)
}

#[test]
fn a_broken_index_leaves_the_last_one_in_use() -> Result<()> {
    let (world, repo) = (World::new()?, helm_repo(&["1.0.0"])?);
    let untyped = format!("url: 'oci://{}/charts'", repo.address());
    let untyped = source("HelmRepository", "untyped", &untyped);
    world.apply(&(index("index", repo.address(), "") + &untyped))?;
    world.fails("helmrepo/untyped", "URLInvalid", "type: oci")?;
    let good = world.reports("helmrepo/index", "Succeeded", "")?;

    repo.put("index.yaml", "<html>Sign in</html>")?;
    let broken = world.reconcile("helmrepo/index")?;
    assert_eq!(
        conditions(&broken),
        "ArtifactInStorage=True/Succeeded FetchFailed=True/IndexationFailed \
        Ready=False/IndexationFailed Reconciling=True/ProgressingWithRetry"
    );
    assert_eq!(artifact(&broken), artifact(&good));
    world.apply(&chart("web", "HelmRepository/index", "chart: web"))?;
    world.reports("hc/web", PULLED, "'1.0.0'").map(drop)
}
