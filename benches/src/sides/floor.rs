//! The least that the work can cost on hyper, ureq and serde_json. Its server also serves every client.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::{BufRead, BufReader, BufWriter, Write, stdin, stdout};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::{Request, Response, Uri};
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::net::{TcpListener, TcpStream};

use super::{Caller, Echo, Work, prose};
use crate::meter::{Cost, Meter};
use crate::table::load::{META, STATELESS_HEADERS};

#[derive(Deserialize)]
struct Call<'a> {
    id: u64,
    method: &'a str,
    params: Params,
}

#[derive(Deserialize)]
struct Params {
    arguments: Option<Echo>,
}

#[derive(Serialize, Deserialize)]
struct Reply<R> {
    jsonrpc: Cow<'static, str>,
    id: u64,
    result: R,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    result_type: Cow<'static, str>,
    content: [Block; 1],
}

#[derive(Serialize, Deserialize)]
struct Block {
    r#type: Cow<'static, str>,
    text: String,
}

const DISCOVERED: &str = r#"{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"ttlMs":0,"cacheScope":"public"}"#;

fn reply(id: u64, result: impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&Reply { jsonrpc: "2.0".into(), id, result }).unwrap()
}

fn outcome(text: String) -> Outcome {
    Outcome { result_type: "complete".into(), content: [Block { r#type: "text".into(), text }] }
}

fn answer(call: Call<'_>) -> Vec<u8> {
    // A server process is only ever asked for one size.
    static LARGE: OnceLock<Box<RawValue>> = OnceLock::new();
    let Some(Echo { text }) = call.params.arguments else {
        return reply(call.id, serde_json::from_str::<&RawValue>(DISCOVERED).unwrap());
    };
    match text.strip_prefix("size-").map(|size| size.parse().unwrap()) {
        Some(size) => reply(
            call.id,
            LARGE.get_or_init(|| serde_json::value::to_raw_value(&outcome(prose(size))).unwrap()),
        ),
        None => reply(call.id, outcome(text)),
    }
}

/// The path `/sse` frames replies as events.
pub async fn serve(address: &str) {
    let respond = async |request: Request<Incoming>| {
        let is_framed = request.uri().path() == "/sse";
        let body = request.into_body().collect().await?.to_bytes();
        let call: Call<'_> = serde_json::from_slice(&body).unwrap();
        let (media_type, body) = match call.method {
            "subscriptions/listen" => {
                let first = Ok::<_, Infallible>(Frame::data(Bytes::from(": acknowledged\n\n")));
                (
                    "text/event-stream",
                    Either::Left(StreamBody::new(stream::iter([first]).chain(stream::pending()))),
                )
            }
            _ if is_framed => (
                "text/event-stream",
                Either::Right(Full::<Bytes>::from([b"data: ", &*answer(call), b"\n\n"].concat())),
            ),
            _ => ("application/json", Either::Right(Full::from(answer(call)))),
        };
        Ok::<_, hyper::Error>(Response::builder().header("content-type", media_type).body(body).unwrap())
    };
    let listener = TcpListener::bind(address).await.unwrap();
    while let Ok((socket, _)) = listener.accept().await {
        socket.set_nodelay(true).unwrap();
        let builder = hyper::server::conn::http1::Builder::new();
        tokio::spawn(builder.serve_connection(TokioIo::new(socket), hyper::service::service_fn(respond)));
    }
}

pub fn serve_stdio() {
    let (mut input, mut output, mut line) =
        (BufReader::new(stdin()), BufWriter::new(stdout()), String::new());
    while input.read_line(&mut line).unwrap() > 0 {
        output.write_all(&answer(serde_json::from_str(&line).unwrap())).unwrap();
        output.write_all(b"\n").unwrap();
        if input.buffer().is_empty() {
            output.flush().unwrap();
        }
        line.clear();
    }
}

fn request(echo: &Echo) -> String {
    let arguments = serde_json::to_string(echo).unwrap();
    format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"echo","arguments":{arguments},{META}}}}}"#
    )
}

fn text_of(body: &[u8]) -> String {
    let Reply { result: Outcome { content: [block], .. }, .. } =
        serde_json::from_slice(body.strip_prefix(b"data: ").unwrap_or(body)).unwrap();
    block.text
}

pub struct Hyper {
    url: Uri,
    idle: Mutex<Vec<SendRequest<Full<Bytes>>>>,
}

pub fn connect(url: &str) -> Hyper {
    Hyper { url: url.parse().unwrap(), idle: Mutex::default() }
}

impl Caller for Hyper {
    async fn call(&self, echo: Echo, check: impl FnOnce(&str) + Send) {
        let (idle, host) = (self.idle.lock().unwrap().pop(), self.url.authority().unwrap().as_str());
        let mut sender = match idle {
            Some(sender) => sender,
            None => {
                let socket = TcpStream::connect(host).await.unwrap();
                socket.set_nodelay(true).unwrap();
                let (sender, connection) =
                    hyper::client::conn::http1::handshake(TokioIo::new(socket)).await.unwrap();
                tokio::spawn(connection);
                sender
            }
        };
        let head = Request::post(self.url.path()).header("host", host);
        let head = STATELESS_HEADERS.iter().fold(head, |head, (name, value)| head.header(*name, *value));
        sender.ready().await.unwrap();
        let response = sender.send_request(head.body(request(&echo).into()).unwrap()).await.unwrap();
        check(&text_of(&response.into_body().collect().await.unwrap().to_bytes()));
        self.idle.lock().unwrap().push(sender);
    }
}

pub struct Ureq(ureq::Agent, Uri);

pub fn connect_blocking(url: &str) -> Ureq {
    Ureq(ureq::Agent::new_with_defaults(), url.parse().unwrap())
}

impl Caller for Ureq {
    async fn call(&self, echo: Echo, check: impl FnOnce(&str) + Send) {
        let head = STATELESS_HEADERS
            .iter()
            .fold(self.0.post(&self.1), |head, (name, value)| head.header(*name, *value));
        check(&text_of(&head.send(request(&echo)).unwrap().body_mut().read_to_vec().unwrap()));
    }
}

/// Keeps a window of requests open, and relies on their being answered in order.
pub fn drive_stdio(program: &str, argument: &str, work: Work, allocations: fn() -> usize) -> Cost {
    let mut child =
        Command::new(program).arg(argument).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut input) =
        (BufWriter::new(child.stdin.take().unwrap()), BufReader::new(child.stdout.take().unwrap()));
    let (mut open, mut latencies, mut line) = (VecDeque::new(), Vec::new(), String::new());
    let meter = Meter::start(allocations);
    while latencies.len() < work.calls {
        while open.len() < work.in_flight {
            writeln!(output, "{}", request(&work.question(latencies.len() + open.len()))).unwrap();
            open.push_back(Instant::now());
        }
        if input.buffer().is_empty() {
            output.flush().unwrap();
        }
        line.clear();
        input.read_line(&mut line).unwrap();
        work.check(latencies.len(), &text_of(line.as_bytes()));
        latencies.extend(open.pop_front().map(|start| start.elapsed()));
    }
    drop(output);
    child.wait().unwrap();
    meter.stop(latencies)
}

/// Knows that every event is one line of data.
pub fn parse_events(pieces: &[Bytes]) -> usize {
    let (mut size, mut line) = (0, Vec::new());
    for piece in pieces {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', piece) {
            line.extend_from_slice(&piece[start..end]);
            size += line.strip_prefix(b"data: ").map_or(0, <[u8]>::len);
            line.clear();
            start = end + 1;
        }
        line.extend_from_slice(&piece[start..]);
    }
    size
}
