//! Plain requests to the API server, for where starting kubectl would cost too much.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;

use crate::net::{Request, Response};

type Connection = BufReader<StreamOwned<ClientConnection, TcpStream>>;

/// A control plane's API server, as its administrator.
pub struct ApiClient {
    address: SocketAddr,
    token: String,
    tls: Arc<ClientConfig>,
    /// A handshake costs several times what a request does.
    idle: Mutex<Vec<Connection>>,
}

impl ApiClient {
    /// Trusts only the certificates in the file `authority`.
    pub(crate) fn new(url: &str, token: &str, authority: &Path) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(authority)? {
            roots.add(certificate?)?;
        }
        #[allow(deprecated, reason = "ring is the provider that weir uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self {
            address: url.trim_start_matches("https://").parse()?,
            token: token.to_owned(),
            tls: Arc::new(tls),
            idle: Mutex::default(),
        })
    }

    /// Reads an object or a list, such as `/api/v1/namespaces`. It is null if there is none.
    pub fn get(&self, path: &str) -> Result<Value> {
        self.call("GET", path, "application/json", "")
    }

    /// Applies one manifest, in YAML or JSON, on the server's side.
    pub fn apply(&self, path: &str, manifest: &str) -> Result<Value> {
        let target = format!("{path}?fieldManager=test&force=true");
        self.call("PATCH", &target, "application/apply-patch+yaml", manifest)
    }

    /// Merges `patch` into an object.
    pub fn merge(&self, path: &str, patch: &Value) -> Result<Value> {
        let patch = patch.to_string();
        self.call("PATCH", path, "application/merge-patch+json", &patch)
    }

    /// Asks for a deletion, and does not wait for it.
    pub fn delete(&self, path: &str) -> Result<Value> {
        self.call("DELETE", path, "application/json", "")
    }

    pub(crate) fn token(&self) -> &str {
        &self.token
    }

    /// Fails unless a GET of `path` succeeds.
    pub(crate) fn check(&self, path: &str) -> Result<()> {
        let Response { status, body, .. } = self.ask("GET", path, "application/json", "")?;
        ensure!(status == 200, "{path}: {}", String::from_utf8_lossy(&body));
        Ok(())
    }

    fn call(&self, method: &str, target: &str, media_type: &str, body: &str) -> Result<Value> {
        let Response { status, body, .. } = self.ask(method, target, media_type, body)?;
        if status == 404 && method == "GET" {
            return Ok(Value::Null);
        }
        let text = String::from_utf8(body)?;
        ensure!(status < 300, "{method} {target}: {text}");
        Ok(serde_json::from_str(&text)?)
    }

    fn ask(&self, method: &str, target: &str, media_type: &str, body: &str) -> Result<Response> {
        let headers = [
            ("authorization", format!("Bearer {}", self.token)),
            ("host", self.address.to_string()),
            ("content-type", media_type.to_owned()),
            ("content-length", body.len().to_string()),
        ];
        let answer = self.send(&Request {
            method: method.to_owned(),
            target: target.to_owned(),
            headers: headers.map(|(name, value)| (name.to_owned(), value)).into(),
            body: body.into(),
        })?;
        answer.into_response()
    }

    /// Sends a request with its own credentials.
    pub(crate) fn send(&self, request: &Request) -> Result<Answer<'_>> {
        let mut connection = self.connection()?;
        let mut head = format!("{} {} HTTP/1.1\r\n", request.method, request.target);
        for (name, value) in &request.headers {
            head += &format!("{name}: {value}\r\n");
        }
        let bytes = [head.as_bytes(), b"\r\n", &request.body].concat();
        connection.get_mut().write_all(&bytes)?;
        let (head, length) = Response::read_head(&mut connection)?;
        Ok(Answer {
            client: self,
            connection,
            head,
            length,
        })
    }

    fn connection(&self) -> Result<Connection> {
        while let Some(connection) = self.idle().pop() {
            let socket = &connection.get_ref().sock;
            socket.set_nonblocking(true)?;
            let is_open = socket
                .peek(&mut [0])
                .is_err_and(|e| e.kind() == ErrorKind::WouldBlock);
            if is_open {
                socket.set_nonblocking(false)?;
                return Ok(connection);
            }
        }
        let socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        let tls = ClientConnection::new(self.tls.clone(), self.address.ip().into())?;
        Ok(BufReader::new(StreamOwned::new(tls, socket)))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An answer whose body is still to be read.
pub(crate) struct Answer<'a> {
    client: &'a ApiClient,
    connection: Connection,
    pub(crate) head: Response,
    /// There is none if the body is chunked.
    length: Option<usize>,
}

impl Answer<'_> {
    pub(crate) fn into_response(mut self) -> Result<Response> {
        match self.length {
            Some(length) => self.read(length)?,
            None => while self.read_chunk()? {},
        }
        self.client.idle().push(self.connection);
        Ok(self.head)
    }

    /// The next event of a watch, unless that has ended.
    pub(crate) fn next_line(&mut self) -> Result<Option<String>> {
        loop {
            if let Some(end) = self.head.body.iter().position(|byte| *byte == b'\n') {
                let line = self.head.body.drain(..=end).collect();
                return Ok(Some(String::from_utf8(line)?));
            }
            if !self.read_chunk()? {
                return Ok(None);
            }
        }
    }

    pub(crate) fn socket(&self) -> &TcpStream {
        &self.connection.get_ref().sock
    }

    /// Says whether more follow.
    fn read_chunk(&mut self) -> Result<bool> {
        let mut line = String::new();
        self.connection.read_line(&mut line)?;
        let length = usize::from_str_radix(line.trim(), 16)?;
        self.read(length)?;
        self.connection.read_line(&mut line)?;
        Ok(length > 0)
    }

    fn read(&mut self, length: usize) -> Result<()> {
        let start = self.head.body.len();
        self.head.body.resize(start + length, 0);
        Ok(self.connection.read_exact(&mut self.head.body[start..])?)
    }
}
