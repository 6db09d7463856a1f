//! What a build that fails could have held, from the words in its files. Nothing is parsed, since
//! any of the files may be the one with the typo.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use foldhash::HashSet;
use weir_yaml::FileId;

use super::overlay::Overlay;
use super::post_build::Variables;
use crate::entries::is_remote;
use crate::files::{Files, KUSTOMIZATION_NAMES};
use crate::inputs::{Entry, EntryKind, Inputs};
use crate::options::Options;
use crate::paths;

/// Bounds on the cost. Past them, there are gaps.
const MOST_BYTES: usize = 32 << 20;
const MOST_WORDS: usize = 200_000;
const MOST_AFFIXES: usize = 256;
/// The length of the hash that a generator appends to a name, with its dash.
const HASH_LENGTH: usize = 11;
const FLUX_GROUP: &str = "kustomize.toolkit.fluxcd.io/";

/// The names that a Kustomization's files can spell. They hold no text but prefixes and suffixes.
#[derive(Default)]
pub struct Mentions {
    words: HashSet<u64>,
    prefixes: HashSet<String>,
    suffixes: HashSet<String>,
    has_gaps: bool,
}

impl Mentions {
    /// Reads the files below `path` and all that their kustomizations name. It also reads the
    /// folders of the Flux Kustomizations among them, but for those that `is_known` accepts.
    pub fn of(
        inputs: &dyn Inputs,
        path: &str,
        overlay: &Overlay,
        is_known: &dyn Fn(&str) -> bool,
    ) -> Self {
        let options = Options::default();
        let mut reader = Reader {
            files: Files::new(inputs, &options),
            variables: overlay.post_build.as_ref().map(Variables::new),
            is_known,
            mentions: Self::default(),
            pending: Vec::new(),
            visited: HashSet::default(),
            bytes: 0,
        };
        let top = paths::clamp(path);
        reader.require("", &top);
        for component in &overlay.components {
            reader.require(&top, component);
        }
        let patches = overlay.patches.iter().map(|patch| &patch.patch);
        for text in patches.chain(&overlay.target_namespace) {
            text.lines().for_each(|line| reader.note_line(line));
        }
        reader.mentions.prefixes.extend(overlay.name_prefix.clone());
        reader.mentions.suffixes.extend(overlay.name_suffix.clone());
        reader.read_all();
        reader.mentions
    }

    /// Those of files which cannot be read at all.
    pub fn unknown() -> Self {
        Self {
            has_gaps: true,
            ..Self::default()
        }
    }

    /// Whether some of the build is out of sight: a missing path, a remote base, an unset variable.
    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    /// Whether the files spell this name, and this namespace unless it is empty.
    pub fn include(&self, namespace: &str, name: &str) -> bool {
        let unhashed = name
            .split_at_checked(name.len().saturating_sub(HASH_LENGTH))
            .filter(|(_, hash)| hash.starts_with('-'));
        let mut names = unhashed.map(|(stem, _)| stem).into_iter().chain([name]);
        (namespace.is_empty() || self.has(namespace)) && names.any(|name| self.spells(name))
    }

    /// Whether `name` is a word with any number of prefixes and suffixes.
    fn spells(&self, name: &str) -> bool {
        let starts = lengths(|done| {
            let fits = |prefix: &&String| name[done..].starts_with(*prefix);
            self.prefixes.iter().filter(fits).map(String::len).collect()
        });
        let ends = lengths(|done| {
            let fits = |suffix: &&String| name[..name.len() - done].ends_with(*suffix);
            self.suffixes.iter().filter(fits).map(String::len).collect()
        });
        starts.iter().any(|start| {
            let mut stems = ends
                .iter()
                .filter_map(|end| name.get(*start..name.len() - end));
            stems.any(|stem| self.has(stem))
        })
    }

    fn has(&self, text: &str) -> bool {
        words(text).next().is_some() && words(text).all(|word| self.words.contains(&word))
    }
}

/// Every total that steps can reach from 0. `steps` gives those that fit after a total.
fn lengths(steps: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    let (mut reached, mut next) = (vec![0], 0);
    while let Some(&done) = reached.get(next) {
        for step in steps(done) {
            if !reached.contains(&(done + step)) {
                reached.push(done + step);
            }
        }
        next += 1;
    }
    reached
}

fn words(text: &str) -> impl Iterator<Item = u64> {
    text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
        .filter(|word| !word.is_empty())
        .map(|word| BuildHasherDefault::<DefaultHasher>::default().hash_one(word))
}

/// Each value in YAML or JSON text, with the last key before it.
fn values(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let tokens = text.lines().flat_map(|line| {
        let tokens = line.split(|c: char| c.is_whitespace() || ",[]{}".contains(c));
        tokens.take_while(|token| !token.starts_with('#'))
    });
    let mut key = "";
    tokens.filter_map(move |token| match token.strip_suffix(':') {
        Some(name) => {
            key = name.trim_matches(['"', '\'']);
            None
        }
        None => Some((key, token.trim_matches(['"', '\''])))
            .filter(|(_, value)| value.chars().any(|c| c != '-')),
    })
}

struct Reader<'a> {
    files: Files<'a>,
    /// `None` without `postBuild`, and `Some(None)` if that has no variables.
    variables: Option<Option<Variables<'a>>>,
    is_known: &'a dyn Fn(&str) -> bool,
    mentions: Mentions,
    pending: Vec<Entry>,
    visited: HashSet<String>,
    bytes: usize,
}

impl Reader<'_> {
    /// Says whether there is anything at `path`.
    fn follow(&mut self, base: &str, path: &str) -> bool {
        let found = self.files.inputs.resolve(&paths::join(base, path));
        let found = found.ok().flatten();
        let exists = found.is_some();
        self.pending.extend(found);
        exists
    }

    fn require(&mut self, base: &str, path: &str) {
        let is_followed = !is_remote(path) && self.follow(base, path);
        self.mentions.has_gaps |= !is_followed;
    }

    fn read_all(&mut self) {
        while let Some(Entry { path, kind }) = self.pending.pop() {
            if !self.visited.insert(path.clone()) {
                continue;
            }
            let is_read = match kind {
                EntryKind::Directory => self.list(&path),
                EntryKind::File => self.read(&path),
            };
            self.mentions.has_gaps |= is_read.is_none();
        }
    }

    fn list(&mut self, folder: &str) -> Option<()> {
        let mut entries = self.files.inputs.list(folder).ok()?;
        entries.retain(|Entry { path, kind }| {
            let is_manifest = [".yaml", ".yml", ".json"]
                .iter()
                .any(|end| path.ends_with(end));
            *kind == EntryKind::Directory || is_manifest || KUSTOMIZATION_NAMES.contains(&&**path)
        });
        self.pending.extend(entries.into_iter().map(|entry| Entry {
            path: paths::join(folder, &entry.path),
            ..entry
        }));
        Some(())
    }

    fn read(&mut self, file: &str) -> Option<()> {
        let room = MOST_BYTES.checked_sub(self.bytes)?;
        let inputs = self.files.inputs;
        if inputs.size(file).is_some_and(|size| size > room) {
            return None;
        }
        let bytes = inputs.read(file, room).ok()?;
        self.bytes += bytes.len();
        let text = weir_yaml::decode(&bytes, FileId::default()).ok()?;
        text.lines().for_each(|line| self.note_line(line));

        let folder = paths::join(file, "..");
        let is_kustomization = KUSTOMIZATION_NAMES.contains(&paths::file_name(file));
        let has_children = text.contains(FLUX_GROUP);
        for (key, value) in values(&text) {
            match key {
                "namePrefix" | "prefix" => self.note_affix(|all| &mut all.prefixes, value),
                "nameSuffix" | "suffix" => self.note_affix(|all| &mut all.suffixes, value),
                "resources" | "bases" | "components" if is_kustomization => {
                    self.require(&folder, value);
                }
                _ if is_kustomization && value.starts_with("../") => {
                    self.follow(&folder, value);
                }
                "path" if has_children && !(self.is_known)(&paths::clamp(value)) => {
                    self.follow("", &paths::clamp(value));
                }
                _ => {}
            }
        }
        Some(())
    }

    fn note_affix(&mut self, set: fn(&mut Mentions) -> &mut HashSet<String>, affix: &str) {
        match set(&mut self.mentions) {
            affixes if affixes.len() < MOST_AFFIXES => drop(affixes.insert(affix.to_owned())),
            _ => self.mentions.has_gaps = true,
        }
    }

    fn note_line(&mut self, line: &str) {
        if self.mentions.words.len() > MOST_WORDS {
            self.mentions.has_gaps = true;
            return;
        }
        self.mentions.words.extend(words(line).take(MOST_WORDS));
        let Some(variables) = self.variables.as_ref().filter(|_| line.contains("${")) else {
            return;
        };
        let expanded = variables
            .as_ref()
            .and_then(|all| all.expand_text(&self.files, line));
        // A prefix is read from the text as it is written.
        let is_out_of_sight = match expanded {
            Some(expanded) => {
                self.mentions
                    .words
                    .extend(words(&expanded).take(MOST_WORDS));
                line.contains("namePrefix") || line.contains("nameSuffix")
            }
            None => line.contains("name"),
        };
        self.mentions.has_gaps |= is_out_of_sight;
    }
}
