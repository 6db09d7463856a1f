//! Kubeconfigs that kubectl accepts: a tenant's, weir's own, and that of a command.

use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::net::{Pki, Proxy};
use weir_e2e::process;
use weir_e2e::weir::{self, Weir};

use crate::world::*;

/// The administrator's, with these fields set in its cluster and its user.
fn kubeconfig(plane: &ControlPlane, cluster: Value, user: Value) -> Result<String> {
    let mut whole = yaml(&std::fs::read_to_string(plane.kubeconfig())?);
    for (pointer, fields) in [("/clusters/0/cluster", cluster), ("/users/0/user", user)] {
        let own = whole.pointer_mut(pointer).and_then(Value::as_object_mut);
        own.unwrap().extend(fields.as_object().unwrap().clone());
    }
    Ok(whole.to_string())
}

/// As the `base64` command prints it.
fn wrapped(file: &Path) -> Result<String> {
    let line = BASE64_STANDARD.encode(std::fs::read(file)?);
    let lines = line.as_bytes().chunks(76).map(String::from_utf8_lossy);
    Ok(lines.map(|line| line + "\r\n").collect())
}

/// What `weir status` complains of, which is nothing if it succeeds.
fn complaint(world: &World, kubeconfig: &str, environment: &[(&str, &str)]) -> Result<String> {
    let file = world.dir.path().join("kubeconfig-of-a-command");
    std::fs::write(&file, kubeconfig)?;
    let mut status = weir::command()?;
    status
        .args(["status", "-n", &world.ns, "--kubeconfig"])
        .arg(file);
    let output = process::output(status.envs(environment.iter().copied()), b"")?;
    let said = String::from_utf8(output.stderr)?;
    assert_eq!(
        output.status.code(),
        Some(i32::from(!said.is_empty())),
        "{said}"
    );
    Ok(said)
}

fn exec(script: &str) -> Value {
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]});
    json!({"token": "", "exec": exec})
}

#[test]
fn the_forms_that_kubectl_accepts_are_accepted_and_the_rest_are_named() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("a", "1"), "")?;
    let (url, token) = SHARED.endpoint();
    let (socks, http) = (Proxy::socks5()?, Proxy::http()?);
    let token_file = world.dir.path().join("token");
    std::fs::write(&token_file, format!("{token}\n"))?;
    let empty = json!({"certificate-authority": "", "proxy-url": "", "tls-server-name": ""});
    let authority = json!({"certificate-authority-data": wrapped(&SHARED.authority())?});
    for (cluster, user, expected) in [
        (authority, json!({"username": "", "password": ""}), ""),
        (
            empty,
            json!({"client-certificate-data": "", "client-key-data": "", "as": ""}),
            "",
        ),
        (json!({}), json!({"token": format!("{token}\n")}), ""),
        (json!({}), json!({"token": "", "tokenFile": token_file}), ""),
        (
            json!({"certificate-authority-data": "", "insecure-skip-tls-verify": true}),
            json!({}),
            "",
        ),
        (json!({"proxy-url": socks.url()}), json!({}), ""),
        (json!({"proxy-url": http.url()}), json!({}), ""),
        (json!({"server": &url[8..]}), json!({}), "'server' must be"),
        (
            json!({"server": "localhost"}),
            json!({}),
            "'server' must be",
        ),
        (json!({"server": "/hunter2"}), json!({}), "'server' must be"),
        (
            json!({"proxy-url": "ftp://a:hunter2@localhost"}),
            json!({}),
            "'proxy-url' must be",
        ),
        (
            json!({"certificate-authority-data": ""}),
            json!({}),
            "UnknownIssuer",
        ),
        (
            json!({"certificate-authority-data": "AAAA"}),
            json!({}),
            "no PEM certificate",
        ),
        (
            json!({"tls-server-name": "example.com"}),
            json!({}),
            "not valid for name",
        ),
        (json!({}), json!({"token": "hunter2\nb"}), "line break"),
        (
            json!({}),
            json!({"client-key-data": "hunter2!"}),
            "not base64",
        ),
        (json!({}), exec("echo hunter2"), "printed no ExecCredential"),
        (
            json!({}),
            exec("echo hunter2; false"),
            "the program 'sh' failed",
        ),
    ] {
        let text = kubeconfig(&SHARED, cluster, user)?;
        let said = complaint(&world, &text, &[("NO_PROXY", "127.0.0.1,")])?;
        assert!(
            said.contains(expected) && !said.contains("hunter2"),
            "{text}: {said}"
        );
        assert_eq!(said.is_empty(), expected.is_empty(), "{text}: {said}");
    }
    assert!(socks.connections() > 0 && http.connections() > 0);

    let from_environment = Proxy::http()?;
    let named =
        json!({"server": url.replace("127.0.0.1", Proxy::HOST), "tls-server-name": "127.0.0.1"});
    let environment = [
        ("HTTPS_PROXY", &*from_environment.url()),
        ("NO_PROXY", "*.example.com,10.0.0.1:80,"),
    ];
    assert_eq!(
        complaint(
            &world,
            &kubeconfig(&SHARED, named, json!({}))?,
            &environment
        )?,
        ""
    );
    assert!(from_environment.connections() > 0);

    let bare = kubeconfig(&SHARED, json!({"server": &url[8..]}), json!({}))?;
    world.apply(&secret_of("remote", "value", &bare))?;
    world.kustomize("app", "kubeConfig: {secretRef: {name: remote}}")?;
    world
        .fails("ks/app", "ReconciliationFailed", "'server' must be")
        .map(drop)
}

#[test]
fn a_program_is_run_again_once_its_token_is_refused() -> Result<()> {
    let world = World::with_flags(&["--insecure-kubeconfig-exec"])?;
    world.run("create serviceaccount robot")?;
    world.run("create rolebinding robot --clusterrole=cluster-admin --serviceaccount=$NS:robot")?;
    let (answer, runs) = (
        world.dir.path().join("answer"),
        world.dir.path().join("runs"),
    );
    let issue =
        |token: &str| std::fs::write(&answer, json!({"status": {"token": token}}).to_string());
    let count = || anyhow::Ok(std::fs::read(&runs)?.len());
    issue(world.run("create token robot")?.trim())?;
    let user = exec(&format!(
        "echo >>'{}'; cat '{}'",
        runs.display(),
        answer.display()
    ));
    world.apply(&secret_of(
        "remote",
        "value",
        &kubeconfig(&SHARED, json!({}), user)?,
    ))?;
    world.deploy(
        &config_map("a", "1"),
        "kubeConfig: {secretRef: {name: remote}}",
    )?;
    world.update(&config_map("a", "2"))?;
    assert_eq!(count()?, 1);

    issue(SHARED.endpoint().1)?;
    world.run("delete serviceaccount robot")?;
    // The server remembers a token for some seconds.
    eventually(|| {
        world.update(&config_map("a", &format!("v{}", unique())))?;
        anyhow::ensure!(count()? > 1, "the first token is still in use");
        Ok(())
    })?;
    assert_eq!(count()?, 2);
    Ok(())
}

#[test]
fn a_self_signed_server_on_p521_takes_a_client_certificate_of_version_1() -> Result<()> {
    let pki = Pki::new()?;
    let authority = "-addext basicConstraints=critical,CA:TRUE";
    pki.issue(
        "server",
        "P-521",
        &format!("{authority} -addext subjectAltName=DNS:api.example.com"),
    )?;
    pki.issue("ca", "P-256", authority)?;
    pki.issue_version_1("client", "P-521", "ca")?;
    let file = |name| pki.path(name).display().to_string();
    let flags = [
        format!(
            "--tls-sni-cert-key={},{}",
            file("server.crt"),
            file("server.key")
        ),
        format!("--client-ca-file={}", file("ca.crt")),
    ];
    let mut world = World::alone(|dir| {
        let plane = ControlPlane::bare(dir, &[&flags[0], &flags[1]])?;
        plane.install_flux_crds().map(|()| plane)
    })?;
    world.run("create clusterrolebinding client --clusterrole=cluster-admin --user=client")?;
    let inline = |name| wrapped(&pki.path(name));
    let cluster = json!({"certificate-authority-data": inline("server.crt")?, "tls-server-name": "api.example.com"});
    let user = json!({"token": "", "client-certificate-data": inline("client.crt")?, "client-key-data": inline("client.key")?});
    let text = kubeconfig(world.cluster(), cluster.clone(), user)?;

    let own = world.dir.path().join("own-kubeconfig");
    std::fs::write(&own, &text)?;
    world.weir = Some(Weir::start(&own, &world.dir.path().join("weir"), |_| ())?);
    world.apply(&secret_of("remote", "value", &text))?;
    world.deploy(
        &config_map("a", "1"),
        "kubeConfig: {secretRef: {name: remote}}",
    )?;
    assert_eq!(world.config_maps()?, "a=1");

    let issued = json!({"clientCertificateData": pki.read("client.crt")?, "clientKeyData": pki.read("client.key")?});
    std::fs::write(pki.path("answer"), json!({"status": issued}).to_string())?;
    let by_program = exec(&format!("cat '{}'", file("answer")));
    let by_file = json!({"token": "", "client-certificate": file("client.crt"), "client-key": file("client.key")});
    for user in [by_program, by_file] {
        let text = kubeconfig(world.cluster(), cluster.clone(), user)?;
        assert_eq!(complaint(&world, &text, &[])?, "");
    }
    Ok(())
}
