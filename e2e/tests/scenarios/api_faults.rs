//! An API server that throttles, forgets, goes quiet or goes away.

use anyhow::Result;
use serde_json::Value;
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::fault_proxy::{Call, Fault};

use crate::world::*;

#[test]
fn the_proxy_records_requests_and_passes_impersonation() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    world.run("create serviceaccount tenant")?;
    world.kustomize("app", "{serviceAccountName: tenant, retryInterval: 1s}")?;
    let revision = world.push(&[("app/all.yaml", &config_map("a", "1"))])?;
    world.fails("ks/app", "ReconciliationFailed", "$NS:tenant")?;
    world
        .run("create rolebinding tenant --clusterrole=cluster-admin --serviceaccount=$NS:tenant")?;
    world.applied("app", &revision)?;

    let tenant = world.fill("system:serviceaccount:$NS:tenant");
    let tenants_writes = |call: &Call| call.user == tenant && call.is_write() && call.succeeded();
    assert_eq!(
        world.take_requests(tenants_writes),
        ["PATCH /api/v1/namespaces/$NS/configmaps/a"]
    );
    world.update("")?;
    assert_eq!(
        world.take_requests(tenants_writes),
        ["DELETE /api/v1/namespaces/$NS/configmaps/a"]
    );
    Ok(())
}

#[test]
fn throttled_requests_are_repeated_and_fail_no_run() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    world.deploy(&config_map("a", "1"), "")?;
    let seen = std::sync::Mutex::new(std::collections::HashSet::new());
    let is_first =
        move |call: &Call| !call.is_event() && seen.lock().unwrap().insert(call.to_string());
    world.proxy().always(is_first, Fault::Throttle);
    world.update(&config_map("b", "1"))?;
    assert_eq!(world.config_maps()?, "b=1");
    assert!(world.proxy().faulted().iter().any(Call::is_delete));
    assert!(!world.log().contains("the fault proxy refused"));
    Ok(())
}

#[test]
fn a_request_whose_reply_is_lost_is_repeated_at_once() -> Result<()> {
    // No retry of a whole run would come in time.
    let world = World::behind_proxy(&["--min-retry-delay=1h", "--max-retry-delay=1h"])?;
    world.fetched("repo", "main@")?;
    let seen = std::sync::Mutex::new(std::collections::HashSet::new());
    let is_first = move |call: &Call| {
        let request = (call.to_string(), call.body.clone());
        seen.lock().unwrap().insert(request)
    };
    world.proxy().always(is_first, Fault::LoseReply);
    world.deploy(&config_map("a", "1"), "")?;
    world.update(&config_map("b", "1"))?;
    assert_eq!(world.config_maps()?, "b=1");
    world.run("delete ks/app --wait=false")?;
    world.until("ks/app", Value::is_null)?;
    assert_eq!(world.config_maps()?, "");

    assert!(world.proxy().faulted().iter().any(Call::is_delete));
    let events = world.run("get events --output=jsonpath={.items[*].message}")?;
    assert_eq!(events.matches("/b created").count(), 1, "{events}");
    assert!(!world.log().contains("cannot record an event"));
    Ok(())
}

#[test]
fn a_stop_sends_the_events_that_wait_and_ends_though_they_hang() -> Result<()> {
    let mut world = World::behind_proxy(&["--concurrent=1"])?;
    let is_success = |call: &Call| call.is_event() && call.body.contains("ReconciliationSucceeded");
    world.proxy().nth(1, is_success, Fault::Hang);
    world.deploy(&config_map("a", "1"), "")?;
    until("an Event hang", || !world.proxy().faulted().is_empty())?;
    assert!(world.weir.take().unwrap().terminate()?.success());
    let stored = world.run("get events --field-selector=reason=ReconciliationSucceeded -oname")?;
    assert_eq!(stored.lines().count(), 1);

    world.proxy().always(is_success, Fault::Hang);
    world.start_weir(&[])?;
    until("another hang", || world.proxy().faulted().len() > 1)?;
    assert!(world.weir.take().unwrap().terminate()?.success());
    assert!(world.log().contains("some events were not sent"));
    Ok(())
}

#[test]
fn what_a_dropped_or_expired_watch_missed_is_caught_up() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    world.deploy(&config_map("0", "1"), "")?;
    let proxy = world.proxy();
    for (name, expires) in [("dropped", false), ("expired", true)] {
        let is_source = |call: &Call| call.path.ends_with("/gitrepositories");
        until("a watch", || proxy.watches().iter().any(is_source))?;
        let missed = proxy.swallowed().len();
        proxy.swallow(|event| event["object"]["kind"] == "GitRepository");
        let revision = world.push(&[("app/all.yaml", &config_map(name, "1"))])?;
        until("a lost event", || proxy.swallowed().len() > missed)?;
        proxy.heal();
        match expires {
            true => proxy.expire_watches(),
            false => proxy.drop_watches(),
        }
        world.applied("app", &revision)?;
        assert_eq!(world.config_maps()?, format!("{name}=1"));
    }
    Ok(())
}

#[test]
fn a_run_that_is_cut_off_or_meets_a_restart_ends_unaided() -> Result<()> {
    let mut world = World::alone(ControlPlane::with_crds)?;
    world.add_proxy()?;
    world.start_weir(&["--max-retry-delay=1s"])?;
    world.deploy(&config_map("a", "1"), "")?;
    world.proxy().take_calls();

    let is_create = |call: &Call| call.is_write() && call.path.ends_with("/configmaps/b");
    world.proxy().nth(1, is_create, Fault::Crash);
    let revision = world.push(&[("app/all.yaml", &config_map("b", "1"))])?;
    world.until("cm/b", Value::is_object)?;
    // weir lives on, and sees the new server before that is ready.
    let proxy = world.proxy.as_ref().unwrap();
    let cluster = world.own_cluster.as_mut().unwrap();
    cluster.stop_api_server();
    proxy.heal();
    cluster.restart_api_server()?;

    world.applied("app", &revision)?;
    assert_eq!(world.config_maps()?, "b=1");
    assert_eq!(
        world.take_requests(|call| call.is_delete() && call.succeeded()),
        ["DELETE /api/v1/namespaces/$NS/configmaps/a"]
    );
    world.update(&config_map("b", "2")).map(drop)
}

#[test]
fn an_unavailable_aggregated_api_fails_only_its_own_objects_and_loses_none() -> Result<()> {
    // It would upset the discovery of every other test's clients.
    let mut world = World::alone(ControlPlane::with_crds)?;
    world.start_weir(&["--concurrent=1", "--max-retry-delay=1s"])?;
    world.apply(WIDGET_CRD)?;
    let names = ["applied", "pruned", "finalized"];
    for name in names {
        world.write(&format!("{name}/all.yaml"), &WIDGET.replace("one", name))?;
        world.kustomize(name, "retryInterval: 1s")?;
    }
    world.deploy(&config_map("a", "1"), "")?;
    world.run("wait --for=condition=Ready --timeout=90s ks --all")?;

    world.patch(
        "apiservice/v1.$NS.test",
        "metadata: {labels: null}\n\
         spec: {service: {namespace: $NS, name: absent}, insecureSkipTLSVerify: true}",
    )?;
    until("503", || world.run("get --raw /apis/$NS.test/v1").is_err())?;
    world.write("pruned/all.yaml", "")?;
    world.run("delete ks/finalized --wait=false")?;
    let app = world.update(&config_map("b", "1"))?;
    assert_eq!(world.config_maps()?, "b=1");
    world.request("ks/applied")?;
    world.fails("ks/applied", "ReconciliationFailed", "service unavailable")?;
    for name in ["pruned", "finalized"] {
        let object = format!("ks/{name}");
        world.fails(&object, "PruneFailed", "service unavailable")?;
        let id = world.fill(&format!("$NS_{name}_$NS.test_Widget"));
        assert_eq!(inventory(&world.get(&object)?), [id]);
    }

    world.patch(
        "apiservice/v1.$NS.test",
        "spec: {service: null, insecureSkipTLSVerify: null}",
    )?;
    for name in ["applied", "pruned"] {
        world.applied(name, text(&app["status"]["lastAppliedRevision"]))?;
    }
    world.until("ks/finalized", Value::is_null)?;
    let widgets = world.run("get --raw /apis/$NS.test/v1/widgets")?;
    let is_left = |name| widgets.contains(&format!("\"name\":\"{name}\""));
    assert_eq!(names.map(is_left), [true, false, false]);
    Ok(())
}

/// They wait side by side, since each deadline takes a minute to pass.
#[test]
fn a_call_that_is_never_answered_is_given_up_and_made_again() -> Result<()> {
    fn is_list(call: &Call) -> bool {
        call.path.ends_with("/kustomizations") && !call.is_watch()
    }
    let calls: [fn(&Call) -> bool; 5] = [
        is_list,
        |call| call.path.ends_with("/kustomizations") && call.is_watch(),
        |call| call.path.ends_with("/kustomizations/app/status"),
        |call| call.path.ends_with("/configmaps/a") && call.is_write(),
        Call::is_event,
    ];
    let hang = |matches| {
        let mut world = World::behind_proxy(&[])?;
        world.weir = None;
        world.proxy().take_calls();
        world.proxy().nth(1, matches, Fault::Hang);
        world.push(&[("app/all.yaml", &config_map("a", "1"))])?;
        world.start_weir(&[])?;
        until("a list", || world.proxy().calls().iter().any(is_list))?;
        world.kustomize("app", "retryInterval: 1s")?;
        until("a call hang", || !world.proxy().faulted().is_empty())?;
        let revision = world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
        Ok((world, revision))
    };
    let worlds: Vec<_> = calls.into_iter().map(hang).collect::<Result<_>>()?;
    for (world, revision) in worlds {
        // Told by the log, because a minute of kubectl would cost more than all the rest.
        let is_done =
            |line: &str| line.contains("Reconciliation finished") && line.contains(&revision);
        until("the end of a run", || world.log().lines().any(is_done))?;
        assert_eq!(world.config_maps()?, "a=2");
    }
    Ok(())
}
