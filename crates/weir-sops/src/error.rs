use weir_yaml::{FileId, Location};

/// Why a key or a document cannot be used. It may name a field, and never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct Error {
    /// The place in the object, or the line in the file, where there is one.
    pub at: Option<Location>,
    /// The cause.
    pub problem: Problem,
}

/// The cause of an [`Error`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// An entry of the Secret of keys cannot be read.
    #[error("failed to import '{entry}' from the decryption Secret: {cause}")]
    InvalidKey {
        /// The entry's name.
        entry: String,
        /// What is wrong with it.
        cause: &'static str,
    },
    /// None of the keys is one that the document was encrypted for.
    #[error(
        "cannot get sops data key: no key in the decryption Secret opens it; it is encrypted for {0}"
    )]
    NoMatchingKey(String),
    /// A key service that might open the document could not be asked. A later try may succeed.
    #[error("cannot get sops data key, as a key service is unavailable: {0}")]
    Unavailable(String),
    /// The key services that might open the document would not, for these causes.
    #[error("cannot get sops data key: {0}")]
    Refused(String),
    /// The keys open some of the document's key groups, and not enough.
    #[error(
        "cannot get sops data key: {needed} key groups are needed, and the decryption Secret opens {opened}"
    )]
    TooFewGroups {
        /// The document's threshold.
        needed: usize,
        /// How many were opened.
        opened: usize,
    },
    /// The document's `sops` section is missing or damaged.
    #[error("the sops metadata is missing or damaged")]
    Metadata,
    /// The encrypted file is not valid in its format.
    #[error("failed to load encrypted data: {0}")]
    Syntax(String),
    /// A field that the document's rules say is encrypted is not.
    #[error(
        "'{0}' should be encrypted and is not; edit the file with sops, or leave the field out with encrypted_regex"
    )]
    NotEncrypted(String),
    /// A value does not decrypt where it stands.
    #[error("'{0}' cannot be decrypted: it was changed, renamed or moved after encryption")]
    Altered(String),
    /// The decrypted data does not fit the format that its name asks for.
    #[error("the decrypted data cannot be written as {0}; its name decides the format")]
    Unrepresentable(&'static str),
    /// The encrypted file is too large.
    #[error("the encrypted file is over the size limit of 5 MiB, or of some 50,000 values")]
    TooLarge,
    /// One of a Secret's values is a SOPS document that cannot be decrypted.
    #[error("Secret field '{0}': {1}")]
    InField(String, Box<Problem>),
}

impl Problem {
    /// Whether a key service could not be asked, so that the same document and keys may yet do.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::InField(_, problem) => problem.is_outage(),
            problem => matches!(problem, Self::Unavailable(_)),
        }
    }

    pub(crate) fn at(self, at: Location) -> Error {
        Error {
            at: (at.line > 0).then_some(at),
            problem: self,
        }
    }

    pub(crate) fn on_line(self, line: u32) -> Error {
        self.at(Location {
            file: FileId::default(),
            line,
        })
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { at: None, problem }
    }
}

impl From<weir_yaml::Error> for Error {
    fn from(error: weir_yaml::Error) -> Self {
        Problem::Syntax(error.problem.to_string()).at(error.at)
    }
}
