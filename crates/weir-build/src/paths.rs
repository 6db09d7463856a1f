//! Paths as text, with `/` between their parts and `""` for the root.

/// `path` from the directory `base`, with `.` and inner `..` parts worked out.
pub(crate) fn join(base: &str, path: &str) -> String {
    let base = if path.starts_with('/') { "" } else { base };
    let root = if path.starts_with('/') || base.starts_with('/') {
        "/"
    } else {
        ""
    };
    let mut parts: Vec<&str> = Vec::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    root.to_owned() + &parts.join("/")
}

/// `path` from the root, dropping any `..` that would leave it.
pub(crate) fn clamp(path: &str) -> String {
    join("/", path)[1..].to_owned()
}

/// Whether `path` is `directory` or lies below it.
pub(crate) fn is_within(path: &str, directory: &str) -> bool {
    let rest = path.strip_prefix(directory);
    directory.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The way from the directory `base` to `path`.
pub(crate) fn relative(path: &str, base: &str) -> String {
    if path.starts_with('/') {
        return path.to_owned();
    }
    let (path, base) = (path.split_terminator('/'), base.split_terminator('/'));
    let shared = path
        .clone()
        .zip(base.clone())
        .take_while(|(a, b)| a == b)
        .count();
    let parts: Vec<_> = base
        .skip(shared)
        .map(|_| "..")
        .chain(path.skip(shared))
        .collect();
    if parts.is_empty() {
        ".".to_owned()
    } else {
        parts.join("/")
    }
}

/// The last part of `path`.
pub(crate) fn file_name(path: &str) -> &str {
    path.trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default()
}
