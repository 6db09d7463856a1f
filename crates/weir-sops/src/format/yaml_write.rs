//! YAML as sops prints it: indented by four, with its comments, and with no line folded.

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_yaml::{KeyOrder, Node};

use super::Documents;
use crate::tree::{Entry, Item, Value, short_float};

const INDENT: usize = 4;
/// A longer key is written after `? `.
const LONGEST_KEY: usize = 128;

pub(super) fn write(documents: &Documents) -> String {
    let print = |items: &Vec<Item>| {
        let mut printer = Printer::default();
        if has_entries(items) {
            printer.collection(items, true, 0);
        } else {
            printer.comments(items, 0);
            printer.text += "{}\n";
        }
        printer.text
    };
    Vec::from_iter(documents.iter().map(print)).join("---\n")
}

fn has_entries(items: &[Item]) -> bool {
    items.iter().any(|item| item.entry().is_some())
}

/// The comments before the first entry, and the rest.
fn split_opening(items: &[Item]) -> (&[Item], &[Item]) {
    let opening = items
        .iter()
        .take_while(|item| matches!(item, Item::Comment(_)));
    items.split_at(opening.count())
}

#[derive(Default)]
struct Printer {
    text: String,
}

impl Printer {
    /// Indents, unless a `- ` already stands on the line.
    fn start_line(&mut self, indent: usize) {
        if self.text.is_empty() || self.text.ends_with('\n') {
            self.text += &" ".repeat(indent);
        }
    }

    fn comments(&mut self, items: &[Item], indent: usize) {
        for line in items
            .iter()
            .filter_map(Item::comment)
            .flat_map(|text| text.split('\n'))
        {
            self.start_line(indent);
            self.text += &format!("#{line}\n");
        }
    }

    fn collection(&mut self, items: &[Item], keyed: bool, indent: usize) {
        let mut remark = String::new();
        // sops drops the comments that open a list if its first item opens with comments too.
        let (_, rest) = split_opening(items);
        let overwritten = match rest.first().and_then(Item::entry).map(|entry| &entry.value) {
            Some(Value::Map(inner) | Value::List(inner)) => !split_opening(inner).0.is_empty(),
            _ => false,
        };
        let items = if overwritten && !keyed { rest } else { items };
        for (index, item) in items.iter().enumerate() {
            match item {
                Item::Comment(_) => self.comments(std::slice::from_ref(item), indent),
                Item::Remark(text) => remark += &format!(" #{text}"),
                Item::Entry(entry) if keyed => {
                    self.pair(entry, &std::mem::take(&mut remark), indent);
                    // The comments of an empty list follow it, unless other comments do.
                    if let Value::List(comments) = &entry.value
                        && !has_entries(comments)
                        && items.get(index + 1).and_then(Item::comment).is_none()
                    {
                        self.comments(comments, indent);
                    }
                }
                Item::Entry(entry) => self.item(&entry.value, &std::mem::take(&mut remark), indent),
            }
        }
    }

    fn pair(&mut self, entry: &Entry, remark: &str, indent: usize) {
        self.start_line(indent);
        if entry.key.len() > LONGEST_KEY {
            self.text += &format!("? {}\n", one_line(&entry.key));
            self.start_line(indent);
        } else {
            self.text += &one_line(&entry.key);
        }
        self.text.push(':');
        let inner = (indent + INDENT) / INDENT * INDENT;
        match &entry.value {
            Value::Map(items) | Value::List(items) if has_entries(items) => {
                self.text += &format!("{remark}\n");
                self.collection(items, matches!(entry.value, Value::Map(_)), inner);
            }
            value => {
                self.text.push(' ');
                self.leaf(value, remark, indent, inner);
            }
        }
    }

    fn item(&mut self, value: &Value, remark: &str, indent: usize) {
        match value {
            Value::Map(items) | Value::List(items) if has_entries(items) => {
                // The comments that open an item go above its dash.
                let (opening, rest) = split_opening(items);
                self.comments(opening, indent);
                self.start_line(indent);
                self.text += "- ";
                self.collection(rest, matches!(value, Value::Map(_)), indent + 2);
            }
            _ => {
                self.start_line(indent);
                self.text += "- ";
                self.leaf(value, remark, indent, indent + 2);
            }
        }
    }

    /// Ends the line with a scalar or an empty collection. Any further lines are at `inner`.
    fn leaf(&mut self, value: &Value, remark: &str, indent: usize, inner: usize) {
        let text = match value {
            Value::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) if fits_block(text, inner - indent) => {
                    return self.block(text, remark, inner);
                }
                Ok(text) => one_line(text),
                Err(_) => format!("!!binary {}", BASE64_STANDARD.encode(bytes)),
            },
            Value::Float(number) if number.is_nan() => ".nan".into(),
            Value::Float(number) => short_float(*number).replace("inf", ".inf"),
            Value::Null => "null".into(),
            Value::List(_) => "[]".into(),
            Value::Map(_) => "{}".into(),
            _ => String::from_utf8_lossy(&value.to_text()).into_owned(),
        };
        self.text += &format!("{text}{remark}\n");
    }

    fn block(&mut self, text: &str, remark: &str, indent: usize) {
        let stated_indent = if text.starts_with([' ', '\n']) {
            "4"
        } else {
            ""
        };
        let chomping = match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        };
        self.text += &format!("|{stated_indent}{chomping}{remark}\n");
        for line in text.lines() {
            self.start_line(if line.is_empty() { 0 } else { indent });
            self.text += &format!("{line}\n");
        }
    }
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}')
        && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

/// sops also uses a block for a leading tab, or for a stated indent that is not the true one. No
/// reader gets that text back, so it is quoted here.
fn fits_block(text: &str, step: usize) -> bool {
    text.contains('\n')
        && text
            .chars()
            .all(|c| is_printable(c) || matches!(c, '\n' | '\t'))
        && !text.split('\n').any(|line| line.ends_with(' '))
        && !text.starts_with('\t')
        && (step == INDENT || !text.starts_with([' ', '\n']))
}

fn one_line(text: &str) -> String {
    // kustomize's printer picks the same quotes, though it folds long lines.
    let printed = weir_yaml::print(&Node::string(text), KeyOrder::Kept);
    match printed.chars().next() {
        _ if text == "<<" => "!!merge <<".into(),
        Some('\'') => format!("'{}'", text.replace('\'', "''")),
        Some('"' | '|') => format!("\"{}\"", String::from_iter(text.chars().map(escape))),
        _ => text.to_owned(),
    }
}

fn escape(c: char) -> String {
    let mut short = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}"
        .chars()
        .zip("0abtnvfre\"\\NLP".chars());
    match (short.find(|(long, _)| *long == c), u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        _ if is_printable(c) => c.to_string(),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}
