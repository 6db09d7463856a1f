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
use crate::memory::{Account, Loan};
use crate::{Error, Result};

pub(crate) const FILE_NAME: &str = ".sourceignore";
const ALWAYS: &str = ".git/ .gitignore .gitmodules .gitattributes";
const MEDIA: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip";
/// Those of Flux's default ignore patterns that can match YAML, between spaces.
pub const TOOL_PATTERNS: &str = ".github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml \
    .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml \
    .flux.yaml";
/// All patterns together. Compiled, they take many times their size.
pub(crate) const MOST_BYTES: u64 = 1 << 20;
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
    let mut own = Patterns::new(snapshot.root().account());
    own.collect(snapshot, snapshot.root(), "")?;
    own.add("", extra)?;
    let defaults = MEDIA
        .split(' ')
        .chain(TOOL_PATTERNS.split(' '))
        .filter(|_| own.lines.is_empty());
    let built_in = ALWAYS.split(' ').chain(defaults).map(|line| ("", line));
    let lines = own.lines.iter().map(|(folder, line)| (&**folder, &**line));
    Matcher::new(built_in.chain(lines))?.filter(snapshot.root(), "", Vec::new(), None)
}

/// Patterns for the keys of a bucket, which are judged one by one and have no built-in patterns.
pub(crate) struct KeyFilter {
    matcher: Matcher<'static>,
    _memory: Loan,
}

impl KeyFilter {
    pub(crate) fn new(texts: [&str; 2], account: &Account) -> Result<Self> {
        let mut own = Patterns::new(account);
        texts.iter().try_for_each(|text| own.add("", text))?;
        Ok(Self {
            matcher: Matcher::new(own.lines.iter().map(|(_, line)| ("", &**line)))?,
            _memory: own.memory,
        })
    }

    pub(crate) fn ignores(&self, key: &str) -> bool {
        let mut waiting = self.matcher.starts.get("").cloned().unwrap_or_default();
        let (mut names, mut last) = (key.split('/').peekable(), None);
        while let Some(name) = names.next() {
            let matched = self.matcher.matched(name, &waiting);
            last = last.max(self.matcher.decision(&matched, names.peek().is_some()));
            waiting = self.matcher.below(&waiting, &matched);
        }
        last.is_some_and(|(_, keeps)| !keeps)
    }
}

impl Patterns {
    fn new(account: &Account) -> Self {
        Self {
            lines: Vec::new(),
            bytes: 0,
            memory: account.loan(),
        }
    }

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
    fn new<'b>(lines: impl Iterator<Item = (&'a str, &'b str)>) -> Result<Self> {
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
            let matched = self.matched(name, &waiting);
            let last = above.max(self.decision(&matched, node.kind() == Kind::Directory));
            let kept = last.is_none_or(|(_, keeps)| keeps);
            let Node::Dir(dir) = node else {
                return Ok(kept.then(|| node.clone()));
            };
            let below = self.below(&waiting, &matched);
            let dir = self.filter(dir, &format!("{folder}{name}/"), below, last)?;
            Ok((kept || dir.total_entries > 0).then_some(Node::Dir(dir)))
        })
    }

    /// Those of `waiting`, which are sorted, that `name` matches.
    fn matched(&self, name: &str, waiting: &[usize]) -> Vec<usize> {
        let mut matched = self.globs.matches(name);
        matched.retain(|step| waiting.binary_search(step).is_ok());
        matched
    }

    /// The last pattern that ends at one of `matched`, and whether it keeps the entry.
    fn decision(&self, matched: &[usize], is_folder: bool) -> Option<(usize, bool)> {
        let decides = |&step: &usize| {
            let verdict = self.steps[step].verdict?;
            (!verdict.folders_only || is_folder).then_some((step, verdict.keeps))
        };
        matched.iter().filter_map(decides).max()
    }

    /// The steps that wait inside a folder whose name has `matched`.
    fn below(&self, waiting: &[usize], matched: &[usize]) -> Vec<usize> {
        let next = |&step: &usize| match matched.binary_search(&step) {
            Ok(_) => self.steps[step].verdict.is_none().then_some(step + 1),
            Err(_) => self.steps[step].floats.then_some(step),
        };
        waiting.iter().filter_map(next).collect()
    }
}
