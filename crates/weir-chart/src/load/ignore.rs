//! `.helmignore`, which only looks like `.gitignore`: it has no `**`, and `!x` ignores all but `x`.

use weir_yaml::FileId;

use super::limits::LoadError;
use crate::wildcard::Wildcard;

/// Editors leave hidden files among the templates.
const ALWAYS: &str = "templates/.?*";
/// Each path is tried against each rule, so their product needs a bound.
const MOST_BYTES: usize = 64 * 1024;

pub(super) struct Rules(Vec<Rule>);

struct Rule {
    pattern: Wildcard,
    is_negated: bool,
    folders_only: bool,
    /// Whether it is tried on the whole path, and not on the last name.
    is_anchored: bool,
}

impl Rules {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, LoadError> {
        let refuse = |line, problem| LoadError::Ignore { line, problem };
        if bytes.len() > MOST_BYTES {
            return Err(refuse(1, "the file is larger than the limit of 64 KiB"));
        }
        let text = weir_yaml::decode(bytes, FileId::default());
        let text = text.unwrap_or_else(|_| String::from_utf8_lossy(bytes));
        let mut rules = Vec::new();
        for (line, number) in text.lines().map(str::trim).chain([ALWAYS]).zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            } else if line.contains("**") {
                return Err(refuse(number, "Helm does not support `**`"));
            }
            let rule = Rule::parse(line);
            rules.push(rule.ok_or_else(|| refuse(number, "the pattern is malformed"))?);
        }
        Ok(Self(rules))
    }

    pub(super) fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.0.iter().any(|rule| {
            let subject = if rule.is_anchored { path } else { name };
            let applies = (is_folder || !rule.folders_only) && rule.pattern.matches(subject);
            applies != rule.is_negated
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let positive = line.strip_prefix('!').unwrap_or(line);
        let text = positive.strip_suffix('/').unwrap_or(positive);
        let pattern = Wildcard::parse(text.strip_prefix('/').unwrap_or(text))?;
        Some(Self {
            pattern,
            is_negated: line.starts_with('!'),
            folders_only: positive.ends_with('/'),
            is_anchored: text.contains('/'),
        })
    }
}
