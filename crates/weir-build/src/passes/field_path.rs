//! The dotted paths of `replacements` and `vars`, such as `spec.containers.[name=app].image`.

use weir_object::Pattern;
use weir_yaml::{Entry, Kind, Location, Node, Style, Tag};

use crate::fault::{Cause, Result, require};
use crate::fields::split_escaped;
use crate::meter::{MAP_BYTES, Meter};

#[derive(Debug, Clone)]
pub(super) enum Step {
    Field(String),
    Index(usize),
    /// `*`
    Every,
    /// `[key=value]`, or `[=value]` for a scalar item.
    Having {
        key: String,
        value: String,
    },
}

impl Step {
    pub(super) fn new(text: &str) -> Self {
        let condition = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']')?.split_once('='));
        match (condition, text.parse()) {
            (Some((key, value)), _) => Self::Having {
                key: key.to_owned(),
                value: value.to_owned(),
            },
            (_, Ok(index)) => Self::Index(index),
            _ if text == "*" => Self::Every,
            _ => Self::Field(text.to_owned()),
        }
    }

    fn text_len(&self) -> usize {
        match self {
            Self::Field(name) => name.len(),
            Self::Having { key, value } => key.len() + value.len(),
            Self::Index(_) | Self::Every => 0,
        }
    }

    /// The kind of node that it can step into.
    fn container(&self) -> Kind {
        if matches!(self, Self::Field(_) | Self::Every) {
            Kind::Map
        } else {
            Kind::List
        }
    }

    /// The one item of `list` that it names exactly. `-` is the last.
    fn item_in(&self, list: &Node) -> Option<usize> {
        let items = list.items();
        match self {
            Self::Index(index) => Some(*index).filter(|index| *index < items.len()),
            Self::Field(name) if name == "-" => items.len().checked_sub(1),
            Self::Having { key, value } => items
                .iter()
                .position(|item| subject(item, key).is_some_and(|found| found.text() == value)),
            Self::Field(_) | Self::Every => None,
        }
    }

    pub(super) fn get<'a>(&self, node: &'a Node) -> Option<&'a Node> {
        match self {
            Self::Field(name) if node.kind() == Kind::Map => node.get(name.trim()),
            _ => node.items().get(self.item_in(node)?),
        }
    }

    pub(super) fn get_mut<'a>(&self, node: &'a mut Node) -> Option<&'a mut Node> {
        match self {
            Self::Field(name) if node.kind() == Kind::Map => node.get_mut(name.trim()),
            _ => {
                let index = self.item_in(node)?;
                node.items_mut()?.get_mut(index)
            }
        }
    }

    /// Adds what it names to `node`, as `fresh` unless it says what the item holds.
    pub(super) fn create_in<'a>(&self, node: &'a mut Node, fresh: Node) -> Option<&'a mut Node> {
        let item = match self {
            Self::Field(name) => return node.get_or_insert(name, || fresh),
            Self::Index(index) if *index == node.items().len() => fresh,
            Self::Having { key, value } => {
                let value = Node::scalar(value, Tag::Untyped).located(fresh.at);
                if key.is_empty() {
                    value
                } else {
                    Node::map(vec![Entry::new(key, value)]).located(fresh.at)
                }
            }
            Self::Index(_) | Self::Every => return None,
        };
        let items = node.items_mut()?;
        items.push(item);
        items.last_mut()
    }
}

fn subject<'a>(item: &'a Node, key: &str) -> Option<&'a Node> {
    if key.is_empty() {
        Some(item)
    } else {
        item.get(key)
    }
}

/// Splits at dots, except escaped ones and those between brackets. `[a.b]` is the key `a.b`.
pub(super) fn parse(path: &str) -> Vec<Step> {
    let mut parts = split_escaped(
        if path.is_empty() {
            "metadata.name"
        } else {
            path
        },
        '.',
    )
    .into_iter();
    let mut steps = Vec::new();
    while let Some(mut part) = parts.next() {
        let spans_dots = part.starts_with('[') && !part.ends_with(']');
        while spans_dots
            && !part.ends_with(']')
            && let Some(next) = parts.next()
        {
            part = format!("{part}.{next}");
        }
        steps.push(Step::new(if spans_dots && !part.contains('=') {
            part.trim_matches(['[', ']'])
        } else {
            &part
        }));
    }
    steps
}

/// The one node that `steps` name exactly.
pub(super) fn lookup<'a>(node: &'a Node, steps: &[Step]) -> Option<&'a Node> {
    let mut meaningful = steps
        .iter()
        .filter(|step| !matches!(step, Step::Field(name) if name.trim().is_empty()));
    meaningful.try_fold(node, |node, step| step.get(node))
}

/// An empty node for the steps in `rest` to go through, or of the kind `leaf` if there are none.
pub(super) fn fresh(rest: &[Step], leaf: Kind, at: Location) -> Node {
    Node::empty(rest.first().map_or(leaf, Step::container)).located(at)
}

/// The path of a replacement's target. Its conditions are regular expressions, which may match
/// any part of a value, and so several items.
pub(super) struct TargetPath {
    pub(super) steps: Vec<Step>,
    patterns: Vec<Option<Pattern>>,
    at: Location,
}

/// What to do at the end of a [`TargetPath`].
pub(super) struct Visit<'a> {
    /// The kind of node to make there, if absent ones are to be made.
    pub(super) create: Option<Kind>,
    pub(super) edit: &'a mut dyn FnMut(&mut Node) -> Result<()>,
    pub(super) meter: &'a Meter,
    pub(super) found: usize,
}

impl TargetPath {
    pub(super) fn new(path: &str, at: Location, max_depth: usize) -> Result<Self> {
        let steps = parse(path);
        require(
            steps.len() <= max_depth,
            at,
            "the field path is longer than the limit on nesting",
        )?;
        let pattern = |step: &Step| match step {
            Step::Having { value, .. } => Pattern::anywhere(value)
                .map(Some)
                .map_err(|error| Cause::Selector(error).at(at)),
            _ => Ok(None),
        };
        Ok(Self {
            patterns: steps.iter().map(pattern).collect::<Result<_>>()?,
            steps,
            at,
        })
    }

    /// Visits what the steps from `depth` on reach in `node`. Gives false if the path cannot be
    /// followed, as opposed to matching nothing.
    pub(super) fn visit(
        &self,
        node: &mut Node,
        depth: usize,
        visit: &mut Visit<'_>,
    ) -> Result<bool> {
        let Some(step) = self.steps.get(depth) else {
            visit.found += 1;
            return visit.meter.edit(node, &mut *visit.edit).map(|()| true);
        };
        let needed = if matches!(step, Step::Field(_)) {
            Kind::Map
        } else {
            Kind::List
        };
        if node.kind() != needed {
            return Ok(node.is_null());
        }
        let mut matched = false;
        if let Step::Field(name) = step
            && let Some(child) = node.get_mut(name)
        {
            return self.visit(child, depth + 1, visit);
        }
        for (index, item) in node.items_mut().into_iter().flatten().enumerate() {
            if self.selects(depth, index, item) {
                matched = true;
                if !self.visit(item, depth + 1, visit)? {
                    return Ok(false);
                }
            }
        }
        let leaf = visit.create.filter(|_| !matched);
        match leaf
            .and_then(|leaf| step.create_in(node, fresh(&self.steps[depth + 1..], leaf, self.at)))
        {
            Some(child) => {
                visit
                    .meter
                    .spend(MAP_BYTES + 3 * step.text_len(), self.at)?;
                self.visit(child, depth + 1, visit)
            }
            None => Ok(matched || !matches!(step, Step::Index(_))),
        }
    }

    fn selects(&self, depth: usize, index: usize, item: &Node) -> bool {
        match (&self.steps[depth], &self.patterns[depth]) {
            (Step::Index(wanted), _) => *wanted == index,
            (Step::Having { key, .. }, Some(pattern)) => {
                subject(item, key).is_some_and(|found| pattern.matches(&as_written(found)))
            }
            _ => true,
        }
    }
}

/// The text that a condition is matched against, which includes any quotes.
fn as_written(node: &Node) -> String {
    match node.style {
        _ if node.kind() != Kind::Scalar => weir_yaml::print(node, weir_yaml::KeyOrder::Kept),
        Style::SingleQuoted => format!("'{}'", node.text()),
        Style::DoubleQuoted => format!("\"{}\"", node.text()),
        _ => node.text().to_string(),
    }
}
