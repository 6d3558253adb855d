//! HTTP on `fetch`.
//!
//! A page has less say than a program. It cannot see where a redirect leads, so a redirect fails the request.
//! It cannot tell whether a failed request was written. And it cannot stop the browser from sending a request
//! again when a reused connection closes without a response.

use js_sys::{Array, Promise, Uint8Array};
use mcp_driver::errors;
use mcp_driver::http::{ExchangeEnd, HttpClient, HttpRequest, ResponseSink};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{
    AbortController, Headers, ReadableStreamDefaultReader, ReadableStreamReadResult, RequestCache,
    RequestInit, RequestRedirect, Response,
};

#[wasm_bindgen]
extern "C" {
    fn fetch(url: &str, options: &RequestInit) -> Promise;
}

#[derive(Clone)]
pub struct Fetch;

impl HttpClient for Fetch {
    fn start(&self, request: HttpRequest, response: ResponseSink) {
        spawn_local(async move {
            match response.unless_aborted(exchange(request, &response)).await {
                Some(Ok(())) => response.end(ExchangeEnd::Complete),
                Some(Err(thrown)) => {
                    let why = thrown.unchecked_into::<js_sys::Error>().to_string();
                    response.end(ExchangeEnd::Broken(errors::broken(String::from(why))));
                }
                None => {}
            }
        });
    }
}

/// Dropping a promise does not stop a `fetch`, so this does.
struct AbortOnDrop(AbortController);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn exchange(request: HttpRequest, sink: &ResponseSink) -> Result<(), JsValue> {
    let (options, abort) = (options_for(&request)?, AbortOnDrop(AbortController::new()?));
    options.set_signal(Some(&abort.0.signal()));
    let response: Response = JsFuture::from(fetch(request.url().as_str(), &options)).await?.dyn_into()?;

    let headers: Vec<(String, String)> = Array::from(&response.headers())
        .iter()
        .map(|pair| Array::from(&pair))
        .filter_map(|pair| pair.get(0).as_string().zip(pair.get(1).as_string()))
        // The browser has decoded the body, so these two no longer describe it.
        .filter(|(name, _)| name != "content-encoding" && name != "content-length")
        .collect();
    sink.head(response.status(), headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())));

    let Some(body) = response.body() else { return Ok(()) };
    let reader = ReadableStreamDefaultReader::new(&body)?;
    loop {
        let read: ReadableStreamReadResult = JsFuture::from(reader.read()).await?.unchecked_into();
        if read.get_done() == Some(true) {
            return Ok(());
        }
        sink.body(Uint8Array::from(read.get_value()).to_vec());
    }
}

fn options_for(request: &HttpRequest) -> Result<RequestInit, JsValue> {
    let headers = Headers::new()?;
    // The browser has a user agent of its own, and a server's CORS rules may refuse another.
    for (name, value) in request.headers().iter().filter(|(name, _)| *name != "user-agent") {
        // `fetch` takes each byte of a value as one character.
        headers.append(name, &value.iter().copied().map(char::from).collect::<String>())?;
    }
    let options = RequestInit::new();
    options.set_method(request.method());
    options.set_headers(&headers);
    options.set_redirect(RequestRedirect::Error);
    options.set_cache(RequestCache::NoStore);
    if !request.body().is_empty() {
        options.set_body(&Uint8Array::from(&request.body()[..]));
    }
    Ok(options)
}
