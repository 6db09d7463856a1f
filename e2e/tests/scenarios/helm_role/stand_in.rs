//! What those around helm-controller see of weir: its arguments, its events and a trial's verdict.

use serde_json::json;
use weir_e2e::{process, weir};

use super::*;
use crate::alerts::Inbox;
use crate::monitoring::until_metric;
use crate::observe::verdict_up_to;
use crate::operating::{arguments_of, held_lease};

const FLAGS: &str = "--concurrent=4 --http-retry=9 --http-timeout=30s --graceful-shutdown-timeout=10m \
    --snapshot-digest-algo=sha512 --override-manager=a --no-cross-namespace-refs --default-service-account= \
    --default-kubeconfig-service-account=a --insecure-kubeconfig-exec=false --insecure-kubeconfig-tls=false \
    --watch-configs-label-selector=owner!=helm --oom-watch-interval=500ms --oom-watch-memory-threshold=95 \
    --oom-watch-max-memory-path= --oom-watch-current-memory-path=";
const GATES: &str = "UseHelm3Defaults DefaultToRetryOnFailure CancelHealthCheckOnNewRevision \
    DisableChartDigestTracking AllowDNSLookups ExternalArtifact OOMWatch CacheSecretsAndConfigMaps \
    DisableConfigWatchers DirectSourceFetch AdditiveCELDependencyCheck ObjectLevelWorkloadIdentity \
    DetectDrift CorrectDrift AdoptLegacyReleases";

#[test]
fn it_takes_helm_controllers_flags_and_gates() -> Result<()> {
    let export = "install --export --components=helm-controller";
    let mut flags = arguments_of("helm-controller", &SHARED.kubectl().flux(export)?);
    flags.extend(FLAGS.split(' ').map(str::to_owned));
    flags.extend((GATES.split(' ')).map(|gate| format!("--feature-gates={gate}=true")));
    // Later flags win: these keep it off other tests' namespaces, and off the network.
    flags.extend(["--watch-all-namespaces=false", "--events-addr="].map(str::to_owned));
    let flags = Vec::from_iter(flags.iter().map(String::as_str));
    let bed = Bed::on(World::with_flags(&flags)?)?;
    bed.roll_out("", 1)?;
    let applied = &bed.get("cm/app")?["metadata"]["managedFields"][0];
    assert_eq!(applied["operation"], "Update", "as Helm 3 applies");
    bed.release("values: {image: missing}, timeout: 1s")?;
    bed.until("hr/app", |live| {
        condition(live, "Reconciling")["message"] == "retrying after 5m0s"
    })
    .map(drop)
}

#[test]
fn notification_controller_gets_each_action_as_from_helm_controller() -> Result<()> {
    let inbox = Inbox::start()?;
    let bed = Bed::on(World::with_flags(&[&inbox.flag()])?)?;
    let live = bed.roll_out("", 1)?;
    bed.run("annotate hr/app event.toolkit.fluxcd.io/team=shop")?;
    bed.reconcile("hr/app")?;
    bed.release("values: {image: missing}, timeout: 1s, upgrade: {remediation: {remediateLastFailure: true}}")?;
    bed.stalled()?;
    bed.run("delete hr/app --timeout=90s")?;

    let posted = || inbox.events(|event| event["involvedObject"]["kind"] == "HelmRelease");
    until("the uninstall", || {
        (posted().iter()).any(|event| event["reason"] == "UninstallSucceeded")
    })?;
    let events = posted();
    let summary = events
        .iter()
        .map(|it| format!("{} {}", text(&it["severity"]), text(&it["reason"])));
    assert_eq!(
        Vec::from_iter(summary),
        [
            "info InstallSucceeded",
            "error UpgradeFailed",
            "info RollbackSucceeded",
            "info UninstallSucceeded"
        ]
    );
    assert_eq!(events[0]["reportingController"], "helm-controller");
    assert_eq!(events[0]["message"], condition(&live, "Ready")["message"]);
    assert_eq!(
        events[0]["metadata"],
        json!({
            "helm.toolkit.fluxcd.io/revision": "1.0.0",
            "helm.toolkit.fluxcd.io/token": live["status"]["history"][0]["configDigest"],
            "helm.toolkit.fluxcd.io/app-version": "v7",
        })
    );
    assert_eq!(
        events[1]["metadata"]["event.toolkit.fluxcd.io/team"],
        "shop"
    );
    Ok(())
}

#[test]
fn a_trial_gives_its_verdict_on_releases_and_writes_nothing() -> Result<()> {
    let mut bed = Bed::new()?;
    for name in ["same", "changed", "broken", "cloud"] {
        bed.apply(&helm_release(name, ""))?;
        bed.ready(name, 1)?;
    }
    bed.weir = None;
    let absent = "valuesFrom: [{kind: ConfigMap, name: absent}]";
    let cloud = "kubeConfig: {configMapRef: {name: cloud}}";
    for (name, spec) in [
        ("changed", "values: {key: two}"),
        ("broken", absent),
        ("cloud", cloud),
        ("new", ""),
        ("paused", "suspend: true"),
    ] {
        bed.apply(&helm_release(name, spec))?;
    }
    bed.apply(&held_lease(LEASE))?;
    bed.add_proxy()?;
    bed.start_weir(&["--observe", ELECTED])?;

    let mut verdict = verdict_up_to(&bed, "/new")?;
    verdict.retain(|line| line.contains("HelmRelease"));
    let expected = [
        "Verdict: 1 of 6 HelmReleases would change nothing, 2 would change something, 2 would fail, 0 not supported, 1 suspended",
        "Verdict on HelmRelease $NS/broken: it would fail: ",
        "release $NS/changed would be upgraded, since the values have changed",
        "Verdict on HelmRelease $NS/cloud: it would fail: KubeConfig configmap",
        "HelmChart/$NS/$NS-new would be written",
    ];
    assert_eq!(verdict.len(), expected.len(), "{verdict:?}");
    for (line, part) in verdict.iter().zip(expected) {
        assert!(line.contains(&bed.fill(part)), "{line}");
    }
    let weir = bed.weir.as_ref().unwrap();
    until_metric(weir, r#"weir_observed_releases{result="changed"} 2"#)?;
    let changes = r#"weir_release_observed_changes{name="changed",namespace="$NS"} 1"#;
    until_metric(weir, &bed.fill(changes))?;
    let writes = bed.take_requests(|call| call.method != "GET" && !call.is_dry_run());
    assert_eq!(writes, [""; 0]);
    assert!(!bed.log().contains("nothing is written with"));
    Ok(())
}

#[test]
fn status_shows_a_fleet_that_waits_for_a_release() -> Result<()> {
    let bed = Bed::new()?;
    bed.deploy(&helm_release("app", ""), "wait: true")?;
    let mut status = weir::command()?;
    status.args(["status", "-n", &bed.ns, "--kubeconfig"]);
    let tree = process::run(status.arg(bed.cluster().kubeconfig()))?;
    for part in [
        "HelmRelease/$NS/app",
        "HelmChart/$NS/$NS-app",
        "1 of 1 HelmRelease ready",
    ] {
        assert!(tree.contains(&bed.fill(part)), "{tree}");
    }
    Ok(())
}
