//! What weir read is no longer true when it acts.

use anyhow::Result;
use serde_json::Value;
use weir_e2e::fault_proxy::Call;

use crate::world::*;

fn is_object_write(call: &Call) -> bool {
    call.is_write() && call.path.contains("/configmaps/")
}

#[test]
fn an_object_recreated_just_ahead_of_its_delete_is_spared() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    for (name, finalizes) in [("pruned", false), ("finalized", true)] {
        world.deploy(&config_map(name, "weir"), "")?;
        let api = world.cluster().api()?;
        let theirs = world.fill(&config_map(name, "theirs"));
        world.proxy().inject(move |call| {
            if call.is_delete() {
                api.delete(&call.path).unwrap();
                api.apply(&call.path, &theirs).unwrap();
            }
            None
        });
        if finalizes {
            world.run("delete ks/app --timeout=90s")?;
        } else {
            world.update("")?;
            // The next run judges the newcomer, and lets go of it.
            assert!(inventory(&world.reconcile("ks/app")?).is_empty());
        }
        let calls = world.proxy().take_calls();
        let deletes = calls.iter().filter(|call| call.is_delete());
        assert_eq!(
            deletes.map(|call| call.status).collect::<Vec<_>>(),
            [Some(409)]
        );
    }
    assert_eq!(world.config_maps()?, "finalized=theirs pruned=theirs");
    Ok(())
}

#[test]
fn a_lagging_watch_deletes_nothing_by_an_old_spec() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    let frozen = |value| config_map("frozen", value) + "immutable: true\n";
    world.deploy(&(config_map("a", "1") + &frozen("1")), "force: true")?;
    world
        .proxy()
        .swallow(|event| event["object"]["kind"] == "Kustomization");

    world.patch("ks/app", "spec: {prune: false}")?;
    world.update(&frozen("1"))?;
    world.patch("ks/app", "spec: {force: false}")?;
    world.push(&[("app/all.yaml", &frozen("2"))])?;
    world.fails("ks/app", "ReconciliationFailed", "immutable")?;
    assert_eq!(world.config_maps()?, "a=1 frozen=1");
    Ok(())
}

#[test]
fn a_lagging_watch_does_not_get_a_prune_past_a_new_guard() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    world.deploy(&config_map("a", "1"), "")?;
    world
        .proxy()
        .swallow(|event| event["object"]["kind"] == "Kustomization");
    world.run("annotate ks/app weir.gitops/prune-guard=enabled")?;
    let app = world.update("")?;
    assert_eq!(condition(&app, "PruneHeld")["reason"], "ApprovalRequired");
    assert_eq!(world.config_maps()?, "a=1");
    Ok(())
}

#[test]
fn a_kustomization_recreated_unseen_does_not_inherit_the_old_ones_prune() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    world.write("other/all.yaml", &config_map("a", "1"))?;
    world.deploy(&config_map("a", "1"), "")?;
    let original = world.get("cm/a")?;
    world.proxy().take_calls();
    world.proxy().swallow(|_| true);
    world.patch("ks/app", "metadata: {finalizers: []}")?;
    world.run("delete ks/app")?;
    world.kustomize("app", "path: other")?;

    world
        .proxy()
        .swallow(|event| event["object"]["kind"] == "Kustomization");
    let revision = world.push(&[("app/all.yaml", "")])?;
    until("the old one's status refused", || {
        let is_refused =
            |call: &Call| call.path.ends_with("/app/status") && call.status >= Some(400);
        world.proxy().calls().iter().any(is_refused)
    })?;
    world.proxy().heal();
    world.proxy().expire_watches();
    world.applied("app", &revision)?;
    assert_eq!(world.get("cm/a")?, original);
    assert!(world.take_requests(is_object_write).is_empty());
    Ok(())
}

#[test]
fn good_broken_good_ends_where_it_began_and_writes_no_object() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    let good = config_map("a", "1") + &config_map("b", "1");
    let before = world.deploy(&good, "")?;
    world.proxy().take_calls();
    let refused = config_map("a", "2") + &config_map("Not_Valid", "1");
    let unknown = config_map("a", "2") + "---\n" + WIDGET;
    for (broken, reason, part) in [
        ("a: b: c", "BuildFailed", "app/all.yaml:1"),
        (&refused, "ReconciliationFailed", "Not_Valid"),
        (&unknown, "ReconciliationFailed", "no matches for kind"),
    ] {
        world.push(&[("app/all.yaml", broken)])?;
        world.fails("ks/app", reason, part)?;
    }
    let after = world.update(&good)?;
    let kinds = |app: &Value| {
        let conditions = app["status"]["conditions"].as_array().unwrap().iter();
        conditions
            .map(|one| one["type"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(kinds(&after), kinds(&before));
    assert_eq!(inventory(&after), inventory(&before));
    assert!(world.take_requests(is_object_write).is_empty());
    Ok(())
}

#[test]
fn a_lagging_watch_finalizes_nothing_by_an_old_spec() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    world.deploy(&config_map("a", "1"), "")?;
    let (api, path) = (
        world.cluster().api()?,
        world.fill("/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/$NS/kustomizations/app"),
    );
    world
        .proxy()
        .swallow(|event| event.to_string().contains(r#""deletionPolicy":"Orphan""#));
    // The user changes their mind while the finalizer reads the objects.
    world.proxy().inject(move |call| {
        if call.path.ends_with("/configmaps/a") {
            let _ = api.merge(
                &path,
                &serde_json::json!({"spec": {"deletionPolicy": "Orphan"}}),
            );
        }
        None
    });
    world.run("delete ks/app --timeout=90s")?;
    assert_eq!(world.config_maps()?, "a=1");
    Ok(())
}
