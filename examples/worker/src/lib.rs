//! A `Router` on Cloudflare Workers. `Service::respond` turns each request into a response, for clients of every
//! revision, with no timer and no spawner. `index.js` loads this module. In this folder:
//!
//! ```sh
//! cargo build --release --target wasm32-unknown-unknown
//! wasm-bindgen --target web --out-dir build ../target/wasm32-unknown-unknown/release/worker.wasm
//! echo "STATE_KEY=$(openssl rand -hex 32)" >.dev.vars
//! npx --package workerd --package esbuild workerd serve wrangler.json --env-file .dev.vars --socket-addr http=127.0.0.1:8787
//! mcpctl call http://127.0.0.1:8787/mcp echo '{"text": "hi"}'
//! ```

mod tools;

use std::time::Duration;

use futures_util::future::abortable;
use js_sys::{Array, Date, Uint8Array};
use mcp_proto::Instant;
use mcp_proto::model::Implementation;
use mcp_proto::server::service::{Environment, Peer, Service};
use mcp_proto::server::{Limits, RequestHead, ServerOptions};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Headers, ReadableStreamDefaultReader, ReadableStreamReadResult, Request, Response, ResponseInit,
};

/// An isolate has 128 MB for all of its requests.
const MESSAGE_SIZE: usize = 1 << 20;
const CALLS: usize = 64;

#[wasm_bindgen]
pub struct Server(Service);

#[wasm_bindgen]
impl Server {
    /// `state_key` is the same secret in every isolate, since the rounds of one call may reach several.
    /// `host` is the name that the Worker is deployed under. Loopback names are always served.
    #[wasm_bindgen(constructor)]
    pub fn new(seed: &[u8], state_key: &str, host: &str) -> Result<Self, JsError> {
        let limits = Limits::new().with_message_size(MESSAGE_SIZE).with_calls(CALLS);
        let options =
            ServerOptions::new().with_limits(limits).with_state_key(state_key).with_allowed_host(host);
        let environment = Environment::new(seed.try_into()?, || Duration::from_millis(Date::now() as u64));
        Ok(Self(Service::new(Implementation::new("worker", "1.0"), tools::router(), options, environment)?))
    }

    /// Answers a request, or fails when its client hangs up.
    pub async fn fetch(&self, request: Request) -> Result<Response, JsValue> {
        // The runtime abandons such a request without dropping its future, which is what ends the call.
        let (response, handle) = abortable(self.respond(&request));
        let cancel = Closure::<dyn Fn()>::new(move || handle.abort());
        request.signal().set_onabort(Some(cancel.as_ref().unchecked_ref()));
        let response = response.await;
        request.signal().set_onabort(None);
        response.map_err(|_| JsError::new("the client hung up"))?
    }
}

impl Server {
    async fn respond(&self, request: &Request) -> Result<Response, JsValue> {
        let (head, body) = (read_head(request)?, read_body(request).await?);
        let (head, body) = self.0.respond(Instant::ZERO, head, Peer::mounted(), body).await.into_parts();

        let (init, headers) = (ResponseInit::new(), Headers::new()?);
        for (name, value) in head.headers().iter() {
            headers.append(name, &String::from_utf8_lossy(value))?;
        }
        init.set_status(head.status());
        init.set_headers(&headers);
        let body = (!body.is_empty()).then(|| Uint8Array::from(&body[..]));
        Response::new_with_opt_js_u8_array_and_init(body.as_ref(), &init)
    }
}

fn read_head(request: &Request) -> Result<RequestHead, JsValue> {
    let mut fields = Vec::new();
    for entry in request.headers().entries() {
        let entry: Array = entry?.unchecked_into();
        fields.extend(entry.get(0).as_string().zip(entry.get(1).as_string()));
    }
    let fields = fields.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    Ok(RequestHead::new(&request.method(), &request.url(), fields))
}

/// Stops once the body is past the limit, which is enough for the service to refuse it.
async fn read_body(request: &Request) -> Result<Vec<u8>, JsValue> {
    let mut body = Vec::new();
    let Some(stream) = request.body() else { return Ok(body) };
    let reader = ReadableStreamDefaultReader::new(&stream)?;
    while body.len() <= MESSAGE_SIZE {
        let piece: ReadableStreamReadResult = JsFuture::from(reader.read()).await?.unchecked_into();
        if piece.get_done() == Some(true) {
            break;
        }
        body.extend(Uint8Array::from(piece.get_value()).to_vec());
    }
    Ok(body)
}
