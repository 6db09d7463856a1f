//! The rules of `weir check`.

/// What a [`Finding`](crate::Finding) is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "docs/reference/check.md describes each")]
pub enum Rule {
    Build,
    Refused,
    UnknownKind,
    UnknownField,
    WrongType,
    MissingField,
    Dependency,
    Cycle,
    Reference,
    UnsetVariable,
    UnmatchedPatch,
    Duplicate,
    Portable,
    Manifest,
    Skipped,
    Pinned,
    Unchecked,
}

impl Rule {
    /// Each rule, with the name that users know it by.
    pub const ALL: [(Self, &str); 17] = [
        (Self::Build, "build"),
        (Self::Refused, "refused"),
        (Self::UnknownKind, "unknown-kind"),
        (Self::UnknownField, "unknown-field"),
        (Self::WrongType, "wrong-type"),
        (Self::MissingField, "missing-field"),
        (Self::Dependency, "dependency"),
        (Self::Cycle, "cycle"),
        (Self::Reference, "reference"),
        (Self::UnsetVariable, "unset-variable"),
        (Self::UnmatchedPatch, "unmatched-patch"),
        (Self::Duplicate, "duplicate"),
        (Self::Portable, "portable"),
        (Self::Manifest, "manifest"),
        (Self::Skipped, "skipped"),
        (Self::Pinned, "pinned"),
        (Self::Unchecked, "unchecked"),
    ];

    /// Its name in [`ALL`](Self::ALL).
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}
