//! The ways into a server besides `bind`: a bound socket, a Unix socket, and many streams at once.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use mcp_proto::server::service::Peer;
use mcp_proto::server::{Principal, Router};
use mcp_proto::{Error, ErrorKind};
use mcp_transport_blocking::{self as blocking, Client};
use mcp_transport_tokio as on_tokio;

use crate::drivers::{PATIENCE, RUNTIME};
use crate::raw::call_parts;

fn router() -> Router {
    Router::new().tool("who", "", |(), cx| Ok(cx.principal().map_or("nobody", Principal::id).to_owned()))
}

fn blocking_server() -> blocking::server::Server {
    blocking::server::Server::new("test", "1", router())
}

fn tokio_server() -> on_tokio::server::Server {
    on_tokio::server::Server::new("test", "1", router())
}

fn who(client: &Client) -> String {
    client.call_tool("who", ()).unwrap().text().into()
}

#[test]
fn a_bound_socket_is_served_in_either_mode() {
    for is_nonblocking in [false, true] {
        let bound = || {
            let socket = TcpListener::bind("127.0.0.1:0").unwrap();
            socket.set_nonblocking(is_nonblocking).unwrap();
            (socket.local_addr().unwrap(), socket)
        };
        let (address, socket) = bound();
        let listener = blocking_server().listen(socket).unwrap();
        assert_eq!(who(&Client::connect(listener.url().as_str()).unwrap()), "nobody");
        assert_eq!(listener.local_addr(), address);
        listener.shutdown(PATIENCE).unwrap();

        let (address, socket) = bound();
        let listener = RUNTIME.block_on(tokio_server().listen(socket)).unwrap();
        assert_eq!(who(&Client::connect(listener.url().as_str()).unwrap()), "nobody");
        assert_eq!(listener.local_addr(), address);
        RUNTIME.block_on(listener.shutdown(PATIENCE)).unwrap();
    }
}

#[cfg(unix)]
#[test]
fn a_unix_socket_is_served_until_shutdown() {
    use std::os::unix::net::{UnixListener, UnixStream};

    let path = std::env::temp_dir().join(format!("mcp-served-{}", std::process::id()));
    let check = |shutdown: Box<dyn FnOnce() -> Result<(), Error>>| {
        let connect = |url| Client::connect(blocking::Endpoint::new(url).with_unix_socket(&path));
        assert_eq!(who(&connect("http://localhost/mcp").unwrap()), "nobody");
        assert_eq!(connect("http://other.test/mcp").unwrap_err().status(), Some(403));
        shutdown().unwrap();
        assert!(UnixStream::connect(&path).is_err());
        std::fs::remove_file(&path).unwrap();
    };
    let listener = blocking_server().listen_unix(UnixListener::bind(&path).unwrap()).unwrap();
    check(Box::new(|| listener.shutdown(PATIENCE)));
    let listener = RUNTIME.block_on(tokio_server().listen_unix(UnixListener::bind(&path).unwrap())).unwrap();
    check(Box::new(|| RUNTIME.block_on(listener.shutdown(PATIENCE))));
}

/// Connects two clients at once through `serve`, and then shuts the server down under them.
fn check_shared(serve: impl Fn(TcpStream, Peer) -> Result<(), Error> + Sync, shutdown: impl FnOnce()) {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let pair = || (TcpStream::connect(socket.local_addr().unwrap()).unwrap(), socket.accept().unwrap().0);
    thread::scope(|scope| {
        let open = ["first", "second"].map(|name| {
            let ((near, far), serve) = (pair(), &serve);
            let serving = scope.spawn(move || serve(far, Peer::local().with_principal(Principal::new(name))));
            (name, Client::builder().connect_stream(near.try_clone().unwrap(), near).unwrap(), serving)
        });
        for (name, client, _) in &open {
            assert_eq!(who(client), *name);
        }
        shutdown();
        for (_, _client, serving) in open {
            serving.join().unwrap().unwrap();
        }
    });
    assert_eq!(serve(pair().1, Peer::local()).unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn each_stream_of_a_shared_server_has_its_principal() {
    let server = blocking_server().share().unwrap();
    let serve = |socket: TcpStream, peer| server.serve_stream(socket.try_clone().unwrap(), socket, peer);
    check_shared(serve, || server.shutdown(PATIENCE).unwrap());

    let server = tokio_server().share().unwrap();
    let serve = |socket: TcpStream, peer| {
        socket.set_nonblocking(true).unwrap();
        RUNTIME.block_on(async {
            let (reader, writer) = tokio::net::TcpStream::from_std(socket).unwrap().into_split();
            server.serve_stream(reader, writer, peer).await
        })
    };
    check_shared(serve, || RUNTIME.block_on(server.shutdown(PATIENCE)).unwrap());
}

/// Is not ready at every other try, and moves one byte at a time.
struct Hesitant<T>(T, bool);

impl<T> Hesitant<T> {
    fn ready(&mut self) -> io::Result<&mut T> {
        self.1 = !self.1;
        if self.1 { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(&mut self.0) }
    }
}

impl<T: Read> Read for Hesitant<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.ready()?.read(&mut buffer[..1])
    }
}

impl<T: Write> Write for Hesitant<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.ready()?.write(&bytes[..1])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.ready()?.flush()
    }
}

#[test]
fn a_stream_that_would_block_is_served() {
    let (input, mut output) = (io::Cursor::new(call_parts("who").1 + "\n"), Vec::new());
    blocking_server().serve_stream(Hesitant(input, false), Hesitant(&mut output, false)).unwrap();
    let lines: Vec<_> = BufReader::new(&output[..]).lines().map(Result::unwrap).collect();
    assert!(matches!(&lines[..], [line] if line.contains("nobody")), "{lines:?}");
}
