use std::fmt::{self, Write};
use std::sync::Arc;

use weir_yaml::{Kind, Location, Str};

use crate::files::FileNames;
use crate::inputs::OutsideSource;
use crate::mask::Mask;
use crate::meter::Refusal;

/// The most bytes of a message's cause and of a file's name, which together stay under 1 kB.
const LONGEST_CAUSE: usize = 480;
const LONGEST_NAME: usize = 200;
const LONGEST_LINE: usize = 900;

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

/// The step at which a build failed, as Flux tells them apart.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Class {
    /// The directory to build does not exist.
    PathNotFound,
    /// A file of a plain folder, or a built object, is not a Kubernetes object.
    Decode,
    /// A generator's input or a patch could not be decrypted.
    FileDecryption,
    /// The object of this name could not be decrypted.
    ObjectDecryption(String),
    /// Anything that kustomize would refuse.
    Build,
    /// Variables could not be substituted into the object of this name.
    PostBuild(String),
    /// It was cancelled, or other builds held the memory that it needed. Another try may succeed.
    Interrupted,
}

/// What a caller may want to tell apart in an [`Error`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum ErrorKind {
    /// Nothing is at this path, which is given as the message gives it.
    Missing(Box<str>),
    /// The inputs failed to give a file, a remote base or a CRD.
    Unreadable,
    /// The inputs refused a path with [`OutsideSource`].
    OutsideSource,
    /// Anything else, and whatever is at fault in a decrypted file.
    #[default]
    Other,
}

/// Why a build failed. It prints as one line under 1 kB, and quotes no value from an object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    /// The step that failed.
    pub class: Class,
    /// What went wrong.
    pub kind: ErrorKind,
    /// The line at fault, if there is one.
    pub place: Option<Place>,
    /// The cause, and where there is one the remedy.
    pub message: String,
    /// The entries of the kustomizations that led there, innermost first.
    pub chain: Box<[Place]>,
}

impl Error {
    /// An error of no special kind, which no kustomization led to.
    pub fn new(class: Class, place: Option<Place>, message: String) -> Self {
        Self {
            class,
            kind: ErrorKind::Other,
            place,
            message,
            chain: Box::default(),
        }
    }

    /// The line for a Ready condition, which starts as Flux's does.
    pub fn condition_message(&self) -> String {
        let start = match &self.class {
            Class::PathNotFound => "kustomization path not found".into(),
            Class::Decode => "failed to decode Kubernetes YAML".into(),
            Class::FileDecryption => "error decrypting sources".into(),
            Class::ObjectDecryption(name) => {
                format!("decryption failed for '{}'", one_line(name, 80))
            }
            Class::Build | Class::Interrupted => "kustomize build failed".into(),
            Class::PostBuild(name) => format!("post build failed for '{}'", one_line(name, 80)),
        };
        format!("{start}: {self}")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = self
            .place
            .as_ref()
            .map_or_else(String::new, |place| format!("{place}: "));
        line.push_str(&self.message);
        for (index, step) in self.chain.iter().map(Place::to_string).enumerate() {
            if line.len() + step.len() + 16 > LONGEST_LINE {
                break;
            }
            write!(
                line,
                "{} from {step}",
                if index == 0 { "; included" } else { "," }
            )?;
        }
        f.write_str(&line)
    }
}

impl std::error::Error for Error {}

/// Something that did not stop the build, but that its author may not intend.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    /// The line that it is about.
    pub place: Option<Place>,
    /// What it is about.
    pub kind: WarningKind,
    /// One sentence.
    pub message: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// What a [`Warning`] is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// A field that kustomize has deprecated. It still works.
    Deprecated,
    /// Text or an object that is left out, as kustomize or Flux leaves it out.
    Ignored,
    /// A Flux Kustomization that is left out, since it has the group of kustomize's own.
    MistakenGroup,
    /// An entry of `vars` that nothing refers to.
    UnusedVar,
    /// The variable of this name has no value, and became empty text.
    UnsetVariable(String),
    /// A Namespace object that `targetNamespace` renamed.
    RenamedNamespace,
    /// A patch whose target selects no object.
    UnmatchedTarget {
        /// Whether the target has a `name`.
        is_named: bool,
    },
    /// A list that a patch replaces whole, where it seems meant to merge.
    ReplacedList,
    /// Something that Flux would read differently, if [`Options::portable`](crate::Options::portable) is set.
    Unportable,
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
    Substitution(crate::flux::SubstitutionError),
    /// A rule of the kustomization format that needs no detail.
    #[error("{0}")]
    Invalid(&'static str),
    /// A field of the wrong type or with an unknown name.
    #[error("{0}")]
    Field(String),

    #[error("`{0}` does not exist")]
    NotFound(String),
    #[error("cannot read `{0}`: {1}")]
    Unreadable(String, crate::InputError),
    #[error("cannot decrypt `{0}`: {1}")]
    Undecryptable(String, crate::InputError),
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
