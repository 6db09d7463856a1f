//! Filling a commit's submodules with their own commits.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Job;
use super::mirror::Mirror;
use crate::error::fault;
use crate::net::{Credentials, Endpoint};
use crate::snapshot::tree::{Dir, Node, Origin};
use crate::{Kind, Limits, Result, Snapshot};
use weir_object::clamped;

const FILE_NAME: &str = ".gitmodules";
/// As in Flux.
const MOST_NESTING: usize = 10;
const MOST_FILE_BYTES: u64 = 1 << 20;
/// Parsed, the file takes up to this many times its size.
const PARSED_SIZE: u64 = 64;

/// The mirrors of one source's submodules, by their URLs.
#[derive(Default)]
pub(super) struct Submodules {
    mirrors: HashMap<String, Mirror>,
}

#[derive(Default)]
struct Declared {
    path: String,
    url: String,
    skipped: bool,
}

struct Filler<'a> {
    mirrors: &'a mut HashMap<String, Mirror>,
    used: HashSet<String>,
    credentials: Credentials<'a>,
    job: &'a Job,
}

impl Submodules {
    /// `tree` with every submodule's files in place of its empty folder.
    pub(super) fn fill(
        &mut self,
        tree: Arc<Dir>,
        endpoint: &Endpoint,
        credentials: Credentials,
        job: &Job,
    ) -> Result<Arc<Dir>> {
        let mut filler = Filler {
            mirrors: &mut self.mirrors,
            used: HashSet::new(),
            credentials,
            job,
        };
        let filled = filler.fill(tree, endpoint, 0);
        let used = filler.used;
        self.mirrors.retain(|url, _| used.contains(url));
        filled
    }
}

impl Filler<'_> {
    fn fill(
        &mut self,
        mut tree: Arc<Dir>,
        endpoint: &Endpoint,
        nesting: usize,
    ) -> Result<Arc<Dir>> {
        if tree.get(FILE_NAME).map(Node::kind) != Some(Kind::File) {
            return Ok(tree);
        }
        let limits = Limits {
            file_bytes: MOST_FILE_BYTES,
            ..self.job.limits
        };
        let file = Snapshot::new(tree.clone(), limits).read(FILE_NAME)?;
        let _parsed = self.job.account.borrow(PARSED_SIZE * file.len() as u64)?;
        for module in parse(&crate::text(&file)) {
            let path = clamped(&module.path);
            if let Some(Node::Dir(dir)) = tree.find(&path)
                && let Origin::Submodule(commit) = dir.origin
                && !module.skipped
            {
                let filled = self.fetch(&module.url, commit, endpoint, nesting + 1);
                let filled = filled
                    .map_err(|error| error.context(format_args!("submodule '{}'", module.path)))?;
                tree = tree.graft(&path, Node::Dir(filled))?;
            }
        }
        Ok(tree)
    }

    fn fetch(
        &mut self,
        url: &str,
        commit: git2::Oid,
        parent: &Endpoint,
        nesting: usize,
    ) -> Result<Arc<Dir>> {
        self.job.deadline.check()?;
        if nesting > MOST_NESTING {
            return Err(fault!(
                TooLarge,
                "submodules are nested deeper than the limit of {MOST_NESTING}"
            ));
        }
        // A new commit can mend a submodule's URL, so that must not stall the source.
        let endpoint = parent.submodule(url, self.credentials, self.job.deadline);
        let endpoint = endpoint.map_err(|error| fault!(InvalidData, "{error}"))?;
        let key = endpoint.address.to_string();
        self.used.insert(key.clone());
        let mirror = self.mirrors.entry(key).or_default();
        let tree = mirror.pinned(&endpoint, commit, self.job)?.tree;
        self.fill(tree, &endpoint, nesting)
    }
}

/// libgit2's reader of this format needs a file on disk, and would follow its `include` lines.
fn parse(text: &str) -> Vec<Declared> {
    let mut modules = Vec::new();
    for line in text.lines().map(str::trim) {
        if line.starts_with('[') {
            modules.push(Declared::default());
        } else if let (Some(module), Some((key, raw))) = (modules.last_mut(), line.split_once('='))
        {
            match key.trim().to_lowercase().as_str() {
                "path" => module.path = value(raw),
                "url" => module.url = value(raw),
                "update" => module.skipped = value(raw) == "none",
                _ => {}
            }
        }
    }
    modules
}

fn value(raw: &str) -> String {
    let raw = raw.trim();
    let value = match raw.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => raw.split(['#', ';']).next().map(str::trim_end),
    };
    value.unwrap_or_default().to_owned()
}
