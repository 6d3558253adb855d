//! The application's own headers, on a live client.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

/// The `X-Key` that the server got with this request.
fn key_of(web: &Web, client: &Client, request: Request<model::CallToolResult>) -> Option<String> {
    wait(client.send(request)).unwrap();
    let last = web.seen.entries().into_iter().rfind(|seen| seen.message["method"] == "tools/call");
    last.unwrap().headers.get("x-key").cloned()
}

fn echo() -> Request<model::CallToolResult> {
    Request::call_tool("echo", ())
}

#[test]
fn a_header_changes_on_a_live_client_or_for_one_call() {
    let web = Web::start();
    let client = connect(Endpoint::new(&web.url("/mcp")).with_header("X-Key", "first"));
    client.set_header("x-KEY", "second").unwrap();
    assert_eq!(key_of(&web, &client, echo()).unwrap(), "second");
    assert_eq!(key_of(&web, &client, echo().with_header("X-Key", "once")).unwrap(), "once");
    assert_eq!(key_of(&web, &client, echo()).unwrap(), "second");
    client.remove_header("X-Key");
    assert_eq!(key_of(&web, &client, echo()), None);

    wait(client.send(Request::list_tools().with_header("X-Key", "paged"))).unwrap();
    assert_eq!(web.wait_for(2, "tools/list").headers["x-key"], "paged");
    assert_eq!(web.seen.entries().iter().filter(|seen| seen.message["method"] == "initialize").count(), 1);
}

#[test]
fn a_callback_is_asked_for_each_request_and_gives_way_to_a_call() {
    let (web, count) = (Web::start(), AtomicUsize::new(0));
    let next = move || answer(Ok(format!("token-{}", count.fetch_add(1, Ordering::Relaxed))));
    let endpoint = Endpoint::new(&web.url("/mcp")).with_header("X-Key", "fixed");
    let client = wait(Client::builder().header_callback("X-Key", next).connect(endpoint)).unwrap();
    assert!(web.wait_for(1, "initialize").headers["x-key"].starts_with("token-"));
    let (first, second) = (key_of(&web, &client, echo()).unwrap(), key_of(&web, &client, echo()).unwrap());
    assert!(first.starts_with("token-") && second.starts_with("token-") && first != second);
    assert_eq!(key_of(&web, &client, echo().with_header("X-Key", "once")).unwrap(), "once");
}

#[test]
fn nothing_is_sent_without_the_callbacks_value() {
    type Callback = fn() -> Result<String, Cause>;
    let callbacks: [(Callback, _); 3] = [
        (|| Err("the vault is sealed".into()), "the vault is sealed"),
        (|| panic!("on purpose"), "panicked"),
        (|| Ok("a\r\nX-Admin: 1".into()), "line break"),
    ];
    for (callback, words) in callbacks {
        let web = Web::start();
        let builder = Client::builder().header_callback("X-Key", move || answer(callback()));
        let error = wait(builder.connect(web.url("/mcp"))).unwrap_err();
        assert!(error.to_string().contains(words) && error.delivery() == Delivery::NotSent, "{error:?}");
        assert!(web.seen.entries().is_empty());
    }
}

#[test]
fn every_kind_of_value_is_masked() {
    let builder =
        Client::builder().header_callback("X-Callback", || answer(Ok("Bearer from-a-callback".into())));
    let client = wait(builder.connect(Web::start().url("/mcp"))).unwrap();
    client.set_header("X-Key", "replaced-value").unwrap();
    client.set_header("X-Key", "present-value").unwrap();
    // The server quotes the name of a tool that it does not know.
    let name = "from-a-callback replaced-value present-value for-one-call";
    let error =
        wait(client.send(Request::call_tool(name, ()).with_header("X-Call", "for-one-call"))).unwrap_err();
    assert!(error.to_string().contains("Unknown tool: *** *** *** ***"), "{error}");
}

#[test]
fn a_header_that_cannot_be_sent_is_refused() {
    let web = Web::start();
    let (on_http, on_pipes) = (connect(web.url("/mcp")), connect(command()));
    for (client, name, value) in [
        (&on_http, "Mcp-Session-Id", "other"),
        (&on_http, "Mcp-Param-Region", "other"),
        (&on_http, "X-Key", "a\r\nX-Admin: 1"),
        (&on_http, "X Key", "a"),
        (&on_pipes, "X-Key", "a"),
    ] {
        assert_eq!(client.set_header(name, value).unwrap_err().kind(), ErrorKind::Invalid);
        assert_eq!(
            wait(client.send(echo().with_header(name, value))).unwrap_err().kind(),
            ErrorKind::Invalid
        );
    }
    let builder = Client::builder().header_callback("Accept", || answer(Ok(String::new())));
    assert_eq!(wait(builder.connect(web.url("/mcp"))).unwrap_err().kind(), ErrorKind::Invalid);
    assert!(web.seen.entries().iter().all(|seen| seen.message["method"] != "tools/call"));
}
