//! What a kubeconfig says, read as kubectl reads it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, Kubeconfig, KubeconfigError};
use secrecy::{ExposeSecret, SecretString};
use url::Url;
use weir_net::Proxy;

use super::ClientError;

/// The settings of `context`, or of the current one. It reads no file but a cluster's authority,
/// and runs nothing.
///
/// kube's own loader takes an empty field for a value, and fails on forms of `NO_PROXY` that it
/// does not know.
pub fn client_config(kubeconfig: Kubeconfig, context: Option<&str>) -> Result<Config, ClientError> {
    let name = context.or(kubeconfig.current_context.as_deref());
    let name = name.ok_or(KubeconfigError::CurrentContextNotSet)?;
    let context = kubeconfig.contexts.into_iter().find(|its| its.name == name);
    let context = (context.and_then(|named| named.context))
        .ok_or_else(|| KubeconfigError::LoadContext(name.to_owned()))?;
    let cluster = (kubeconfig.clusters.into_iter()).find(|its| its.name == context.cluster);
    let cluster = (cluster.and_then(|named| named.cluster).map(tidy_cluster))
        .ok_or(KubeconfigError::LoadClusterOfContext(context.cluster))?;
    let mut users = kubeconfig.auth_infos.into_iter();
    let user = users.find(|its| Some(&its.name) == context.user.as_ref());

    let server = cluster.server.as_deref().unwrap_or_default();
    let (uri, url) = server_address(server).ok_or(ClientError::Server)?;
    let mut config = Config::new(uri);
    let proxy = match &cluster.proxy_url {
        Some(text) => Some(Proxy::parse(text).ok_or(ClientError::Proxy)?),
        None => Proxy::from_env(&url),
    };
    let proxy = proxy.map(|proxy| proxy.url().as_str().parse());
    config.proxy_url = proxy.transpose().map_err(|_| ClientError::Proxy)?;

    let loaded = ExecAuthCluster::try_from(&cluster)?;
    config.root_cert = loaded.certificate_authority_data.as_deref().map(|pem| {
        let certificates = weir_net::certificates(pem);
        certificates.iter().map(|der| der.to_vec()).collect()
    });
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = tidy_user(user.and_then(|named| named.auth_info).unwrap_or_default());
    if let Some(exec) = &mut config.auth_info.exec {
        exec.cluster = exec.provide_cluster_info.then_some(loaded);
    }
    if let Some(namespace) = set(context.namespace) {
        config.default_namespace = namespace;
    }
    Ok(config)
}

fn server_address(text: &str) -> Option<(Uri, Url)> {
    let (uri, url) = (text.parse::<Uri>().ok()?, Url::parse(text).ok()?);
    let is_whole = matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some();
    is_whole.then_some((uri, url))
}

fn tidy_cluster(cluster: Cluster) -> Cluster {
    Cluster {
        certificate_authority: set(cluster.certificate_authority),
        certificate_authority_data: cluster
            .certificate_authority_data
            .as_deref()
            .and_then(unwrap),
        proxy_url: set(cluster.proxy_url),
        tls_server_name: set(cluster.tls_server_name),
        ..cluster
    }
}

fn tidy_user(user: AuthInfo) -> AuthInfo {
    let username = set(user.username);
    let secret = |field: Option<SecretString>, tidy: fn(&str) -> Option<String>| {
        tidy(field?.expose_secret()).map(SecretString::from)
    };
    AuthInfo {
        password: user.password.filter(|_| username.is_some()),
        username,
        token: secret(user.token, |token| set(Some(token.trim().to_owned()))),
        token_file: set(user.token_file),
        client_certificate: set(user.client_certificate),
        client_certificate_data: user.client_certificate_data.as_deref().and_then(unwrap),
        client_key: set(user.client_key),
        client_key_data: secret(user.client_key_data, unwrap),
        impersonate: set(user.impersonate),
        impersonate_uid: set(user.impersonate_uid),
        ..user
    }
}

/// To Go, an empty field is one that is not there.
fn set(field: Option<String>) -> Option<String> {
    field.filter(|text| !text.is_empty())
}

/// Base64 on one line, however it was wrapped or folded.
fn unwrap(base64: &str) -> Option<String> {
    set(Some(base64.split_ascii_whitespace().collect()))
}

/// The content of the field `name` of a user: its `-data` form, or else its file.
pub(super) fn content(
    name: &'static str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>, ClientError> {
    let content = match (data, file) {
        (Some(data), _) => (BASE64_STANDARD.decode(data)).map_err(|_| ClientError::Base64(name)),
        (None, Some(file)) => std::fs::read(file).map_err(|error| ClientError::File(name, error)),
        (None, None) => return Ok(None),
    };
    content.map(Some)
}
