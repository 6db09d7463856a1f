//! Key Management Service.

use std::collections::BTreeMap;

use serde_json::json;
use weir_auth::fault;

use super::{Operation, address};
use crate::keys::plaintext;
use crate::{Identity, Result, call};

pub(crate) async fn decrypt(
    identity: &Identity,
    arn: &str,
    role: Option<&str>,
    context: &BTreeMap<String, String>,
    ciphertext: &str,
) -> Result<Vec<u8>> {
    let (region, _) = address::parse_arn(arn, "kms")
        .ok_or_else(|| fault!(InvalidData, "that is not the ARN of a key"))?;
    let operation = Operation {
        service: "kms",
        region,
        target: "TrentService.Decrypt",
        role,
    };
    let mut input = json!({"KeyId": arn, "CiphertextBlob": ciphertext});
    if !context.is_empty() {
        input["EncryptionContext"] = json!(context);
    }
    let answer = operation.call(identity, &input).await?.json();
    let permission = match role {
        Some(role) => format!("kms:Decrypt for the role '{role:.120}'"),
        None => "kms:Decrypt".into(),
    };
    plaintext(&answer.map_err(call::needs(permission))?, "/Plaintext")
}
