use crate::quote::{self, Margins, Output};
use crate::{Entry, Kind, Node, Style, Tag};

const WIDTH: usize = 80;
/// A longer key is written after `? `.
const LONGEST_KEY: usize = 128;

/// The order of a mapping's keys in print.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyOrder {
    /// As they are in the tree.
    Kept,
    /// As kustomize sorts them: signs before letters, and numbers by value.
    Sorted,
}

/// One document in kustomize's layout, with a final line break and no `---`.
///
/// Strings are quoted wherever any reader needs it, whatever their style in the tree. Other scalars
/// keep their spelling, so kustomize's own bytes need [`Node::normalize`] first.
pub fn print(node: &Node, order: KeyOrder) -> String {
    print_as(node, order, Layout::Kustomize)
}

/// Like [`print`] with sorted keys, but in the layout of Helm's `toYamlPretty`: lists are indented,
/// no line is folded, and a block scalar may hold tabs.
pub fn print_indented(node: &Node) -> String {
    print_as(node, KeyOrder::Sorted, Layout::Indented)
}

/// Like [`print`] with the keys as they are, but with go-yaml's bytes even where not every reader
/// would get the same data back. It is for hashing.
pub fn print_for_digest(node: &Node) -> String {
    print_as(node, KeyOrder::Kept, Layout::Digest)
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Kustomize,
    Indented,
    Digest,
}

fn print_as(node: &Node, order: KeyOrder, layout: Layout) -> String {
    let mut printer = Printer {
        out: Output::new(),
        order,
        layout,
    };
    printer.node(node, if node.kind() == Kind::Scalar { 2 } else { 0 });
    printer.out.start_line(0);
    printer.out.text
}

struct Printer {
    out: Output,
    order: KeyOrder,
    layout: Layout,
}

impl Printer {
    fn is_indented(&self) -> bool {
        self.layout == Layout::Indented
    }

    /// Writes `node` from the current column, with any further lines at `indent`.
    fn node(&mut self, node: &Node, indent: usize) {
        match node.kind() {
            Kind::Scalar => self.scalar(
                node,
                self.style(node),
                Margins {
                    indent,
                    width: if self.is_indented() {
                        usize::MAX
                    } else {
                        WIDTH
                    },
                },
            ),
            Kind::List if node.is_void() => self.out.push("[]"),
            Kind::Map if node.is_void() => self.out.push("{}"),
            Kind::List => {
                for (index, item) in node.items().iter().enumerate() {
                    if index > 0 {
                        self.out.start_line(indent);
                    }
                    self.out.push("- ");
                    self.node(item, indent + 2);
                }
            }
            Kind::Map => {
                let entries = node.entries();
                let is_indented = self.is_indented();
                let precedes = |a: &Entry, b: &Entry| precedes(a, b, is_indented);
                if self.order == KeyOrder::Kept || entries.is_sorted_by(precedes) {
                    self.entries(entries.iter(), indent);
                } else {
                    let entries = sorted(entries.iter().collect(), precedes);
                    self.entries(entries.into_iter(), indent);
                }
            }
        }
    }

    fn entries<'a>(&mut self, entries: impl Iterator<Item = &'a Entry>, indent: usize) {
        for (index, entry) in entries.enumerate() {
            if index > 0 {
                self.out.start_line(indent);
            }
            self.entry(entry, indent);
        }
    }

    fn entry(&mut self, Entry { key, value }: &Entry, indent: usize) {
        // Only a key with no type is the merge key.
        let is_merge_like = key.text() == "<<" && key.tag != Tag::Untyped;
        let style = if is_merge_like && self.layout != Layout::Digest {
            Style::DoubleQuoted
        } else {
            self.style(key)
        };
        let multiline = style != Style::Plain
            && key
                .text()
                .contains(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']);
        if key.text().len() > LONGEST_KEY || multiline {
            self.out.push("? ");
            self.node(key, indent + 2);
            self.out.start_line(indent);
            self.out.push(": ");
            return self.node(value, indent + 2);
        }
        self.scalar(
            key,
            style,
            Margins {
                indent,
                width: usize::MAX,
            },
        );
        let inner = if value.kind() == Kind::List && !self.is_indented() {
            indent
        } else {
            indent + 2
        };
        if value.kind() == Kind::Scalar || value.is_void() {
            self.out.push(": ");
        } else {
            self.out.push(":");
            self.out.start_line(inner);
        }
        self.node(value, inner);
    }

    fn scalar(&mut self, node: &Node, style: Style, margins: Margins) {
        match node.text().as_str() {
            "" if style == Style::Plain => self.out.push("null"),
            text => self.out.scalar(text, style, margins),
        }
    }

    fn style(&self, node: &Node) -> Style {
        match node.as_str() {
            None => Style::Plain,
            Some(text) if self.is_indented() && text.contains('\n') && quote::fits_block(text) => {
                Style::Literal
            }
            Some(text) if self.layout == Layout::Digest && quote::is_parted_line(text) => {
                Style::SingleQuoted
            }
            Some(text) => quote::style_for(text),
        }
    }
}

/// A merge sort. The standard ones may panic on [`precedes`], which is not transitive.
fn sorted(
    mut entries: Vec<&Entry>,
    precedes: impl Fn(&Entry, &Entry) -> bool + Copy,
) -> Vec<&Entry> {
    if entries.len() <= 12 {
        for next in 1..entries.len() {
            let passed = entries[..next]
                .iter()
                .rev()
                .take_while(|e| precedes(entries[next], e));
            let place = next - passed.count();
            entries[place..=next].rotate_right(1);
        }
        return entries;
    }
    let mut merged = Vec::with_capacity(entries.len());
    let mut right = sorted(entries.split_off(entries.len() / 2), precedes)
        .into_iter()
        .peekable();
    for left in sorted(entries, precedes) {
        merged.extend(std::iter::from_fn(|| {
            right.next_if(|right| precedes(right, left))
        }));
        merged.push(left);
    }
    merged.extend(right);
    merged
}

/// With `ends_numbers_first`, a letter that follows a digit comes before any other sign.
fn precedes(a: &Entry, b: &Entry, ends_numbers_first: bool) -> bool {
    let (a, b) = (a.key.text().as_str(), b.key.text().as_str());
    let mut pairs = a.char_indices().zip(b.chars());
    let Some(((split, x), y)) = pairs.find(|((_, x), y)| x != y) else {
        return a.len() < b.len();
    };
    match (x.is_alphabetic(), y.is_alphabetic()) {
        (true, true) => x < y,
        (true, false) | (false, true) => {
            let follows_digit = a[..split].ends_with(|c: char| c.is_ascii_digit());
            x.is_alphabetic() == (ends_numbers_first && follows_digit)
        }
        (false, false) => {
            // Zeros count when they continue a number, as in 100 against 19.
            let mut shared = a[..split].bytes().rev().take_while(u8::is_ascii_digit);
            let start = i64::from((x == '0' || y == '0') && shared.any(|digit| digit != b'0'));
            let number = |text: &str| {
                let digits = text[split..].bytes().take_while(u8::is_ascii_digit);
                digits.fold((start, 0), |(value, count), digit| {
                    (
                        value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')),
                        count + 1,
                    )
                })
            };
            (number(a), x) < (number(b), y)
        }
    }
}
