//! Flux's ignore rules, which read like Git's and differ in two ways.
//!
//! The last pattern that matches a path or any folder above it decides, so `!` can bring a file
//! back from inside an ignored folder. And `**` stops at the first name that fits what follows it,
//! so `**/a/b` does not match `a/a/b`. Matching is thus one pass down the tree, a name at a time.

use std::collections::HashMap;
use std::sync::Arc;

use globset::{Glob, GlobSet};

use super::tree::{Dir, Node};
use super::{Kind, Snapshot};
use crate::error::fault;
use crate::memory::Loan;
use crate::{Error, Result};

const FILE_NAME: &str = ".sourceignore";
const ALWAYS: &str = ".git/ .gitignore .gitmodules .gitattributes";
const WITHOUT_OWN_PATTERNS: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ \
    .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml \
    codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml";
/// All patterns together. Compiled, they take many times their size.
const MOST_BYTES: u64 = 1 << 20;
/// What one name of a pattern takes: compiled, and at each level of folders on the way down.
const STEP_BYTES: u64 = 3 << 10;
/// A name with a wildcard may become a regular expression of its own.
const WILDCARD_BYTES: u64 = 32 << 10;
const CHARACTER_BYTES: u64 = 128;

/// The user's patterns.
struct Patterns {
    /// Each line, after the folder (empty, or ending in `/`) that it applies under.
    lines: Vec<(String, String)>,
    bytes: u64,
    /// For the [`Matcher`] that they become.
    memory: Loan,
}

/// One name of a pattern. A pattern's steps follow each other, and later patterns come later.
struct Step {
    glob: Glob,
    /// Whether it may match at any depth below the step before it.
    floats: bool,
    /// Set on the last step of a pattern.
    verdict: Option<Verdict>,
}

#[derive(Clone, Copy)]
struct Verdict {
    keeps: bool,
    folders_only: bool,
}

#[derive(Default)]
struct Matcher<'a> {
    steps: Vec<Step>,
    globs: GlobSet,
    /// The first steps of the patterns that apply under each folder.
    starts: HashMap<&'a str, Vec<usize>>,
}

/// The snapshot's tree without what its `.sourceignore` files, and then `extra`, exclude.
pub(super) fn apply(snapshot: &Snapshot, extra: &str) -> Result<Arc<Dir>> {
    let mut own = Patterns {
        lines: Vec::new(),
        bytes: 0,
        memory: snapshot.root().account().loan(),
    };
    own.collect(snapshot, snapshot.root(), "")?;
    own.add("", extra)?;
    let defaults = WITHOUT_OWN_PATTERNS
        .split(' ')
        .filter(|_| own.lines.is_empty());
    let built_in = ALWAYS.split(' ').chain(defaults).map(|line| ("", line));
    let lines = own.lines.iter().map(|(folder, line)| (&**folder, &**line));
    Matcher::new(built_in.chain(lines))?.filter(snapshot.root(), "", Vec::new(), None)
}

impl Patterns {
    fn collect(&mut self, snapshot: &Snapshot, dir: &Dir, folder: &str) -> Result<()> {
        if dir.get(FILE_NAME).is_some() {
            let path = format!("{folder}{FILE_NAME}");
            if let Some(size) = snapshot.size(&path) {
                // UTF-16 takes twice the bytes.
                if size > 2 * MOST_BYTES {
                    return Err(too_long());
                }
                self.add(folder, &crate::text(&snapshot.read(&path)?))?;
            }
        }
        for (name, node) in dir.entries() {
            if let Node::Dir(dir) = node {
                self.collect(snapshot, dir, &format!("{folder}{name}/"))?;
            }
        }
        Ok(())
    }

    fn add(&mut self, folder: &str, text: &str) -> Result<()> {
        let bytes = |line: &str| (folder.len() + line.len() + 1) as u64;
        self.bytes += text.lines().map(bytes).sum::<u64>();
        if self.bytes > MOST_BYTES {
            return Err(too_long());
        }
        for line in text.lines() {
            if !line.starts_with('#') && !line.trim().is_empty() {
                self.memory.grow(line.split('/').map(cost).sum())?;
                self.lines.push((folder.to_owned(), line.to_owned()));
            }
        }
        Ok(())
    }
}

fn too_long() -> Error {
    Error::too_large("the ignore list", "pattern", MOST_BYTES)
}

fn cost(name: &str) -> u64 {
    let is_plain = !name.contains(['*', '?', '[']);
    let fixed = if is_plain { STEP_BYTES } else { WILDCARD_BYTES };
    fixed + CHARACTER_BYTES * name.len() as u64
}

/// `None` for a pattern that can match nothing, such as a malformed one.
fn parse(line: &str) -> Option<Vec<Step>> {
    let negated = line.strip_prefix('!');
    let mut pattern = negated.unwrap_or(line);
    if !pattern.ends_with("\\ ") {
        pattern = pattern.trim_end_matches(' ');
    }
    let folder = pattern.strip_suffix('/');
    let pattern = folder.unwrap_or(pattern);
    let anchored = pattern.contains('/');
    let (mut steps, mut floats) = (Vec::new(), !anchored);
    for name in pattern.split('/').filter(|name| !name.is_empty()) {
        match name {
            "**" if anchored => floats = true,
            _ if anchored && name.contains("**") => return None,
            _ => steps.push(Step {
                glob: glob(name)?,
                floats: std::mem::take(&mut floats),
                verdict: None,
            }),
        }
    }
    steps.last_mut()?.verdict = Some(Verdict {
        keeps: negated.is_some(),
        folders_only: folder.is_some(),
    });
    Some(steps)
}

/// Go's patterns have no alternatives, and negate a class with `^` alone.
fn glob(name: &str) -> Option<Glob> {
    let name = name.replace("\\{", "{").replace("\\}", "}");
    let name = name.replace('{', "\\{").replace('}', "\\}");
    Glob::new(&name.replace("[!", "[/!")).ok()
}

impl<'a> Matcher<'a> {
    fn new(lines: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut matcher = Self::default();
        for (folder, line) in lines {
            if let Some(steps) = parse(line) {
                let starts = matcher.starts.entry(folder).or_default();
                starts.push(matcher.steps.len());
                matcher.steps.extend(steps);
            }
        }
        matcher.globs = GlobSet::new(matcher.steps.iter().map(|step| &step.glob))
            .map_err(|_| fault!(TooLarge, "the ignore patterns are too many or too long"))?;
        Ok(matcher)
    }

    /// `waiting` are the steps that a name in `dir` may match, and `above` is the last pattern
    /// that matched a folder on the way here.
    fn filter(
        &self,
        dir: &Arc<Dir>,
        folder: &str,
        mut waiting: Vec<usize>,
        above: Option<(usize, bool)>,
    ) -> Result<Arc<Dir>> {
        waiting.extend(self.starts.get(folder).into_iter().flatten());
        waiting.sort();
        dir.filter_map(|name, node| {
            let mut matched = self.globs.matches(name);
            matched.retain(|step| waiting.binary_search(step).is_ok());
            let decides = |&step: &usize| {
                let verdict = self.steps[step].verdict?;
                let applies = !verdict.folders_only || node.kind() == Kind::Directory;
                applies.then_some((step, verdict.keeps))
            };
            let last = matched.iter().filter_map(decides).max().max(above);
            let kept = last.is_none_or(|(_, keeps)| keeps);
            let Node::Dir(dir) = node else {
                return Ok(kept.then(|| node.clone()));
            };
            let next = |&step: &usize| match matched.binary_search(&step) {
                Ok(_) => self.steps[step].verdict.is_none().then_some(step + 1),
                Err(_) => self.steps[step].floats.then_some(step),
            };
            let below = waiting.iter().filter_map(next).collect();
            let dir = self.filter(dir, &format!("{folder}{name}/"), below, last)?;
            Ok((kept || dir.total_entries > 0).then_some(Node::Dir(dir)))
        })
    }
}
