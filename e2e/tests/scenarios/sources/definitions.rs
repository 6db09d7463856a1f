//! The CRDs of sources: that they are Flux's, and that a cluster may lack them.

use weir_e2e::control_plane::ControlPlane;
use weir_e2e::tools;

use super::*;

const PLURALS: [&str; 4] = [
    "buckets",
    "helmcharts",
    "helmrepositories",
    "ocirepositories",
];

fn definition(plural: &str) -> Result<String> {
    let path = tools::project_root().join(format!("config/crd/{plural}.yaml"));
    Ok(std::fs::read_to_string(path)?)
}

/// Ours may have more fields, as it follows a later release than the `flux` of the test bed.
fn assert_covers(ours: &Value, theirs: &Value, path: &str) {
    let rules = |schema: &Value| {
        let sorted = |list: &str| {
            let mut items = Vec::from_iter(schema[list].as_array().into_iter().flatten().map(text));
            // A field that has a default is never missing.
            items.retain(|name| schema["properties"][name]["default"].is_null());
            items.sort_unstable();
            items
        };
        let plain = ["type", "default", "pattern"].map(|rule| &schema[rule]);
        json!([plain, sorted("enum"), sorted("required")])
    };
    assert_eq!(rules(ours), rules(theirs), "{path}");
    for (name, field) in theirs["properties"].as_object().into_iter().flatten() {
        if name != "conditions" {
            assert_covers(&ours["properties"][name], field, &format!("{path}.{name}"));
        }
    }
    if let Some(item) = theirs.get("items") {
        assert_covers(&ours["items"], item, path);
    }
}

#[test]
fn they_accept_and_default_what_fluxs_do() -> Result<()> {
    let arguments = ["install", "--export", "--components=source-controller"];
    let export = process::run(tools::command("flux")?.args(arguments))?;
    for plural in PLURALS {
        let name = format!("\n  name: {plural}.source.toolkit.fluxcd.io\n");
        let mut documents = export.split("\n---\n");
        let theirs = yaml(documents.find(|it| it.contains(&name)).context(plural)?);
        let ours = yaml(&definition(plural)?);
        let [ours, theirs] = [&ours, &theirs].map(|crd| &crd["spec"]["versions"][0]);
        for field in ["name", "additionalPrinterColumns"] {
            assert_eq!(ours[field], theirs[field], "{plural}");
        }
        for part in ["spec", "status"] {
            let [ours, theirs] =
                [ours, theirs].map(|it| &it["schema"]["openAPIV3Schema"]["properties"][part]);
            assert_covers(ours, theirs, &format!("{plural}.{part}"));
        }
    }

    let kubectl = SHARED.kubectl();
    let accepts = |manifest: String| kubectl.run_on("create --dry-run=server", &manifest).is_ok();
    let sts =
        |provider, more| format!("sts: {{provider: {provider}, endpoint: 'https://sts', {more}}}");
    for (spec, is_valid) in [
        (sts("ldap", "secretRef: {name: a}"), true),
        (sts("aws", ""), false),
        (sts("aws", "") + ", provider: aws", true),
        (
            sts("aws", "secretRef: {name: a}") + ", provider: aws",
            false,
        ),
        (sts("ldap", "") + ", provider: gcp", false),
        ("serviceAccountName: a".into(), false),
        ("serviceAccountName: a, provider: gcp".into(), true),
        (
            "serviceAccountName: a, provider: gcp, secretRef: {name: a}".into(),
            false,
        ),
    ] {
        let manifest = source(
            "Bucket",
            "a",
            &format!("endpoint: a, bucketName: a, {spec}"),
        );
        assert_eq!(accepts(manifest), is_valid, "{spec}");
    }
    assert!(accepts(chart(
        "a",
        "HelmRepository/a",
        "chart: a, verify: {}"
    )));
    assert!(!accepts(chart("a", "Bucket/a", "chart: a, verify: {}")));
    Ok(())
}

#[test]
fn a_cluster_without_them_works_and_may_get_them_later() -> Result<()> {
    let install = |cluster: &ControlPlane, plurals: &[&str]| {
        let all: Result<Vec<_>> = plurals.iter().map(|plural| definition(plural)).collect();
        let kubectl = cluster.kubectl();
        kubectl.run_on("apply --server-side", &all?.join("---\n"))?;
        kubectl.run("wait --for=condition=Established crd --all")
    };
    let mut world = World::alone(|dir| {
        let cluster = ControlPlane::bare(dir, &[])?;
        install(&cluster, &["gitrepositories", "kustomizations"])?;
        Ok(cluster)
    })?;
    world.start_weir(&[])?;
    let revision = world.push(&[("app/all.yaml", &config_map("a", "1"))])?;
    world.fetched("repo", &revision)?;
    world.kustomize("app", "")?;
    world.applied("app", &revision)?;
    world.update(&config_map("b", "1"))?;
    assert_eq!(world.config_maps()?, "b=1");
    let log = world.log();
    assert!(!log.contains(r#""level":"error""#), "{log}");
    assert!(!log.contains(r#""level":"warn"#), "{log}");

    install(world.cluster(), &PLURALS)?;
    let repo = helm_repo(&["1.0.0"])?;
    let web = chart("web", "HelmRepository/index", "chart: web");
    world.apply(&(index("index", repo.address(), "") + &web))?;
    world.reports("hc/web", PULLED, "'1.0.0'").map(drop)
}
