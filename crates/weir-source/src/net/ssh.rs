//! `git-upload-pack` over SSH.

use std::sync::Arc;

use bytes::Bytes;
use russh::client::{self, Config, Handle, Msg};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, ChannelMsg};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;
use weir_net::Proxy;

use super::known_hosts::HostKeys;
use super::ssh_login::Login;
use super::{Address, Deadline, ssh_algorithms};
use crate::error::fault;
use crate::{Error, Result};

const MOST_COMPLAINT_BYTES: usize = 300;

pub(crate) struct Ssh {
    channel: Channel<Msg>,
    /// The start of the server's standard error, which is where it explains a refusal.
    complaint: Vec<u8>,
    // Dropping this ends the connection.
    _session: Handle<HostKeys>,
}

impl Ssh {
    pub(super) async fn connect(
        address: &Address,
        login: &Login,
        proxy: Option<&Proxy>,
        deadline: Deadline,
    ) -> Result<Self> {
        let host = address.url.host_str().unwrap_or_default();
        let (host, port) = (
            host.trim_matches(['[', ']']),
            address.url.port().unwrap_or(22),
        );
        let host_keys = HostKeys::find(&login.known_hosts, host, port)?;
        let config = Config {
            // The session is a task of its own, which must not outlive a silent server.
            inactivity_timeout: Some(deadline.timeout),
            ..ssh_algorithms::config(&host_keys)?
        };
        let socket = match proxy.cloned().or_else(|| Proxy::from_env(&address.url)) {
            Some(proxy) => through_socks(&proxy, host, port).await?,
            None => TcpStream::connect((host, port))
                .await
                .map_err(unreachable)?,
        };
        socket.set_nodelay(true).map_err(unreachable)?;
        let mut session = client::connect_stream(Arc::new(config), socket, host_keys).await?;

        let user = String::from_utf8_lossy(&address.username()).into_owned();
        let user = if user.is_empty() { "git" } else { &user };
        login.authenticate(&mut session, user).await?;
        let channel = session.channel_open_session().await?;
        channel.exec(true, command(&address.ssh_path())?).await?;
        Ok(Self {
            channel,
            complaint: Vec::new(),
            _session: session,
        })
    }

    pub(super) async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.channel.data(bytes).await?)
    }

    /// The client always knows when an answer is over, so an end is the server giving up.
    pub(super) async fn read(&mut self) -> Result<Option<Bytes>> {
        loop {
            match self.channel.wait().await {
                Some(ChannelMsg::Data { data }) => return Ok(Some(data)),
                Some(ChannelMsg::ExtendedData { data, .. }) => {
                    self.complaint.extend_from_slice(&data);
                    self.complaint.truncate(MOST_COMPLAINT_BYTES);
                }
                None | Some(ChannelMsg::Close | ChannelMsg::Failure) => {
                    let complaint = String::from_utf8_lossy(&self.complaint);
                    return Err(match complaint.trim() {
                        "" => fault!(Unreachable, "the server closed the connection"),
                        complaint => fault!(Refused, "the server said: {complaint}"),
                    });
                }
                Some(_) => {}
            }
        }
    }
}

/// The server hands this to a shell, so the path is quoted and must not look like an option.
fn command(path: &[u8]) -> Result<String> {
    let path = String::from_utf8_lossy(path);
    if path.starts_with('-') || path.contains(char::is_control) {
        return Err(fault!(InvalidUrl, "the repository's path is not valid"));
    }
    Ok(format!("git-upload-pack '{}'", path.replace('\'', r"'\''")))
}

async fn through_socks(proxy: &Proxy, host: &str, port: u16) -> Result<TcpStream> {
    if !proxy.is_socks() {
        return Err(fault!(
            InvalidCredentials,
            "an SSH URL needs a socks5:// proxy"
        ));
    }
    let address = proxy.host_and_port();
    let stream = match proxy.credentials() {
        Some((username, password)) => {
            Socks5Stream::connect_with_password(address, (host, port), &username, &password).await
        }
        None => Socks5Stream::connect(address, (host, port)).await,
    };
    let stream = stream.map_err(|error| unreachable(error).context("proxy"))?;
    Ok(stream.into_inner())
}

fn unreachable(cause: impl std::fmt::Display) -> Error {
    fault!(Unreachable, "{cause}")
}

impl client::Handler for HostKeys {
    type Error = Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool> {
        match offered {
            PublicKeyOrCertificate::PublicKey { key, .. } => self.check(key.key_data())?,
            PublicKeyOrCertificate::Certificate(certificate) => {
                self.check_certificate(certificate)?
            }
        }
        Ok(true)
    }
}

impl From<russh::Error> for Error {
    fn from(error: russh::Error) -> Self {
        match error {
            russh::Error::NoCommonAlgo {
                kind: russh::AlgorithmKind::Key,
                ..
            } => fault!(
                Refused,
                "the server has no host key of a type that known_hosts lists for it, nor a certificate that it could check"
            ),
            error => unreachable(error).context("ssh"),
        }
    }
}
