//! What every plug-in needs to open a TCP connection.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
#[cfg(all(feature = "keepalive", not(windows)))]
use std::os::fd::AsFd as AsSocket;
#[cfg(all(feature = "keepalive", windows))]
use std::os::windows::io::AsSocket;
use std::time::Duration;

use super::Network;
use crate::sync::catch_panic;
use crate::{Error, errors};

/// How long one attempt to connect should take at most, with its tunnel and TLS.
pub const DIAL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long an address may stay silent before the next is tried beside it (RFC 8305, section 5).
pub const ATTEMPT_DELAY: Duration = Duration::from_millis(250);
/// How long a connection is silent before each TCP keepalive probe. Load balancers forget one after a minute.
pub const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(15);
/// Each address that stays silent holds a socket, and perhaps a thread.
const MAX_ADDRESSES: usize = 16;

/// The addresses of a host in the order to try them, from the endpoint's resolver or else from the system's.
/// It may block.
pub fn resolve(network: &Network, host: &str, port: u16) -> Result<Vec<SocketAddr>, Error> {
    let found = catch_panic(|| network.resolve(host, port))
        .unwrap_or_else(|| Some(Err(io::Error::other("the resolver panicked"))))
        .unwrap_or_else(|| (host, port).to_socket_addrs().map(Iterator::collect));
    match found {
        Ok(addresses) if addresses.is_empty() => Err(errors::dns(host, "it has no address")),
        Ok(addresses) => Ok(alternate_families(&addresses)),
        Err(cause) => Err(errors::dns(host, cause)),
    }
}

/// So that a family that does not work costs one delay, however many addresses it has (RFC 8305, section 4).
fn alternate_families(addresses: &[SocketAddr]) -> Vec<SocketAddr> {
    let (preferred, other): (Vec<_>, Vec<_>) =
        addresses.iter().partition(|address| address.is_ipv6() == addresses[0].is_ipv6());
    let turns = (0..addresses.len()).flat_map(|turn| [preferred.get(turn), other.get(turn)]);
    turns.flatten().copied().take(MAX_ADDRESSES).collect()
}

/// Has the system probe a silent TCP connection, so that routers keep it and a dead peer is noticed.
/// It does nothing to another kind of socket.
#[cfg(feature = "keepalive")]
pub fn keep_alive(socket: &impl AsSocket) {
    let probes = socket2::TcpKeepalive::new().with_time(KEEPALIVE_INTERVAL);
    #[cfg(any(
        target_os = "linux",
        target_os = "android",
        target_os = "freebsd",
        target_os = "macos",
        windows
    ))]
    let probes = probes.with_interval(KEEPALIVE_INTERVAL);
    let _works_without = socket2::SockRef::from(socket).set_tcp_keepalive(&probes);
}

/// Whether a read or write failed because the peer has closed the connection. What it sent before can still be
/// read, such as its refusal of a request that is not yet all written (RFC 9112, section 9.5).
pub fn is_hang_up(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | NotConnected | UnexpectedEof)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_take_turns_and_the_first_address_stays_first() {
        let parse = |list: &str| list.split(' ').map(|it| it.parse().unwrap()).collect::<Vec<SocketAddr>>();
        for (given, tried) in [
            ("[::1]:1 [::1]:2 [::1]:3 127.0.0.1:4", "[::1]:1 127.0.0.1:4 [::1]:2 [::1]:3"),
            ("127.0.0.1:1 [::1]:2 [::1]:3 127.0.0.1:4", "127.0.0.1:1 [::1]:2 127.0.0.1:4 [::1]:3"),
        ] {
            assert_eq!(alternate_families(&parse(given)), parse(tried));
        }
        assert_eq!(alternate_families(&parse("[::1]:1").repeat(99)).len(), MAX_ADDRESSES);
    }
}
