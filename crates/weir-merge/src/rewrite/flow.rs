//! Writes collections between brackets, which is all that JSON has.

use weir_yaml::{Kind, Node};

use super::slots::Slot;
use crate::rewrite::{Target, Writer};
use crate::syntax::{Form, Member, Syntax};
use crate::text::{is_comment, shift};

/// JSON, which is also YAML, in the node's own order of keys.
pub(super) fn json(node: &Node) -> String {
    let entry =
        |entry: &weir_yaml::Entry| format!("{}: {}", json_key(&entry.key), json(&entry.value));
    match node.kind() {
        Kind::Scalar => node.to_json().to_string(),
        Kind::List => format!(
            "[{}]",
            node.items().iter().map(json).collect::<Vec<_>>().join(", ")
        ),
        Kind::Map => format!(
            "{{{}}}",
            node.entries()
                .iter()
                .map(entry)
                .collect::<Vec<_>>()
                .join(", ")
        ),
    }
}

fn json_key(key: &Node) -> String {
    serde_json::Value::from(key.text().as_str()).to_string()
}

/// Whether a scalar that may stand in an indented collection may not stand between brackets.
pub(super) fn needs_quotes(written: &str) -> bool {
    !written.starts_with(['"', '\'']) && written.contains([',', '[', ']', '{', '}', '?', ':'])
}

/// The text between two members, without its comma.
struct Between {
    comma: bool,
    /// A comment on the line of the member before.
    note: String,
    /// What is left, up to the next member or the closing bracket.
    lead: String,
}

impl Between {
    fn read(text: &str) -> Self {
        let mut between = Self {
            comma: false,
            note: String::new(),
            lead: String::new(),
        };
        for line in text.split_inclusive('\n') {
            let (code, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
            between.comma |= code.contains(',');
            between.lead += &(code.replace(',', "") + comment);
        }
        let first_line = between.lead.lines().next().unwrap_or_default();
        if is_comment(first_line) {
            between.note = between.lead.drain(..first_line.len()).collect();
        }
        between
    }

    /// The spacing of `lead` without its comments.
    fn spacing(&self) -> String {
        self.lead
            .rfind('\n')
            .map_or(self.lead.clone(), |at| self.lead[at..].to_owned())
    }
}

/// The indentation of the last line of `text`, which a line of minified JSON must not make slow to find.
fn indentation(text: &str) -> usize {
    const LONGEST_LINE: usize = 256;
    let recent = &text.as_bytes()[text.len().saturating_sub(LONGEST_LINE)..];
    let line = recent
        .rsplit(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    line.iter().take_while(|byte| **byte == b' ').count()
}

impl<'a> Writer<'a> {
    /// Writes the value of a member that the local text has.
    pub(super) fn flow_value(&mut self, member: &'a Member, target: Target<'a>) {
        let value = &member.value;
        if member.inherits() || self.adopt(value, target.wanted) {
            self.copy(value.span.start, value.span.end);
        } else if let (true, Form::Flow(_, open)) =
            (Self::is_editable(value, target.wanted), &value.form)
        {
            self.copy(value.span.start, *open);
            self.flow_members(member, *open, target);
            self.define(value, target.wanted);
        } else {
            let is_scalar = target.wanted.kind() == Kind::Scalar;
            let scalar = is_scalar
                .then(|| self.scalar(value, target, true))
                .flatten();
            let text = scalar.unwrap_or_else(|| self.new_text(target, false));
            self.insert(&text);
        }
    }

    fn flow_member(&mut self, member: &'a Member, target: Target<'a>) {
        let unwritten =
            member.value.span.is_empty() && !self.equality.same(&member.value.node, target.wanted);
        if unwritten {
            self.copy(member.start, member.key_end);
            self.out += ": ";
        } else {
            self.copy(member.start, member.value.span.start);
        }
        self.flow_value(member, target);
    }

    fn flow_members(&mut self, parent: &'a Member, open: usize, target: Target<'a>) {
        let (members, end) = (parent.value.members(), parent.value.span.end);
        let slots = self.slots(&parent.value, target);
        let mut edges = vec![open];
        edges.extend(
            members
                .iter()
                .flat_map(|member| [member.start, member.value.span.end]),
        );
        edges.push(end - 1);
        let local: &Syntax<'a> = self.documents.local;
        let texts: Vec<&str> = edges
            .chunks(2)
            .map(|edge| local.slice(edge[0], edge[1]))
            .collect();
        let between: Vec<_> = texts.iter().map(|text| Between::read(text)).collect();
        let usual = match between[usize::from(members.len() > 1)].spacing() {
            spacing if spacing.is_empty() && members.len() == 1 => " ".to_owned(),
            spacing => spacing,
        };
        // The index in `between` of what followed the member last written, unless that was new.
        let mut after = Some(0);
        let (mut first, mut rescued) = (true, String::new());
        for slot in slots.into_iter().map(Some).chain([None]) {
            let before = match slot {
                Some(Slot::Dropped(at)) => {
                    let lead = members[at].start - between[at].lead.len();
                    let going = local
                        .comments(lead..members[at].value.span.end)
                        .chain([between[at + 1].note.trim()]);
                    let own = going.filter(|comment| {
                        !comment.is_empty() && !self.original_comments.contains(comment)
                    });
                    own.for_each(|comment| rescued += &format!("{usual}{comment}"));
                    continue;
                }
                Some(Slot::Kept(at, _)) => Some(at),
                Some(Slot::New(_)) => None,
                None => Some(members.len()),
            };
            match (after, before) {
                (Some(after), Some(before)) if after == before && rescued.is_empty() => {
                    self.out += texts[before]
                }
                _ => {
                    let comma = !first && (slot.is_some() || between[members.len()].comma);
                    let comments = after.map_or("", |at| &between[at].note).to_owned()
                        + &std::mem::take(&mut rescued);
                    let lead = match before {
                        Some(at)
                            if slot.is_none()
                                || between[at].lead.contains('#')
                                || (at > 0 && !first) =>
                        {
                            between[at].lead.clone()
                        }
                        _ if first => between[0].spacing(),
                        _ => usual.clone(),
                    };
                    let breaks = comments.is_empty() || lead.starts_with(['\r', '\n']);
                    let line_break = if breaks {
                        String::new()
                    } else {
                        format!("\n{}", " ".repeat(indentation(&self.out) + 2))
                    };
                    self.insert(
                        &[if comma { "," } else { "" }, &comments, &line_break, &lead].concat(),
                    );
                }
            }
            match slot {
                Some(Slot::Kept(at, target)) => self.flow_member(&members[at], target),
                Some(Slot::New(target)) => {
                    let text = self.new_text(target, true);
                    self.insert(&text);
                }
                _ => self.copy(end - 1, end),
            }
            (first, after) = (false, before.map(|at| at + 1));
        }
    }

    /// The text of a value that is not in the local document, with or without its key.
    fn new_text(&mut self, target: Target<'a>, with_key: bool) -> String {
        let (updated, local) = (self.documents.updated, self.documents.local);
        let fits = |theirs: &&Member| {
            let written = updated.slice(theirs.value.span.start, theirs.value.span.end);
            let simple = matches!(theirs.value.form, Form::Scalar(_))
                && !written.contains('\n')
                && !needs_quotes(written);
            let simple_key = !needs_quotes(updated.slice(theirs.start, theirs.key_end));
            (theirs.in_flow
                || matches!(theirs.value.form, Form::Flow(..))
                || (simple && simple_key && !theirs.value.is_block_scalar()))
                && (updated.is_json() || !local.is_json())
        };
        let theirs = target.updated.filter(|_| !self.cautious).filter(fits);
        let Some(theirs) = theirs.filter(|theirs| self.adopt(&theirs.value, target.wanted)) else {
            let key = target
                .key
                .filter(|_| with_key)
                .map(|key| json_key(key) + ": ");
            return key.unwrap_or_default() + &json(target.wanted);
        };
        let start = if with_key && target.key.is_some() {
            theirs.start
        } else {
            theirs.value.span.start
        };
        let mut text = shift(
            updated.slice(start, theirs.value.span.end),
            indentation(updated.slice(0, start)),
            indentation(&self.out),
        );
        if text.ends_with(':') {
            text.push(' ');
        }
        text
    }
}
