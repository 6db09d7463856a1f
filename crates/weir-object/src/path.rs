//! Paths inside a source.

/// A path's names, with `.` and `..` worked out as if the root were its own parent.
pub fn clamped(path: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names
}
