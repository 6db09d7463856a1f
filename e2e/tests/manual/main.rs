//! The links between the project's Markdown files, and the manual's index.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.join("..").canonicalize().unwrap()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path())
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

fn pages_below(folder: &Path) -> Vec<PathBuf> {
    let (folders, mut pages): (Vec<_>, Vec<_>) = entries(folder).partition(|path| path.is_dir());
    pages.retain(|path| is_markdown(path));
    pages.extend(folders.iter().flat_map(|folder| pages_below(folder)));
    pages
}

/// The text outside fenced blocks.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("\n```").step_by(2).collect()
}

/// The anchors that GitHub gives the headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase();
        let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
        title.replace(is_dropped, "").replace(' ', "-")
    };
    let text = prose(page);
    let headings = text.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

/// The targets of the relative links.
fn links(page: &Path) -> Vec<String> {
    let text: String = prose(page).split('`').step_by(2).collect();
    text.split("](")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once(')')?.0.to_owned()))
        .filter(|link| !link.contains("://"))
        .collect()
}

/// The file that a link leads to, if that exists and has the anchor.
fn follow(page: &Path, link: &str) -> Option<PathBuf> {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let file = match path {
        "" => page.to_owned(),
        _ => page.parent()?.join(path).canonicalize().ok()?,
    };
    (anchor.is_empty() || anchors(&file).iter().any(|found| found == anchor)).then_some(file)
}

#[test]
fn every_link_and_anchor_resolves() {
    let mut pages = pages_below(&root().join("docs"));
    pages.extend(entries(&root()).filter(|path| is_markdown(path)));
    let mut broken = Vec::new();
    for page in pages {
        for link in links(&page) {
            if follow(&page, &link).is_none() {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let index = root().join("docs/README.md");
    let listed: Vec<_> = links(&index)
        .iter()
        .filter_map(|link| follow(&index, link))
        .collect();
    let mut missing = pages_below(&root().join("docs"));
    missing.retain(|page| *page != index && !listed.contains(page));
    assert!(missing.is_empty(), "not in the index: {missing:#?}");
}
