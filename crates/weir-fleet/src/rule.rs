//! The rules of `weir check`.

macro_rules! rules {
    ($($rule:ident = $name:literal,)*) => {
        /// What a [`Finding`](crate::Finding) is about.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[expect(missing_docs, reason = "docs/reference/check.md describes each")]
        pub enum Rule {
            $($rule,)*
        }

        impl Rule {
            /// The names of all rules.
            pub const NAMES: &[&str] = &[$($name),*];

            /// The name that users know it by.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$rule => $name,)*
                }
            }
        }
    };
}

rules! {
    Build = "build",
    Refused = "refused",
    UnknownKind = "unknown-kind",
    UnknownField = "unknown-field",
    WrongType = "wrong-type",
    MissingField = "missing-field",
    Workload = "workload",
    PlainSecret = "plain-secret",
    Dependency = "dependency",
    Cycle = "cycle",
    Reference = "reference",
    UnsetVariable = "unset-variable",
    UnmatchedPatch = "unmatched-patch",
    UnmatchedImage = "unmatched-image",
    Unlisted = "unlisted",
    Chart = "chart",
    ChartVersion = "chart-version",
    Values = "values",
    UnreadValue = "unread-value",
    Duplicate = "duplicate",
    Portable = "portable",
    Manifest = "manifest",
    Skipped = "skipped",
    Pinned = "pinned",
    Unchecked = "unchecked",
}
