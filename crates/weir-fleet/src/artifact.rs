//! The artifact that an ArtifactGenerator's `copy` list makes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use weir_source::{Content, Kind, Limits, Snapshot};
use weir_yaml::{Dialect, KeyOrder, Node, ParseOptions};

use crate::key::Key;
use crate::paths::{files_below, join};
use crate::source::{Follows, Source, Unavailable};
use crate::values::{items, text};

/// The alias and the pattern of a copy's `from`.
pub(crate) fn origin(copy: &Node) -> (&str, &str) {
    let from = text(copy, &["from"]).strip_prefix('@').unwrap_or_default();
    from.split_once('/').unwrap_or_default()
}

#[derive(Default)]
struct Artifact {
    files: BTreeMap<String, Content>,
    origins: HashMap<String, String>,
}

pub(crate) fn generate(
    key: &Key,
    copies: &[&Node],
    sources: &[(&str, Arc<Source>)],
    limits: Limits,
) -> Result<Source, Unavailable> {
    let broken = |cause: &dyn std::fmt::Display| {
        Unavailable::Broken(format!("the artifact {key} cannot be made: {cause}"))
    };
    let mut artifact = Artifact::default();
    for copy in copies {
        if text(copy, &["strategy"]) == "Extract" {
            return Err(Unavailable::Elsewhere(format!(
                "its artifact {key} is extracted from a tarball"
            )));
        }
        let source = sources.iter().find(|(alias, _)| *alias == origin(copy).0);
        let copied = match source {
            Some((_, source)) => artifact.copy(copy, source),
            None => Err("names no source's alias".to_owned()),
        };
        copied.map_err(|cause| broken(&format_args!("`{}` {cause}", text(copy, &["from"]))))?;
    }
    Ok(Source {
        files: Snapshot::compose(&artifact.files, limits).map_err(|error| broken(&error))?,
        origins: artifact.origins,
        gaps: Vec::new(),
        follows: (sources.iter().map(|(_, source)| source.follows.clone()))
            .max()
            .unwrap_or(Follows::Checkout),
        whole: None,
        on_disk: None,
    })
}

fn glob(pattern: &str) -> Result<GlobMatcher, String> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    Ok(glob
        .map_err(|error| format!("has a bad pattern: {error}"))?
        .compile_matcher())
}

fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

fn names(path: &str) -> Vec<&str> {
    path.split('/')
        .filter(|name| !matches!(*name, "" | "."))
        .collect()
}

/// What follows `folder` in a path that is at or below it.
fn below<'a>(path: &'a str, folder: &str) -> &'a str {
    path.strip_prefix(folder)
        .unwrap_or(path)
        .trim_start_matches('/')
}

impl Artifact {
    fn copy(&mut self, copy: &Node, source: &Source) -> Result<(), String> {
        let written = text(copy, &["to"]);
        let to = written
            .strip_prefix("@artifact/")
            .map(names)
            .filter(|to| !to.contains(&".."));
        let to = to
            .ok_or("must be copied to a path below `@artifact/`")?
            .join("/");
        let from = names(origin(copy).1);
        let fixed = from.iter().take_while(|name| !is_pattern(name)).count();
        let base = from[..fixed].join("/");
        let matches = matches(&source.files, &from)?;
        if matches.is_empty()
            && copy
                .get("optional")
                .is_none_or(|optional| optional.text() != "true")
        {
            return Err("matches nothing".to_owned());
        }
        let exclusions = items(copy, &["exclude"])
            .iter()
            .map(|pattern| glob(pattern.text()));
        let exclusions: Vec<_> = exclusions.collect::<Result<_, _>>()?;
        let is_excluded = |path: &str| {
            let forms = [
                path,
                below(path, &base),
                path.rsplit('/').next().unwrap_or(path),
            ];
            exclusions
                .iter()
                .any(|glob| forms.iter().any(|form| glob.is_match(form)))
        };

        for found in &matches {
            let is_file = source.files.kind(found) == Ok(Some(Kind::File));
            let name = found.rsplit('/').next().unwrap_or(found);
            // As `cp -r` places it, except that a pattern other than `folder/**` keeps the whole path.
            let target = match from[fixed..] {
                [] if is_file && !written.ends_with('/') && !self.has_folder(&to) => to.clone(),
                [] => join(&to, name),
                ["**"] => join(&to, name),
                _ => join(&to, found),
            };
            let files = match is_file {
                true => vec![found.clone()],
                false => files_below(&source.files, found),
            };
            for file in files {
                let ends = file
                    .match_indices('/')
                    .map(|(end, _)| end)
                    .chain([file.len()]);
                if !ends
                    .filter(|end| *end >= found.len())
                    .any(|end| is_excluded(&file[..end]))
                {
                    let merges = text(copy, &["strategy"]) == "Merge";
                    self.put(join(&target, below(&file, found)), source, &file, merges)?;
                }
            }
        }
        Ok(())
    }

    fn has_folder(&self, path: &str) -> bool {
        let prefix = format!("{path}/");
        let mut after = self.files.range(prefix.clone()..);
        after
            .next()
            .is_some_and(|(file, _)| file.starts_with(&prefix))
    }

    fn put(
        &mut self,
        target: String,
        source: &Source,
        file: &str,
        merges: bool,
    ) -> Result<(), String> {
        let mut content = Content::Copy(source.files.clone(), file.to_owned());
        if let Some(earlier) = self.files.get(&target).filter(|_| merges) {
            let unreadable =
                || format!("cannot be merged into `{target}`, since one of them is not YAML");
            let (earlier, later) = values(earlier)
                .zip(values(&content))
                .ok_or_else(unreadable)?;
            content =
                Content::Bytes(weir_yaml::print(&merged(earlier, &later), KeyOrder::Sorted).into());
        }
        self.origins
            .insert(target.clone(), source.origin(file).into_owned());
        self.files.insert(target, content);
        Ok(())
    }
}

/// The files and folders that a pattern names. Each name matches one level, `**` too.
fn matches(files: &Snapshot, pattern: &[&str]) -> Result<Vec<String>, String> {
    let mut found = vec![String::new()];
    for name in pattern {
        let matcher = is_pattern(name)
            .then(|| glob(&name.replace("**", "*")))
            .transpose()?;
        let mut next = Vec::new();
        for folder in found {
            let entries = files.list(&folder).unwrap_or_default().into_iter();
            let fitting = entries.filter(|entry| {
                entry.kind != Kind::Link
                    && matcher
                        .as_ref()
                        .map_or(entry.name == *name, |glob| glob.is_match(&entry.name))
            });
            next.extend(fitting.map(|entry| join(&folder, &entry.name)));
        }
        found = next;
    }
    Ok(found)
}

fn values(content: &Content) -> Option<Node> {
    let bytes = match content {
        Content::Copy(files, path) => files.read(path).ok()?,
        Content::Bytes(bytes) => bytes.clone(),
    };
    let options = ParseOptions {
        dialect: Dialect::Kubectl,
        ..ParseOptions::default()
    };
    weir_yaml::parse_first(
        &weir_yaml::decode(&bytes, options.start.file).ok()?,
        &options,
    )
    .ok()
}

/// As Helm merges values: mappings by key, and anything else whole.
fn merged(mut earlier: Node, later: &Node) -> Node {
    if [earlier.kind(), later.kind()] != [weir_yaml::Kind::Map; 2] {
        return later.clone();
    }
    for entry in later.entries() {
        let own = earlier
            .get(entry.key.text())
            .cloned()
            .unwrap_or_else(Node::null);
        earlier.insert(entry.key.text(), merged(own, &entry.value));
    }
    earlier
}
