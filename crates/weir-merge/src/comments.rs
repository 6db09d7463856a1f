//! The three-way merge of comments. They never conflict: where both sides wrote, both are kept.

use std::borrow::Cow;

use foldhash::HashSet;

use crate::text::is_comment;

fn comments(lines: &str) -> Vec<&str> {
    lines
        .lines()
        .filter(|line| is_comment(line))
        .map(str::trim)
        .collect()
}

/// Merges runs of comment lines and blank lines. `adopt` fits an upstream line to the local text.
pub(crate) fn merge_lines<'l>(
    original: &str,
    updated: &str,
    local: &'l str,
    adopt: impl Fn(&str) -> String,
) -> Cow<'l, str> {
    if original == updated {
        return local.into();
    }
    let [before, theirs, ours] = [original, updated, local].map(comments);
    if before == theirs || theirs == ours {
        return local.into();
    }
    let lines = updated.split_inclusive('\n');
    if before == ours {
        return lines.map(adopt).collect::<String>().into();
    }
    let [before, theirs, ours] = [before, theirs, ours].map(HashSet::<&str>::from_iter);
    let removed = |line: &str| before.contains(line.trim()) && !theirs.contains(line.trim());
    let added = |line: &&str| {
        is_comment(line) && !before.contains(line.trim()) && !ours.contains(line.trim())
    };
    let mut merged: String = local
        .split_inclusive('\n')
        .filter(|line| !removed(line))
        .collect();
    merged.extend(lines.filter(added).map(adopt));
    merged.into()
}

/// Merges the comments at the end of a line, where there is room for one: a local one stays.
pub(crate) fn merge_note<'t>(original: &str, updated: &'t str, local: &'t str) -> &'t str {
    if local.trim() == original.trim() && updated.trim() != original.trim() {
        updated
    } else {
        local
    }
}
