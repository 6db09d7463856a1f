//! Decrypting an object after the build. Its nodes keep their places in the files.

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_yaml::{Kind, Node, Tag};

use crate::cipher::{Cipher, Plain};
use crate::format::json;
use crate::metadata::Metadata;
use crate::tree::Value;
use crate::{Error, Format, Keys, Problem};

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/decrypt";

impl Keys {
    /// The decrypted object, or `None` if there is nothing to decrypt.
    ///
    /// An object with `sops.mac` is decrypted whole. In any other Secret, each value of `data` that
    /// is a SOPS document is decrypted, into the format that its key suggests. The annotation
    /// `kustomize.toolkit.fluxcd.io/decrypt: disabled` turns both off.
    pub fn decrypt_object(&self, object: &Node) -> Result<Option<Node>, Error> {
        let switch = object.lookup(&["metadata", "annotations", SWITCH]);
        if switch.is_some_and(|switch| switch.text().eq_ignore_ascii_case("disabled")) {
            return Ok(None);
        }
        if object
            .lookup(&["sops", "mac"])
            .is_some_and(|mac| !mac.is_void())
        {
            return self.decrypt_whole(object.clone()).map(Some);
        }
        match object.get("kind").and_then(Node::as_str) {
            Some("Secret") => self.decrypt_data(object),
            _ => Ok(None),
        }
    }

    fn decrypt_whole(&self, mut object: Node) -> Result<Node, Error> {
        let section = object.remove("sops").ok_or(Problem::Metadata)?;
        let cipher = Metadata::new(&Value::from_node(&section)).open(self);
        let cipher = cipher.map_err(|problem| problem.at(section.at))?;
        decrypt(&mut object, &cipher, &mut Vec::new())?;
        Ok(object)
    }

    fn decrypt_data(&self, secret: &Node) -> Result<Option<Node>, Error> {
        let Some(data) = secret.get("data") else {
            return Ok(None);
        };
        let mut changed = None;
        for (index, entry) in data.entries().iter().enumerate() {
            let (key, at) = (entry.key.text().as_str(), entry.value.at);
            let encoded = entry.value.text().replace(['\r', '\n'], "");
            let content = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            let plain = self.convert(&content, &Format::DISTINCT, Format::of_file(key));
            let in_field =
                |error: Error| Problem::InField(format!("{key:.253}"), error.problem.into()).at(at);
            if let Some(plain) = plain.map_err(in_field)?
                && let Some(entries) = changed.get_or_insert_with(|| data.clone()).entries_mut()
            {
                entries[index].value = Node::string(BASE64_STANDARD.encode(plain)).located(at);
            }
        }
        Ok(changed.map(|data| {
            let mut secret = secret.clone();
            secret.insert("data", data);
            secret
        }))
    }
}

/// Returns whether the node is data. If not, it was a comment, and has no place in an object.
fn decrypt(node: &mut Node, cipher: &Cipher, path: &mut Vec<String>) -> Result<bool, Error> {
    if let Some(entries) = node.entries_mut() {
        for mut entry in std::mem::take(entries) {
            path.push(entry.key.text().to_string());
            if decrypt(&mut entry.value, cipher, path)? {
                entries.push(entry);
            }
            path.pop();
        }
    } else if let Some(items) = node.items_mut() {
        for mut item in std::mem::take(items) {
            if decrypt(&mut item, cipher, path)? {
                items.push(item);
            }
        }
    } else if node.kind() == Kind::Scalar && !node.is_null() {
        let plain = cipher.scalar(node.as_str(), path);
        match plain.map_err(|problem| problem.at(node.at))? {
            Some(Plain::Value(value)) => {
                *node = to_node(&value)
                    .map_err(|problem| problem.at(node.at))?
                    .located(node.at);
            }
            Some(Plain::Comment(_)) => return Ok(false),
            None => {}
        }
    }
    Ok(true)
}

fn to_node(value: &Value) -> Result<Node, Problem> {
    let text = || String::from_utf8_lossy(&value.to_text()).into_owned();
    Ok(match value {
        Value::Bool(_) => Node::scalar(text(), Tag::Bool),
        Value::Int(_) => Node::scalar(text(), Tag::Int),
        Value::Float(number) => {
            let text = json::float(*number)?;
            let whole = text.parse::<i64>().is_ok();
            Node::scalar(text, if whole { Tag::Int } else { Tag::Float })
        }
        _ => Node::string(text()),
    })
}
