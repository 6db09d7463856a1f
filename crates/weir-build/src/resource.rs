use std::sync::Arc;

use weir_object::{Identity, Selector};
use weir_yaml::{Entry, Kind, Location, Node, Str, Style, Tag};

use crate::fault::Result;
use crate::fields::{child_map, new_string, set_field};
use crate::files::Files;
use crate::folding::Folding;
use crate::meter::{Meter, NODE_BYTES};
use crate::origin::Origin;
use crate::revision::Revision;
use crate::twins::Twins;
use crate::types::Types;

/// An object in the making.
#[derive(Debug, Clone)]
pub(crate) struct Resource {
    pub(crate) node: Node,
    /// Where it was declared.
    pub(crate) at: Location,
    pub(crate) past: Past,
    /// The names of the vars that take their value from it.
    pub(crate) vars: Vec<Str>,
    pub(crate) twins: Twins,
    pub(crate) history: Vec<Revision>,
    /// What is folded out of `node` between patches.
    pub(crate) folding: Folding,
    /// The most that it has weighed, which has been spent.
    accounted: usize,
}

/// What kustomize keeps of an object in annotations of its own, and so loses with them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Past {
    /// Its identity before each pass that might have changed it, oldest first.
    pub(crate) names: Vec<FormerName>,
    /// Innermost first.
    pub(crate) prefixes: Vec<Str>,
    pub(crate) suffixes: Vec<Str>,
    pub(crate) generated: bool,
    pub(crate) needs_hash: bool,
    /// Whether it is patch-only, and has its namespace from the build.
    pub(crate) namespace_is_default: bool,
    pub(crate) origin: Option<Arc<Origin>>,
    pub(crate) transformations: Vec<Arc<Origin>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FormerName {
    pub(crate) kind: Str,
    /// The effective namespace.
    pub(crate) namespace: Str,
    pub(crate) name: Str,
}

impl FormerName {
    fn bytes(&self) -> usize {
        2 * NODE_BYTES + self.kind.len() + self.namespace.len() + self.name.len()
    }
}

impl Resource {
    pub(crate) fn new(node: Node, origin: Option<Arc<Origin>>) -> Self {
        Self {
            at: node.at,
            node,
            past: Past {
                origin,
                ..Past::default()
            },
            vars: Vec::new(),
            twins: Twins::default(),
            history: Vec::new(),
            folding: Folding::default(),
            accounted: 0,
        }
    }

    /// Its estimated bytes. Revisions share most of their nodes with one another.
    pub(crate) fn weigh(&self, meter: &Meter) -> usize {
        let node = meter.weigh(&self.node) + self.folding.bytes();
        let past = self.past.names.iter().map(FormerName::bytes).sum::<usize>();
        size_of::<Self>() + node + past + self.history.len() * (node / 4)
    }

    /// Spends what it has gained.
    pub(crate) fn account(&mut self, meter: &Meter) -> Result<()> {
        let gain = self.weigh(meter).saturating_sub(self.accounted);
        self.accounted += gain;
        meter.spend(gain, self.at)
    }

    pub(crate) fn id(&self) -> Identity<'_> {
        Identity::of(&self.node)
    }

    /// Its earlier identities, with effective namespaces.
    pub(crate) fn former_ids(&self) -> impl Iterator<Item = Identity<'_>> {
        let current = self.id();
        self.past.names.iter().map(move |former| Identity {
            kind: &former.kind,
            namespace: &former.namespace,
            name: &former.name,
            ..current
        })
    }

    /// Its earlier identities and then its present one, with effective namespaces.
    pub(crate) fn all_ids(&self, types: &Types) -> impl Iterator<Item = Identity<'_>> + use<'_> {
        self.former_ids().chain([types.effective(self.id())])
    }

    /// Its first identity, with its effective namespace.
    pub(crate) fn original_id(&self, types: &Types) -> Identity<'_> {
        self.former_ids()
            .next()
            .unwrap_or_else(|| types.effective(self.id()))
    }

    /// Notes its present identity, so that patches and references may still use it.
    pub(crate) fn remember_name(&mut self, types: &Types, meter: &Meter) -> Result<()> {
        let id = types.effective(self.id());
        let former = FormerName {
            kind: id.kind.into(),
            namespace: id.namespace.into(),
            name: id.name.into(),
        };
        if self.past.names.last() != Some(&former) {
            meter.spend(former.bytes(), self.at)?;
            self.accounted += former.bytes();
            self.past.names.push(former);
        }
        Ok(())
    }

    /// The text of a label or an annotation.
    pub(crate) fn metadata(&self, section: &str, key: &str) -> Option<&str> {
        let pairs = self.node.lookup(&["metadata", section])?;
        let value = match self.folding.folds() {
            Some(folds) => folds.entry(pairs, key),
            None => pairs.get(key),
        };
        Some(value?.text())
    }

    pub(crate) fn set_metadata(&mut self, section: &str, key: &str, value: &str, at: Location) {
        if let Some(pairs) = child_map(&mut self.node, "metadata", at)
            .and_then(|metadata| child_map(metadata, section, at))
        {
            set_field(pairs, key, value, at);
        }
    }

    /// Gives it a mapping of annotations if kustomize's own would be there by now. Many patches add
    /// an annotation to an object that has none, and work only because of those.
    pub(crate) fn ensure_annotations(&mut self) {
        let past = &self.past;
        if (!past.names.is_empty() || past.generated || past.origin.is_some())
            && let Some(metadata) = self.node.get_mut("metadata")
        {
            child_map(metadata, "annotations", self.at);
        }
    }

    pub(crate) fn set_name(&mut self, name: &str, at: Location) {
        if let Some(metadata) = child_map(&mut self.node, "metadata", at) {
            set_field(metadata, "name", name, at);
        }
    }

    /// Whether it has the labels and annotations that `selector` asks for.
    pub(crate) fn is_marked_as(&self, selector: &Selector) -> bool {
        selector.labels.matches(|key| self.metadata("labels", key))
            && selector
                .annotations
                .matches(|key| self.metadata("annotations", key))
    }

    /// Adds to the history, if a value has changed or been written again since its last entry.
    pub(crate) fn note(&mut self, files: &Files<'_>, pass: &'static str, at: Location) {
        if self.history.last().is_none_or(|last| {
            last.node != self.node || is_rewritten(files, &last.node, &self.node)
        }) {
            self.history.push(Revision {
                pass,
                at,
                node: self.node.clone(),
            });
        }
    }
}

/// Whether a scalar of two equal trees comes from two different lines.
fn is_rewritten(files: &Files<'_>, old: &Node, new: &Node) -> bool {
    if old.is_clone_of(new) {
        return false;
    }
    let mut items = old.items().iter().zip(new.items());
    let mut entries = old.entries().iter().zip(new.entries());
    (old.kind() == Kind::Scalar && !files.is_same_line(old.at, new.at))
        || items.any(|(old, new)| is_rewritten(files, old, new))
        || entries.any(|(old, new)| is_rewritten(files, &old.value, &new.value))
}

/// Leaves the labels or annotations of `object` as kustomize's accessors do: every value is the
/// string that was written, the last of two equal keys wins, and an empty section is gone.
pub(crate) fn stringify_metadata(object: &mut Node, section: &str) {
    let Some(pairs) = object.lookup(&["metadata", section]) else {
        return;
    };
    let string = |node: &Node| new_string(node.text().clone()).located(node.at);
    let mut entries: Vec<Entry> = pairs
        .entries()
        .iter()
        .rev()
        .map(|entry| Entry {
            key: string(&entry.key),
            value: string(&entry.value),
        })
        .collect();
    entries.sort_by(|a, b| a.key.text().cmp(b.key.text()));
    entries.dedup_by(|a, b| a.key.text() == b.key.text());
    let is_clean = |node: &Node| node.tag == Tag::Str && node.style != Style::Folded;
    let unchanged = entries.len() == pairs.entries().len()
        && pairs
            .entries()
            .iter()
            .all(|entry| is_clean(&entry.key) && is_clean(&entry.value));
    let at = pairs.at;
    if unchanged && pairs.kind() == Kind::Map && !entries.is_empty() {
        return;
    }
    match object.get_mut("metadata") {
        Some(metadata) if entries.is_empty() => drop(metadata.remove(section)),
        Some(metadata) => metadata.insert(section, Node::map(entries).located(at)),
        None => {}
    }
}
