//! What the environment says about proxies and authorities.

use std::process::Command;

use anyhow::Result;
use weir_e2e::git::{Auth, GitServer};
use weir_e2e::net::{Certificates, ClientCertificate, Proxy};
use weir_e2e::{process, tools, weir};

use crate::world::*;

#[test]
fn all_proxy_carries_ssh_and_no_http() -> Result<()> {
    let mut world = World::serving(GitServer::ssh()?, &[])?;
    world.deploy(&config_map("a", "0"), "")?;
    let plain = GitServer::http(Auth::None)?;
    let repo = plain.repo("repo")?;
    let commit = repo.commit("First")?;
    let (socks, http) = (Proxy::socks5()?, Proxy::http()?);
    let restart = |world: &mut World, exempt: &str| {
        world.weir = None;
        world.weir = Some(world.weir_with("weir", |weir| {
            weir.env("ALL_PROXY", socks.url())
                .env("HTTP_PROXY", http.url());
            weir.env("NO_PROXY", exempt);
        })?);
        anyhow::Ok(())
    };
    restart(&mut world, "*.example.com, 127.0.0.0/8,")?;
    world.update(&config_map("a", "1"))?;
    assert_eq!(socks.connections(), 0);
    restart(&mut world, &format!("{}:1,", Proxy::HOST))?;
    world.update(&config_map("a", "2"))?;
    let over_ssh = socks.connections();
    assert!(over_ssh > 0);

    let url = repo.url().replace("127.0.0.1", Proxy::HOST);
    world.patch("gitrepo/repo", &format!("spec: {{url: '{url}'}}"))?;
    world.fetched("repo", &commit)?;
    assert!(http.connections() > 0);
    assert_eq!(socks.connections(), over_ssh);
    Ok(())
}

#[test]
fn each_certificate_variable_replaces_only_its_half_of_the_systems() -> Result<()> {
    let server = GitServer::https(Auth::None, ClientCertificate::Ignored)?;
    let base = server.repo("base")?;
    base.write(
        "kustomization.yaml",
        "configMapGenerator: [{name: fetched}]",
    )?
    .commit("Add")?;
    let dir = tempfile::tempdir()?;
    let (own, other) = (
        &server.secret()["ca.crt"],
        &Certificates::generate()?.authority,
    );
    let overlay = format!("resources: ['{}?ref=main']", base.url());
    for (path, content) in [
        ("app/kustomization.yaml", &overlay),
        ("own/ca-certificates.crt", own),
        ("other/ca-certificates.crt", other),
    ] {
        let path = dir.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap())?;
        std::fs::write(path, content)?;
    }
    let file = |folder| ("SSL_CERT_FILE", format!("{folder}/ca-certificates.crt"));
    let folder = |folder: &str| ("SSL_CERT_DIR", folder.to_owned());
    for (system, variables, is_trusted) in [
        ("own", vec![], true),
        ("own", vec![file("other")], true),
        ("own", vec![folder("other")], true),
        ("own", vec![file("other"), folder("other")], false),
        ("other", vec![file("own")], true),
        ("other", vec![folder("other:own")], true),
        ("other", vec![], false),
    ] {
        let mut build = Command::new(tools::path("bwrap")?);
        let mounts = format!("--unshare-user --dev-bind / / --bind {system} /etc/ssl/certs");
        build.current_dir(&dir).args(mounts.split(' '));
        build.env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR");
        build.envs(variables.clone()).arg(weir::binary()?);
        let output = process::output(build.args(["build", "app"]), b"")?;
        let said = String::from_utf8([output.stdout, output.stderr].concat())?;
        let expected = if is_trusted {
            "name: fetched"
        } else {
            "invalid peer certificate"
        };
        assert!(said.contains(expected), "{system} {variables:?}: {said}");
    }
    Ok(())
}
