//! HTTP and SOCKS5 proxies that ask for a password and reach loopback only.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail, ensure};

use super::{Listener, Request, Response};

const USERNAME: &str = "proxy-user";
const PASSWORD: &str = "proxy p@ss/word";

/// A forward proxy.
pub struct Proxy {
    listener: Listener,
    scheme: &'static str,
    connections: Arc<AtomicUsize>,
}

impl Proxy {
    /// A name for loopback that only these proxies know. Loopback's own never goes through the
    /// proxy of the environment.
    pub const HOST: &str = "behind-proxy.localhost";

    /// An HTTP proxy, which tunnels `CONNECT` and forwards plain requests.
    pub fn http() -> Result<Self> {
        Self::start("http", http_handshake)
    }

    /// A SOCKS5 proxy.
    pub fn socks5() -> Result<Self> {
        Self::start("socks5", socks_handshake)
    }

    /// The entries of a `proxySecretRef` Secret for this proxy.
    pub fn secret(&self) -> BTreeMap<String, String> {
        let address = format!("{}://{}", self.scheme, self.listener.address());
        BTreeMap::from([
            ("address".into(), address),
            ("username".into(), USERNAME.into()),
            ("password".into(), PASSWORD.into()),
        ])
    }

    /// Its URL, credentials included.
    pub fn url(&self) -> String {
        let password: String = PASSWORD
            .bytes()
            .map(|byte| format!("%{byte:02X}"))
            .collect();
        format!(
            "{}://{USERNAME}:{password}@{}",
            self.scheme,
            self.listener.address()
        )
    }

    /// How many connections it has passed on.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    fn start(
        scheme: &'static str,
        handshake: fn(&mut TcpStream) -> Result<TcpStream>,
    ) -> Result<Self> {
        let connections = Arc::new(AtomicUsize::new(0));
        let count = connections.clone();
        let listener = Listener::start(Arc::new(move |mut client| {
            let server = handshake(&mut client)?;
            count.fetch_add(1, Ordering::SeqCst);
            std::thread::scope(|scope| {
                scope.spawn(|| pump(&client, &server));
                pump(&server, &client);
            });
            Ok(())
        }))?;
        Ok(Self {
            listener,
            scheme,
            connections,
        })
    }
}

fn pump(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = std::io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Write);
}

fn connect(host: &str, port: u16) -> Result<TcpStream> {
    let loopback = matches!(host, "127.0.0.1" | "localhost" | Proxy::HOST);
    ensure!(loopback, "{host} is not loopback");
    Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port))?)
}

fn http_handshake(client: &mut TcpStream) -> Result<TcpStream> {
    let mut request = Request::read(&mut BufReader::new(&mut *client))?;
    if !request.has_basic("proxy-authorization", USERNAME, PASSWORD) {
        Response::new(407, "").write(client)?;
        bail!("wrong proxy credentials");
    }
    let target = request.target.trim_start_matches("http://");
    let (authority, path) = target.split_once('/').unwrap_or((target, ""));
    let (host, port) = authority.split_once(':').context("no port")?;
    let mut server = connect(host, port.parse()?)?;
    if request.method == "CONNECT" {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return Ok(server);
    }
    request.headers.remove("proxy-authorization");
    write!(server, "{} /{path} HTTP/1.1\r\n", request.method)?;
    for (name, value) in &request.headers {
        write!(server, "{name}: {value}\r\n")?;
    }
    server.write_all(b"\r\n")?;
    server.write_all(&request.body)?;
    Ok(server)
}

/// RFC 1928, with the username and password method of RFC 1929.
fn socks_handshake(client: &mut TcpStream) -> Result<TcpStream> {
    const BY_PASSWORD: u8 = 2;
    ensure!(read_array(client)? == [5], "not SOCKS5");
    if !read_counted(client)?.contains(&BY_PASSWORD) {
        client.write_all(&[5, 0xff])?;
        bail!("no password offered");
    }
    client.write_all(&[5, BY_PASSWORD])?;
    let [_version] = read_array(client)?;
    let (username, password) = (read_counted(client)?, read_counted(client)?);
    let accepted = username == USERNAME.as_bytes() && password == PASSWORD.as_bytes();
    client.write_all(&[1, u8::from(!accepted)])?;
    ensure!(accepted, "wrong proxy credentials");

    let host = match read_array(client)? {
        [5, 1, 0, 1] => Ipv4Addr::from(read_array::<4>(client)?).to_string(),
        [5, 1, 0, 3] => String::from_utf8(read_counted(client)?)?,
        other => bail!("unsupported request {other:?}"),
    };
    let server = connect(&host, u16::from_be_bytes(read_array(client)?))?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(server)
}

fn read_array<const N: usize>(stream: &mut TcpStream) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn read_counted(stream: &mut TcpStream) -> Result<Vec<u8>> {
    let [length] = read_array(stream)?;
    let mut bytes = vec![0; length.into()];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}
