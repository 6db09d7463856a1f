//! `KEY=value` lines. sops knows no quoting in them, and one escape: `\n`.

use crate::tree::{Item, Value};
use crate::{Error, Problem};

const METADATA_PREFIX: &str = "sops_";

pub(super) fn read(text: &str) -> Result<Vec<Item>, Error> {
    let item = |(number, line): (u32, &str)| match (line.strip_prefix('#'), line.split_once('=')) {
        (Some(comment), _) => Ok(Item::Comment(comment.into())),
        (_, Some((key, value))) => Ok(Item::new(
            key,
            Value::text(value.replace("\\n", "\n")),
            number,
        )),
        _ => {
            Err(Problem::Syntax("a line is neither a comment nor KEY=value".into()).on_line(number))
        }
    };
    let lines = (1..).zip(text.lines());
    lines
        .filter(|(_, line)| !line.trim().is_empty())
        .map(item)
        .collect()
}

pub(super) fn take_metadata(items: &mut Vec<Item>) -> Value {
    let section = items.extract_if(.., |item| match item {
        Item::Entry(entry) if entry.key.starts_with(METADATA_PREFIX) => {
            entry.key.drain(..METADATA_PREFIX.len());
            true
        }
        _ => false,
    });
    Value::Map(section.collect())
}

pub(super) fn write(items: &[Item]) -> Result<Vec<u8>, Problem> {
    let mut output = Vec::new();
    for item in items {
        match item {
            Item::Comment(text) | Item::Remark(text) => output.extend(format!("#{text}").bytes()),
            Item::Entry(entry) if entry.value.is_collection() => {
                return Err(Problem::Unrepresentable("dotenv"));
            }
            Item::Entry(entry) => {
                let value = entry.value.to_text();
                let lines: Vec<_> = value.split(|&byte| byte == b'\n').collect();
                output.extend(format!("{}=", entry.key).bytes());
                output.extend(lines.join(&br"\n"[..]));
            }
        }
        output.push(b'\n');
    }
    Ok(output)
}
