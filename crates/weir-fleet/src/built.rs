//! A build whose lines are those of the repository.

use std::sync::Arc;

use weir_build::{Object, Place};
use weir_object::Identity;
use weir_yaml::{Location, Node, Style};

use crate::origins::{Origins, ValueUse};
use crate::source::Source;
use crate::values::text;
use crate::variables::Variables;

/// The objects of one Kustomization, and what they were made from.
pub struct Built {
    pub(crate) build: weir_build::Build,
    pub(crate) context: Context,
    /// The variables of its `postBuild`.
    pub variables: Variables,
}

/// Translates the places of a build, which are in an artifact or in a Kustomization's spec.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) source: Arc<Source>,
    pub(crate) declaration: Option<Declared>,
    /// For a release, whose places are in what its chart printed.
    pub(crate) chart: Option<Arc<Origins>>,
}

/// One object of a build.
#[derive(Clone)]
pub struct Declared {
    built: Arc<Built>,
    index: usize,
}

impl Built {
    /// In the order of the build.
    pub fn objects(self: &Arc<Self>) -> impl Iterator<Item = Declared> {
        (0..self.build.objects.len()).map(|index| Declared {
            built: self.clone(),
            index,
        })
    }

    /// Whether it has no objects, though no kustomization says that it should have none.
    pub fn is_accidentally_empty(&self) -> bool {
        self.build.is_accidentally_empty
    }

    /// Whether `text` holds a value that the build, or one that wrote its spec, copied from a Secret.
    pub fn has_copied_secret(&self, text: &str) -> bool {
        let chart = self.context.chart.as_ref();
        chart.is_some_and(|it| it.values.derived.contains(text))
            || self.copied_secrets().any(|secret| text.contains(secret))
    }

    /// All that it put into its objects from a Secret, whole or in part.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.variables.secrets().chain(self.own_copies())
    }

    fn copied_secrets(&self) -> impl Iterator<Item = &str> {
        let line = std::iter::successors(Some(self), |built| {
            Some(built.context.declaration.as_ref()?.built())
        });
        line.flat_map(Self::own_copies)
    }

    fn own_copies(&self) -> impl Iterator<Item = &str> {
        let values = self
            .context
            .chart
            .iter()
            .flat_map(|chart| &chart.values.secrets);
        self.build
            .copied_secrets()
            .chain(values.map(String::as_str))
    }

    /// The HelmRelease, if this is what its chart renders.
    pub fn release(&self) -> Option<&Declared> {
        self.context
            .chart
            .as_ref()
            .and(self.context.declaration.as_ref())
    }

    /// The values that went into the line of a chart's output at `at`.
    pub fn values_at(&self, at: Location) -> Vec<ValueUse> {
        let both = self.context.chart.as_ref().zip(self.build.place(at));
        both.map(|(chart, place)| chart.values_at(&place))
            .unwrap_or_default()
    }

    /// The repository's file and line for a location in one of its nodes.
    pub fn place(&self, at: Location) -> Option<Place> {
        Some(self.context.translate(&self.build.place(at)?))
    }
}

impl Context {
    pub(crate) fn translate(&self, place: &Place) -> Place {
        let in_spec = || self.declaration.as_ref()?.in_spec(place);
        let in_chart = || self.chart.as_ref()?.translate(place);
        in_chart().or_else(in_spec).unwrap_or_else(|| Place {
            file: self.source.origin(&place.file).into(),
            line: place.line,
        })
    }
}

impl Declared {
    /// The object, with its history if the walk traced it.
    pub fn object(&self) -> &Object {
        &self.built.build.objects[self.index]
    }

    /// `Kind/namespace/name`, without what was copied into it from a Secret.
    pub fn name(&self) -> String {
        let id = self.object().identity();
        let shown = |part| match self.built.has_copied_secret(part) {
            true => "***",
            false => part,
        };
        Identity {
            namespace: shown(id.namespace),
            name: shown(id.name),
            ..id
        }
        .to_string()
    }

    /// Its content.
    pub fn node(&self) -> &Node {
        &self.object().node
    }

    /// Whether it only edits an object that something else owns.
    pub fn is_patch_only(&self) -> bool {
        text(
            self.node(),
            &["metadata", "annotations", "weir.gitops/apply"],
        ) == "patch"
    }

    /// The events at which Helm runs it, if it is a hook.
    fn hook_events(&self) -> &str {
        text(self.node(), &["metadata", "annotations", "helm.sh/hook"])
    }

    /// Whether it is a hook of a release, and so no part of its manifest.
    pub fn is_hook(&self) -> bool {
        self.built.release().is_some() && !self.hook_events().is_empty()
    }

    /// The build that it is in.
    pub fn built(&self) -> &Built {
        &self.built
    }

    /// The line that declares it.
    pub fn place(&self) -> Option<Place> {
        Some(self.built.context.translate(self.object().place.as_ref()?))
    }

    /// The line of one of its nodes, or else its own.
    pub(crate) fn place_of(&self, at: Location) -> Option<Place> {
        let exact = self.built.place(at).filter(|place| place.line > 0);
        exact.or_else(|| self.place())
    }

    /// The line of the field at `path`, or of the nearest one above it. A number is a list's index.
    pub(crate) fn field(&self, path: &[&str]) -> Option<Place> {
        self.place_of(self.descend(path).0)
    }

    fn descend(&self, path: &[&str]) -> (Location, &Node) {
        let mut found = (self.node().at, self.node());
        for step in path {
            let item = step
                .parse()
                .ok()
                .and_then(|index: usize| found.1.items().get(index));
            let entry = found
                .1
                .entries()
                .iter()
                .find(|entry| entry.key.text() == step);
            found = match (item, entry) {
                (Some(item), _) => (item.at, item),
                // A patch keeps the old key, and a collection starts below its key.
                (_, Some(entry)) if entry.value.text().is_empty() => (entry.key.at, &entry.value),
                (_, Some(entry)) => (entry.value.at, &entry.value),
                _ => break,
            };
        }
        found
    }

    /// Where this Kustomization has what a build calls `spec.patches[0]`, or a line of that patch.
    fn in_spec(&self, place: &Place) -> Option<Place> {
        let mut path: Vec<_> = place
            .file
            .split(['.', '[', ']'])
            .filter(|step| !step.is_empty())
            .collect();
        let is_field = match path[..] {
            // The owner labels are placed there, whether or not the spec has it.
            ["metadata", "annotations"]
            | ["spec", "commonMetadata"]
            | ["spec", "postRenderers", ..] => true,
            ["spec", field] | ["spec", field, _] => self.node().lookup(&["spec", field]).is_some(),
            _ => false,
        };
        if !is_field {
            return None;
        }
        if place.line == 0 {
            return self.field(&path);
        }
        path.push("patch");
        let (at, patch) = self.descend(&path);
        let start = self.place_of(at)?;
        // Substitution prints a block with a variable anew, and may then quote it.
        let is_block = patch.style == Style::Literal || patch.text().trim_end().contains('\n');
        Some(Place {
            line: start.line + if is_block { place.line } else { 0 },
            ..start
        })
    }
}
