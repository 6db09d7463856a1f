//! Who may use the page, and what never reaches it.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::Result;
use weir_e2e::ui::Ui;
use weir_e2e::{pod_logs, process, weir};

use super::Visit;
use crate::releases::bed::*;

#[test]
fn only_its_own_page_with_the_token_is_answered() -> Result<()> {
    let world = World::new()?;
    world.kustomize("app", "")?;
    let (dir, opened) = (world.dir.path(), world.dir.path().join("opened"));
    let opener = dir.join("xdg-open");
    std::fs::write(
        &opener,
        format!("#!/bin/sh\necho \"$1\" > '{}'\n", opened.display()),
    )?;
    std::fs::set_permissions(&opener, PermissionsExt::from_mode(0o755))?;
    let ui = Ui::start_binary(
        &weir::binary()?,
        &world.cluster().kubeconfig(),
        dir,
        |command| {
            command
                .current_dir(dir)
                .args(["--addr=localhost:0", "-n", &world.ns])
                .env("PATH", format!("{}:/usr/bin:/bin", dir.display()));
        },
    )?;
    let signed = |path: &str| world.fill(&format!("{path}?token={}", ui.token));
    let status = |method, target: &str, headers: &[(&str, &str)], body: &str| {
        anyhow::Ok(ui.ask(method, target, headers, body)?.read().0)
    };
    until("the fleet", || {
        ui.ask("GET", &signed("/"), &[], "")
            .is_ok_and(|it| it.read().1.contains("/app"))
    })?;

    let app = "/resources/Kustomization/$NS/app";
    let suspend = format!(
        "action=Suspend&uid={}",
        text(&world.get("ks/app")?["metadata"]["uid"])
    );
    for target in [
        "/",
        "/?token=",
        "/?token=wrong",
        "/graph",
        "/assets/page.js",
        &world.fill(app),
    ] {
        let (status, body) = ui
            .ask("GET", target, &[("accept", "text/event-stream")], "")?
            .read();
        assert_eq!(status, 401, "{target}");
        assert!(
            !body.contains(&ui.token) && !body.contains(&world.fill("$NS/")),
            "{body}"
        );
    }
    assert_eq!(status("POST", &world.fill(app), &[], &suspend)?, 401);
    let foreign_host = format!("example.com:{}", ui.address.port());
    for header in [
        ("host", &*foreign_host),
        ("origin", "http://example.com"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        assert_eq!(
            status("GET", &signed("/"), &[header], "")?,
            403,
            "{header:?}"
        );
        assert_eq!(
            status("POST", &signed(app), &[header], &suspend)?,
            403,
            "{header:?}"
        );
    }
    assert_eq!(status("POST", &signed(app), &[], "action=Delete")?, 400);
    assert_eq!(status("GET", &signed("/nowhere"), &[], "")?, 404);
    assert_ne!(world.get("ks/app")?["spec"]["suspend"], true);

    let answer = ui.ask("GET", &signed("/"), &[], "")?;
    let policy = answer.header("content-security-policy");
    assert!(
        policy.starts_with("default-src 'none';") && !policy.contains("unsafe"),
        "{policy}"
    );
    assert_eq!(answer.header("set-cookie"), "");

    // The browser's command line has a token that works once.
    until("the browser", || {
        std::fs::read_to_string(&opened).is_ok_and(|it| it.ends_with('\n'))
    })?;
    let once = std::fs::read_to_string(&opened)?
        .trim()
        .replace(&ui.at(""), "");
    assert!(!once.contains(&ui.token));
    assert_eq!(
        [
            status("GET", &once, &[], "")?,
            status("GET", &once, &[], "")?
        ],
        [200, 401]
    );

    let open_to_all = process::output(
        Command::new(weir::binary()?).args(["ui", "--addr=0.0.0.0:0"]),
        b"",
    )?;
    assert_eq!(open_to_all.status.code(), Some(2));
    assert!(String::from_utf8(open_to_all.stderr)?.contains("is not a loopback address"));
    Ok(())
}

const MARKUP: &str = "<img src=x onerror=\"document.title='ran'\"></pre><b id=injected>";

const POD: &str = "---
apiVersion: v1
kind: Pod
metadata: {name: job, namespace: $NS}
spec:
  nodeName: $NS
  automountServiceAccountToken: false
  containers: [{name: first, image: crashes}, {name: second, image: other}]
";

#[test]
fn names_messages_and_logs_stay_text() -> Result<()> {
    let bed = Bed::new()?;
    let _logs = pod_logs::serve(&bed.api, &bed.ns, |request| {
        (
            format!("\x1b[31m{MARKUP}\x1b[0m\n{}\n", request.target),
            request.target.contains("/second?"),
        )
    })?;
    bed.until("sa/default", |it| !it.is_null())?;
    bed.deploy(POD, "")?;
    let spec = serde_json::json!({"path": MARKUP, "dependsOn": [{"name": MARKUP}]});
    bed.kustomize("odd", &spec.to_string())?;
    let page = Visit::of(&bed)?;
    let is_text =
        || page.until("!document.querySelector('img, #injected') && document.title != 'ran'");
    page.shows("#causes h3", MARKUP)?;
    is_text()?;
    page.click("#causes h3", &bed.ns)?;
    page.shows(
        "main",
        &format!("There is no Kustomization/{}/{MARKUP}", bed.ns),
    )?;
    page.click("main", "See what needs it")?;
    page.shows(".node title", MARKUP)?;
    is_text()?;
    page.follow("/resources/Kustomization/$NS/odd")?;
    page.shows("#facts", MARKUP)?;
    page.shows("#conditions", "<img src=x")?;
    is_text()?;

    page.follow("/resources/Kustomization/$NS/app")?;
    page.click("#objects", "Log of job")?;
    let log = page.shows("#lines", "/job/first?follow=true")?;
    assert!(log.starts_with(MARKUP), "{log}");
    is_text()?;
    page.click("#log", "The previous run")?;
    page.shows("#lines", "previous=true")?;
    page.click("#log", "second")?;
    page.shows("#lines", "/job/second?")?;
    page.shows("#log", "are shown as they come")?;

    page.evaluate("localStorage.clear()")?;
    page.open(&page.ui.at("/graph"))?;
    page.shows("h1", "This page needs its token")?;
    page.inspect("no-token")
}

#[test]
fn no_secret_reaches_the_browser() -> Result<()> {
    const SECRETS: [&str; 4] = [
        "hidden-file",
        "hidden-user",
        "hidden-variable",
        "hidden-former",
    ];
    let bed = Bed::on(World::new()?.with_remote()?)?;
    bed.apply(&secret_of("file", "values.yaml", "{key: hidden-former}"))?;
    bed.apply(&secret_of("variables", "token", "hidden-variable"))?;
    bed.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {values.yaml: 'region: north'}}")?;
    let values = "values: {mode: public, token: '${token}'}, valuesFrom: [{kind: ConfigMap, name: plain}, {kind: Secret, name: file}]";
    let release = helm_release("app", values);
    bed.deploy(
        &release,
        "{targetNamespace: $NS, postBuild: {substituteFrom: [{kind: Secret, name: variables}]}}",
    )?;
    bed.ready("app", 1)?;
    bed.apply(&secret_of(
        "file",
        "values.yaml",
        "{key: hidden-file, hidden-user: x}",
    ))?;
    bed.request("hr/app")?;
    bed.ready("app", 2)?;
    bed.patch("cm/app", "data: {key: edited}")?;
    bed.patch(
        "gitrepo/repo",
        "spec: {suspend: true, url: 'http://me:hidden-variable@127.0.0.1:1/repo'}",
    )?;

    let mut page = Visit::of(&bed)?;
    let release = "/resources/HelmRelease/$NS/app";
    for (path, part) in [
        (format!("{release}/values"), "region: north"),
        (format!("{release}/values"), "Start weir ui in a checkout"),
        (format!("{release}/values?revision=1"), "region: north"),
        (format!("{release}/changes"), "*** (after)"),
        (format!("{release}/objects"), "Healthy ConfigMap"),
        (format!("{release}/events"), "UpgradeSucceeded"),
        (
            "/resources/GitRepository/$NS/repo".to_owned(),
            "http://127.0.0.1:1/repo",
        ),
    ] {
        page.follow(&path)?;
        page.shows("#content", part)?;
        let source = page.source()?;
        assert!(
            SECRETS.iter().all(|it| !source.contains(it)),
            "{path}: {source}"
        );
    }

    // Git shows which of the inline values are plain.
    page.ui = Ui::start(
        &bed.cluster().kubeconfig(),
        bed.dir.path(),
        bed.repo.path(),
        &["--addr=:0", "-n", &bed.ns],
    )?;
    page.open(&page.ui.url())?;
    page.follow(&format!("{release}/values"))?;
    page.shows("#values pre", "mode: public region: north token: '***'")?;
    let source = page.source()?;
    assert!(SECRETS.iter().all(|it| !source.contains(it)), "{source}");
    Ok(())
}

#[test]
fn drift_hides_what_a_chart_has_looked_up() -> Result<()> {
    const QUOTE: &str = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: quote}, data: {key: x, digest:
        "{{ (lookup "v1" "Secret" .Release.Namespace "login").data.password | trimSuffix "=" | lower }}"}}"#;
    let bed = Bed::new()?;
    bed.apply(&secret_of("login", "password", "hidden"))?;
    bed.publish("web", "1.1.0", &[("templates/quote.yaml", QUOTE)])?;
    // The record is not weir's, and so has no note of what was looked up.
    bed.helm("install app charts/web")?;
    bed.release("suspend: true")?;
    let time = "2026-01-01T00:00:00Z";
    let status = serde_json::json!({"status": {"storageNamespace": bed.ns, "history": [{
        "name": "app", "namespace": bed.ns, "version": 1, "status": "deployed", "chartName": "web",
        "chartVersion": "1.1.0", "digest": "", "configDigest": "", "firstDeployed": time, "lastDeployed": time,
    }]}});
    let path = "/apis/helm.toolkit.fluxcd.io/v2/namespaces/$NS/helmreleases/app/status";
    bed.api.merge(&bed.fill(path), &status)?;
    bed.patch("cm/quote", "data: {key: edited}")?;
    let derived = text(&bed.get("cm/quote")?["data"]["digest"]).to_owned();
    assert_eq!(derived, "aglkzgvu");

    let page = Visit::of(&bed)?;
    page.follow("/resources/HelmRelease/$NS/app/changes")?;
    page.shows("#comparison", "digest: '***' - key: '*** (before)'")?;
    assert!(!page.source()?.contains(&derived));
    Ok(())
}

#[test]
fn what_an_owner_has_substituted_stays_hidden() -> Result<()> {
    const SECRET: &str = "hidden-variable";
    let bed = Bed::new()?;
    bed.apply(&secret_of("variables", "token", SECRET))?;
    let release = |name, spec| yaml(&helm_release(name, spec));
    let [left, mut once] = ["left", "once"].map(|it| release(it, "values: {key: '${token}'}"));
    once["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/ssa"] = "IfNotPresent".into();
    let plain = release("plain", "values: {key: public}");
    let patched = release(
        "patched",
        "postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /data/login, value: \"${token}\"}'}]}}]",
    );
    let labelled = release("labelled", "commonMetadata: {labels: {login: '${token}'}}");
    let kept = format!("{once}\n---\n{plain}\n");
    bed.deploy(
        &format!("{kept}---\n{left}\n---\n{patched}\n---\n{labelled}\n"),
        "{prune: false, postBuild: {substituteFrom: [{kind: Secret, name: variables}]}}",
    )?;
    for name in ["left", "once", "plain", "patched", "labelled"] {
        bed.ready(name, 1)?;
    }
    let page = Visit::of(&bed)?;
    let shows = |path: &str, part: &str| {
        page.follow(&format!("/resources/HelmRelease/$NS/{path}"))?;
        page.shows("#content", part)?;
        assert!(!page.source()?.contains(SECRET), "{path}");
        anyhow::Ok(())
    };

    // These have no values at all.
    bed.patch("cm/patched", "data: {key: edited}")?;
    shows("patched/changes", "login: '***'")?;
    bed.patch("cm/patched", "immutable: true")?;
    shows("patched/changes", "dry-run failed (Invalid)")?;
    assert!(!page.text("#content")?.contains("immutable"));
    bed.patch("cm/labelled", "metadata: {labels: {login: edited}}")?;
    shows("labelled/changes", "login: '*** (after)'")?;

    // The spec that wrote them is gone, and most of the releases are not written again.
    bed.update(&kept)?;
    bed.patch("ks/app", "spec: {postBuild: null}")?;
    shows("plain/values", "key: public")?;
    shows("left/values", "'*** (key 1)': '***'")?;
    shows("once/values", "'*** (key 1)': '***'")
}
