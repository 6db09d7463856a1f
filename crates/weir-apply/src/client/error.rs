//! Why there is no client.

use kube::config::KubeconfigError;

/// A fault in a client's settings. Each holds its cause in its text, and none quotes a credential.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The context or its cluster is missing, or the authority cannot be read.
    #[error("{0}")]
    Kubeconfig(Box<KubeconfigError>),
    /// The server's address is not a URL.
    #[error("'server' must be an https:// or http:// URL")]
    Server,
    /// The proxy's address is not one that can be used.
    #[error("'proxy-url' must be an http://, https:// or socks5:// URL")]
    Proxy,
    /// The name to expect in the server's certificate is malformed.
    #[error("'tls-server-name' is neither a host name nor an address")]
    ServerName,
    /// An authority is given, and is not one.
    #[error("the certificate authority holds no PEM certificate")]
    Authority,
    /// An inline certificate or key is malformed.
    #[error("'{0}-data' is not base64")]
    Base64(&'static str),
    /// The file of a certificate or key cannot be read.
    #[error("'{0}' cannot be read: {1}")]
    File(&'static str, std::io::Error),
    /// The client's certificate and key do not make an identity.
    #[error("the client certificate and key cannot be used: {0}")]
    Identity(weir_net::TlsError),
    /// The token cannot be sent as a header.
    #[error("the token holds a line break or a control character")]
    Token,
    /// The program of `exec` gave no credential.
    #[error("the program '{0}' {1}")]
    Plugin(String, PluginFault),
    /// The file of a token cannot be read, or an auth-provider gave none.
    #[error("no token could be had from 'tokenFile' or 'auth-provider'")]
    NoToken,
    /// A name to impersonate cannot be sent as a header.
    #[error("a name to impersonate holds a control character")]
    Impersonation,
}

/// What went wrong with the program of `exec`.
#[derive(Debug, thiserror::Error)]
pub enum PluginFault {
    /// It is missing, or is not a program.
    #[error("cannot be run: {0}")]
    Start(std::io::Error),
    /// It says why on standard error, which is weir's own.
    #[error("failed ({0})")]
    Failed(std::process::ExitStatus),
    /// Its output is not quoted, since it may hold a credential after all.
    #[error("printed no ExecCredential with a token or a certificate")]
    Output,
}

impl From<KubeconfigError> for ClientError {
    fn from(error: KubeconfigError) -> Self {
        Self::Kubeconfig(Box::new(error))
    }
}
