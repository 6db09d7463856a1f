use std::fmt;
use std::time::Duration;

use crate::{ApiError, HealthError, Manifest, ObjectRef};

/// What went wrong with one object.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    object: Box<ObjectRef>,
    cause: Box<Cause>,
    location: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{}: {}", dry_run_heading(.0), .0)]
    DryRun(ApiError),
    #[error(
        "has the unknown field {}, and without that: {}: {refusal}",
        unknown.join(" and "),
        dry_run_heading(refusal)
    )]
    DryRunWithout {
        unknown: Vec<String>,
        refusal: ApiError,
    },
    #[error(
        "has the unknown field {unknown}, and would lose its value of `{meant}`: correct the spelling, or remove the line"
    )]
    Misspelt { unknown: String, meant: String },
    #[error("read failed: {0}")]
    Read(ApiError),
    #[error("is labelled for Kustomization '{0}', which cannot be asked for it: {1}")]
    Rival(crate::Owner, Box<dyn std::error::Error + Send + Sync>),
    #[error("apply failed: {0}")]
    Apply(ApiError),
    #[error("metadata.managedFields cleanup failed: {0}")]
    Takeover(ApiError),
    #[error("delete failed: {0}")]
    Delete(ApiError),
    #[error("release of patched fields failed: {0}")]
    Release(ApiError),
    #[error("was deleted to change an immutable field, and is still terminating after {0:?}")]
    StillTerminating(Duration),
    #[error(
        "has a change to an immutable field, and replacing it would take {0} along: delete its objects first"
    )]
    NotEmpty(ObjectRef),
    #[error(
        "has a change to an immutable field, and what replacing it would take along is unknown: {0}"
    )]
    Unlisted(crate::ListError),
    #[error("is not usable by later objects: {0}")]
    Unsettled(HealthError),
    #[error(
        "is SOPS encrypted, configuring decryption is required for this secret to be reconciled"
    )]
    Encrypted,
    #[error("has a value for {0:?} that is not a string: quote it")]
    NotText(String),
    #[error("takes {0} bytes as JSON, and the API server reads at most {1}")]
    TooLarge(usize, usize),
    #[error("is nested more than {0} levels deep")]
    TooDeep(usize),
    #[error("has a {0} that is not a map of keys to strings")]
    NotMap(&'static str),
    #[error(
        "is marked weir.gitops/apply: patch, so it also needs kustomize.toolkit.fluxcd.io/ssa: merge \
         and kustomize.toolkit.fluxcd.io/prune: disabled"
    )]
    UnguardedPatch,
    #[error("has weir.gitops/apply: {0:?}, and the only value is \"patch\"")]
    UnknownApplyMode(String),
    #[error(transparent)]
    Wave(crate::BadWave),
    #[error("cannot be patched at {field}, which Kustomization {owner} declares: change it there")]
    Declared { field: String, owner: String },
}

fn dry_run_heading(error: &ApiError) -> String {
    match (error, error.status()) {
        (ApiError::NoNamespace, _) => "namespace not specified".to_owned(),
        (_, Some(status)) if status.code == 404 => "not found".to_owned(),
        (_, Some(status)) if !status.reason.is_empty() => {
            format!("dry-run failed ({})", status.reason)
        }
        _ => "dry-run failed".to_owned(),
    }
}

impl Cause {
    pub(crate) fn about(self, object: &ObjectRef) -> Error {
        Error {
            object: Box::new(object.clone()),
            cause: Box::new(self),
            location: None,
        }
    }

    /// Points at the line of the field that is blamed, or else of the object.
    pub(crate) fn in_manifest(self, manifest: &Manifest) -> Error {
        let pointer = match &self {
            Self::DryRun(error) | Self::Apply(error) => blamed_field(error).map(to_pointer),
            Self::Declared { field, .. } => Some(field.clone()),
            Self::DryRunWithout { unknown, .. } => unknown.first().cloned(),
            Self::Misspelt { unknown, .. } => Some(unknown.clone()),
            _ => None,
        };
        Error {
            location: manifest.locate(&pointer.unwrap_or_default()),
            ..self.about(&manifest.object)
        }
    }
}

/// Validation names its field in a cause; a type error, only in its message.
fn blamed_field(error: &ApiError) -> Option<&str> {
    let status = error.status()?;
    let cause = error.causes().first();
    cause.map(|cause| cause.field.as_str()).or_else(|| {
        let (_, rest) = status.message.split_once("): .")?;
        Some(rest.split_once(": ")?.0)
    })
}

/// `spec.ports[0].name` as `/spec/ports/0/name`.
pub(crate) fn to_pointer(field: &str) -> String {
    let steps = field.split(['.', '[', ']']).filter(|step| !step.is_empty());
    steps.map(crate::reference::pointer_step).collect()
}

impl Error {
    /// The object that it is about.
    pub fn object(&self) -> &ObjectRef {
        &self.object
    }

    /// `file:line` of the field or object at fault, where that is known.
    pub fn location(&self) -> Option<&str> {
        self.location.as_deref()
    }

    /// Whether the same request may well succeed a moment later.
    pub fn is_transient(&self) -> bool {
        matches!(&*self.cause, Cause::Read(error) | Cause::Delete(error) if error.is_transient())
    }

    /// The server's answer, if it refused a dry-run.
    pub(crate) fn refusal(&self) -> Option<&ApiError> {
        match &*self.cause {
            Cause::DryRun(refusal) | Cause::DryRunWithout { refusal, .. } => Some(refusal),
            _ => None,
        }
    }

    /// What failed, without the server's own words if it refused a dry-run, since those quote values.
    pub fn without_quotes(&self) -> String {
        match self.refusal() {
            Some(refusal) => format!("{} {}", self.object, dry_run_heading(refusal)),
            None => self.to_string(),
        }
    }

    /// The cause alone, by which errors of many objects can be told to be the same.
    pub fn cause(&self) -> impl fmt::Display {
        &self.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.object, self.cause)?;
        match &self.location {
            Some(location) => write!(f, " ({location})"),
            None => Ok(()),
        }
    }
}
