//! From a line that a chart has printed back to its template, its values, and the lines that set those.

use std::collections::{BTreeMap, HashSet};

use weir_build::{OUTPUT_OF, Place};
use weir_chart::Origin;

/// The steps to a value, with a list's index as a number.
pub(crate) type ValuePath = Vec<String>;

/// Where a release's values are written.
#[derive(Clone, Default)]
pub(crate) struct ValuePlaces {
    /// Each with its line, and whether that is in `spec.values`.
    pub(crate) lines: BTreeMap<ValuePath, (Place, bool)>,
    /// The texts that come from Secrets.
    pub(crate) secrets: Vec<String>,
    /// The whole scalars that the chart has made of those.
    pub(crate) derived: HashSet<String>,
}

/// A value that a line of output was made from.
pub struct ValueUse {
    /// Such as `image.tag`.
    pub path: String,
    /// The line that sets it, unless it is the chart's default.
    pub place: Option<Place>,
    /// Whether that is in the HelmRelease's `spec.values`.
    pub is_inline: bool,
}

pub(crate) struct Origins {
    /// For each document, which is named by its number, the origin of each line.
    pub(crate) documents: Vec<Vec<Origin>>,
    pub(crate) values: ValuePlaces,
    /// The chart's folder, if that is in the repository.
    pub(crate) folder: Option<String>,
    /// If set, every place is a line of the repository, and this one where no other is to blame.
    pub(crate) last_resort: Option<Place>,
}

/// From `.Values.env[0].name`, or `env[0].name`.
pub(crate) fn steps(path: &str) -> ValuePath {
    let steps = path
        .trim_start_matches(".Values")
        .split(['.', '[', ']', '"']);
    steps
        .filter(|step| !step.is_empty())
        .map(str::to_owned)
        .collect()
}

impl ValuePlaces {
    /// Gives each line of a value that was printed whole, as by `toYaml`, the part that it shows.
    pub(crate) fn narrow(&self, origins: &[Origin], text: &str) -> Vec<Origin> {
        let (mut narrowed, mut open) = (origins.to_vec(), Vec::new());
        for (number, (line, origin)) in text.lines().zip(&mut narrowed).enumerate() {
            let [value] = &mut origin.values[..] else {
                continue;
            };
            if number == 0 || origins[number - 1] != origins[number] {
                open.clear();
            }
            enter(&mut open, line);
            let mut path = steps(value);
            for (_, step) in &open {
                path.push(step.clone());
                if !self.lines.contains_key(&path) {
                    break;
                }
                *value = format!("{value}.{step}");
            }
        }
        narrowed
    }
}

/// Moves `open`, the keys and list indexes around a line of block YAML after their depths, on to `line`.
fn enter(open: &mut Vec<(usize, String)>, line: &str) {
    let mut rest = line.trim_start();
    // A list may start in the column of its key, so an item is half a step deeper.
    let depth = |rest: &str| 2 * (line.len() - rest.len());
    while let Some(item) = rest.strip_prefix("- ") {
        let own = depth(rest) + 1;
        open.retain(|it| it.0 <= own);
        let previous = open
            .pop_if(|it| it.0 == own)
            .and_then(|it| it.1.parse::<usize>().ok());
        open.push((own, previous.map_or(0, |it| it + 1).to_string()));
        rest = item.trim_start();
    }
    if let Some(key) = rest
        .split_once(": ")
        .map(|it| it.0)
        .or(rest.strip_suffix(':'))
    {
        open.retain(|it| it.0 < depth(rest));
        open.push((depth(rest), key.to_owned()));
    }
}

impl Origins {
    fn origin(&self, place: &Place) -> Option<&Origin> {
        let lines = self
            .documents
            .get(place.file.strip_prefix(OUTPUT_OF)?.parse::<usize>().ok()?)?;
        lines
            .get((place.line as usize).saturating_sub(1))
            .or(lines.last())
    }

    pub(crate) fn translate(&self, place: &Place) -> Option<Place> {
        let origin = self.origin(place)?;
        Some(self.blame(&origin.place.file, origin.place.line, &origin.values))
    }

    /// For a line of a template, such as `web/templates/a.yaml`, that has read these values.
    pub(crate) fn blame(&self, template: &str, line: usize, values: &[String]) -> Place {
        let own = template.split_once('/').map_or(template, |(_, rest)| rest);
        // A dependency's files need not be in the repository.
        let folder = self.folder.as_ref().filter(|_| !own.starts_with("charts/"));
        let file =
            folder.map(|folder| format!("{folder}/{own}").trim_start_matches('/').to_owned());
        let place = |file: &str| Place {
            file: file.into(),
            line: line as u32,
        };
        let Some(last_resort) = &self.last_resort else {
            return place(file.as_deref().unwrap_or(template));
        };
        let set = values
            .iter()
            .find_map(|path| self.values.lines.get(&steps(path)));
        let set = set.map(|(place, _)| place.clone());
        set.or(file.as_deref().map(place))
            .unwrap_or_else(|| last_resort.clone())
    }

    pub(crate) fn values_at(&self, place: &Place) -> Vec<ValueUse> {
        let used = |path: &String| {
            let line = self.values.lines.get(&steps(path));
            ValueUse {
                path: path
                    .trim_start_matches(".Values")
                    .trim_start_matches('.')
                    .to_owned(),
                place: line.map(|(place, _)| place.clone()),
                is_inline: line.is_some_and(|(_, is_inline)| *is_inline),
            }
        };
        let paths = self
            .origin(place)
            .into_iter()
            .flat_map(|origin| &origin.values);
        paths.map(used).filter(|it| !it.path.is_empty()).collect()
    }
}
