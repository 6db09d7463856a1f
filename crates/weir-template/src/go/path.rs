//! Paths with `/`, as text.

/// The shortest path that means the same.
pub(crate) fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            ".." if is_absolute => {}
            _ => names.push(name),
        }
    }
    match (is_absolute, names.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
}

pub(crate) fn base(path: &str) -> &str {
    match path.rsplit('/').find(|name| !name.is_empty()) {
        Some(name) => name,
        None if path.is_empty() => ".",
        None => "/",
    }
}

pub(crate) fn dir(path: &str) -> String {
    clean(&path[..path.rfind('/').map_or(0, |slash| slash + 1)])
}

pub(crate) fn extension(path: &str) -> &str {
    let last = path.rfind(['.', '/']).map(|at| &path[at..]);
    last.filter(|last| last.starts_with('.'))
        .unwrap_or_default()
}
