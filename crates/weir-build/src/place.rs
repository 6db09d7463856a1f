//! How messages name a line.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use weir_yaml::{FileId, Location};

/// With the longest cause of an error, it stays under 1 kB.
const LONGEST_NAME: usize = 200;

/// A line of a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// A path from the working directory, a URL, or a field of the spec such as `spec.patches[0]`.
    pub file: Arc<str>,
    /// The line, from 1; 0 where the file as a whole is meant.
    pub line: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&self.file, LONGEST_NAME))?;
        if self.line > 0 {
            write!(f, ":{}", self.line)
        } else {
            Ok(())
        }
    }
}

/// The name of each [`FileId`], and whether its text was decrypted.
#[derive(Debug, Clone, Default)]
pub(crate) struct FileNames(HashMap<FileId, (Arc<str>, bool)>);

impl FileNames {
    fn get(&self, file: FileId) -> Option<&(Arc<str>, bool)> {
        self.0.get(&file)
    }

    /// Whether `file` can stand for `name`.
    pub(crate) fn is_free(&self, file: FileId, name: &str) -> bool {
        file != FileId::default() && self.get(file).is_none_or(|(own, _)| **own == *name)
    }

    pub(crate) fn insert(&mut self, file: FileId, name: Arc<str>) {
        self.0.entry(file).or_insert((name, false));
    }

    pub(crate) fn place(&self, at: Location) -> Option<Place> {
        self.get(at.file).map(|(name, _)| Place {
            file: name.clone(),
            line: at.line,
        })
    }

    pub(crate) fn mark_decrypted(&mut self, file: FileId) {
        (self.0.entry(file)).and_modify(|(_, decrypted)| *decrypted = true);
    }

    pub(crate) fn is_decrypted(&self, file: FileId) -> bool {
        self.get(file).is_some_and(|(_, decrypted)| *decrypted)
    }
}

/// `text` without control characters, cut to about `limit` bytes by leaving out its middle.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let text = text.replace(char::is_control, " ");
    if text.len() <= limit {
        return text;
    }
    let (head, tail) = (
        text.floor_char_boundary(limit / 2),
        text.ceil_char_boundary(text.len() - limit / 2),
    );
    format!("{}…{}", &text[..head], &text[tail..])
}
