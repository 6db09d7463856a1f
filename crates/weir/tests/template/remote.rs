//! Charts in repositories and registries.

use std::os::unix::fs::PermissionsExt;

use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::net::{Front, Gate};
use weir_e2e::registry::Registry;

use crate::{CHART, agree, home, run, write};

/// A repository and a registry that both have `app`, at three versions.
pub(crate) fn servers() -> (HelmRepo, Registry) {
    let (repository, registry) = (HelmRepo::start().unwrap(), Registry::start().unwrap());
    for version in ["1.0.0", "1.1.0+b", "2.0.0-rc.1"] {
        registry
            .push_chart(
                "charts",
                &repository.package("app", version, &CHART[1..]).unwrap(),
            )
            .unwrap();
    }
    repository.index(&[]).unwrap();
    (repository, registry)
}

#[test]
fn the_version_that_helm_picks_is_rendered() {
    let ((repository, registry), home) = (servers(), home(&[]));
    let (url, reference) = (repository.url(), registry.url("charts/app"));
    assert_eq!(
        run(home.path(), "helm", &format!("repo add added {url}")).0,
        0
    );
    for chart in [
        format!("app --repo {url}"),
        format!("app --repo {url} --version ~1.0"),
        format!("app --repo {url} --devel"),
        format!("{}/app-1.0.0.tgz", url.trim_end_matches('/')),
        "added/app --version 1.0.0".to_owned(),
        format!("{reference} --plain-http"),
        format!("{reference}:1.0.0 --plain-http"),
        format!("{reference} --version 1.1.0+b --plain-http"),
    ] {
        agree(home.path(), &format!("template t {chart}"), 0);
    }
    agree(
        home.path(),
        &format!("template t app --repo {url} --version 3"),
        1,
    );
    agree(
        home.path(),
        &format!("template t {reference}:1.0.0 --version 1.1.0 --plain-http"),
        1,
    );
}

#[test]
fn the_users_own_logins_are_used() {
    let (repository, registry) = servers();
    let fronts = [repository.address(), registry.address()]
        .map(|address| Front::http(address, Gate::Basic).unwrap());
    let (host, login) = (
        fronts[1].address(),
        format!(
            "--username {} --password {}",
            Front::USERNAME,
            Front::PASSWORD
        ),
    );
    let from_repository = format!("template t app --repo http://{}", fronts[0].address());
    let from_registry = format!("template t oci://{host}/charts/app --plain-http");

    let helms = home(&[]);
    for arguments in [&from_repository, &from_registry] {
        assert_eq!(run(helms.path(), "weir", arguments).0, 1);
        agree(helms.path(), &format!("{arguments} {login}"), 0);
    }
    assert_eq!(
        run(
            helms.path(),
            "helm",
            &format!("registry login {host} --plain-http {login}")
        )
        .0,
        0
    );
    agree(helms.path(), &from_registry, 0);

    let dockers = home(&[(".docker/config.json", r#"{"credsStore": "test"}"#)]);
    let answer = format!(
        r#"{{"Username": "{}", "Secret": "{}"}}"#,
        Front::USERNAME,
        Front::PASSWORD
    );
    let script =
        format!("#!/bin/sh\nread -r server\n[ \"$server\" = {host} ] && echo '{answer}'\n");
    write(dockers.path(), &[("bin/docker-credential-test", &script)]);
    std::fs::set_permissions(
        dockers.path().join("bin/docker-credential-test"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    agree(dockers.path(), &from_registry, 0);
}
