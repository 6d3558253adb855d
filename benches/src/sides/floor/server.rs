use std::convert::Infallible;
use std::io::{BufRead, BufReader, BufWriter, Write, stdin, stdout};
use std::sync::{LazyLock, OnceLock};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio::net::TcpListener;

use super::{Image, List, Outcome, Reply, Text, Tool};
use crate::work::{self, Ask, Echo, Query};

const DISCOVERED: &str = r#"{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"ttlMs":0,"cacheScope":"public"}"#;

#[derive(Deserialize)]
struct Call<'a, A> {
    id: u64,
    method: &'a str,
    params: Params<A>,
}

#[derive(Deserialize)]
struct Params<A> {
    arguments: Option<A>,
}

/// The path `/sse` frames replies as events.
pub async fn serve(address: &str, ask: Ask) {
    let respond = move |request: Request<Incoming>| async move {
        let is_framed = request.uri().path() == "/sse";
        let body = request.into_body().collect().await?.to_bytes();
        let (media_type, body) = match answer(ask, &body) {
            None => {
                let first = Ok::<_, Infallible>(Frame::data(Bytes::from(": acknowledged\n\n")));
                (
                    "text/event-stream",
                    Either::Left(StreamBody::new(stream::iter([first]).chain(stream::pending()))),
                )
            }
            Some(reply) if is_framed => (
                "text/event-stream",
                Either::Right(Full::<Bytes>::from([b"data: ", &*reply, b"\n\n"].concat())),
            ),
            Some(reply) => ("application/json", Either::Right(Full::from(reply))),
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
        output.write_all(&answer(Ask::Word, line.as_bytes()).unwrap()).unwrap();
        output.write_all(b"\n").unwrap();
        if input.buffer().is_empty() {
            output.flush().unwrap();
        }
        line.clear();
    }
}

/// A listen has no reply.
fn answer(ask: Ask, body: &[u8]) -> Option<Vec<u8>> {
    static PROSE: OnceLock<Box<RawValue>> = OnceLock::new();
    static LIST: LazyLock<List> = LazyLock::new(|| {
        let tool = |(name, description, schema)| Tool {
            name,
            description,
            input_schema: to_raw_value(&schema).unwrap(),
        };
        let tools = work::tools().map(tool).collect();
        List { result_type: "complete".into(), tools, ttl_ms: 0, cache_scope: "public".into() }
    });
    match ask {
        Ask::Word => reply(body, |echo: Option<Echo>| outcome(text(echo.unwrap().text))),
        Ask::Prose(size) => reply(body, |_: Option<Echo>| {
            PROSE.get_or_init(|| to_raw_value(&outcome(text(work::prose(size)))).unwrap())
        }),
        Ask::Image => reply(body, |_: Option<IgnoredAny>| {
            outcome(Image { r#type: "image".into(), data: work::image(), mime_type: "image/png".into() })
        }),
        Ask::Search => reply(body, |query: Option<Query>| {
            let hits = query.unwrap().answer();
            let as_text = outcome(text(serde_json::to_string(&hits).unwrap()));
            Outcome { structured_content: Some(hits), ..as_text }
        }),
        Ask::List => reply(body, |_: Option<IgnoredAny>| &*LIST),
    }
}

fn reply<'a, A: Deserialize<'a>, R: Serialize>(
    body: &'a [u8],
    handle: impl FnOnce(Option<A>) -> R,
) -> Option<Vec<u8>> {
    let Call { id, method, params } = serde_json::from_slice(body).unwrap();
    match method {
        "subscriptions/listen" => None,
        "server/discover" => Some(encode(id, serde_json::from_str::<&RawValue>(DISCOVERED).unwrap())),
        _ => Some(encode(id, handle(params.arguments))),
    }
}

fn encode(id: u64, result: impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&Reply { jsonrpc: "2.0".into(), id, result }).unwrap()
}

fn outcome<B>(block: B) -> Outcome<B> {
    Outcome { result_type: "complete".into(), content: [block], structured_content: None }
}

fn text(text: String) -> Text {
    Text { r#type: "text".into(), text }
}
