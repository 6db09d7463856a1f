//! Writes indented collections, a line at a time.

use foldhash::HashSet;
use weir_yaml::{Entry, KeyOrder, Kind, Node};

use super::slots::Slot;
use crate::comments;
use crate::guide::Guide;
use crate::rewrite::{Documents, Target, Writer};
use crate::syntax::{Form, Member, Syntax};
use crate::text::{is_comment, line_start, shift, shift_line};

impl<'a> Writer<'a> {
    pub(super) fn document(&mut self, wanted: &'a Node, guide: Guide<'a>) -> Option<()> {
        let Documents {
            original,
            updated,
            local,
        } = self.documents;
        let root = local.root.as_ref()?;
        let target = Target {
            key: None,
            wanted,
            guide,
            original: original.root.as_ref(),
            updated: updated.root.as_ref(),
        };
        match &root.value.form {
            Form::Block(_) if Self::is_editable(&root.value, wanted) => self.member(root, target),
            Form::Flow(..) if !root.value.node.is_void() || updated.is_json() => {
                self.copy(0, root.value.span.start);
                self.flow_value(root, target);
                self.copy(root.value.span.end, local.end(root));
            }
            _ if self.adopt(&root.value, wanted) => self.copy(0, local.end(root)),
            _ => {
                self.copy(0, line_start(local.text, root.value.span.start));
                self.rescue_comments(root.value.span.start..local.end(root), None, "", 0);
                self.insert(&weir_yaml::print(wanted, KeyOrder::Kept));
            }
        }
        let tail = |syntax: &Syntax<'a>| {
            syntax
                .root
                .as_ref()
                .map_or("", |root| syntax.slice(syntax.end(root), syntax.text.len()))
        };
        let merged = comments::merge_lines(
            tail(original),
            &self.news(tail(updated)),
            tail(local),
            |line| self.line_end.apply(line),
        );
        self.gap(&merged, 0);
        Some(())
    }

    /// Writes a member that the local text has, from its key or dash to the end of its last line.
    fn member(&mut self, member: &'a Member, target: Target<'a>) {
        let (local, value) = (self.documents.local, &member.value);
        let editable = Self::is_editable(value, target.wanted) && !member.inherits();
        if editable && self.is_untouched(member, target) {
            self.copy(member.start, local.end(member));
        } else if let (true, Form::Block(members)) = (editable, &value.form) {
            self.copy_noted(member, target, member.start, members[0].gap);
            self.members(member, target);
            return self.define(value, target.wanted);
        } else if member.inherits() || (!editable && self.adopt(value, target.wanted)) {
            self.copy_noted(member, target, member.start, local.end(member));
        } else if editable {
            self.copy(member.start, value.span.start);
            self.flow_value(member, target);
            self.copy_noted(member, target, value.span.end, local.end(member));
        } else if let Some(scalar) = self.scalar_in_place(member, target) {
            self.copy(member.start, value.span.start);
            self.out += &scalar;
            self.copy_noted(member, target, value.span.end, local.end(member));
        } else {
            return self.replace(member, target);
        }
        self.after_block_scalar = value.ends_in_block_scalar();
    }

    fn scalar_in_place(&mut self, member: &'a Member, target: Target<'a>) -> Option<String> {
        let value = &member.value;
        let fits = target.wanted.kind() == Kind::Scalar
            && !value.span.is_empty()
            && !value.is_block_scalar();
        fits.then(|| self.scalar(value, target, false))?
    }

    /// Whether neither data nor comments in a member can need an edit.
    fn is_untouched(&self, member: &Member, target: Target<'_>) -> bool {
        let Documents {
            original,
            updated,
            local,
        } = self.documents;
        let comments = |syntax: &'a Syntax<'a>, member: &Member| {
            syntax
                .comments(member.start..syntax.end(member))
                .next()
                .is_some()
        };
        let text =
            |syntax: &Syntax<'a>, member: &Member| syntax.slice(member.start, syntax.end(member));
        let same_upstream = match (target.original, target.updated) {
            (_, None) => true,
            _ if !self.upstream_comments => true,
            (None, Some(theirs)) => !comments(updated, theirs),
            (Some(before), Some(theirs)) => {
                !(comments(original, before) || comments(updated, theirs))
                    || text(original, before) == text(updated, theirs)
            }
        };
        !local.has_anchors && same_upstream && self.equality.same(&member.value.node, target.wanted)
    }

    fn members(&mut self, parent: &'a Member, target: Target<'a>) {
        let (local, members) = (self.documents.local, parent.value.members());
        let column = local.column(&members[0]);
        // In `- a: 1` the dash stands in for the first member's indentation.
        let compact = !self.out.is_empty() && !self.out.ends_with('\n');
        let start = self.out.len();
        let slots = self.slots(&parent.value, target);
        // How much of the next local member's gap has been written.
        let mut written = 0;
        for (index, slot) in slots.iter().enumerate() {
            match *slot {
                Slot::Kept(at, target) => {
                    self.merged_gap(&local.gap(&members[at])[written..], target, column);
                    self.indent(column);
                    self.member(&members[at], target);
                    let foot = self.foot(members, at, &slots[index + 1..], column);
                    self.gap(foot, column);
                    written = foot.len();
                }
                Slot::Dropped(at) => {
                    self.rescue_comments(members[at].gap..local.end(&members[at]), None, "", column)
                }
                Slot::New(target) => self.add(target, column),
            }
        }
        if compact {
            let blank = self.out[start..].len()
                - self.out[start..]
                    .trim_start_matches([' ', '\r', '\n'])
                    .len();
            self.out.drain(start..start + blank);
        }
    }

    /// The local comments that are indented under the member `at`, if new members would come
    /// between it and them.
    fn foot(&self, members: &[Member], at: usize, later: &[Slot<'a>], column: usize) -> &'a str {
        let new = later
            .iter()
            .take_while(|slot| matches!(slot, Slot::New(_)))
            .count();
        if new == 0 || !matches!(later.get(new), Some(Slot::Kept(next, _)) if *next == at + 1) {
            return "";
        }
        let gap = self.documents.local.gap(&members[at + 1]);
        let is_foot = |line: &&str| {
            is_comment(line)
                && line.find('#') > Some(column)
                && !self.original_comments.contains(line.trim())
        };
        &gap[..gap
            .split_inclusive('\n')
            .take_while(is_foot)
            .map(str::len)
            .sum()]
    }

    fn indent(&mut self, column: usize) {
        self.out.extend(std::iter::repeat_n(' ', column));
    }

    fn merged_gap(&mut self, ours: &str, target: Target<'a>, column: usize) {
        let Documents {
            original, updated, ..
        } = self.documents;
        let Some(theirs) = indented(target.updated).filter(|_| self.upstream_comments) else {
            return self.gap(ours, column);
        };
        let before = indented(target.original).map_or("", |member| original.gap(member));
        let adopt = |line: &str| {
            self.line_end
                .apply(&shift_line(line, updated.column(theirs), column))
        };
        let merged = comments::merge_lines(before, &self.news(updated.gap(theirs)), ours, adopt);
        self.gap(&merged, column);
    }

    /// Upstream's lines, without the comments that have arrived.
    fn news(&self, lines: &str) -> String {
        lines
            .split_inclusive('\n')
            .filter(|line| !self.arrived.contains(line.trim()))
            .collect()
    }

    fn gap(&mut self, lines: &str, column: usize) {
        if !(self.cautious && self.after_block_scalar) {
            return self.out += lines;
        }
        for comment in lines.split_inclusive('\n').filter(|line| is_comment(line)) {
            self.indent(column);
            self.out += comment.trim_start();
        }
    }

    /// The end-of-line comment that a member is to have.
    fn merged_note(&self, member: &Member, target: Target<'a>) -> &'a str {
        let Documents {
            original,
            updated,
            local,
        } = self.documents;
        let note = |syntax: &Syntax<'a>, member: &Member| {
            syntax
                .note(member)
                .map(|note| syntax.slice(note.start, note.end))
        };
        let ours = note(local, member).unwrap_or_default();
        let before = indented(target.original).and_then(|member| note(original, member));
        match indented(target.updated).and_then(|member| note(updated, member)) {
            Some(theirs) if !self.arrived.contains(theirs.trim()) => {
                comments::merge_note(before.unwrap_or_default(), theirs, ours)
            }
            _ => ours,
        }
    }

    /// Copies local text, which may hold the member's end-of-line comment.
    fn copy_noted(&mut self, member: &Member, target: Target<'a>, start: usize, end: usize) {
        let note = self
            .upstream_comments
            .then(|| self.documents.local.note(member));
        let Some(note) = note.flatten() else {
            return self.copy(start, end);
        };
        self.copy(start, note.start);
        self.out += self.merged_note(member, target);
        self.copy(note.end, end);
    }

    /// The member upstream, if its text can stand for the wanted data here.
    fn upstream_text(&mut self, target: Target<'a>) -> Option<&'a Member> {
        let theirs = indented(target.updated).filter(|_| !self.cautious)?;
        self.adopt(&theirs.value, target.wanted).then_some(theirs)
    }

    fn add(&mut self, target: Target<'a>, column: usize) {
        let updated = self.documents.updated;
        if let Some(theirs) = indented(target.updated) {
            let lines = updated.gap(theirs).split_inclusive('\n');
            let gap: String = lines
                .map(|line| shift_line(line, updated.column(theirs), column))
                .collect();
            self.gap(&self.line_end.apply(&gap), column);
        }
        self.indent(column);
        let theirs = self.upstream_text(target);
        self.after_block_scalar = theirs.is_none_or(|theirs| theirs.value.ends_in_block_scalar());
        self.insert(&match theirs {
            Some(theirs) => shift(
                updated.slice(theirs.start, updated.end(theirs)),
                updated.column(theirs),
                column,
            ),
            None => shift(&printed(target), 0, column),
        });
    }

    fn replace(&mut self, member: &'a Member, target: Target<'a>) {
        let Documents { updated, local, .. } = self.documents;
        let column = local.column(member);
        let theirs = self.upstream_text(target);
        let text = match theirs {
            Some(theirs) => {
                let (key, end) = (
                    local.slice(member.start, member.key_end),
                    updated.end(theirs),
                );
                let value = match updated.note(theirs) {
                    Some(note) => [
                        updated.slice(theirs.key_end, note.start),
                        self.merged_note(member, target),
                        updated.slice(note.end, end),
                    ]
                    .concat(),
                    None => updated.slice(theirs.key_end, end).to_owned(),
                };
                key.to_owned() + &shift(&value, updated.column(theirs), column)
            }
            None => shift(&printed(target), 0, column),
        };
        self.out.truncate(self.out.len() - column);
        self.rescue_comments(
            member.start..local.end(member),
            target.updated,
            &text,
            column,
        );
        self.indent(column);
        self.insert(&text);
        self.after_block_scalar = theirs.is_none_or(|theirs| theirs.value.ends_in_block_scalar());
    }

    /// Writes the comments of local text that is going, but for those that upstream took out too
    /// and those that its replacement has.
    fn rescue_comments(
        &mut self,
        going: std::ops::Range<usize>,
        theirs: Option<&Member>,
        replacement: &str,
        column: usize,
    ) {
        let Documents { updated, local, .. } = self.documents;
        let upstream: HashSet<_> = theirs
            .into_iter()
            .flat_map(|theirs| updated.comments(theirs.start..updated.end(theirs)))
            .collect();
        // A ` #` between quotes can hide a comment from this, which is then kept twice.
        let replaced: HashSet<_> = replacement
            .lines()
            .filter_map(|line| {
                Some(line.trim())
                    .filter(|line| is_comment(line))
                    .or_else(|| Some(line[line.find(" #")?..].trim()))
            })
            .collect();
        for comment in local.comments(going) {
            if (!self.original_comments.contains(comment) || upstream.contains(comment))
                && !replaced.contains(comment)
            {
                self.indent(column);
                self.insert(&format!("{comment}\n"));
            }
        }
    }
}

fn indented(member: Option<&Member>) -> Option<&Member> {
    member.filter(|member| !member.in_flow)
}

/// A member in kustomize's layout, at the first column.
fn printed(target: Target<'_>) -> String {
    let value = target.wanted.clone();
    let alone = match target.key {
        Some(key) => Node::map(vec![Entry {
            key: key.clone(),
            value,
        }]),
        None => Node::list(vec![value]),
    };
    weir_yaml::print(&alone, KeyOrder::Kept)
}
