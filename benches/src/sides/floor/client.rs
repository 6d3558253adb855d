use std::collections::VecDeque;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::SendRequest;
use hyper::{Request, Uri};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;

use super::{Image, List, Outcome, Reply, Text};
use crate::meter::{Cost, Meter};
use crate::sides::Caller;
use crate::wire::{self, META};
use crate::work::{self, Ask, Work};

pub struct Hyper {
    url: Uri,
    idle: Mutex<Vec<SendRequest<Full<Bytes>>>>,
}

pub fn connect(url: &str) -> Hyper {
    Hyper { url: url.parse().unwrap(), idle: Mutex::default() }
}

impl Caller for Hyper {
    async fn call(&self, ask: Ask, number: usize) {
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
        let head = wire::headers(ask).fold(head, |head, (name, value)| head.header(name, value));
        sender.ready().await.unwrap();
        let request = head.body(wire::request(ask, number, META).into()).unwrap();
        let response = sender.send_request(request).await.unwrap();
        check(ask, number, &response.into_body().collect().await.unwrap().to_bytes());
        self.idle.lock().unwrap().push(sender);
    }
}

pub struct Ureq(ureq::Agent, Uri);

pub fn connect_blocking(url: &str) -> Ureq {
    Ureq(ureq::Agent::new_with_defaults(), url.parse().unwrap())
}

impl Caller for Ureq {
    async fn call(&self, ask: Ask, number: usize) {
        let head =
            wire::headers(ask).fold(self.0.post(&self.1), |head, (name, value)| head.header(name, value));
        let mut response = head.send(wire::request(ask, number, META)).unwrap();
        check(ask, number, &response.body_mut().read_to_vec().unwrap());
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
            writeln!(output, "{}", wire::request(work.ask, latencies.len() + open.len(), META)).unwrap();
            open.push_back(Instant::now());
        }
        if input.buffer().is_empty() {
            output.flush().unwrap();
        }
        line.clear();
        input.read_line(&mut line).unwrap();
        check(work.ask, latencies.len(), line.as_bytes());
        latencies.extend(open.pop_front().map(|start| start.elapsed()));
    }
    drop(output);
    child.wait().unwrap();
    meter.stop(latencies)
}

fn check(ask: Ask, number: usize, body: &[u8]) {
    match ask {
        Ask::Word | Ask::Prose(_) => {
            work::check_text(ask, number, &result::<Outcome<Text>>(body).content[0].text)
        }
        Ask::Image => work::check_image(&result::<Outcome<Image>>(body).content[0].data),
        Ask::Search => work::check_hits(number, &result::<Outcome<Text>>(body).structured_content.unwrap()),
        Ask::List => work::check_tools(result::<List>(body).tools.iter().map(|tool| &*tool.name)),
    }
}

fn result<R: DeserializeOwned>(body: &[u8]) -> R {
    serde_json::from_slice::<Reply<R>>(body.strip_prefix(b"data: ").unwrap_or(body)).unwrap().result
}
