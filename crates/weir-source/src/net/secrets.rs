//! Flux's rules for the Secrets of registries and Helm repositories.

use weir_auth::secret::{entry, line, word};
use weir_auth::{Login, Tls};

use crate::error::fault;
use crate::{Result, SecretData};

/// The files of a `certSecretRef`. Without one, a Helm repository's `secretRef` may hold them.
pub(crate) fn tls(
    cert_secret: Option<&SecretData>,
    helm_secret: Option<&SecretData>,
) -> Result<Tls> {
    let Some(secret) = cert_secret.or(helm_secret) else {
        return Ok(Tls::default());
    };
    let mut tls = Tls::from_secret(secret);
    let file = |key| entry(secret, key).map(Vec::from);
    tls.certificate = tls.certificate.or_else(|| file("certFile"));
    tls.key = tls.key.or_else(|| file("keyFile"));
    match cert_secret.is_some() && tls == Tls::default() {
        true => Err(fault!(
            InvalidCredentials,
            "the Secret of certSecretRef has none of 'ca.crt', 'tls.crt' and 'tls.key'"
        )),
        false => Ok(tls),
    }
}

/// The `username` and `password` of a Helm repository's `secretRef`.
pub(crate) fn password(secret: &SecretData) -> Result<Option<Login>> {
    match (word(secret, "username"), line(secret, "password")) {
        (None, None) => Ok(None),
        (Some(username), Some(password)) => Ok(Some(Login::Password {
            username: username.into(),
            password,
        })),
        _ => Err(fault!(
            InvalidCredentials,
            "'username' and 'password' are needed together"
        )),
    }
}
