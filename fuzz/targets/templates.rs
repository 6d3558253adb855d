//! A value stays in its place: in a URL, in a header, and in a resource's URI.
//!
//! The input is a template and a value, on two lines.

#![no_main]

use mcp_fuzz::served;
use mcp_proto::codec::Url;
use mcp_proto::json;
use mcp_proto::server::Notifier;
use mcp_proto::server::service::Service;
use mcp_proto::tool_session::SessionConfig;

thread_local! {
    static SERVICE: Service = served::service(Notifier::new());
}

fn url_with(template: &str, value: &str) -> Option<Url> {
    let endpoint = SessionConfig::new(template, "sse").with_variable("v", value).endpoint().ok()?;
    endpoint.url().ok().cloned()
}

fn check_url(template: &str, value: &str) {
    if let Some(url) = url_with(template, value) {
        assert_eq!(url.as_str().parse::<Url>().unwrap().as_str(), url.as_str());
        assert!(url.as_str().bytes().all(|byte| byte.is_ascii_graphic()));
    }
    // After the host, a value adds no separator, whatever stands around it.
    let template = format!("https://example.com/{template}");
    if let (Some(url), Some(harmless)) = (url_with(&template, value), url_with(&template, "x")) {
        let separators = |url: &Url| url.as_str().replace(|c| !"/?&=#".contains(c), "");
        assert_eq!((url.origin(), separators(&url)), (harmless.origin(), separators(&harmless)));
    }
}

fn check_headers(template: &str, value: &str) {
    let config = SessionConfig::new("https://example.com/", "sse")
        .with_variable("v", value)
        .with_variable("w", "filled");
    let Ok(endpoint) = config.with_header(template, template).with_header("x-value", "<${v}>").endpoint()
    else {
        return;
    };
    assert_eq!(endpoint.headers().get("x-value"), Some(&*format!("<{value}>")));
    for (name, value) in endpoint.headers().iter() {
        assert!(!name.bytes().chain(value.iter().copied()).any(|byte| b"\r\n\0".contains(&byte)));
    }
}

fn check_resource(a: &str, b: &str) {
    let escaped = |text: &str| text.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>();
    let read =
        |uri: &str| SERVICE.with(|it| served::post(it, "", "resources/read", uri, json!({"uri": uri})));
    if !a.is_empty() && !b.is_empty() && a.len() + b.len() < 100 {
        let response = read(&format!("t://{}/x/{}?c={}", escaped(a), escaped(b), escaped(b)));
        let captured = response["result"]["contents"][0]["text"].as_str().unwrap();
        assert_eq!(captured.parse::<serde_json::Value>().unwrap(), json!({"a": a, "b": b, "c": b}));
    }
    if a.len() < 100 {
        let response = read(&format!("n://{}", escaped(a)));
        let number = response["result"]["contents"][0]["text"].as_str();
        assert_eq!(number, a.parse::<i64>().ok().map(|number| number.to_string()).as_deref());
    }
    assert_ne!(read(b)["error"]["code"], -32603);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let (template, value) = input.split_once('\n').unwrap_or((&input, ""));
    check_url(template, value);
    check_headers(template, value);
    check_resource(template, value);
});
