//! Azure Key Vault.

use serde_json::json;
use url::Url;
use weir_auth::fault;

use super::{Cloud, token};
use crate::keys::plaintext;
use crate::logins::{foreign, origin};
use crate::text::{self, below, https_host};
use crate::{Identity, Result, call};

/// An empty `version` is the latest.
pub(crate) async fn decrypt(
    identity: &Identity,
    vault: &str,
    name: &str,
    version: &str,
    ciphertext: &str,
) -> Result<Vec<u8>> {
    let vault = Url::parse(vault).map_err(|_| fault!(InvalidData, "'vault_url' is not a URL"))?;
    let cloud = Cloud::of(identity.environment())?;
    // The scope follows from the domain, so no server has a say in which token it gets.
    let scope = https_host(&vault).and_then(|host| cloud.vault_scope(host));
    let scope = scope.ok_or_else(|| foreign(&origin(&vault), "Azure Key Vault over HTTPS"))?;
    let version = Some(version).filter(|it| !it.is_empty());
    let path = ["keys", name].into_iter().chain(version).chain(["decrypt"]);
    let mut url = below(&text::url(&origin(&vault))?, path)?;
    url.set_query(Some("api-version=7.4"));
    let input = json!({"alg": "RSA-OAEP-256", "value": ciphertext});
    let request =
        |token: &String| call::bearing(call::post(&identity.client()?, url.clone(), &input), token);
    let answer = call::ask_with(|| token(identity, &scope), request)
        .await?
        .json();
    let permission = "the key permission decrypt, as in the role Key Vault Crypto User";
    plaintext(&answer.map_err(call::needs(permission))?, "/value")
}
