//! The high-level client in a web page: it lists a server's tools and calls one, with progress.
//!
//! `runtime.rs` and `fetch.rs` are the two plug-ins, and this file is what `index.html` imports. To run it,
//! with the target `wasm32-unknown-unknown` and `wasm-bindgen-cli` installed, do this in `examples/`:
//!
//! ```sh
//! cargo build -p browser --target wasm32-unknown-unknown
//! wasm-bindgen --target web --out-dir target/page target/wasm32-unknown-unknown/debug/browser.wasm
//! cp browser/index.html target/page
//! python3 -m http.server --bind 127.0.0.1 --directory target/page 8000 &
//! cargo run -p browser --example counter -- 127.0.0.1:9382 http://127.0.0.1:8000
//! ```
//!
//! Then open <http://127.0.0.1:8000>.

#![cfg(target_family = "wasm")]

mod fetch;
mod runtime;

use std::cell::Cell;

use js_sys::{Function, Math};
use mcp_driver::{Canceller, Client, Config, Json, Request};
use wasm_bindgen::prelude::*;

/// A client for one server.
#[wasm_bindgen]
pub struct McpClient {
    client: Client,
    last_call: Cell<Option<Canceller>>,
}

#[wasm_bindgen]
impl McpClient {
    /// It connects when the first call needs it.
    #[wasm_bindgen(constructor)]
    pub fn new(url: &str) -> Result<Self, JsError> {
        // The standard library has no randomness here, so all visitors would reconnect at the same moment.
        let config = Config::new().with_seed(Math::random().to_bits());
        let builder = Client::builder().config(config).http_client(fetch::Fetch);
        Ok(Self { client: builder.build(runtime::Browser::new(), url)?, last_call: Cell::default() })
    }

    /// The names of the tools.
    #[wasm_bindgen(js_name = listTools)]
    pub async fn list_tools(&self) -> Result<Vec<String>, JsError> {
        Ok(self.client.list_tools().await?.iter().map(|tool| tool.name().into()).collect())
    }

    /// Calls a tool with the JSON in `input`, and gives the text of its result. `on_progress` is passed how
    /// much is done, and the total if that is known.
    #[wasm_bindgen(js_name = callTool)]
    pub async fn call_tool(&self, name: &str, input: &str, on_progress: Function) -> Result<String, JsValue> {
        let input: Json = input.parse().map_err(JsError::from)?;
        let request = Request::call_tool(name, input).with_progress();
        let mut call = self.client.start(request).map_err(JsError::from)?;
        self.last_call.set(Some(call.canceller()));
        while let Some(report) = call.progress().await {
            on_progress.call2(&JsValue::NULL, &report.progress().into(), &report.total().into())?;
        }
        let result = call.await.map_err(JsError::from)?;
        if result.is_error() {
            return Err(JsError::new(&result.text()).into());
        }
        Ok(result.text().into())
    }

    /// Cancels the last call, if it still runs.
    pub fn cancel(&self) {
        if let Some(call) = self.last_call.take() {
            call.cancel();
        }
    }

    /// Ends the session.
    pub async fn close(&self) {
        self.client.close().await;
    }
}
