//! The charts of one render: subcharts under their aliases, less those that are switched off.

use std::collections::{HashMap, HashSet};

use weir_object::semver::{Range, Version};
use weir_template::{Map, Run, Value};

use super::RenderError;
use super::coalesce::{self, Nulls};
use super::parsed::Parsed;
use crate::chart::Chart;
use crate::metadata::{Dependency, Import, Metadata};

/// What a scope is counted as. Aliases in subcharts multiply, so they need a bound.
const SCOPE_BYTES: usize = 16 * 1024;

type Result<T> = std::result::Result<T, RenderError>;

pub(super) struct Scope<'a> {
    pub(super) chart: &'a Chart,
    pub(super) parsed: &'a Parsed,
    /// The alias, if it has one.
    pub(super) name: &'a str,
    /// What `.Chart.Dependencies` tells.
    pub(super) dependencies: Vec<Dependency>,
    /// The defaults, once those of subcharts have been taken in.
    imported: Option<Map>,
    pub(super) subcharts: Vec<Scope<'a>>,
}

pub(super) fn meets(version: &str, range: &str) -> bool {
    Range::parse(range)
        .is_ok_and(|range| Version::parse(version).is_ok_and(|version| range.contains(&version)))
}

/// The value at a path with dots.
fn at_path(values: &Map, path: &str) -> Option<Value> {
    path.split('.')
        .try_fold(values.clone().into(), |value, key| match value {
            Value::Map(map) => map.get(key),
            _ => None,
        })
}

impl<'a> Scope<'a> {
    /// The charts that `given`, the user's values, switch on.
    pub(super) fn resolve(
        chart: &'a Chart,
        parsed: &'a Parsed,
        given: &Map,
        run: &mut Run<'_>,
    ) -> Result<Self> {
        let mut root = Self::new(chart, parsed, run)?;
        root.select(given, "", run)?;
        root.import()?;
        Ok(root)
    }

    fn new(chart: &'a Chart, parsed: &'a Parsed, run: &mut Run<'_>) -> Result<Self> {
        run.count(SCOPE_BYTES + 1024 * chart.metadata.dependencies.len())?;
        let subcharts = chart.subcharts.iter().zip(&parsed.subcharts);
        Ok(Self {
            chart,
            parsed,
            name: &chart.metadata.name,
            dependencies: chart.metadata.dependencies.clone(),
            imported: None,
            subcharts: subcharts
                .map(|(chart, parsed)| Self::new(chart, parsed, run))
                .collect::<Result<_>>()?,
        })
    }

    /// Its metadata as Helm leaves it after a render, with every import spelled out.
    pub(super) fn stored_metadata(&self) -> Metadata {
        let mut dependencies = self.dependencies.clone();
        for import in dependencies.iter_mut().flat_map(|it| &mut it.import_values) {
            let (child, parent) = import.paths();
            let parent = parent.to_owned();
            *import = Import::Table { child, parent };
        }
        Metadata {
            dependencies,
            ..self.chart.metadata.clone()
        }
    }

    /// A copy of its default values.
    pub(super) fn defaults(&self) -> Result<Map> {
        self.imported
            .as_ref()
            .map_or_else(|| Ok(self.chart.values.to_map()), coalesce::copy)
    }

    /// Binds dependencies to subcharts, and drops those that a tag or a condition switches off.
    /// `prefix` is the path of this chart's values.
    fn select(&mut self, given: &Map, prefix: &str, run: &mut Run<'_>) -> Result<()> {
        let declared = &self.chart.metadata.dependencies;
        if declared.is_empty() {
            return Ok(());
        }
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, subchart) in self.subcharts.iter().enumerate() {
            by_name.entry(subchart.name).or_default().push(index);
        }
        let (mut bound, mut claimed) = (Vec::new(), HashSet::new());
        for dependency in declared {
            let mut fitting = by_name.get(&*dependency.name).cloned().unwrap_or_default();
            run.count(64 * fitting.len())?;
            fitting.retain(|index| {
                meets(
                    &self.subcharts[*index].chart.metadata.version,
                    &dependency.version,
                )
            });
            if let Some(Self { chart, parsed, .. }) =
                fitting.first().map(|index| &self.subcharts[*index])
            {
                bound.push(Self {
                    name: dependency.local_name(),
                    ..Self::new(chart, parsed, run)?
                });
            }
            claimed.extend(fitting);
        }
        // A subchart that no dependency claims is rendered too, under its own name.
        let unclaimed = std::mem::take(&mut self.subcharts)
            .into_iter()
            .enumerate()
            .filter(|(index, _)| !claimed.contains(index));
        self.subcharts = unclaimed
            .map(|(_, subchart)| subchart)
            .chain(bound)
            .collect();

        let values = coalesce::copy(given)?;
        coalesce::add_defaults(self, &values, Nulls::Delete, "")?;
        let mut switched_off = HashSet::new();
        self.dependencies.retain_mut(|dependency| {
            dependency.name = dependency.local_name().to_owned();
            dependency.enabled = is_enabled(dependency, &values, prefix);
            dependency.enabled || !switched_off.insert(dependency.name.clone())
        });
        self.subcharts
            .retain(|subchart| !switched_off.contains(subchart.name));
        self.subcharts
            .iter_mut()
            .try_for_each(|it| it.select(&values, &format!("{prefix}{}.", it.name), run))
    }

    /// Takes in the defaults of subcharts, and what `import-values` names beneath this chart's own.
    fn import(&mut self) -> Result<()> {
        self.subcharts.iter_mut().try_for_each(Self::import)?;
        if self.dependencies.is_empty() {
            return Ok(());
        }
        let (defaults, imports) = (Map::default(), Map::default());
        coalesce::add_defaults(self, &defaults, Nulls::Keep, "")?;
        for dependency in &self.dependencies {
            for (child, parent) in dependency.import_values.iter().map(Import::paths) {
                if let Some(Value::Map(table)) =
                    at_path(&defaults, &format!("{}.{child}", dependency.name))
                {
                    let wrap = |inner: Map, key| Map::from_iter([(key, inner.into())]);
                    let placed = if parent == "." {
                        table
                    } else {
                        parent.rsplit('.').fold(table, wrap)
                    };
                    coalesce::fill(&imports, &coalesce::copy(&placed)?, Nulls::Keep);
                }
            }
        }
        let defaults = coalesce::copy(&defaults)?;
        coalesce::fill(&defaults, &imports, Nulls::Keep);
        self.imported = Some(defaults);
        Ok(())
    }
}

/// The first condition that holds a boolean decides. Otherwise tags do, of which a true one wins.
fn is_enabled(dependency: &Dependency, values: &Map, prefix: &str) -> bool {
    let flag = |value| {
        if let Some(Value::Bool(flag)) = value {
            Some(flag)
        } else {
            None
        }
    };
    let mut conditions = dependency
        .condition
        .trim()
        .split(',')
        .filter(|path| !path.is_empty());
    let tags = dependency
        .tags
        .iter()
        .filter_map(|tag| match values.get("tags") {
            Some(Value::Map(tags)) => flag(tags.get(&**tag)),
            _ => None,
        });
    conditions
        .find_map(|path| flag(at_path(values, &[prefix, path].concat())))
        .or(tags.max())
        .unwrap_or(true)
}
