//! The suffix that makes a generated object's name follow its content.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use weir_yaml::{Kind, Node, Quoting};

use super::pass::Pass;
use crate::fault::Result;

/// Hexadecimal digits, with those that could spell words swapped for consonants.
const ALPHABET: &[u8; 16] = b"gh2k456789mbcdtf";

pub(crate) fn run(pass: &mut Pass<'_>) -> Result<()> {
    for resource in pass
        .resources
        .iter_mut()
        .filter(|resource| resource.past.needs_hash && !resource.is_patch_only())
    {
        let digest = Sha256::digest(go_json(content(&resource.node)?, false));
        let digits = digest[..5].iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let suffix: String = digits
            .map(|digit| char::from(ALPHABET[usize::from(digit)]))
            .collect();
        resource.remember_name(pass.types, &pass.files.meter)?;
        resource.set_name(&format!("{}-{suffix}", resource.id().name), resource.at);
    }
    Ok(())
}

/// What is hashed. kustomize means to include the name, but always finds it empty.
fn content(object: &Node) -> Result<Value> {
    let field = |key| -> Result<Value> {
        Ok(match object.get(key) {
            Some(value) if value.kind() != Kind::Scalar => {
                value.normalize(Quoting::Kept)?.to_json()
            }
            value => value.map_or("", |value| value.text()).into(),
        })
    };
    let (mut content, optional) = match weir_object::Identity::of(object).kind {
        "ConfigMap" => (
            json!({"kind": "ConfigMap", "name": "", "data": field("data")?}),
            "binaryData",
        ),
        "Secret" => (
            json!({"kind": "Secret", "name": "", "data": field("data")?, "type": field("type")?}),
            "stringData",
        ),
        _ => return Ok(object.to_json()),
    };
    if let more @ Value::Object(_) = field(optional)? {
        content[optional] = more;
    }
    Ok(content)
}

/// JSON as Go writes it: sorted, and with the characters that HTML minds escaped.
pub(super) fn go_json(mut value: Value, indented: bool) -> String {
    value.sort_all_objects();
    let text = if indented {
        format!("{value:#}")
    } else {
        value.to_string()
    };
    let escapes = [
        ('<', "\\u003c"),
        ('>', "\\u003e"),
        ('&', "\\u0026"),
        ('\u{2028}', "\\u2028"),
        ('\u{2029}', "\\u2029"),
    ];
    escapes.into_iter().fold(text, |text, (c, escape)| {
        if text.contains(c) {
            text.replace(c, escape)
        } else {
            text
        }
    })
}
