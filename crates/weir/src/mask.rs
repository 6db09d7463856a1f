//! Hides what SOPS encrypted, as `flux build` does.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use weir_yaml::Node;

const MASK: &str = "**SOPS**";
/// A pull secret must stay JSON to be valid.
const JSON_MASK: &str = r#"{"mask":"**SOPS**"}"#;

/// Masks the values of a Secret that is encrypted whole, and otherwise those that are encrypted files.
pub(crate) fn encrypted_values(object: &mut Node) {
    let text = |path: &[&str]| {
        object
            .lookup(path)
            .and_then(Node::as_str)
            .unwrap_or_default()
    };
    if text(&["kind"]) != "Secret" {
        return;
    }
    let is_whole = text(&["sops", "mac"]).starts_with("ENC[");
    let mask = if is_whole && text(&["type"]) == "kubernetes.io/dockerconfigjson" {
        JSON_MASK
    } else {
        MASK
    };
    if is_whole {
        object.remove("sops");
    }
    for (section, is_encoded) in [("data", true), ("stringData", false)] {
        for entry in object
            .get_mut(section)
            .and_then(Node::entries_mut)
            .into_iter()
            .flatten()
        {
            let written = entry.value.text();
            let decoded = is_encoded.then(|| {
                BASE64_STANDARD
                    .decode(written.replace('\n', ""))
                    .unwrap_or_default()
            });
            let content = decoded
                .as_deref()
                .map_or(written.as_str().into(), String::from_utf8_lossy);
            if is_whole || content.contains("sops") && content.contains("ENC[") {
                entry.value = Node::string(if is_encoded || !is_whole {
                    BASE64_STANDARD.encode(mask)
                } else {
                    mask.to_owned()
                });
            }
        }
    }
}
