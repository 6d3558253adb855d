//! A small RAGFlow on loopback.
//!
//! The key `key-ann` owns the datasets `ann0`, `ann1` and so on, and `key-ben` owns `ben0` and shares `ann0`.
//! Each dataset has the documents `DATASET-0` to `DATASET-149`, of one chunk each.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

pub const ANN: &str = "key-ann";
pub const BEN: &str = "key-ben";
const DOCUMENTS: usize = 150;

#[derive(Clone, Default)]
pub struct World {
    /// The embedding model of each of Ann's datasets. `ID=MODEL` is an id that stands for a model.
    pub models: Vec<&'static str>,
    /// No totals, no `ids`, chats as a bare list, code 109 for a bad key, and models compared as they are spelt.
    pub is_old: bool,
    pub prefix: &'static str,
    pub tls: Option<TlsAcceptor>,
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub path: String,
    pub query: Vec<(String, String)>,
    pub body: Value,
    pub key: String,
    /// The host in the request's target, which only a proxy gets.
    pub target_host: Option<String>,
    pub proxy_authorization: Option<String>,
    pub traceparent: Option<String>,
    pub peer: SocketAddr,
}

pub enum Act {
    Answer,
    Send(u16, String),
    HangUp,
    AnswerAfter(BoxFuture<'static, ()>),
}

type Script = Box<dyn FnMut(&Seen) -> Act + Send>;

#[derive(Clone)]
pub struct Mock {
    pub url: String,
    world: World,
    seen: Arc<Mutex<Vec<Seen>>>,
    script: Arc<Mutex<Script>>,
}

impl World {
    pub fn of(datasets: usize) -> Self {
        Self { models: vec!["m"; datasets], ..Self::default() }
    }

    pub fn start(self) -> Mock {
        let (mock, socket) = self.reserve();
        mock.listen(socket);
        mock
    }

    /// The port is ours, but refuses connections until [`Mock::listen`].
    pub fn reserve(self) -> (Mock, TcpSocket) {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}{}", socket.local_addr().unwrap(), self.prefix);
        let script: Script = Box::new(|_| Act::Answer);
        (Mock { url, world: self, seen: Arc::default(), script: Arc::new(Mutex::new(script)) }, socket)
    }

    fn answer(&self, seen: &Seen) -> Result<Value, (i64, String)> {
        let dataset = |id: &str, model: &str| {
            let (model, resolved) = model.split_once('=').unwrap_or((model, ""));
            json!({ "id": id, "name": format!("{id} 知"), "description": null, "embedding_model": model,
                    "embedding_model_name": resolved })
        };
        let owned: Vec<_> = match seen.key.as_str() {
            ANN => self.models.iter().zip(0..).map(|(model, n)| dataset(&format!("ann{n}"), model)).collect(),
            BEN => vec![dataset("ben0", "m"), dataset("ann0", "m")],
            _ => return Err((if self.is_old { 109 } else { 401 }, format!("{} is not valid", seen.key))),
        };
        let own = |id: &str| {
            owned.iter().find(|row| row["id"] == id).ok_or((102, format!("You don't own the dataset {id}.")))
        };
        let path = seen.path.strip_prefix(&format!("{}/api/v1/", self.prefix)).unwrap_or_default();
        match *path.split('/').collect::<Vec<_>>() {
            ["datasets"] if self.is_old && !seen.all("ids").is_empty() => Err((101, "unknown: ids".into())),
            ["datasets"] if self.is_old => Ok(json!({ "data": self.page(seen, &owned)? })),
            ["datasets"] => Ok(json!({ "data": self.page(seen, &owned)?, "total_datasets": owned.len() })),
            ["chats"] => {
                let chat =
                    |n| json!({ "id": format!("chat{n}"), "name": seen.key[4..], "description": "a\nb" });
                let page = self.page(seen, &(0..35).map(chat).collect::<Vec<_>>())?;
                Ok(json!({ "data": if self.is_old { page } else { json!({ "chats": page, "total": 35 }) } }))
            }
            ["datasets", id, "documents"] => {
                own(id)?;
                let document = |n| {
                    json!({ "id": format!("{id}-{n}"), "name": format!("{n}.pdf"), "dataset_id": id, "size": n,
                            "parser_config": {}, "meta_fields": { "reader": seen.key[4..] } })
                };
                let page = self.page(seen, &(0..DOCUMENTS).map(document).collect::<Vec<_>>())?;
                Ok(json!({ "data": { "docs": page, "total": DOCUMENTS } }))
            }
            ["datasets", id, "documents", document, "chunks"] => {
                own(id)?;
                Ok(json!({ "data": { "chunks": [{ "content": document }], "total": 21, "doc": {} } }))
            }
            ["retrieval"] => {
                let datasets = strings(&seen.body["dataset_ids"]);
                let rows = datasets.iter().map(|id| own(id)).collect::<Result<Vec<_>, _>>()?;
                if rows.iter().any(|row| self.compared_model(row) != self.compared_model(rows[0])) {
                    return Err((102, "Datasets use different embedding models.".into()));
                }
                retrieve(&datasets, &seen.body)
            }
            _ => Err((404, format!("Not Found: {}", seen.path))),
        }
    }

    fn compared_model<'a>(&self, dataset: &'a Value) -> &'a str {
        match ["embedding_model", "embedding_model_name"].map(|name| dataset[name].as_str().unwrap()) {
            [stored, _] if self.is_old => stored,
            [model, ""] | [_, model] => model.split('@').next().unwrap(),
        }
    }

    fn page(&self, seen: &Seen, rows: &[Value]) -> Result<Value, (i64, String)> {
        let number =
            |name, default| seen.all(name).first().map_or(default, |it| it.parse::<usize>().unwrap());
        let (page, size) = (number("page", 1), number("page_size", 30));
        if size > 100 {
            return Err((101, "the page is too large".into()));
        }
        let ids = [seen.all("id"), if self.is_old { Vec::new() } else { seen.all("ids") }].concat();
        let rows = rows.iter().filter(|row| ids.is_empty() || ids.iter().any(|id| row["id"] == *id));
        Ok(rows.skip((page - 1).saturating_mul(size)).take(size).cloned().collect())
    }
}

/// Ranks the first document of every dataset, then the second of every dataset, and so on.
fn retrieve(datasets: &[&str], body: &Value) -> Result<Value, (i64, String)> {
    let chunk = |dataset: &str, n: usize| {
        let rank = n * 1000 + dataset[3..].parse::<usize>().unwrap();
        json!({ "content": "café 🚀", "dataset_id": dataset, "document_id": format!("{dataset}-{n}"),
                "document_keyword": format!("{n}.pdf"), "similarity": 1.0 - rank as f64 / 1e6 })
    };
    let wanted = strings(&body["document_ids"]);
    if let Some(id) = wanted.iter().find(|id| !datasets.contains(&id.split('-').next().unwrap())) {
        return Err((102, format!("The datasets don't own the document {id}")));
    }
    let (page, size) =
        (body["page"].as_u64().unwrap() as usize, body["page_size"].as_u64().unwrap() as usize);
    let all = (0..DOCUMENTS).flat_map(|n| datasets.iter().map(move |dataset| chunk(dataset, n)));
    let all = all.filter(|chunk| wanted.is_empty() || wanted.iter().any(|id| chunk["document_id"] == *id));
    let chunks: Value = all.skip((page - 1).saturating_mul(size)).take(size).collect();
    Ok(json!({ "data": { "chunks": chunks, "total": 64 } }))
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

impl Seen {
    pub fn all(&self, name: &str) -> Vec<&str> {
        self.query.iter().filter(|(other, _)| other == name).map(|(_, value)| value.as_str()).collect()
    }

    pub fn is_retrieval(&self) -> bool {
        self.path.ends_with("/retrieval")
    }
}

impl Mock {
    /// The requests since the last look.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    pub fn script(&self, script: impl FnMut(&Seen) -> Act + Send + 'static) {
        *self.script.lock().unwrap() = Box::new(script);
    }

    pub fn listen(&self, socket: TcpSocket) {
        tokio::spawn(self.clone().accept(socket.listen(128).unwrap()));
    }

    async fn accept(self, listener: TcpListener) {
        let mut connections = JoinSet::new();
        while let Ok((stream, peer)) = listener.accept().await {
            let mock = self.clone();
            connections.spawn(async move {
                let service = service_fn(|request| mock.clone().serve(request, peer));
                let http = http1::Builder::new();
                match &mock.world.tls {
                    Some(tls) => {
                        http.serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service).await
                    }
                    None => http.serve_connection(TokioIo::new(stream), service).await,
                }
                .ok()
            });
        }
    }

    async fn serve(self, request: Request<Incoming>, peer: SocketAddr) -> io::Result<Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let pairs = head.uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        let seen = Seen {
            path: head.uri.path().into(),
            query: pairs
                .map(|(name, it)| (name.into(), percent_decode_str(it).decode_utf8_lossy().into()))
                .collect(),
            body: serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default(),
            key: head.headers["authorization"].to_str().unwrap().strip_prefix("Bearer ").unwrap().into(),
            target_host: head.uri.host().map(Into::into),
            proxy_authorization: head
                .headers
                .get("proxy-authorization")
                .map(|it| it.to_str().unwrap().into()),
            traceparent: head.headers.get("traceparent").map(|it| it.to_str().unwrap().into()),
            peer,
        };
        self.seen.lock().unwrap().push(seen.clone());
        let respond = |status, body: String| {
            Ok(Response::builder().status(status).header("location", "/login").body(body.into()).unwrap())
        };
        let act = self.script.lock().unwrap()(&seen);
        match act {
            Act::Answer => {}
            Act::Send(status, body) => return respond(status, body),
            Act::HangUp => return Err(io::ErrorKind::ConnectionAborted.into()),
            Act::AnswerAfter(wait) => wait.await,
        }
        let mut reply =
            self.world.answer(&seen).unwrap_or_else(|(code, why)| json!({ "code": code, "message": why }));
        reply["code"] = reply["code"].as_i64().unwrap_or(0).into();
        // As Python writes it in debug mode.
        let text = format!("{reply:#}").replace('知', "\\u77e5").replace('🚀', "\\ud83d\\ude80");
        respond(if reply["code"] == 401 { 401 } else { 200 }, text)
    }
}
