//! What `helm repo add`, `helm registry login` and `docker login` have stored.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use weir_engine::Remotes;
use weir_source::SecretData;

const DOCKER_HUB: &str = "https://index.docker.io/v1/";

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
}

/// `name` in Helm's folder of settings, unless the variable `own` names another file.
fn helm_file(own: &str, name: &str) -> Option<PathBuf> {
    let usual = if cfg!(target_os = "macos") {
        "Library/Preferences"
    } else {
        ".config"
    };
    let shared = variable("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(usual)));
    let folder = variable("HELM_CONFIG_HOME").or(shared.map(|folder| folder.join("helm")));
    variable(own).or(folder.map(|folder| folder.join(name)))
}

/// The data in a file of YAML or JSON, which is null if there is no file.
fn settings(path: Option<&Path>) -> Result<Value> {
    let Some(path) = path.filter(|path| path.exists()) else {
        return Ok(Value::Null);
    };
    let read = || {
        let bytes = std::fs::read(path)?;
        let text = weir_yaml::decode(&bytes, Default::default())?;
        let as_yaml = |_| Ok(weir_yaml::parse_first(&text, &Default::default())?.to_json());
        serde_json::from_str(&text).or_else::<anyhow::Error, _>(as_yaml)
    };
    read().with_context(|| format!("cannot read `{}`", path.display()))
}

/// The entry of a repository that was added under `name`.
pub(super) fn repository(name: &str) -> Result<Option<Value>> {
    find_repository(|entry| entry["name"] == name)
}

fn find_repository(is_meant: impl Fn(&Value) -> bool) -> Result<Option<Value>> {
    let all = settings(helm_file("HELM_REPOSITORY_CONFIG", "repositories.yaml").as_deref())?;
    let mut entries = all["repositories"].as_array().into_iter().flatten();
    Ok(entries.find(|entry| is_meant(entry)).cloned())
}

/// The login for a registry, or for the Helm repository that was added with this very URL.
pub(crate) fn any(url: &str) -> Result<Option<SecretData>> {
    if url.starts_with("oci://") {
        return registry(url);
    }
    let entry = find_repository(|entry| {
        entry["url"]
            .as_str()
            .is_some_and(|own| own.trim_end_matches('/') == url.trim_end_matches('/'))
    })?;
    let field = |key: &str| {
        let text = entry.as_ref()?[key]
            .as_str()
            .filter(|text| !text.is_empty())?;
        Some((key.to_owned(), text.to_owned().into()))
    };
    Ok(field("username")
        .zip(field("password"))
        .map(|(user, password)| [user, password].into()))
}

/// For builds on the command line, whose charts may lie in the user's registries.
pub(crate) fn remotes(limits: weir_source::Limits) -> Remotes {
    Remotes::for_user(limits)
        .with_registry_login(|url| registry(url).map_err(|error| format!("{error:#}").into()))
}

/// Helm's login for the registry of an `oci://` URL, or else Docker's, as a `.dockerconfigjson`.
pub(super) fn registry(url: &str) -> Result<Option<SecretData>> {
    let Some(host) = url
        .strip_prefix("oci://")
        .and_then(|rest| rest.split('/').next())
    else {
        return Ok(None);
    };
    let server = if matches!(host, "docker.io" | "registry-1.docker.io") {
        DOCKER_HUB
    } else {
        host
    };
    let docker = variable("DOCKER_CONFIG").or_else(|| Some(std::env::home_dir()?.join(".docker")));
    for path in [
        helm_file("HELM_REGISTRY_CONFIG", "registry/config.json"),
        docker.map(|folder| folder.join("config.json")),
    ] {
        let config = settings(path.as_deref())?;
        let names_host = |key: &str| {
            key == server
                || key
                    .rsplit("://")
                    .next()
                    .and_then(|rest| rest.split('/').next())
                    == Some(host)
        };
        let helper = config["credHelpers"][server]
            .as_str()
            .or(config["credsStore"].as_str());
        let login = match helper.filter(|name| !name.is_empty()) {
            Some(helper) => ask_helper(helper, server)?,
            None => config["auths"]
                .as_object()
                .into_iter()
                .flatten()
                .find(|(key, _)| names_host(key))
                .map(|(_, login)| login.clone()),
        };
        if let Some(login) = login {
            return Ok(Some(
                [(
                    ".dockerconfigjson".to_owned(),
                    json!({"auths": {host: login}}).to_string().into(),
                )]
                .into(),
            ));
        }
    }
    Ok(None)
}

/// The user's settings name this program, and only it can open the store. It fails if it has no login.
fn ask_helper(name: &str, server: &str) -> Result<Option<Value>> {
    let program = format!("docker-credential-{name}");
    let ask = || {
        let mut child = Command::new(&program)
            .arg("get")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        // A helper that needs no input may have ended already.
        let _ = child
            .stdin
            .take()
            .map(|mut input| input.write_all(server.as_bytes()));
        child.wait_with_output()
    };
    let output = ask()
        .with_context(|| format!("cannot run `{program}`, which holds the logins to registries"))?;
    let found = serde_json::from_slice::<Value>(&output.stdout)
        .ok()
        .filter(|_| output.status.success());
    Ok(found.map(|found| match &found["Username"] {
        user if user == "<token>" => json!({"identitytoken": found["Secret"]}),
        user => json!({"username": user, "password": found["Secret"]}),
    }))
}
