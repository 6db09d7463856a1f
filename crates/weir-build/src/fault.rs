//! Everything that can go wrong in a build, before it is put into words.

use std::fmt;

use weir_yaml::{Kind, Location, Str};

use crate::error::{Class, Error, ErrorKind};
use crate::inputs::{InputError, OutsideSource};
use crate::mask::Mask;
use crate::place::{FileNames, one_line};

/// With the longest name of a file, it stays under 1 kB.
const LONGEST_CAUSE: usize = 480;

pub(crate) type Result<T> = std::result::Result<T, Box<Fault>>;

/// An [`Error`] whose files are still numbers.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) at: Location,
    pub(crate) cause: Cause,
    pub(crate) class: Class,
    /// A second place that bears on it, after the words that introduce it.
    pub(crate) related: Option<(String, Location)>,
    pub(crate) chain: Vec<Location>,
}

impl Fault {
    /// Adds a second place, unless there is one.
    pub(crate) fn see(mut self: Box<Self>, words: impl fmt::Display, at: Location) -> Box<Self> {
        self.related.get_or_insert_with(|| (words.to_string(), at));
        self
    }

    pub(crate) fn classed(mut self: Box<Self>, class: Class) -> Box<Self> {
        self.class = class;
        self
    }

    pub(crate) fn included_from(mut self: Box<Self>, at: Location) -> Box<Self> {
        if at != self.at {
            self.chain.push(at);
        }
        self
    }

    pub(crate) fn into_error(self, names: &FileNames, secrets: &Mask) -> Error {
        let (mut kind, mut message) = (self.cause.kind(secrets), self.cause.to_string());
        if let Some((words, place)) = self
            .related
            .and_then(|(words, at)| Some((words, names.place(at)?)))
        {
            message = format!("{message} ({words} {place})");
        }
        // Even a name or a path may be a secret when it comes from a decrypted file.
        if names.is_decrypted(self.at.file) && !self.cause.quotes_nothing() {
            kind = ErrorKind::Other;
            message =
                "this line of the decrypted file cannot be used; build it in a terminal to see why"
                    .into();
        }
        Error {
            class: self.class,
            kind,
            place: names.place(self.at),
            message: one_line(&secrets.apply(&message), LONGEST_CAUSE),
            chain: self
                .chain
                .into_iter()
                .filter_map(|at| names.place(at))
                .collect(),
        }
    }
}

impl From<weir_yaml::Error> for Box<Fault> {
    fn from(error: weir_yaml::Error) -> Self {
        Cause::Yaml(error.problem).at(error.at)
    }
}

impl From<weir_patch::Error> for Box<Fault> {
    fn from(error: weir_patch::Error) -> Self {
        Cause::Patch(error.problem).at(error.at)
    }
}

/// Everything that can go wrong in a build.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{0}")]
    Yaml(weir_yaml::Problem),
    #[error("{0}")]
    Patch(weir_patch::Problem),
    #[error("{0}")]
    Selector(weir_object::SelectorError),
    #[error("{0}")]
    Substitution(SubstitutionError),
    /// A rule of the kustomization format that needs no detail.
    #[error("{0}")]
    Invalid(&'static str),
    /// A field of the wrong type or with an unknown name.
    #[error("{0}")]
    Field(String),

    #[error("`{0}` does not exist")]
    NotFound(String),
    #[error("cannot read `{0}`: {1}")]
    Unreadable(String, InputError),
    #[error("cannot decrypt `{0}`: {1}")]
    Undecryptable(String, InputError),
    #[error("`{0}` is a directory, and a file is needed here")]
    NotAFile(String),
    #[error("`{0}` is a file, and a directory is needed here")]
    NotADirectory(String),
    #[error("`{0}` has no kustomization.yaml, kustomization.yml or Kustomization")]
    NoKustomization(String),
    #[error("`{0}` has more than one kustomization file")]
    SeveralKustomizations(String),
    #[error("`{0}` is, or contains, a directory that includes it")]
    Cycle(String),
    #[error("`{0}` is outside its kustomization's directory, which a remote base may not leave")]
    OutsideRemoteBase(String),
    #[error("{0} is larger than the limit of {1} bytes")]
    TooLarge(String, usize),
    #[error("the build passes the limit of {1} {0}")]
    Limit(&'static str, usize),
    #[error("{0}")]
    Refused(Refusal),

    #[error("expected {expected}, found {found}")]
    Shape { expected: Kind, found: Kind },
    #[error("the object has no `{0}`")]
    Incomplete(&'static str),
    #[error("{0} is in the build twice")]
    Duplicate(String),
    #[error("{0} is not supported: weir runs only kustomize's built-in plugins, as Flux does")]
    Unsupported(String),
    #[error("a Helm chart is rendered only with --enable-helm")]
    HelmDisabled,
    #[error("{0}")]
    Chart(String),
    #[error("`{0}` is not a built-in {1}")]
    UnknownPlugin(Str, &'static str),
    #[error("the field `{0}` is configured both with and without `create`")]
    ConflictingFields(Str),
    #[error("{what} matches no object: {wanted}")]
    NoMatch { what: &'static str, wanted: String },
    #[error("{what} matches both {first} and {second}")]
    Ambiguous {
        what: &'static str,
        first: String,
        second: String,
    },
    #[error("{object} has no field `{path}`")]
    NoField { object: String, path: String },
    #[error("{0} already exists; set `behavior` to `merge` or `replace`")]
    NeedsBehavior(String),
    #[error("the key `{0}` is given twice")]
    RepeatedKey(String),
    #[error("the var `{0}` is defined twice")]
    RepeatedVar(String),
}

impl Cause {
    pub(crate) fn at(self, at: Location) -> Box<Fault> {
        let class = match self {
            Self::Refused(Refusal::Crowded(_) | Refusal::Cancelled) => Class::Interrupted,
            _ => Class::Build,
        };
        Box::new(Fault {
            at,
            cause: self,
            class,
            related: None,
            chain: Vec::new(),
        })
    }

    fn kind(&self, secrets: &Mask) -> ErrorKind {
        match self {
            Self::NotFound(path) => {
                ErrorKind::Missing(one_line(&secrets.apply(path), LONGEST_CAUSE).into())
            }
            Self::Unreadable(_, error) if error.is::<OutsideSource>() => ErrorKind::OutsideSource,
            Self::Unreadable(..) => ErrorKind::Unreadable,
            _ => ErrorKind::Other,
        }
    }

    pub(crate) fn is_limit(&self) -> bool {
        matches!(self, Self::Limit(..) | Self::Refused(_))
    }

    /// Whether it says that the objects so far lack something.
    pub(crate) fn is_absence(&self) -> bool {
        matches!(self, Self::NoMatch { .. } | Self::NoField { .. })
    }

    fn quotes_nothing(&self) -> bool {
        matches!(
            self,
            Self::Yaml(_)
                | Self::Invalid(_)
                | Self::Refused(_)
                | Self::Shape { .. }
                | Self::Incomplete(_)
                | Self::Patch(weir_patch::Problem::Shape { .. } | weir_patch::Problem::Misuse(_))
        )
    }
}

/// Fails at `at` with `rule` unless it `holds`.
pub(crate) fn require(holds: bool, at: Location, rule: &'static str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Cause::Invalid(rule).at(at))
    }
}

/// Fails unless `node` is null or of the kind `expected`.
pub(crate) fn require_kind(node: &weir_yaml::Node, expected: Kind) -> Result<()> {
    if node.is_null() || node.kind() == expected {
        Ok(())
    } else {
        Err(Cause::Shape {
            expected,
            found: node.kind(),
        }
        .at(node.at))
    }
}

/// Why a build was stopped.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the build needs more memory than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("this build and others together need more memory than the limit of {0} bytes")]
    Crowded(usize),
    #[error("the build was cancelled")]
    Cancelled,
}

/// Why variables cannot be substituted. It quotes no value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SubstitutionError {
    /// With all their names, each in quotes.
    #[error(
        "variable not set (strict mode): {0}; set it, give it a default, or pass --feature-gates=StrictPostBuildSubstitutions=false"
    )]
    Unset(String),
    #[error(
        "'{0}' var name is invalid: it must be letters, digits and `_`, and not start with a digit"
    )]
    InvalidName(String),
    #[error("bad substitution: {0}; write `$${{` for a literal `${{`")]
    Syntax(&'static str),
    #[error("a slice has a negative length")]
    NegativeLength,
    #[error("the substitution passes the limit of {0} bytes")]
    TooLarge(usize),
    #[error(
        "the object is no longer valid YAML once variables are substituted; a value may need quotes of its own"
    )]
    NotYaml,
}
