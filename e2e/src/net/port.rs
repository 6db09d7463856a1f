//! Ports for servers that are told their address before they start.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

/// Far more than are in use at once, and well within the usual limit of 1,024 open files.
const MOST_RESERVED: usize = 256;

/// A loopback port that the kernel gives to nobody else, while its server starts or is down.
///
/// A socket stays bound to it without listening. Linux lets a server with `SO_REUSEADDR`, which Go
/// and Rust set, listen there all the same.
pub fn reserve_port() -> Result<u16> {
    static RESERVED: Mutex<VecDeque<Socket>> = Mutex::new(VecDeque::new());
    let (socket, port) = bind_port()?;
    let mut reserved = RESERVED.lock().unwrap_or_else(PoisonError::into_inner);
    reserved.push_front(socket);
    reserved.truncate(MOST_RESERVED);
    Ok(port)
}

/// A port that is reserved for as long as its socket lives.
pub(crate) fn bind_port() -> Result<(Socket, u16)> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
    let address = socket.local_addr()?.as_socket().context("no IP address")?;
    Ok((socket, address.port()))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_reserved_port_goes_only_to_its_server() -> Result<()> {
        let ports = [(); 16].map(|()| reserve_port().unwrap());
        for _ in 0..20_000 {
            let other = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            assert!(!ports.contains(&other.local_addr()?.port()));
        }
        let address = (Ipv4Addr::LOCALHOST, ports[0]);
        assert!(TcpStream::connect(address).is_err());
        let _server = TcpListener::bind(address)?;
        TcpStream::connect(address)?;
        Ok(())
    }
}
