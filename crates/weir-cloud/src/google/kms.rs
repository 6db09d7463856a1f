//! Cloud Key Management Service.

use serde_json::json;
use weir_auth::fault;

use super::token;
use crate::keys::plaintext;
use crate::text::{self, below, values_of};
use crate::{Identity, Result, call};

pub(crate) async fn decrypt(identity: &Identity, key: &str, ciphertext: &str) -> Result<Vec<u8>> {
    values_of(key, &["projects", "locations", "keyRings", "cryptoKeys"])
        .ok_or_else(|| fault!(InvalidData, "that is not the resource id of a key"))?;
    let api = identity
        .environment()
        .url(&["SOPS_GCP_KMS_ENDPOINT"], "https")?;
    let api = api.map_or_else(|| text::url("https://cloudkms.googleapis.com"), Ok)?;
    let url = below(&api, format!("v1/{key}:decrypt").split('/'))?;
    let (client, input) = (
        identity.client_for(&url)?,
        json!({"ciphertext": ciphertext}),
    );
    let request = |token: &String| call::bearing(call::post(&client, url.clone(), &input), token);
    let answer = call::ask_with(|| token(identity), request).await?.json();
    let permission = "cloudkms.cryptoKeyVersions.useToDecrypt";
    plaintext(&answer.map_err(call::needs(permission))?, "/plaintext")
}
