//! Who asks a key service: an entry of the decryption Secret, or else the build's identity.

use serde_json::Value;
use weir_auth::secret::word;
use weir_auth::{GoogleKey, SecretData, fault};

use super::{Key, KeyRing, VAULT_TOKEN};
use crate::identity::Who;
use crate::text::document;
use crate::{Identity, Result, aws, environment, google};

impl KeyRing {
    /// An entry that is there decides, even if it is empty or of no use.
    pub(super) fn identity_for(&self, key: &Key) -> Result<Identity> {
        let name = match key {
            Key::Aws { .. } => "sops.aws-kms",
            Key::Google(_) => "sops.gcp-kms",
            Key::Azure(_) => "sops.azure-kv",
            Key::Vault(_) => VAULT_TOKEN,
        };
        let Some(entry) = self.secret.get(name) else {
            return match key {
                Key::Aws { profile, .. }
                    if self.clouds.environment.is_user && !profile.is_empty() =>
                {
                    Ok(self.clouds.identity(Who::Profile(profile.clone())))
                }
                _ => self.identity.clone(),
            };
        };
        let identity = self.read(key, entry);
        identity.map_err(|error| error.context(format_args!("'{name}' of the decryption Secret")))
    }

    fn read(&self, key: &Key, entry: &[u8]) -> Result<Identity> {
        let who = match key {
            Key::Aws { .. } => Who::AwsKeys(aws_keys(&entries(entry)?)?),
            Key::Google(_) => Who::GoogleKey(GoogleKey::parse(entry, google::SCOPES)?),
            Key::Azure(_) => {
                let app = entra_app(entries(entry)?);
                let has_proof = ["clientSecret", "clientCertificate"]
                    .iter()
                    .any(|it| app.contains_key(*it));
                match word(&app, "clientId").filter(|_| !has_proof) {
                    Some(client) => return self.identity.clone()?.managed(&client),
                    None => Who::EntraApp(app),
                }
            }
            Key::Vault(_) => match environment::token(entry) {
                token if token.is_empty() => return Err(fault!(InvalidCredentials, "it is empty")),
                token => Who::VaultToken {
                    token,
                    servers: self.vault_servers.clone(),
                },
            },
        };
        Ok(self.clouds.identity(who))
    }
}

/// The fields of a document, as if they were the entries of a Secret.
fn entries(entry: &[u8]) -> Result<SecretData> {
    let Value::Object(fields) = document(entry)? else {
        return Err(fault!(InvalidCredentials, "it is not a mapping"));
    };
    let fields = fields.into_iter().filter_map(|(key, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((key, text.into())),
        other => Some((key, other.to_string().into())),
    });
    Ok(fields.collect())
}

fn aws_keys(fields: &SecretData) -> Result<aws::Keys> {
    let required =
        |key| word(fields, key).ok_or_else(|| fault!(InvalidCredentials, "it has no '{key}'"));
    Ok(aws::Keys {
        id: required("aws_access_key_id")?,
        secret: required("aws_secret_access_key")?,
        session_token: word(fields, "aws_session_token"),
    })
}

/// `az ad sp create-for-rbac` prints other names.
fn entra_app(mut fields: SecretData) -> SecretData {
    for (printed, own) in [
        ("tenant", "tenantId"),
        ("appId", "clientId"),
        ("password", "clientSecret"),
    ] {
        if let Some(value) = fields.remove(printed) {
            fields.entry(own.into()).or_insert(value);
        }
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::testing::own;
    use crate::{Account, WrappedKey};

    fn chosen(service: &str, name: &str, entry: &[u8], is_tenant: bool) -> String {
        let own = own(&[]);
        let identity = match is_tenant {
            true => own.clouds.account(Account::new("team", "default", "1", [])),
            false => own.clone(),
        };
        let secret = [(name.into(), entry.into())].into();
        let ring = KeyRing::new(own.clouds, secret, Ok(identity), Ok(Default::default()));
        let key = WrappedKey::new(service, |_| None, []).unwrap().key;
        ring.identity_for(&key)
            .map_or_else(|it| it.to_string(), |it| it.to_string())
    }

    #[test]
    fn an_entry_serves_its_own_service_and_never_gives_way_to_an_identity() {
        let keys = "aws_access_key_id: a\r\naws_secret_access_key: b\r\n";
        let printed = "\u{feff}{\"tenant\": \"t\",\r\n\t\"appId\": \"a\", \"password\": \"p\"}";
        let utf16 = Vec::from_iter(printed.encode_utf16().flat_map(u16::to_le_bytes));
        let federated = br#"{"type": "external_account", "credential_source": {"file": "/token"}}"#;
        for (service, name, entry, is_tenant, expected) in [
            (
                "kms",
                "sops.aws-kms",
                keys.as_bytes(),
                false,
                "the Secret's access key",
            ),
            (
                "gcp_kms",
                "sops.aws-kms",
                keys.as_bytes(),
                false,
                "weir's own identity",
            ),
            ("kms", "sops.aws-kms", b"", false, "it is not a mapping"),
            (
                "kms",
                "sops.aws-kms",
                b"aws_access_key_id: a",
                false,
                "no 'aws_secret_access_key'",
            ),
            ("hc_vault", "sops.vault-token", b"\n", false, "it is empty"),
            (
                "gcp_kms",
                "sops.gcp-kms",
                federated,
                false,
                "must have the type 'service_account'",
            ),
            (
                "azure_kv",
                "sops.azure-kv",
                &utf16,
                true,
                "the Secret's application",
            ),
            (
                "azure_kv",
                "sops.azure-kv",
                b"clientId: a",
                false,
                "the node's managed identity",
            ),
            (
                "azure_kv",
                "sops.azure-kv",
                b"clientId: a",
                true,
                "'team/default' may not use",
            ),
        ] {
            let found = chosen(service, name, entry, is_tenant);
            assert!(found.contains(expected), "{found}");
        }
    }
}
