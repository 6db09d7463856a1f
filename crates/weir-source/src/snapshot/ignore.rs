//! Flux's ignore rules.
//!
//! They read like Git's, but the last pattern that matches a path or any folder above it decides.
//! So `!` can bring a file back from inside an ignored folder, which Git does not allow.

use std::sync::Arc;

use globset::{Glob, GlobBuilder, GlobSet};

use super::tree::{Dir, Node};
use super::{Kind, Snapshot};
use crate::Result;
use crate::error::fault;

const FILE_NAME: &str = ".sourceignore";
const ALWAYS: &str = ".git/ .gitignore .gitmodules .gitattributes";
const WITHOUT_OWN_PATTERNS: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ \
    .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml \
    codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml";

/// A line, and the folder (empty, or ending in `/`) that it applies under.
type Line = (String, String);

struct Rule {
    glob: Glob,
    keeps: bool,
    folders_only: bool,
}

struct Matcher {
    rules: Vec<Rule>,
    globs: GlobSet,
}

/// The snapshot's tree without what its `.sourceignore` files, and then `extra`, exclude.
pub(super) fn apply(snapshot: &Snapshot, extra: &str) -> Result<Arc<Dir>> {
    let mut own = Vec::new();
    collect(snapshot, snapshot.root(), "", &mut own)?;
    own.extend(lines("", extra));
    let defaults = if own.is_empty() {
        WITHOUT_OWN_PATTERNS
    } else {
        ""
    };
    let built_in = ALWAYS.split(' ').chain(defaults.split_whitespace());
    let rules: Vec<Rule> = built_in
        .map(|line| ("", line))
        .chain(own.iter().map(|(folder, line)| (&**folder, &**line)))
        .filter_map(|(folder, line)| Rule::parse(folder, line))
        .collect();
    let globs = GlobSet::new(rules.iter().map(|rule| &rule.glob))
        .map_err(|_| fault!(TooLarge, "the ignore patterns are too many or too long"))?;
    Matcher { rules, globs }.filter(snapshot.root(), "", None)
}

fn collect(snapshot: &Snapshot, dir: &Dir, folder: &str, found: &mut Vec<Line>) -> Result<()> {
    if dir.get(FILE_NAME).is_some() {
        let path = format!("{folder}{FILE_NAME}");
        if snapshot.kind(&path) == Ok(Some(Kind::File)) {
            found.extend(lines(folder, &crate::text(&snapshot.read(&path)?)));
        }
    }
    for (name, node) in dir.entries() {
        if let Node::Dir(dir) = node {
            collect(snapshot, dir, &format!("{folder}{name}/"), found)?;
        }
    }
    Ok(())
}

fn lines(folder: &str, text: &str) -> impl Iterator<Item = Line> {
    text.lines()
        .filter(|line| !line.starts_with('#') && !line.trim().is_empty())
        .map(move |line| (folder.to_owned(), line.to_owned()))
}

impl Rule {
    /// `None` for a pattern that can match nothing, such as a malformed one.
    fn parse(folder: &str, line: &str) -> Option<Self> {
        let negated = line.strip_prefix('!');
        let mut pattern = negated.unwrap_or(line);
        if !pattern.ends_with("\\ ") {
            pattern = pattern.trim_end_matches(' ');
        }
        let folders_only = pattern.ends_with('/');
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        let pattern = if pattern.contains('/') {
            // A pattern covers all that is under its match anyway, and Flux lets `a/**` match `a`.
            let names = pattern.trim_end_matches("/**").split('/');
            let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
            let stray_stars = |name: &&str| *name != "**" && name.contains("**");
            if names.is_empty() || names.iter().any(stray_stars) {
                return None;
            }
            names.join("/")
        } else if pattern.is_empty() {
            return None;
        } else {
            format!("**/{}", pattern.replace("**", "*"))
        };
        // Go's patterns have no alternatives, and negate a class with `^` alone.
        let pattern = pattern.replace("\\{", "{").replace("\\}", "}");
        let pattern = pattern.replace('{', "\\{").replace('}', "\\}");
        let glob = format!("{}{}", escape(folder), pattern.replace("[!", "[\0!"));
        Some(Self {
            glob: GlobBuilder::new(&glob)
                .literal_separator(true)
                .build()
                .ok()?,
            keeps: negated.is_some(),
            folders_only,
        })
    }
}

fn escape(folder: &str) -> String {
    globset::escape(folder).replace('\\', "\\\\")
}

impl Matcher {
    /// `above` is the last rule that matched a folder on the way to `dir`.
    fn filter(&self, dir: &Arc<Dir>, folder: &str, above: Option<usize>) -> Result<Arc<Dir>> {
        dir.filter_map(|name, node| {
            let path = format!("{folder}{name}");
            let applies =
                |&rule: &usize| !self.rules[rule].folders_only || node.kind() == Kind::Directory;
            let last = self.globs.matches(&path).into_iter().filter(applies).max();
            let last = last.max(above);
            let kept = last.is_none_or(|rule| self.rules[rule].keeps);
            let Node::Dir(dir) = node else {
                return Ok(kept.then(|| node.clone()));
            };
            let dir = self.filter(dir, &format!("{path}/"), last)?;
            Ok((kept || dir.total_entries > 0).then_some(Node::Dir(dir)))
        })
    }
}
