//! SOPS files that went into a Secret or a ConfigMap as they were.

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_object::Identity;
use weir_yaml::{FileId, Location, Node};

const VALUE_START: &str = "ENC[AES256_GCM,data:";
const SWITCH: &str = "kustomize.toolkit.fluxcd.io/decrypt";

/// Ciphertext that would be applied in place of a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ciphertext {
    /// Where it was written.
    pub at: Location,
    /// Whether it is in a Secret. No `decryption` reaches into a ConfigMap.
    pub is_in_secret: bool,
}

impl Ciphertext {
    /// Finds the lines of an encrypted env file in either kind, and a whole file in a Secret. A
    /// ConfigMap may well hold one for its workload to decrypt.
    pub fn find(object: &Node) -> Option<Self> {
        let id = Identity::of(object);
        let is_in_secret = match (id.group, id.kind) {
            ("", "Secret") => true,
            ("", "ConfigMap") => false,
            _ => return None,
        };
        let switch = object.lookup(&["metadata", "annotations", SWITCH]);
        let is_meant = switch.is_some_and(|it| it.text().eq_ignore_ascii_case("disabled"));
        // An object that is encrypted whole is for the apply to refuse, as in Flux.
        if is_meant || object.get("sops").is_some() {
            return None;
        }
        ["data", "stringData"].into_iter().find_map(|section| {
            let entry = object.get(section)?.entries().iter().find(|entry| {
                let is_mac = entry.key.text() == "sops_mac";
                (is_mac || is_in_secret) && {
                    let text = content(&entry.value, is_in_secret && section == "data");
                    text.contains(VALUE_START) && (is_mac || text.contains("sops"))
                }
            })?;
            let at = entry.value.at;
            Some(Self { at, is_in_secret })
        })
    }

    /// The cause and the remedy.
    pub fn message(self) -> &'static str {
        match self.is_in_secret {
            true => {
                "this Secret's data is SOPS encrypted, configuring decryption is required; to apply it as it is, annotate it with `kustomize.toolkit.fluxcd.io/decrypt: disabled`"
            }
            false => {
                "this ConfigMap's data is SOPS encrypted, and a `configMapGenerator`'s files are never decrypted; use a `secretGenerator`"
            }
        }
    }
}

fn content(value: &Node, is_encoded: bool) -> String {
    if !is_encoded {
        return value.text().to_string();
    }
    let bytes = BASE64_STANDARD.decode(value.text().replace(['\r', '\n'], ""));
    weir_yaml::decode(&bytes.unwrap_or_default(), FileId::default())
        .unwrap_or_default()
        .into_owned()
}
