//! The bytes that `helm template` prints.

use bytes::Bytes;

use super::manifests::{self, HookEvent};
use super::{RenderError, Rendered};
use crate::wildcard::Wildcard;

/// What to print.
#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions<'a> {
    /// Whether the files under `crds/` come first.
    pub include_crds: bool,
    /// Whether hooks are left out.
    pub no_hooks: bool,
    /// Whether tests are left out.
    pub skip_tests: bool,
    /// Patterns such as `templates/*.yaml`. If there are any, only what they match is printed.
    pub show_only: &'a [String],
}

fn document(path: &str, text: &Bytes) -> [Bytes; 3] {
    [
        format!("---\n# Source: {path}\n").into(),
        text.clone(),
        Bytes::from_static(b"\n"),
    ]
}

impl Rendered {
    /// The output of `helm template`, in pieces, so that large files need not be copied.
    pub fn print(&self, options: PrintOptions<'_>) -> Result<Vec<Bytes>, RenderError> {
        let crds = self
            .crds
            .iter()
            .filter(|_| options.include_crds)
            .map(|file| (&file.path, &file.data));
        let manifests = self.manifests.iter().map(|it| (&it.path, &it.text));
        let mut pieces: Vec<_> = crds
            .chain(manifests)
            .flat_map(|(path, text)| document(path, text))
            .collect();
        while let Some(last) = pieces.pop() {
            let tail = last
                .utf8_chunks()
                .last()
                .filter(|chunk| chunk.invalid().is_empty());
            let length = last.len()
                - tail.map_or(0, |chunk| {
                    chunk.valid().len() - chunk.valid().trim_end().len()
                });
            if length > 0 {
                pieces.push(last.slice(..length));
                break;
            }
        }
        pieces.push(Bytes::from_static(b"\n"));
        for hook in &self.hooks {
            if !(options.no_hooks || options.skip_tests && hook.events.contains(&HookEvent::Test)) {
                pieces.extend(document(&hook.manifest.path, &hook.manifest.text));
            }
        }
        if options.show_only.is_empty() {
            Ok(pieces)
        } else {
            select(pieces.concat().into(), options.show_only)
        }
    }
}

/// Helm splits its own output again, so a file under `crds/` shows only up to its first `---`.
fn select(whole: Bytes, patterns: &[String]) -> Result<Vec<Bytes>, RenderError> {
    let named = |text: Bytes| {
        let start = memchr::memmem::find(&text, b"# Source: ")?;
        let line = text[start..].split(|byte| *byte == b'\n').next()?;
        Some((
            str::from_utf8(line).ok()?.split_once('/')?.1.to_owned(),
            text,
        ))
    };
    let documents: Vec<_> = manifests::split(&whole)
        .filter_map(|part| named(whole.slice(part)))
        .collect();
    let mut pieces = Vec::new();
    for pattern in patterns {
        let (wildcard, before) = (Wildcard::parse(pattern), pieces.len());
        for (_, text) in documents
            .iter()
            .filter(|(path, _)| wildcard.as_ref().is_some_and(|it| it.matches(path)))
        {
            pieces.extend([
                Bytes::from_static(b"---\n"),
                text.clone(),
                Bytes::from_static(b"\n"),
            ]);
        }
        if pieces.len() == before {
            return Err(RenderError::NotShown(pattern.clone()));
        }
    }
    Ok(pieces)
}
