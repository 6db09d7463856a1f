use std::fmt::Display;
use std::time::Duration;

/// A failure. Its message holds no credential and no URL.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The cause.
    pub kind: ErrorKind,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
    message: String,
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A Secret is incomplete or unreadable, or no token could be had for it.
    InvalidCredentials,
    /// The server could not be reached, broke off, or is failing.
    Unreachable,
    /// The deadline passed.
    TimedOut,
    /// The server or the proxy refused the credential.
    Refused,
    /// HTTP 404.
    NotFound,
    /// The server's answer is not valid, or it holds the request to be invalid.
    InvalidData,
    /// A [`Limit`] was passed.
    TooLarge,
}

impl Error {
    /// `message` must hold no credential.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            retry_after: None,
            message: message.to_string(),
        }
    }

    /// The same failure, with `context` before its message.
    #[must_use]
    pub fn context(mut self, context: impl Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// The same failure, with `remedy` after its message.
    #[must_use]
    pub fn advising(mut self, remedy: impl Display) -> Self {
        self.message = format!("{}; {remedy}", self.message);
        self
    }

    /// Whether a server failed or could not be reached, so that the same request may yet succeed.
    pub fn is_outage(&self) -> bool {
        matches!(self.kind, ErrorKind::Unreachable | ErrorKind::TimedOut)
    }
}

impl From<reqwest::Error> for Error {
    /// The innermost cause says the most, and does not quote the URL.
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &(dyn std::error::Error + 'static) = &error;
        while let Some(source) = cause.source() {
            cause = source;
        }
        match about_client_certificate(cause) {
            Some(meaning) => fault!(Unreachable, "{meaning} ({cause})"),
            None => Self::new(ErrorKind::Unreachable, cause),
        }
    }
}

/// An alert's bare name reads as if the server's own certificate were at fault.
fn about_client_certificate(cause: &(dyn std::error::Error + 'static)) -> Option<&'static str> {
    use rustls::AlertDescription::*;
    if let Some(wrapper) = cause.downcast_ref::<std::io::Error>() {
        return about_client_certificate(wrapper.get_ref()?);
    }
    match cause.downcast_ref()? {
        rustls::Error::AlertReceived(CertificateRequired) => {
            Some("the server requires a client certificate")
        }
        rustls::Error::AlertReceived(
            BadCertificate
            | CertificateExpired
            | CertificateRevoked
            | CertificateUnknown
            | DecryptError
            | UnknownCA
            | UnsupportedCertificate,
        ) => Some("the server got no client certificate that it accepts"),
        _ => None,
    }
}

/// A size past which input is refused: the name that an error gives it, and the bytes it allows.
#[derive(Clone, Copy, Debug)]
pub struct Limit(pub &'static str, pub u64);

impl Limit {
    /// The error for `what`, which is larger.
    pub fn passed_by(self, what: impl Display) -> Error {
        let Self(name, bytes) = self;
        let size = match bytes % (1 << 20) {
            0 => format!("{} MiB", bytes >> 20),
            _ => format!("{bytes} bytes"),
        };
        fault!(TooLarge, "{what} is over the {name} size limit of {size}")
    }
}

/// An [`Error`] of the named kind, with a formatted message.
#[macro_export]
macro_rules! fault {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use fault;
