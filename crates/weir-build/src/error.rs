//! Why a build failed, as its caller learns it.

use std::fmt::{self, Write};

use crate::place::{Place, one_line};

const LONGEST_LINE: usize = 900;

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
    /// The inputs refused a path with [`OutsideSource`](crate::OutsideSource).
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
