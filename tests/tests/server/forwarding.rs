//! The forwarding router as a part of a larger one. `mcpctl bridge` has the tests with processes and sockets.

use std::sync::mpsc;
use std::{io, thread};

use mcp_proto::model::*;
use mcp_proto::server::*;
use mcp_proto::{ErrorCode, Json, Object, json};
use mcp_transport_blocking::server::{Forwarder, Server, SessionClients, TestCaller, test_client};
use mcp_transport_blocking::{Client, Config, Error, Request as ClientRequest};
use mcp_transport_blocking::{config::ServerConfig, servers::ServersConfig};
use mcp_transport_tokio as on_tokio;

use crate::drivers::{PATIENCE, RUNTIME};
use crate::raw;

const OLD: Version = Version::V2025_11_25;
const NEW: Version = Version::V2026_07_28;

fn backend(name: &'static str) -> Router {
    let ask = |cx: &Context, key: &str| {
        let answer =
            cx.elicit(key, ElicitRequest::form(key, json!({ "type": "object", "properties": {} })))?;
        Ok::<_, Failure>(Json::from(answer.content().cloned().unwrap_or_default()).to_string())
    };
    Router::new()
        .tool_with(Tool::new("echo"), |arguments: Json, _| Ok(arguments))
        .tool("twice", "", move |(), cx| Ok(format!("{} {}", ask(&cx, "first")?, ask(&cx, "second")?)))
        .tool("log", "", |(), cx| {
            [LogLevel::Debug, LogLevel::Error]
                .into_iter()
                .for_each(|level| cx.log(LogMessage::new(level, "words")));
            Ok(())
        })
        .resource(Resource::new(format!("{name}://a"), "a"), move |_| Ok(name))
        .method(format!("{name}/who"), move |(), _| Ok(Object::new().with("name", name)))
}

/// A client of this router on a byte stream.
fn client_of(router: Router, version: Version) -> Result<Client, Error> {
    let ((requests, writer), (reader, responses)) = (io::pipe().unwrap(), io::pipe().unwrap());
    thread::spawn(move || Server::new("behind", "7", router).serve_stream(requests, responses));
    let builder = Client::builder().for_forwarding().config(Config::new().with_protocol_version(version));
    builder.connect_stream(reader, writer)
}

fn forwarder(name: &'static str, version: Version) -> Forwarder {
    Forwarder::new(client_of(backend(name), version).unwrap())
}

fn answering(version: Version) -> TestCaller {
    let caller = TestCaller::new().with_protocol_version(version);
    caller.accepting("first", json!({ "a": 1 })).accepting("second", json!({ "b": 2 }))
}

#[test]
fn two_are_mounted_filtered_and_wrapped_beside_tools_of_ones_own() {
    let router = Router::new()
        .tool("own", "", |(), _| Ok("own"))
        .mount("a", forwarder("a", NEW))
        .mount("b", forwarder("b", OLD))
        .with_tool_filter(|tool, _| tool.name().ends_with("echo") || tool.name() == "own")
        .with_middleware(async |cx: Context, next: Next| next.run(cx).await);
    let client = test_client(router, TestCaller::new()).unwrap();
    let tools = client.list_tools().unwrap();
    assert_eq!(tools.iter().map(Tool::name).collect::<Vec<_>>(), ["own", "a_echo", "b_echo"]);
    let big = Json::parse(r#"{"n":9007199254740993,"x":1.0e400}"#).unwrap();
    for name in ["a", "b"] {
        assert_eq!(client.call_tool(&format!("{name}_echo"), &big).unwrap().structured_content(), Some(&big));
        assert!(
            client.call_tool(&format!("{name}_log"), ()).unwrap_err().to_string().contains("Unknown tool")
        );
        assert_eq!(client.read_resource(&format!("{name}://a")).unwrap().contents()[0].text(), Some(name));
        let who = client.send(ClientRequest::custom(format!("{name}/who"), ())).unwrap();
        assert_eq!(who.get("name"), Some(&name.into()));
    }
    let code = |error: Error| error.rpc().map(|rpc| rpc.code());
    assert_eq!(client.read_resource("c://a").map_err(code).err(), Some(Some(ErrorCode::INVALID_PARAMS)));
    assert_eq!(
        client.send(ClientRequest::custom("c/who", ())).map_err(code).err(),
        Some(Some(ErrorCode::METHOD_NOT_FOUND))
    );
}

#[test]
fn questions_and_errors_cross_between_any_two_revisions_on_both_drivers() {
    for (front, back) in [(OLD, OLD), (OLD, NEW), (NEW, OLD), (NEW, NEW)] {
        let router = || Router::from(forwarder("a", back.clone()).for_one_caller());
        let client = test_client(router(), answering(front.clone())).unwrap();
        assert_eq!(client.call_tool("twice", ()).unwrap().text(), r#"{"a":1} {"b":2}"#, "{front} {back}");
        let unknown = if front == OLD { ErrorCode::RESOURCE_NOT_FOUND } else { ErrorCode::INVALID_PARAMS };
        assert_eq!(client.read_resource("a://b").unwrap_err().rpc().map(|it| it.code()), Some(unknown));

        let router = router();
        RUNTIME.block_on(async {
            let client = on_tokio::server::test_client(router, answering(front.clone())).await.unwrap();
            assert_eq!(client.call_tool("twice", ()).await.unwrap().text(), r#"{"a":1} {"b":2}"#);
        });
    }
}

#[test]
fn middleware_that_asks_keeps_its_answer_through_the_servers_rounds() {
    let confirm = async |cx: Context, next: Next| {
        if cx.request().name() == "twice" {
            cx.elicit_form::<()>("sure", "Are you sure?")?;
        }
        next.run(cx).await
    };
    for (front, back) in [(OLD, NEW), (NEW, OLD), (NEW, NEW)] {
        let router = Router::from(forwarder("a", back).for_one_caller()).with_middleware(confirm);
        let client = test_client(router, answering(front).accepting("sure", json!({}))).unwrap();
        assert_eq!(client.call_tool("twice", ()).unwrap().text(), r#"{"a":1} {"b":2}"#);
    }
}

#[test]
fn a_question_of_no_known_call_is_refused_unless_each_session_has_a_client() {
    let shared = test_client(forwarder("a", OLD).with_advice("try this"), answering(NEW)).unwrap();
    assert!(shared.call_tool("twice", ()).unwrap().text().contains("its question is for; try this"));

    let clients = SessionClients::new(1, PATIENCE, |cx| {
        assert_eq!(cx.request().name(), "twice");
        client_of(backend("a"), OLD)
    });
    let forwarder = Forwarder::per_session(client_of(backend("a"), OLD).unwrap(), &clients);
    let options = forwarder.options();
    let server = Server::new("gateway", "1", forwarder.into()).with_options(options).share().unwrap();
    let [first, second] = [OLD, NEW].map(|version| server.test_client(answering(version)).unwrap());
    assert_eq!(first.server().unwrap().implementation().name(), "behind");
    assert_eq!(first.call_tool("twice", ()).unwrap().text(), r#"{"a":1} {"b":2}"#);
    assert!(second.call_tool("twice", ()).unwrap_err().to_string().contains("limit of 1 "));
    mcp_transport_blocking::plug_ins::block_on(clients.close());
    assert!(first.call_tool("echo", ()).is_err());
}

#[test]
fn each_caller_hears_the_log_messages_of_its_own_level() {
    let server = Server::new("gateway", "1", forwarder("a", NEW).into()).share().unwrap();
    for (version, level, heard) in
        [(OLD, LogLevel::Debug, 2), (NEW, LogLevel::Warning, 1), (NEW, LogLevel::Debug, 2)]
    {
        let client = server.test_client(TestCaller::new().with_protocol_version(version)).unwrap();
        let notifications = client.notifications();
        client.send(ClientRequest::set_log_level(level)).unwrap();
        client.call_tool("log", ()).unwrap();
        client.close();
        assert_eq!(notifications.count(), heard);
    }
}

#[test]
fn changes_reach_subscribers_and_the_server_knows_what_they_want() {
    for (front, back) in [(OLD, NEW), (NEW, OLD)] {
        let notifier = Notifier::new();
        let behind = client_of(backend("a").with_notifier(notifier.clone()), back).unwrap();
        let client = test_client(Forwarder::new(behind), answering(front)).unwrap();
        let mut notifications = client.notifications();
        client.send(ClientRequest::subscribe(Subscription::lists().with_uris(["a://a"]))).unwrap();
        assert_eq!(Vec::from_iter(notifier.subscribed_resources()), ["a://a"]);
        for change in [Notification::resource_updated("a://a"), Notification::tools_changed()] {
            notifier.notify(change.clone());
            assert!(notifications.any(|heard| heard == change));
        }
    }
}

#[test]
fn a_caller_that_gives_up_while_it_is_asked_cancels_an_older_servers_call() {
    let (ended, has_ended) = mpsc::channel();
    let router = Router::new().tool("ask", "", move |(), cx| {
        let (ended, call) = (ended.clone(), cx.clone());
        thread::spawn(move || {
            mcp_transport_blocking::plug_ins::block_on(call.cancelled());
            ended.send(())
        });
        cx.elicit_form::<()>("sure", "Unscripted").map(drop)
    });
    let gateway = Forwarder::new(client_of(router, OLD).unwrap()).for_one_caller();
    let client = test_client(gateway, TestCaller::new().with_protocol_version(OLD)).unwrap();
    assert!(client.call_tool("ask", ()).unwrap().is_error());
    has_ended.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn a_task_of_the_extension_is_its_principals_alone() {
    let slow =
        Router::new().with_tasks(Tasks::new()).tool("slow", "", |(), cx| cx.require_task().map(|()| "done"));
    let gateway =
        Server::new("gateway", "1", Forwarder::new(client_of(slow, NEW).unwrap()).into()).share().unwrap();
    let [ann, bob, nobody] = [Some("ann"), Some("bob"), None].map(|name| {
        let caller = name.into_iter().map(Principal::new).fold(TestCaller::new(), TestCaller::with_principal);
        gateway.test_client(caller).unwrap()
    });
    let begin = |client: &Client| match client.send(ClientRequest::call_tool("slow", ()).detached()).unwrap()
    {
        ToolOutcome::Task(task) => task.id().to_owned(),
        other => panic!("{other:?}"),
    };
    let (of_ann, of_nobody) = (begin(&ann), begin(&nobody));
    for (client, id, is_known) in [
        (&ann, &of_ann, true),
        (&bob, &of_ann, false),
        (&nobody, &of_ann, false),
        (&nobody, &of_nobody, true),
    ] {
        assert_eq!(client.send(ClientRequest::get_task(id)).is_ok(), is_known);
        assert_eq!(client.send(ClientRequest::cancel_task(id)).is_ok(), is_known);
    }
}

#[test]
fn an_older_caller_gets_no_handle_of_a_task_whatever_it_declares() {
    let router =
        Router::new().with_tasks(Tasks::new()).tool("may", "", |(), cx| cx.prefer_task().map(|()| "done"));
    let declared = Capabilities::default().with_extension("io.modelcontextprotocol/tasks", Object::new());
    // The revision holds, although the configuration comes after it.
    let caller =
        TestCaller::new().with_protocol_version(OLD).with_config(Config::new().with_capabilities(declared));
    let client = test_client(Forwarder::new(client_of(router, NEW).unwrap()), caller).unwrap();
    assert_eq!(client.server().unwrap().protocol_version(), &OLD);
    let result = client.send(ClientRequest::custom("tools/call", json!({ "name": "may" }))).unwrap();
    assert!(result.get("taskId").is_none() && result.get("content").is_some(), "{result:?}");
}

#[test]
fn a_listen_holds_for_what_the_server_does_not_refuse() {
    let notifier = Notifier::new();
    let behind = backend("a").with_notifier(notifier.clone()).method("resources/subscribe", |(), cx| {
        match &*cx.request().uri() {
            "a://a" => Ok(Object::new()),
            other => Err(Failure::resource_not_found(other)),
        }
    });
    let client = test_client(Forwarder::new(client_of(behind, OLD).unwrap()), answering(NEW)).unwrap();
    let mut notifications = client.notifications();
    client.send(ClientRequest::subscribe(Subscription::lists().with_uris(["a://0", "a://a"]))).unwrap();
    for change in [Notification::resource_updated("a://a"), Notification::tools_changed()] {
        notifier.notify(change.clone());
        assert!(notifications.any(|heard| heard == change));
    }
}

#[test]
fn a_converted_client_leaves_its_clones_open() {
    let client = client_of(backend("a"), NEW).unwrap();
    drop(Client::from(client.as_ref().clone()));
    assert_eq!(client.list_tools().unwrap().len(), 3);
}

#[test]
fn a_gateway_checks_the_headers_that_repeat_an_argument() {
    let behind = Forwarder::new(client_of(mcp_tests::fixture::router(), NEW).unwrap());
    let gateway = Server::new("gateway", "1", behind.into()).bind("127.0.0.1:0").unwrap();
    let (headers, body) = raw::call_parts("test_custom_header");
    let body = body.replace(r#""name":"#, r#""arguments":{"region":"eu"},"name":"#);
    for (region, status) in [("eu", 200), ("us", 400)] {
        let request = raw::post(&format!("{headers}Mcp-Param-Region: {region}\r\n"), &body);
        assert_eq!(raw::Raw::send(gateway.local_addr(), request).head().status(), status, "{region}");
    }
}

#[test]
fn a_set_finds_the_server_of_a_completion_a_task_and_an_extensions_method() {
    let serve = |name: &'static str| {
        let router = backend(name)
            .with_tasks(Tasks::new())
            .tool("slow", "", move |(), cx| cx.require_task().map(|()| name))
            .prompt(Prompt::new("greet"), |(), _| Ok("hello"))
            .completion(move |_, _| Ok(vec![name.to_owned()]));
        Server::new(name, "1", router).bind("127.0.0.1:0").unwrap()
    };
    let behind = ["a", "b"].map(|name| (name, serve(name)));
    let entries = behind.iter().map(|(name, server)| ServerConfig::new(*name, server.url()));
    let config = entries.fold(ServersConfig::new(), ServersConfig::with_server);
    let servers = Client::builder().for_forwarding().start_servers(config).unwrap();
    let client = test_client(Forwarder::for_servers(servers), TestCaller::new()).unwrap();
    assert_eq!(client.list_prompts().unwrap().len(), 2);

    for (name, _) in &behind {
        let typed = CompleteRequest::new(Reference::prompt(format!("{name}__greet")), "any", "");
        assert_eq!(client.send(ClientRequest::complete(typed)).unwrap().completion().values(), [*name]);
        assert_eq!(client.call_tool(&format!("{name}__slow"), ()).unwrap().text(), *name);
        let who = client.send(ClientRequest::custom(format!("{name}/who"), ())).unwrap();
        assert_eq!(who.get("name"), Some(&(*name).into()));
    }
}
