//! JSON pointers (RFC 6901).

use crate::error::Problem;

pub(crate) struct Pointer<'a> {
    text: &'a str,
    pub(crate) steps: Vec<String>,
    pub(crate) last: String,
}

impl<'a> Pointer<'a> {
    pub(crate) fn new(text: &'a str) -> Result<Self, Problem> {
        // kustomize ignores whatever stands before the first slash.
        let mut steps: Vec<_> = text
            .split('/')
            .skip(1)
            .map(|step| step.replace("~1", "/").replace("~0", "~"))
            .collect();
        let last = steps.pop().ok_or_else(|| Problem::Pointer(text.into()))?;
        Ok(Self { text, steps, last })
    }

    pub(crate) fn missing(&self, depth: usize) -> Problem {
        Problem::Missing(
            self.text
                .split('/')
                .take(depth + 2)
                .collect::<Vec<_>>()
                .join("/"),
        )
    }
}

/// The place that `step` names in a list. A negative one counts from the end.
pub(crate) fn index(step: &str, length: usize) -> Option<usize> {
    let index: isize = step.parse().ok()?;
    let base = if index < 0 { length } else { 0 };
    base.checked_add_signed(index)
        .filter(|index| *index < length)
}
