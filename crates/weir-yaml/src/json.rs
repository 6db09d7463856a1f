//! Nodes as JSON data. kustomize passes each object through JSON before printing it, and before
//! a JSON patch; that trip is what gives scalars their final type and spelling.

use std::collections::HashMap;
use std::convert::Infallible;

use serde_json::Value;

use crate::resolve::{self, effective_tag, plain_tag};
use crate::{Entry, Error, Kind, Location, Node, Problem, Style, Tag, quote};

/// The style that [`Node::normalize`] leaves on strings. It shows only in later edits, where a
/// value that replaces a quoted one becomes a string.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    /// As they were written.
    Kept,
    /// As if printed as YAML and read again.
    WhereNeeded,
    /// As if printed as JSON and read again.
    Always,
}

impl Node {
    /// The data in this node. A scalar that JSON cannot hold gives its text, and the last of two
    /// equal keys wins; [`normalize`](Self::normalize) refuses both.
    pub fn to_json(&self) -> Value {
        match self.kind() {
            Kind::List => self.items().iter().map(Node::to_json).collect(),
            Kind::Map => {
                let field = |entry: &Entry| (entry.key.text().to_string(), entry.value.to_json());
                Value::Object(self.entries().iter().map(field).collect())
            }
            Kind::Scalar => match canonical(self) {
                Ok(Some((text, Tag::Str))) => Value::String(text),
                Ok(Some((text, _))) => text.parse().unwrap_or(Value::String(text)),
                Ok(None) | Err(_) => Value::String(self.text().to_string()),
            },
        }
    }

    /// A tree that holds `value`.
    pub fn from_json(value: &Value) -> Self {
        match value {
            Value::Null => Node::null(),
            Value::Bool(flag) => Node::scalar(flag.to_string(), Tag::Bool),
            Value::Number(number) if number.is_f64() => {
                Node::scalar(number.to_string(), Tag::Float)
            }
            Value::Number(number) => Node::scalar(number.to_string(), Tag::Int),
            Value::String(text) => Node::string(text),
            Value::Array(items) => Node::list(items.iter().map(Node::from_json).collect()),
            Value::Object(fields) => {
                let entry = |(key, value)| Entry::new(key, Node::from_json(value));
                Node::map(fields.iter().map(entry).collect())
            }
        }
    }

    /// The tree as kustomize has it after a trip through JSON: `0x10` is `16`, `~` is `null` and
    /// a date is a string. Repeated keys, keys that are not strings and values that do not fit
    /// their type are refused. Subtrees that need no change stay shared.
    pub fn normalize(&self, quoting: Quoting) -> Result<Node, Error> {
        Ok(normalized(self, quoting, false)?.unwrap_or_else(|| self.clone()))
    }

    /// The tree after Go has printed and read it once, or `None` if that changes nothing. Only a
    /// folded scalar can change: it gains a line break before each indented line.
    pub fn refolded(&self) -> Option<Node> {
        if self.style == Style::Folded {
            return Some(Node::string(refolded(self.text())).written_like(self));
        }
        let Ok(changed) = self.map_children(|child| Ok::<_, Infallible>(child.refolded()));
        changed
    }

    /// A normalized tree with each integer read as a 64-bit float, as Go reads JSON, or `None` if
    /// that changes nothing. `changed` is told where each integer that loses digits is.
    pub fn with_integers_rounded(&self, changed: &mut impl FnMut(Location)) -> Option<Node> {
        if self.kind() != Kind::Scalar {
            let Ok(rounded) = self
                .map_children(|child| Ok::<_, Infallible>(child.with_integers_rounded(changed)));
            return rounded;
        }
        if self.text().len() <= f64::DIGITS as usize || effective_tag(self) != Tag::Int {
            return None;
        }
        let (text, tag) = resolve::number_text(self.text().parse().ok()?);
        (text != *self.text()).then(|| {
            changed(self.at);
            Node::scalar(text, tag).located(self.at)
        })
    }
}

/// The spelling and type of a scalar in JSON, or `None` for a string, which keeps its text.
pub(crate) fn canonical(node: &Node) -> Result<Option<(String, Tag)>, Problem> {
    let text = node.text().as_str();
    let tag = effective_tag(node);
    let integer = || resolve::integer(text).map(|whole| (whole.to_string(), Tag::Int));
    let float = || {
        resolve::float(text)
            .filter(|n| n.is_finite())
            .map(resolve::number_text)
    };
    let word = |word: &str| (plain_tag(text) == tag).then(|| (word.to_ascii_lowercase(), tag));
    let (spelling, expected) = match tag {
        Tag::Str | Tag::Untyped => return Ok(None),
        Tag::Null => (word("null"), "null"),
        Tag::Bool => (word(text), "a boolean"),
        Tag::Int => (integer(), "an integer"),
        Tag::Float => (integer().or_else(float), "a finite number"),
        Tag::Timestamp => (
            resolve::timestamp(text).map(|time| (time, Tag::Str)),
            "a date",
        ),
    };
    spelling.map(Some).ok_or(Problem::Type(expected))
}

fn normalized(node: &Node, quoting: Quoting, in_flow: bool) -> Result<Option<Node>, Error> {
    if node.kind() == Kind::Scalar {
        return normalized_scalar(node, quoting, in_flow);
    }
    check_keys(node.entries())?;
    let flow = node.style == Style::Flow;
    let mut changed = node.map_children(|child| normalized(child, quoting, in_flow || flow))?;
    if flow && quoting == Quoting::WhereNeeded {
        changed.get_or_insert_with(|| node.clone()).style = Style::Plain;
    }
    Ok(changed)
}

fn normalized_scalar(node: &Node, quoting: Quoting, in_flow: bool) -> Result<Option<Node>, Error> {
    let text = node.text().as_str();
    // Between brackets, kustomize quotes an empty value and anything with a colon.
    let quoted = in_flow
        && (text.is_empty() || text.contains(':'))
        && [Tag::Untyped, plain_tag(text)].contains(&node.tag);
    let spelling = if quoted { Ok(None) } else { canonical(node) };
    let mut result = match spelling.map_err(|problem| problem.at(node.at))? {
        Some((spelling, tag)) if spelling == text && tag == node.tag => return Ok(None),
        Some((spelling, tag)) => Node::scalar(spelling, tag).located(node.at),
        None if node.style == Style::Folded && !in_flow => {
            let mut literal = Node::string(refolded(text)).located(node.at);
            literal.style = Style::Literal;
            literal
        }
        None if node.tag == Tag::Str && quoting == Quoting::Kept => return Ok(None),
        None => Node::string(node.text().clone()).written_like(node),
    };
    match quoting {
        Quoting::WhereNeeded if result.tag == Tag::Str => {
            result.style = quote::style_for(result.text())
        }
        Quoting::Always if result.tag == Tag::Str => result.style = Style::DoubleQuoted,
        _ => {}
    }
    Ok((!result.is_clone_of(node)).then_some(result))
}

/// The value of a folded scalar after kustomize has written and read it once. Its writer doubles
/// the line break after every unindented line, or after none if the value starts with a blank;
/// its reader takes one back only between two unindented lines.
fn refolded(text: &str) -> String {
    if !quote::fits_block(text) {
        return text.to_owned();
    }
    let indented = |line: &str| line.starts_with([' ', '\t']);
    let doubles = !indented(text.trim_start_matches('\n'));
    let mut result = String::with_capacity(text.len() + 8);
    let mut rest = text;
    while let Some(end) = rest.find('\n') {
        let (line, next) = (&rest[..end], rest[end..].trim_start_matches('\n'));
        let mut breaks = rest.len() - end - next.len();
        if !line.is_empty() && !indented(line) {
            let folds = !next.is_empty() && !indented(next);
            let clipped = next.is_empty() && breaks == 1;
            breaks = breaks + usize::from(doubles && !clipped) - usize::from(folds);
        }
        result.push_str(line);
        result.push_str(&if breaks == 0 {
            " ".into()
        } else {
            "\n".repeat(breaks)
        });
        rest = next;
    }
    result + rest
}

fn check_keys(entries: &[Entry]) -> Result<(), Error> {
    let mut seen = HashMap::new();
    for (index, Entry { key, .. }) in entries.iter().enumerate() {
        if effective_tag(key) != Tag::Str {
            return Err(Problem::NonStringKey(key.text().clone()).at(key.at));
        }
        // Most mappings are so small that a scan beats hashing.
        let earlier = if entries.len() <= 24 {
            entries[..index]
                .iter()
                .map(|entry| &entry.key)
                .find(|other| other.text() == key.text())
        } else {
            seen.insert(key.text(), key)
        };
        if let Some(first) = earlier {
            let problem = Problem::DuplicateKey {
                key: key.text().clone(),
                first: first.at.line,
            };
            return Err(problem.at(key.at));
        }
    }
    Ok(())
}
