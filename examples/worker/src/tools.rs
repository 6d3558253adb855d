//! The tools. WebAssembly cannot catch a panic, so a handler must return its errors.

use js_sys::Promise;
use mcp_proto::json;
use mcp_proto::model::ElicitRequest;
use mcp_proto::server::{Context, Failure, Router};
use schemars::JsonSchema;
use send_wrapper::SendWrapper;
use serde::Deserialize;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = scheduler)]
    fn wait(milliseconds: u32) -> Promise;
}

#[derive(Deserialize, JsonSchema)]
struct Echo {
    /// What to send back.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Sleep {
    milliseconds: u16,
}

pub fn router() -> Router {
    Router::new()
        .tool("echo", "Send the text back", |Echo { text }, _cx| Ok(text))
        .tool("sleep", "Wait for a while", async |Sleep { milliseconds }, _cx| {
            // A handler must be `Send`, and JavaScript's futures are not. An isolate has only one thread.
            let timer = SendWrapper::new(JsFuture::from(wait(milliseconds.into())));
            timer.await.map_err(|_| "the timer failed")?;
            Ok("awake")
        })
        .tool("greet", "Ask for a name and a town, and greet the user", |(), cx| {
            Ok(format!("Hello, {} of {}!", ask(&cx, "name")?, ask(&cx, "town")?))
        })
}

/// Each question takes a request of its own, so only clients of 2026-07-28 and later can be asked.
fn ask(cx: &Context, field: &str) -> Result<String, Failure> {
    let schema = json!({ "type": "object", "properties": { field: { "type": "string" } } });
    let answer = cx.elicit(field, ElicitRequest::form(format!("What is your {field}?"), schema))?;
    let value = answer.content().and_then(|content| content.get(field)?.to_str());
    Ok(value.ok_or("the user gave no answer")?.into())
}
