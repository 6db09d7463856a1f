//! Just enough HTTP/1.1 for a test server: one request for each connection.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::Handler;

/// A request with its whole body.
#[derive(Debug)]
pub struct Request {
    /// `GET`, `POST` and so on.
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    /// The headers, by their lower-case names.
    pub headers: BTreeMap<String, String>,
    /// The body.
    pub body: Vec<u8>,
}

impl Request {
    /// A request with no headers.
    pub(crate) fn new(method: &str, target: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            method: method.into(),
            target: target.into(),
            headers: BTreeMap::new(),
            body: body.into(),
        }
    }

    /// Asks a server on loopback, by HTTP/1.0, under which the answer ends with the connection.
    pub(crate) fn send(&self, server: SocketAddr) -> Result<Response> {
        let mut stream = self.write("HTTP/1.0", server)?;
        let (mut response, _) = Response::read_head(&mut stream)?;
        stream.read_to_end(&mut response.body)?;
        Ok(response)
    }

    /// Asks by HTTP/1.1, for an answer that states its length.
    pub(crate) fn send_current(&self, server: SocketAddr) -> Result<Response> {
        let mut stream = self.write("HTTP/1.1", server)?;
        let (mut response, length) = Response::read_head(&mut stream)?;
        response.body = vec![0; length.context("the answer has no length")?];
        stream.read_exact(&mut response.body)?;
        Ok(response)
    }

    fn write(&self, version: &str, server: SocketAddr) -> Result<BufReader<TcpStream>> {
        let mut head = format!("{} {} {version}\r\n", self.method, self.target);
        let mut headers = self.headers.clone();
        headers.insert("content-length".into(), self.body.len().to_string());
        for (name, value) in headers.iter().filter(|(name, _)| *name != "connection") {
            head += &format!("{name}: {value}\r\n");
        }
        let mut stream = TcpStream::connect(server)?;
        stream.write_all(&[head.as_bytes(), b"\r\n", &self.body].concat())?;
        Ok(BufReader::new(stream))
    }

    /// The value of the header with this lower-case name, or an empty string.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// Whether `header` holds these basic credentials.
    pub fn has_basic(&self, header: &str, username: &str, password: &str) -> bool {
        let encoded = BASE64_STANDARD.encode(format!("{username}:{password}"));
        self.header(header) == format!("Basic {encoded}")
    }

    pub(crate) fn read(stream: &mut impl BufRead) -> Result<Self> {
        // A client that tries TLS first would else wait for ever.
        let is_text = stream
            .fill_buf()?
            .first()
            .is_some_and(u8::is_ascii_uppercase);
        ensure!(is_text, "not HTTP");
        let mut line = String::new();
        stream.read_line(&mut line)?;
        let (method, rest) = line.split_once(' ').context("no request line")?;
        let (target, _version) = rest.split_once(' ').context("no HTTP version")?;
        let headers = read_headers(stream)?;
        let chunked = headers.contains_key("transfer-encoding");
        ensure!(!chunked, "a request must state its length");
        let length = headers.get("content-length").map_or(Ok(0), |n| n.parse())?;
        let mut body = vec![0; length];
        stream.read_exact(&mut body)?;
        Ok(Self {
            method: method.to_owned(),
            target: target.to_owned(),
            headers,
            body,
        })
    }
}

/// A response with its whole body.
#[derive(Clone, Debug)]
pub struct Response {
    pub(crate) status: u16,
    headers: BTreeMap<String, String>,
    pub(crate) body: Vec<u8>,
}

impl Response {
    /// A response with no headers but its length.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: BTreeMap::new(),
            body: body.into(),
        }
    }

    /// Sets a header.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_lowercase(), value.to_owned());
        self
    }

    /// The value of the header with this lower-case name, or an empty string.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// Its status, and its body as text.
    pub fn read(&self) -> (u16, String) {
        (
            self.status,
            String::from_utf8_lossy(&self.body).into_owned(),
        )
    }

    /// Reads up to the body, and gives its length unless it is chunked.
    pub(crate) fn read_head(stream: &mut impl BufRead) -> Result<(Self, Option<usize>)> {
        let mut line = String::new();
        stream.read_line(&mut line)?;
        let status = line.split(' ').nth(1).context("no status line")?.parse()?;
        let mut headers = read_headers(stream)?;
        let length = headers.remove("content-length").map(|n| n.parse());
        headers.retain(|name, _| !matches!(name.as_str(), "connection" | "transfer-encoding"));
        let head = Self {
            headers,
            ..Self::new(status, "")
        };
        Ok((head, length.transpose()?))
    }

    /// Parses what a CGI program printed.
    pub(crate) fn from_cgi(mut output: &[u8]) -> Result<Self> {
        let mut headers = read_headers(&mut output)?;
        let status = headers.remove("status").unwrap_or_else(|| "200".into());
        headers.remove("content-length");
        Ok(Self {
            status: status.split(' ').next().unwrap_or_default().parse()?,
            headers,
            body: output.to_vec(),
        })
    }

    pub(crate) fn write(&self, stream: &mut impl Write) -> Result<()> {
        let mut head = format!("HTTP/1.1 {} \r\nconnection: close\r\n", self.status);
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        head += &format!("content-length: {}\r\n\r\n", self.body.len());
        stream.write_all(head.as_bytes())?;
        stream.write_all(&self.body)?;
        Ok(stream.flush()?)
    }
}

/// Serves plain HTTP with `respond`, whose errors become status 500.
pub fn http_handler(
    respond: impl Fn(Request) -> Result<Response> + Send + Sync + 'static,
) -> Handler {
    Arc::new(move |mut stream| serve(&mut stream, &respond))
}

pub(super) fn serve(
    stream: &mut (impl Read + Write),
    respond: impl Fn(Request) -> Result<Response>,
) -> Result<()> {
    Request::read(&mut BufReader::new(&mut *stream))
        .and_then(respond)
        .unwrap_or_else(|error| Response::new(500, format!("{error:#}")))
        .write(stream)
}

fn read_headers(stream: &mut impl BufRead) -> Result<BTreeMap<String, String>> {
    let mut headers = BTreeMap::new();
    for line in stream.lines() {
        match line?.split_once(':') {
            Some((name, value)) => headers.insert(name.to_lowercase(), value.trim().to_owned()),
            None => break,
        };
    }
    Ok(headers)
}
