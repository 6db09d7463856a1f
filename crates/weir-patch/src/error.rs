use weir_yaml::{Kind, Location, Str};

/// Why a patch cannot be read or applied. It names fields, never their values.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct Error {
    /// The line at fault.
    pub at: Location,
    /// What is wrong there.
    pub problem: Problem,
}

/// The cause of an [`Error`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The patch and the object disagree on a field's shape.
    #[error("the patch has {patch} where the object has {object}")]
    Shape {
        /// The shape in the patch.
        patch: Kind,
        /// The shape in the object.
        object: Kind,
    },
    /// `$patch` has an unknown value.
    #[error("`$patch` must be `merge`, `replace` or `delete`")]
    Directive,
    /// A list directive or an anchor breaks this rule.
    #[error("{0}")]
    Misuse(&'static str),
    /// An item of a patch lacks the key of its list.
    #[error("this list merges by `{0}`, which the item lacks")]
    MissingKey(String),
    /// An item of a list that merges by key is not a mapping.
    #[error("this list merges by `{0}`, so each item must be a mapping")]
    KeylessItem(Str),
    /// A JSON patch is not a list of operations.
    #[error("a JSON patch is a list of mappings, each with `op` and `path`")]
    NotOperations,
    /// An operation lacks a field, or has it as other than a string.
    #[error("the operation needs a string as its `{0}`")]
    MissingField(&'static str),
    /// `op` has an unknown value.
    #[error("`op` must be `add`, `remove`, `replace`, `move`, `copy` or `test`")]
    Operation,
    /// A path does not start with `/`.
    #[error("the path `{0}` must start with `/`")]
    Pointer(Str),
    /// A path leads nowhere.
    #[error("the object has no `{0}`")]
    Missing(String),
    /// A `test` operation failed.
    #[error("the test of `{0}` failed")]
    Test(Str),
    /// The result nests too deeply.
    #[error("the patch nests the object deeper than the limit of {0} levels")]
    TooDeep(usize),
    /// `copy` operations, `*` or selectors add too much.
    #[error("the patch copies more than the limit of {0} nodes")]
    TooManyCopies(usize),
}

impl Problem {
    pub(crate) fn at(self, at: Location) -> Error {
        Error { at, problem: self }
    }
}
