//! A client from a tenant's kubeconfig, which must not reach weir's own files or programs.

use kube::Client;
use kube::config::{AuthInfo, Kubeconfig};
use weir_apply::ClientError;
use weir_source::SecretData;

use crate::{Settings, blocking};

/// Why a kubeconfig is of no use. None quotes it, since it holds credentials.
#[derive(Debug, thiserror::Error)]
pub enum KubeconfigError {
    /// The Secret lacks the entry.
    #[error("does not contain a '{0}' key with a kubeconfig")]
    NoEntry(String),
    /// It does not parse.
    #[error("does not hold a kubeconfig in YAML or JSON")]
    Syntax,
    /// It has no other credential.
    #[error("signs in by running a program, which needs --insecure-kubeconfig-exec")]
    Exec,
    /// It has no other credential.
    #[error("signs in through an auth-provider, which is not supported")]
    AuthProvider,
    /// The context, the cluster or a credential is missing or malformed.
    #[error("cannot be used: {0}")]
    Unusable(ClientError),
}

pub(crate) async fn client(
    secret: &SecretData,
    key: Option<&str>,
    settings: &Settings,
) -> Result<Client, KubeconfigError> {
    let entry = match key {
        Some(key) => secret.get(key),
        None => secret.get("value").or_else(|| secret.get("value.yaml")),
    };
    let entry = entry.ok_or_else(|| KubeconfigError::NoEntry(key.unwrap_or("value").to_owned()))?;
    let text = weir_yaml::decode(entry, Default::default()).map_err(|_| KubeconfigError::Syntax)?;
    let mut kubeconfig = Kubeconfig::from_yaml(&text).map_err(|_| KubeconfigError::Syntax)?;
    for cluster in kubeconfig
        .clusters
        .iter_mut()
        .filter_map(|named| named.cluster.as_mut())
    {
        cluster.certificate_authority = None;
        cluster
            .insecure_skip_tls_verify
            .take_if(|_| !settings.kubeconfig_insecure_tls);
    }
    let mut config =
        weir_apply::client_config(kubeconfig, None).map_err(KubeconfigError::Unusable)?;
    config.auth_info = inline_credentials(config.auth_info, settings)?;
    // This may run a program.
    let builder = blocking(|| weir_apply::client_builder(config)).await;
    Ok(builder.map_err(KubeconfigError::Unusable)?.build())
}

fn inline_credentials(user: AuthInfo, settings: &Settings) -> Result<AuthInfo, KubeconfigError> {
    let has_inline =
        user.token.is_some() || user.password.is_some() || user.client_key_data.is_some();
    if !has_inline && user.exec.is_some() && !settings.kubeconfig_exec {
        return Err(KubeconfigError::Exec);
    }
    if !has_inline && user.auth_provider.is_some() {
        return Err(KubeconfigError::AuthProvider);
    }
    Ok(AuthInfo {
        username: user.username,
        password: user.password,
        token: user.token,
        client_certificate_data: user.client_certificate_data,
        client_key_data: user.client_key_data,
        exec: user.exec.filter(|_| settings.kubeconfig_exec),
        ..AuthInfo::default()
    })
}
