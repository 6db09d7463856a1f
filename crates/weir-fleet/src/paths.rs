//! Paths from the root of a snapshot, and the files at them.

use weir_source::{Kind, Snapshot};
use weir_yaml::ParseOptions;

pub(crate) fn join(folder: &str, name: &str) -> String {
    match (folder, name) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{folder}/{name}"),
    }
}

/// The folder and the name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// With no `.` or `..` in it.
pub(crate) fn clean(path: &str) -> String {
    weir_object::clamped(path).join("/")
}

/// Whether `path` is `folder` or lies below it.
pub(crate) fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder)
        .is_some_and(|rest| folder.is_empty() || rest.is_empty() || rest.starts_with('/'))
}

pub(crate) fn is_yaml(name: &str) -> bool {
    name.ends_with(".yaml") || name.ends_with(".yml")
}

/// The paths of all the files below a folder, with no link followed.
pub(crate) fn files_below(snapshot: &Snapshot, folder: &str) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in snapshot.list(&folder).unwrap_or_default() {
            match entry.kind {
                Kind::File => files.push(join(&folder, &entry.name)),
                Kind::Directory => folders.push(join(&folder, &entry.name)),
                Kind::Link => {}
            }
        }
    }
    files.sort();
    files
}

/// Whether both have the same at and below `path`. A link in a folder counts as a difference.
pub(crate) fn are_equal(one: &Snapshot, other: &Snapshot, path: &str) -> bool {
    let (Ok(own), Ok(others)) = (one.list(path), other.list(path)) else {
        return one
            .read(path)
            .is_ok_and(|own| other.read(path).is_ok_and(|it| it == own));
    };
    own.len() == others.len()
        && own.iter().zip(&others).all(|(own, others)| {
            (&own.name, own.kind) == (&others.name, others.kind)
                && own.kind != Kind::Link
                && are_equal(one, other, &join(path, &own.name))
        })
}

/// Some of a file's documents, unparsed. A file that cannot be read is a fault only of a build that needs it.
pub(crate) fn documents(
    files: &Snapshot,
    path: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<String> {
    let bytes = files.read(path).unwrap_or_default();
    let text = weir_yaml::decode(&bytes, Default::default()).unwrap_or_default();
    let documents = weir_yaml::documents(&text, &ParseOptions::default()).unwrap_or_default();
    let texts = documents.iter().map(|document| document.text);
    texts
        .filter(|text| is_wanted(text))
        .map(str::to_owned)
        .collect()
}
