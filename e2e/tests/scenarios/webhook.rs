//! Pushes, in the form of each Git host and registry.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde_json::json;
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::net::reserve_port;
use weir_e2e::process;
use weir_e2e::registry::Registry;
use weir_e2e::weir;

use crate::world::*;

const SECRET: &str = "correct horse";

fn sign(secret: &str, body: &str) -> String {
    hex::encode(hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        body.as_bytes(),
    ))
}

fn github(secret: &str, body: &str) -> String {
    format!("X-Hub-Signature-256: sha256={}", sign(secret, body))
}

fn push(reference: &str) -> String {
    json!({"ref": reference, "repository": {"full_name": "repo"}}).to_string()
}

/// A receiver on a standby, which is where a Service may send any push.
struct Hook {
    address: String,
    _standby: weir::Weir,
    world: World,
}

impl Hook {
    fn start() -> Result<Self> {
        let world = World::with_flags(&["--enable-leader-election"])?;
        world.deploy(&config_map("a", "0"), "")?;
        let (address, file) = (
            format!("127.0.0.1:{}", reserve_port()?),
            world.dir.path().join("secret"),
        );
        std::fs::write(&file, format!("{SECRET}\r\n"))?;
        let flags = [
            "--enable-leader-election",
            "--max-webhook-bytes=1000",
            &format!("--webhook-addr={address}"),
            &format!("--webhook-secret-file={}", file.display()),
        ];
        Ok(Self {
            _standby: world.another_weir("standby", &flags)?,
            address,
            world,
        })
    }

    /// The status and the body of the answer.
    fn post(&self, header: &str, body: &str) -> Result<String> {
        self.post_to("/hook", header, body)
    }

    fn post_to(&self, target: &str, header: &str, body: &str) -> Result<String> {
        let mut stream = TcpStream::connect(&self.address)?;
        let request = format!(
            "POST {target} HTTP/1.0\r\n{header}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        Ok(format!(
            "{} {}",
            &answer[9..12],
            answer.split_once("\r\n\r\n").unwrap().1.trim()
        ))
    }
}

#[test]
fn a_push_from_each_host_lands_its_commit() -> Result<()> {
    let hook = Hook::start()?;
    let json = push("refs/heads/main");
    let form: String = json.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let form = format!("payload={form}");
    let gitlab = json!({"ref": "refs/heads/main", "project": {"path_with_namespace": "repo"}, "repository": {"name": "x"}});
    let deliveries = [
        (github(SECRET, &json), json.clone()),
        (github(SECRET, &form), form),
        (format!("X-Gitea-Signature: {}", sign(SECRET, &json)), json),
        (format!("X-Gitlab-Token: {SECRET}"), gitlab.to_string()),
    ];
    for (index, (header, body)) in deliveries.iter().enumerate() {
        hook.world
            .write("app/all.yaml", &config_map("a", &format!("v{index}")))?;
        let commit = hook.world.repo.commit("Change")?;
        assert_eq!(hook.post(header, body)?, "200 sources asked to fetch: 1");
        hook.world.applied("app", &commit)?;
    }
    Ok(())
}

#[test]
fn a_push_to_a_registry_fetches_its_artifacts_and_charts() -> Result<()> {
    let (hook, registry, charts) = (Hook::start()?, Registry::start()?, HelmRepo::start()?);
    let world = &hook.world;
    let publish = |version: &str| {
        registry.push(&format!("team/app:{version}"), &[("a.txt", version)])?;
        registry.push_chart("team", &charts.package("chart", version, &[])?)
    };
    publish("1.0.0")?;
    let source = |kind: &str, spec: &str| {
        format!(
            "---\n{{apiVersion: source.toolkit.fluxcd.io/v1, kind: {kind}, metadata: {{name: app}}, spec: {{interval: 1h, {spec}}}}}\n"
        )
    };
    let (app, team) = (registry.url("team/app"), registry.url("team"));
    world.apply(
        &[
            source(
                "OCIRepository",
                &format!("url: '{app}', insecure: true, ref: {{semver: '*'}}"),
            ),
            source(
                "HelmRepository",
                &format!("url: '{team}', insecure: true, type: oci"),
            ),
            source(
                "HelmChart",
                "chart: chart, sourceRef: {kind: HelmRepository, name: app}",
            ),
        ]
        .concat(),
    )?;
    let is_at = |source, version: &str| {
        world.until(source, |live| {
            text(&live["status"]["artifact"]["revision"]).starts_with(version)
        })
    };
    is_at("ocirepository/app", "1.0.0")?;
    is_at("helmchart/app", "1.0.0")?;

    publish("2.0.0")?;
    let event = |action, repository| {
        json!({"events": [{"action": action, "target": {"repository": repository}}]}).to_string()
    };
    let bearer = format!("Authorization: Bearer {SECRET}");
    assert!(
        hook.post("Authorization: Bearer guess", &event("push", "team/app"))?
            .starts_with("401")
    );
    for idle in [event("pull", "team/app"), event("push", "other-team/app")] {
        assert_eq!(hook.post(&bearer, &idle)?, "200 sources asked to fetch: 0");
    }
    assert_eq!(
        hook.post(&bearer, &event("push", "team/app"))?,
        "200 sources asked to fetch: 1"
    );
    is_at("ocirepository/app", "2.0.0")?;
    let quay = json!({"repository": "team/chart", "updated_tags": ["2.0.0"]}).to_string();
    let answer = hook.post_to("/hook?token=correct%20horse", "Accept: */*", &quay)?;
    assert_eq!(answer, "200 sources asked to fetch: 1");
    is_at("helmchart/app", "2.0.0").map(drop)
}

#[test]
fn a_signing_token_covers_the_body_the_id_and_a_recent_time() -> Result<()> {
    let hook = Hook::start()?;
    let (file, body) = (
        hook.world.dir.path().join("secret"),
        push("refs/heads/main"),
    );
    let now = std::time::UNIX_EPOCH.elapsed()?.as_secs();
    let signed = |key: &str, time: u64| {
        let tag = hex::decode(sign(key, &format!("delivery.{time}.{body}"))).unwrap();
        let tag = BASE64_STANDARD.encode(tag);
        format!("webhook-id: delivery\r\nwebhook-timestamp: {time}\r\nwebhook-signature: v1,{tag}")
    };
    let good = signed("key", now);
    let with_token = format!("X-Gitlab-Token: {SECRET}\r\n{good}");
    assert_eq!(
        hook.post(&with_token, &body)?,
        "200 sources asked to fetch: 1"
    );

    std::fs::write(&file, format!("whsec_{}\n", BASE64_STANDARD.encode("key")))?;
    for header in [&good, &with_token, &good.replace("v1,", "v2,? v1,AAAA v1,")] {
        assert_eq!(hook.post(header, &body)?, "200 sources asked to fetch: 1");
    }
    for header in [
        signed("other", now),
        signed("key", now - 3600),
        signed("key", now + 3600),
        good.replace("delivery", "another"),
        good.replace(&now.to_string(), &(now + 1).to_string()),
        good.replace("v1,", "v2,"),
    ] {
        assert!(hook.post(&header, &body)?.starts_with("401"), "{header}");
    }
    assert!(
        hook.post(&good, &push("refs/heads/topic"))?
            .starts_with("401")
    );
    std::fs::write(&file, "whsec_")?;
    assert!(hook.post(&signed("", now), &body)?.starts_with("401"));
    Ok(())
}

#[test]
fn anything_else_asks_for_no_fetch() -> Result<()> {
    let hook = Hook::start()?;
    let annotations =
        || anyhow::Ok(hook.world.get("gitrepo/repo")?["metadata"]["annotations"].take());
    let before = annotations()?;
    let (body, topic) = (push("refs/heads/main"), push("refs/heads/topic"));
    let long = format!("{body}{}", " ".repeat(1000));
    for (header, body, answer) in [
        ("X-Other: 1".to_owned(), &*body, "401"),
        (github("wrong", &body), &body, "401"),
        (github(SECRET, &topic), &body, "401"),
        ("X-Gitea-Signature: ".into(), &body, "401"),
        ("X-Gitlab-Token: correct".into(), &body, "401"),
        (
            github(SECRET, &long),
            &long,
            "413 the body is longer than the 1000 bytes",
        ),
        (github(SECRET, "{"), "{", "400"),
        (
            github(SECRET, r#"{"hook_id":1}"#),
            r#"{"hook_id":1}"#,
            "200 sources asked to fetch: 0",
        ),
        (
            github(SECRET, &topic),
            &topic,
            "200 sources asked to fetch: 0",
        ),
    ] {
        let found = hook.post(&header, body)?;
        assert!(found.starts_with(answer), "{header}: {found}");
    }

    let file = hook.world.dir.path().join("secret");
    std::fs::write(&file, "")?;
    assert!(hook.post(&github("", &body), &body)?.starts_with("503"));
    std::fs::write(&file, "new")?;
    assert!(hook.post(&github(SECRET, &body), &body)?.starts_with("401"));
    assert!(
        hook.post(&github("new", &topic), &topic)?
            .starts_with("200")
    );
    assert_eq!(annotations()?, before);
    Ok(())
}

#[test]
fn it_does_not_start_without_a_secret() -> Result<()> {
    for (flag, code) in [
        ("--log-level=info", 2),
        ("--webhook-secret-file=/dev/null", 1),
    ] {
        let mut command = weir::command()?;
        command.args(
            "run --metrics-addr=0 --health-addr=0 --storage-addr=0 --webhook-addr=127.0.0.1:0"
                .split(' '),
        );
        let output = process::output(
            command
                .arg(flag)
                .arg("--kubeconfig")
                .arg(SHARED.kubeconfig()),
            b"",
        )?;
        assert_eq!(output.status.code(), Some(code));
        assert!(String::from_utf8(output.stderr)?.contains("--webhook-secret-file"));
    }
    Ok(())
}
