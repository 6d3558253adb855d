//! Each client against each server, over every transport and revision.

use std::future::ready;
use std::sync::mpsc;

use mcp_proto::client::{Command, Config, Endpoint, Request, Target, Transport};
use mcp_proto::model::*;
use mcp_proto::server::{Replies, ServerOptions};
use mcp_proto::{Error, ErrorKind, Object, RpcError, json};
use mcp_tests::fixture;
use mcp_transport_blocking as blocking;
use mcp_transport_tokio as on_tokio;

use crate::drivers::{Driver, PATIENCE, RUNTIME, on_both_drivers};

on_both_drivers! {
    stdio,
    streamable_http,
    streamable_http_with_json_replies,
    streamable_http_with_sse_replies,
    streamable_http_without_sessions,
    legacy_sse,
}

fn stdio(server: Driver) {
    each_client(Command::new(server.program()).into(), Version::KNOWN, Reach::Full);
}

fn streamable_http(server: Driver) {
    over_http(server, ServerOptions::new(), Reach::Full);
}

fn streamable_http_with_json_replies(server: Driver) {
    over_http(server, ServerOptions::new().with_replies(Replies::Json), Reach::NoStreams);
}

fn streamable_http_with_sse_replies(server: Driver) {
    over_http(server, ServerOptions::new().with_replies(Replies::Sse), Reach::Full);
}

fn streamable_http_without_sessions(server: Driver) {
    over_http(server, ServerOptions::new().with_sessions(false), Reach::NoSessions);
}

fn legacy_sse(server: Driver) {
    let server = server.serve(fixture::router(), ServerOptions::new());
    let endpoint = Endpoint::new(&format!("http://{}/sse", server.address()));
    each_client(endpoint.clone().with_transport(Transport::Sse).into(), &Version::KNOWN[1..], Reach::Full);
    // Given only the URL, a client finds the transport.
    assert_eq!(
        blocking::Client::connect(endpoint)
            .unwrap()
            .call_tool("add", json!({ "a": 1, "b": 1 }))
            .unwrap()
            .text(),
        r#"{"sum":2}"#
    );
}

fn over_http(server: Driver, options: ServerOptions, reach: Reach) {
    let server = server.serve(fixture::router().with_page_size(7), options);
    each_client(format!("http://{}/mcp", server.address()).as_str().into(), Version::KNOWN, reach);
    server.shutdown(PATIENCE).unwrap();
}

/// What the server's options leave of its means to reach the client.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Full,
    NoStreams,
    NoSessions,
}

fn each_client(target: Target, versions: &[Version], reach: Reach) {
    for driver in [Driver::Tokio, Driver::Blocking] {
        for version in versions {
            println!("the {driver:?} client on {version}");
            let client = Client::connect(driver, target.clone(), version);
            assert_eq!(client.send(Request::connect()).unwrap().protocol_version(), version);
            tools(&client, version);
            resources_and_prompts(&client);
            let is_stateless = version.has(Feature::Stateless);
            input(&client, version, reach == Reach::Full || is_stateless);
            if reach != Reach::NoStreams {
                progress_and_cancellation(&client);
            }
            if reach != Reach::NoSessions || is_stateless {
                changes(&client);
            }
            client.close();
        }
    }
}

fn tools(client: &Client, version: &Version) {
    let tools = client.send(Request::list_tools()).unwrap().into_tools();
    assert_eq!(
        (tools[0].name(), tools.last().unwrap().name()),
        ("test_simple_text", "test_input_required_result_capabilities")
    );
    let sum = client.send(Request::call_tool("add", json!({ "a": 2, "b": 3 }))).unwrap();
    assert_eq!(
        (&*sum.text(), sum.structured_content().is_some()),
        (r#"{"sum":5}"#, version.has(Feature::StructuredContent))
    );
    let wrong = client.send(Request::call_tool("add", json!({ "a": 2 }))).unwrap();
    assert!(wrong.is_error() && wrong.text().contains("missing field `b`"));
    assert_eq!(client.send(Request::call_tool("other", ())).unwrap_err().rpc().unwrap().code().get(), -32602);
    let region = " 世界\n";
    assert_eq!(
        client.send(Request::call_tool("test_custom_header", json!({ "region": region }))).unwrap().text(),
        region
    );
    assert!(client.send(Request::call_tool("test_reconnection", ())).unwrap().text().contains("closed"));
}

fn resources_and_prompts(client: &Client) {
    assert_eq!(client.send(Request::list_resources()).unwrap().resources().len(), 8);
    let record = client.send(Request::read_resource("test://template/7/data")).unwrap();
    assert!(record.contents()[0].text().unwrap().contains("Data for ID: 7"));
    let prompt =
        client.send(Request::get_prompt("test_prompt_with_arguments", json!({ "arg1": "x", "arg2": "y" })));
    assert!(prompt.unwrap().messages()[0].content().as_text().unwrap().ends_with("arg2='y'"));
    let typed = CompleteRequest::new(Reference::prompt("test_prompt_with_arguments"), "arg1", "pari");
    assert_eq!(client.send(Request::complete(typed)).unwrap().completion().values(), ["paris"]);
}

fn input(client: &Client, version: &Version, can_be_asked: bool) {
    let has_forms = can_be_asked && version.has(Feature::Elicitation);
    for (tool, works, text) in [
        ("test_input_required_result_sampling", can_be_asked, "Hello"),
        ("test_input_required_result_list_roots", can_be_asked, "file:///work"),
        ("test_input_required_result_multi_round", has_forms, "Zoë likes green"),
        ("test_input_required_result_multiple_inputs", has_forms, "Hello Zoë, in file:///work"),
    ] {
        let result = client.send(Request::call_tool(tool, ())).unwrap();
        assert_eq!((result.is_error(), result.text() == text), (!works, works), "{tool}: {}", result.text());
    }
}

fn progress_and_cancellation(client: &Client) {
    let (seen, outcome) = client.follow("test_tool_with_progress", usize::MAX);
    assert_eq!((seen, &*outcome.unwrap().text()), (vec![0.0, 50.0, 100.0], "Done."));
    // The server's shutdown shows later that this call did end.
    let (seen, outcome) = client.follow("until_cancelled", 1);
    assert_eq!((seen, outcome.unwrap_err().kind()), (vec![1.0], ErrorKind::Cancelled));
}

fn changes(client: &Client) {
    let notifications = client.notifications();
    client.send(Request::subscribe(Subscription::lists())).unwrap();
    client.send(Request::call_tool("test_trigger_prompt_change", ())).unwrap();
    assert_eq!(notifications.recv_timeout(PATIENCE).unwrap(), Notification::prompts_changed());
}

enum Client {
    Tokio(on_tokio::Client),
    Blocking(blocking::Client),
}

fn elicit(question: ElicitRequest) -> Result<ElicitResult, RpcError> {
    Ok(question.accept(Object::new().with("name", "Zoë").with("color", "green")))
}

fn sample(_: SamplingRequest) -> Result<SamplingResult, RpcError> {
    Ok(SamplingResult::new("test", ["Hello"]))
}

fn roots() -> Result<Vec<Root>, RpcError> {
    Ok(vec![Root::new("file:///work")])
}

impl Client {
    fn connect(driver: Driver, target: Target, version: &Version) -> Self {
        let config = Config::new()
            .with_protocol_version(version.clone())
            .with_timeout(PATIENCE)
            .with_connect_timeout(PATIENCE);
        match driver {
            Driver::Tokio => {
                let builder = on_tokio::Client::builder().config(config).on_roots(|_| ready(roots()));
                let builder =
                    builder.on_elicitation(|it, _| ready(elicit(it))).on_sampling(|it, _| ready(sample(it)));
                Self::Tokio(RUNTIME.block_on(builder.connect(target)).unwrap())
            }
            #[cfg(feature = "smol")]
            Driver::Smol => unreachable!("the example has no client"),
            Driver::Blocking => {
                let builder = blocking::Client::builder().config(config).on_roots(|_| roots());
                Self::Blocking(
                    builder
                        .on_elicitation(|it, _| elicit(it))
                        .on_sampling(|it, _| sample(it))
                        .connect(target)
                        .unwrap(),
                )
            }
        }
    }

    fn send<T: From<Object>>(&self, request: Request<T>) -> Result<T, Error> {
        match self {
            Self::Tokio(client) => RUNTIME.block_on(client.send(request)),
            Self::Blocking(client) => client.send(request),
        }
    }

    /// Calls a tool and notes its progress, until it ends or is cancelled after that many reports.
    fn follow(&self, tool: &str, reports: usize) -> (Vec<f64>, Result<CallToolResult, Error>) {
        let (request, mut seen) = (Request::call_tool(tool, ()).with_progress(), Vec::new());
        let mut note = |progress: Progress, canceller: blocking::Canceller| {
            seen.push(progress.progress());
            if seen.len() == reports {
                canceller.cancel();
            }
        };
        let outcome = match self {
            Self::Tokio(client) => RUNTIME.block_on(async {
                let mut call = client.start(request)?;
                while let Some(progress) = call.progress().await {
                    note(progress, call.canceller());
                }
                call.await
            }),
            Self::Blocking(client) => client.start(request).and_then(|mut call| {
                while let Some(progress) = call.progress() {
                    note(progress, call.canceller());
                }
                call.wait()
            }),
        };
        (seen, outcome)
    }

    /// Gives the first notification from now on.
    fn notifications(&self) -> mpsc::Receiver<Notification> {
        let (sender, receiver) = mpsc::channel();
        match self {
            Self::Tokio(client) => {
                let mut notifications = client.notifications();
                RUNTIME.spawn(async move { notifications.next().await.map(|first| sender.send(first)) });
            }
            Self::Blocking(client) => {
                let mut notifications = client.notifications();
                std::thread::spawn(move || notifications.next().map(|first| sender.send(first)));
            }
        }
        receiver
    }

    fn close(self) {
        match self {
            Self::Tokio(client) => RUNTIME.block_on(client.close()),
            Self::Blocking(client) => client.close(),
        }
    }
}
