//! A server and a client over WebSocket, which carries whole messages.
//!
//! Run `websocket serve 127.0.0.1:9000`, and then `websocket call 127.0.0.1:9000 echo '{"text": "hi"}'`.

use std::io::ErrorKind::{TimedOut, WouldBlock};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use mcp_proto::client::{self, Client, Config};
use mcp_proto::model::{CallToolResult, Capabilities, Implementation, ListToolsResult, Tool};
use mcp_proto::server::{self, Connection, Failure, Identity, Limits};
use mcp_proto::{Bytes, Error, ErrorKind, Instant, Json, Object, json};
use tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tungstenite::{Message, WebSocket};

type Fault = Box<dyn std::error::Error + Send + Sync>;

fn main() -> Result<(), Fault> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", address] => TcpListener::bind(address)?.incoming().flatten().for_each(|stream| {
            std::thread::spawn(|| serve(stream).inspect_err(|fault| eprintln!("{fault}")));
        }),
        ["call", address, tool, arguments] => {
            let request = client::Request::call_tool(tool, arguments.parse::<Json>()?);
            println!("{}", call(address, Config::new(), request)?.text());
        }
        _ => return Err("usage: websocket serve ADDRESS | websocket call ADDRESS TOOL JSON".into()),
    }
    Ok(())
}

/// Serves one client until it leaves.
pub(crate) fn serve(stream: TcpStream) -> Result<(), Fault> {
    let mut socket = tungstenite::accept_hdr(stream, refuse_browsers)?;
    let capabilities = Capabilities::default().with_tools(Object::new());
    let identity = Identity::new(Implementation::new("echo", "1.0"), capabilities);
    let mut connection = Connection::new(identity, Limits::default());
    let now = clock();
    loop {
        match receive(&mut socket, connection.poll_timeout().map(|at| at - now())) {
            Ok(Some(message)) => connection.handle_message(now(), message),
            Ok(None) => connection.handle_timeout(now()),
            Err(tungstenite::Error::ConnectionClosed) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
        while let Some(event) = connection.poll_event() {
            if let server::Event::Request(request) = event {
                answer(now(), &mut connection, &request);
            }
        }
        while let Some(message) = connection.poll_message() {
            socket.send(Message::Text(message.try_into()?))?;
        }
    }
}

fn answer(now: Instant, connection: &mut Connection, request: &server::Request) {
    #[derive(serde::Deserialize)]
    struct Echo {
        text: String,
    }

    match (request.method(), &*request.name()) {
        ("tools/list", _) => {
            let schema =
                json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
            let tools = [Tool::new("echo").with_input_schema(schema)];
            connection.respond(now, request, Ok(ListToolsResult::default().with_tools(tools)));
        }
        ("tools/call", "echo") => {
            connection.respond(
                now,
                request,
                request.arguments().map(|Echo { text }| CallToolResult::new([text])),
            );
        }
        ("tools/call", _) => connection.fail(now, request, Failure::invalid_params("Unknown tool")),
        (method, _) => connection.fail(now, request, Failure::method_not_found(method)),
    }
}

/// Any web page may open a WebSocket to this machine. Its `Origin` gives it away.
fn refuse_browsers(request: &Request, response: Response) -> Result<Response, ErrorResponse> {
    if !request.headers().contains_key("origin") {
        return Ok(response);
    }
    let mut refusal = ErrorResponse::new(None);
    *refusal.status_mut() = tungstenite::http::StatusCode::FORBIDDEN;
    Err(refusal)
}

/// Connects, makes one call and hangs up.
pub(crate) fn call<T: From<Object>>(
    address: &str,
    config: Config,
    request: client::Request<T>,
) -> Result<T, Fault> {
    let (mut socket, _) = tungstenite::client(format!("ws://{address}"), TcpStream::connect(address)?)?;
    let (mut client, now) = (Client::over_stream(config), clock());
    client.call(now(), request)?;
    loop {
        while let Some(message) = client.poll_message() {
            socket.send(Message::Text(message.try_into()?))?;
        }
        while let Some(event) = client.poll_event() {
            if let client::Event::Finished(_, result) = event {
                let _may_be_gone = socket.close(None);
                return Ok(result?.into());
            }
        }
        match receive(&mut socket, client.poll_timeout().map(|at| at - now())) {
            Ok(Some(message)) => client.handle_message(now(), message),
            Ok(None) => client.handle_timeout(now()),
            Err(cause) => {
                let cause = Error::new(ErrorKind::Disconnected, "the WebSocket ended").with_source(cause);
                client.handle_disconnect(now(), cause);
            }
        }
    }
}

/// Waits for a message. Gives `None` when the time is up, and for the WebSocket's own frames.
fn receive(socket: &mut WebSocket<TcpStream>, wait: Option<Duration>) -> tungstenite::Result<Option<Bytes>> {
    // A socket takes no timeout of zero.
    socket.get_ref().set_read_timeout(wait.map(|wait| wait.max(Duration::from_millis(1))))?;
    match socket.read() {
        Ok(message) => Ok((message.is_text() || message.is_binary()).then(|| message.into_data())),
        Err(tungstenite::Error::Io(error)) if matches!(error.kind(), WouldBlock | TimedOut) => Ok(None),
        Err(error) => Err(error),
    }
}

fn clock() -> impl Fn() -> Instant {
    let started = std::time::Instant::now();
    move || Instant::ZERO + started.elapsed()
}
