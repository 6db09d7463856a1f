//! ConfigMap and Secret generators.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use weir_yaml::{Entry, Location, Node, Str, Style, Tag};

use super::pass::{Decryption, Pass};
use crate::config::{Generator, GeneratorOptions};
use crate::fault::{Cause, Result, require};
use crate::meter::NODE_BYTES;
use crate::origin::Origin;
use crate::paths;
use crate::resource::{Past, Resource};
use crate::settings::Text;
use crate::warning::WarningKind;

/// kustomize stops reading an env file, without a word, at a line of this many bytes.
const ENV_LINE_BYTES: usize = 64 << 10;
const BASE64_LINE: usize = 70;

#[derive(Clone, Copy)]
pub(crate) enum Output<'a> {
    ConfigMap,
    /// A Secret of this type.
    Secret(&'a str, Decryption),
}

type Section = BTreeMap<Str, Node>;

pub(crate) fn run<T: Default>(
    pass: &mut Pass<'_>,
    generator: &Generator<T>,
    output: Output<'_>,
    shared: &GeneratorOptions,
    origin: Option<Arc<Origin>>,
) -> Result<()> {
    let (at, types) = (pass.at, pass.types);
    require(!generator.name.is_empty(), at, "a generator needs a `name`")?;
    let mut resource = Resource::new(object(pass, generator, output, shared)?, origin);
    resource.past.generated = true;
    resource.past.needs_hash =
        !generator.options.disable_name_suffix_hash && !shared.disable_name_suffix_hash;
    let files = pass.files;
    let note = |resource: &mut Resource| {
        if files.options.trace {
            resource.note(files, "Generator", at)
        }
    };

    let meter = &pass.files.meter;
    resource.account(meter)?;
    let found = pass.resources.known_as(resource.id(), types);
    let found = pass
        .resources
        .at_most_one(&found, "the generator")
        .map_err(|cause| cause.at(at))?;
    match (found, generator.behavior.as_str()) {
        (Some(slot), behavior @ ("merge" | "replace")) => {
            pass.resources.edit(slot, types, meter, |old| {
                take_over(old, resource, behavior == "merge");
                note(old);
                Ok(())
            })
        }
        (Some(slot), _) => {
            let first = pass.resources.get(slot).map_or(at, |old| old.at);
            Err(Cause::NeedsBehavior(resource.id().to_string())
                .at(at)
                .see("the other is at", first))
        }
        (None, "merge" | "replace") => Err(Cause::NoMatch {
            what: "the generator's `behavior`",
            wanted: resource.id().to_string(),
        }
        .at(at)),
        (None, _) => {
            note(&mut resource);
            pass.resources.push(resource, types)
        }
    }
}

fn object<T: Default>(
    pass: &Pass<'_>,
    generator: &Generator<T>,
    output: Output<'_>,
    shared: &GeneratorOptions,
) -> Result<Node> {
    let at = pass.at;
    let text = |value: &str| Node::string(value).located(at);
    let own = &generator.options;
    let mut metadata = Node::map(vec![Entry::new("name", text(&generator.name))]).located(at);
    if !generator.namespace.is_empty() {
        metadata.insert("namespace", text(&generator.namespace));
    }
    for (key, shared, own) in [
        ("labels", &shared.labels, &own.labels),
        ("annotations", &shared.annotations, &own.annotations),
    ] {
        let pairs = shared.iter().chain(own).map(|(key, value)| {
            let mut value = text(value);
            value.style = Style::SingleQuoted;
            (key.into(), value)
        });
        set_section(&mut metadata, key, pairs.collect());
    }
    let kind = if matches!(output, Output::ConfigMap) {
        "ConfigMap"
    } else {
        "Secret"
    };
    let entries = vec![
        Entry::new("apiVersion", text("v1")),
        Entry::new("kind", text(kind)),
        Entry::new("metadata", metadata),
    ];
    let mut object = Node::map(entries).located(at);

    let (mut data, mut binary) = (Section::new(), Section::new());
    for (key, (bytes, at)) in pairs(pass, generator, output)? {
        match (output, std::str::from_utf8(&bytes)) {
            (Output::ConfigMap, Ok(value)) => data.insert(key, data_value(value, at)),
            (Output::ConfigMap, Err(_)) => binary.insert(key, data_value(&encoded(&bytes), at)),
            (Output::Secret(..), _) => data.insert(key, data_value(&encoded(&bytes), at)),
        };
    }
    set_section(&mut object, "data", data);
    set_section(&mut object, "binaryData", binary);
    if let Output::Secret(secret_type, _) = output {
        object.insert(
            "type",
            text(if secret_type.is_empty() {
                "Opaque"
            } else {
                secret_type
            }),
        );
        object.get_or_insert("data", || Node::map(Vec::new()).located(at));
    }
    if own.immutable || shared.immutable {
        object.insert("immutable", Node::scalar("true", Tag::Bool).located(at));
    }
    Ok(object)
}

fn data_value(text: &str, at: Location) -> Node {
    let mut value = Node::string(text).located(at);
    if text.contains('\n') {
        value.style = Style::Literal;
    }
    value
}

/// Base64 in lines, as kustomize writes it. The line breaks are part of what is hashed.
fn encoded(bytes: &[u8]) -> String {
    let text = base64::prelude::BASE64_STANDARD.encode(bytes);
    if text.len() < BASE64_LINE {
        return text;
    }
    let lines = (0..text.len())
        .step_by(BASE64_LINE)
        .map(|start| &text[start..text.len().min(start + BASE64_LINE)]);
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn set_section(parent: &mut Node, key: &str, section: Section) {
    if section.is_empty() {
        parent.remove(key);
    } else {
        let entries = section
            .into_iter()
            .map(|(key, value)| Entry::new(key, value));
        parent.insert(key, Node::map(entries.collect()).located(parent.at));
    }
}

/// Puts `new` in the place of `old`, under its name and with its labels and annotations.
fn take_over(old: &mut Resource, new: Resource, merge_data: bool) {
    let Resource {
        node: mut object,
        past,
        at,
        ..
    } = new;
    let combined = |object: &Node, path: &[&str], null_is_blank: bool| -> Section {
        let entries = [&old.node, object]
            .into_iter()
            .filter_map(|node| node.lookup(path))
            .flat_map(Node::entries);
        let text = |value: &Node| {
            if null_is_blank && value.is_null() {
                Str::default()
            } else {
                value.text().clone()
            }
        };
        entries
            .map(|entry| {
                (
                    entry.key.text().clone(),
                    data_value(&text(&entry.value), entry.value.at),
                )
            })
            .collect()
    };
    for key in ["data", "binaryData"].into_iter().filter(|_| merge_data) {
        let section = combined(&object, &[key], true);
        set_section(&mut object, key, section);
    }
    let identity = ["name", "namespace"].into_iter().filter_map(|key| {
        Some(Entry::new(
            key,
            old.node.lookup(&["metadata", key])?.clone(),
        ))
    });
    let mut metadata = Node::map(
        identity
            .filter(|entry| !entry.value.is_null() && !entry.value.text().is_empty())
            .collect(),
    )
    .located(at);
    for key in ["labels", "annotations"] {
        set_section(
            &mut metadata,
            key,
            combined(&object, &["metadata", key], false),
        );
    }
    object.insert("metadata", metadata);
    old.node = object;
    let origin = if merge_data {
        old.past.origin.take().or(past.origin)
    } else {
        past.origin
    };
    old.past = Past {
        origin,
        needs_hash: old.past.needs_hash && past.needs_hash,
        ..std::mem::take(&mut old.past)
    };
}

/// Every key, with its value and the line that gives it.
fn pairs<T: Default>(
    pass: &Pass<'_>,
    generator: &Generator<T>,
    output: Output<'_>,
) -> Result<BTreeMap<Str, (Vec<u8>, Location)>> {
    let decryption = match output {
        Output::Secret(_, decryption) => decryption,
        Output::ConfigMap => Decryption::NotOffered,
    };
    let mut pairs = BTreeMap::new();
    let mut add = |key: &str, value: Vec<u8>, at: Location| {
        // The value is about to be encoded, and copied into a node.
        (pass.files.meter).spend(4 * NODE_BYTES + 2 * value.len(), at)?;
        let Some((_, first)) = pairs.insert(Str::from(key), (value, at)) else {
            return Ok(());
        };
        // A stray line of a secret is read as a key.
        let cause = match output {
            Output::ConfigMap => Cause::RepeatedKey(key.to_owned()),
            Output::Secret(..) => Cause::Invalid("this key is given twice"),
        };
        Err(cause.at(at).see("first at", first))
    };
    for path in generator
        .envs
        .iter()
        .chain(Some(&generator.env).filter(|path| !path.is_empty()))
    {
        let source = pass.load(path, path.at, decryption, path, true)?;
        let content = source.text()?;
        require(
            content.trim_end().contains('\n') || !content.trim_end().contains('\r'),
            source.start,
            "lines end in CR alone, so all of them would be read as one; save the file with LF",
        )?;
        for (text, line) in content.split('\n').zip(1..) {
            let at = Location {
                line,
                ..source.start
            };
            if text.len() >= ENV_LINE_BYTES {
                pass.files.warn(at, WarningKind::Ignored, "kustomize ignores an env file from a line of 64 KiB on; list such a value under `files`");
                break;
            }
            let text = text.strip_suffix('\r').unwrap_or(text).trim_start();
            let (key, value) = text.split_once('=').unwrap_or((text, ""));
            if !key.is_empty() && !key.starts_with('#') {
                add(key, value.into(), at)?;
            }
        }
    }
    for literal in &generator.literals {
        let pair = literal.split_once('=').filter(|(key, _)| !key.is_empty());
        let (key, value) =
            pair.ok_or_else(|| Cause::Invalid("a literal must be `key=value`").at(literal.at))?;
        let unquoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        add(key, unquoted.unwrap_or(value).into(), literal.at)?;
    }
    let mut starts = Vec::new();
    for entry in &generator.files {
        let (key, path) = key_and_path(entry)?;
        let source = pass.load(path, entry.at, decryption, key, false)?;
        add(key, source.bytes, entry.at)?;
        starts.push((
            key,
            Location {
                line: 1,
                ..source.start
            },
        ));
    }
    // A key that is given twice is the fault of its entry, and a value's fault is in its file.
    for (key, start) in starts {
        pairs.entry(key.into()).and_modify(|(_, at)| *at = start);
    }
    Ok(pairs)
}

fn key_and_path(entry: &Text) -> Result<(&str, &str)> {
    let (key, path) = entry
        .split_once('=')
        .unwrap_or((paths::file_name(entry), entry));
    require(
        !key.is_empty() && !path.is_empty() && !path.contains('='),
        entry.at,
        "a file must be given as `path` or `key=path`",
    )?;
    Ok((key, path))
}
