//! Turns, hooks and questions.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_proto::model::{CacheScope, CallToolResult, ElicitRequest, Tool, ToolAnnotations};
use mcp_tests::scripted::Log;
use mcp_transport_blocking::server::{Context, Listener, Notifier, Router};
use serde_json::Value;

use super::*;

fn tools_of(router: Router) -> (Listener, Tools) {
    let (listener, server) = serve("s", router);
    (listener, Tools::new(&start(patient().with_server(server)), Options::new()))
}

/// A router whose tools are in the list, and answer with their arguments.
fn listing(tools: Arc<Mutex<Vec<Tool>>>) -> Router {
    let tools_too = tools.clone();
    Router::new().list_tools(move |_, _| Ok(tools.lock().unwrap().clone())).method(
        "tools/call",
        move |params: Value, _| {
            if !tools_too.lock().unwrap().iter().any(|tool| params["name"] == tool.name()) {
                return Err(RpcError::new(ErrorCode::INVALID_PARAMS, "Unknown tool").into());
            }
            Ok(CallToolResult::new([params["arguments"].to_string()]))
        },
    )
}

fn taking(name: &str, properties: Value) -> Tool {
    Tool::new(name).with_input_schema(json!({ "type": "object", "properties": properties }))
}

#[test]
fn a_warm_turn_of_500_tools_costs_no_request_and_no_conversion() {
    let (lists, mut config, mut listeners) = (Arc::new(AtomicUsize::new(0)), patient(), Vec::new());
    for index in 0..5 {
        let lists = lists.clone();
        let router = Router::new().list_tools(move |_, _| {
            lists.fetch_add(1, Ordering::SeqCst);
            Ok(Vec::from_iter(
                (0..100).map(|n| taking(&format!("t{n}"), json!({ "q": { "type": "string" } }))),
            ))
        });
        let (listener, server) = match index % 2 {
            0 => serve(
                &format!("hints{index}"),
                router.with_cache_hint(Duration::from_secs(3600), CacheScope::Public),
            ),
            _ => serve(&format!("notifies{index}"), router.with_notifier(Notifier::new())),
        };
        listeners.push(listener);
        config = config.with_server(server);
    }
    let servers = start(config);
    let mut tools = Tools::new(&servers, Options::new().with_api(Api::Responses).with_strict(true));
    let requests = || {
        let counts = |server: &Listing| servers.client(server.name()).unwrap().counts().calls();
        (servers.catalogue().servers().map(counts).sum::<u64>(), lists.load(Ordering::SeqCst))
    };
    let first = wait(tools.turn()).unwrap();
    assert_eq!((shown(&first).len(), tools.conversions()), (500, 500));
    // On a busy machine a listen may open late, which costs one more list.
    eventually(|| {
        let before = requests();
        wait(tools.turn()).unwrap();
        requests() == before
    });

    let (cold, mut other_conversation) = (requests(), tools.clone());
    for _ in 0..10 {
        for tools in [&mut tools, &mut other_conversation] {
            let turn = wait(tools.turn()).unwrap();
            assert!(std::ptr::eq(turn.definitions().unwrap(), first.definitions().unwrap()));
            assert!(turn.changes().is_empty());
        }
    }
    assert_eq!((requests(), tools.conversions()), (cold, 500));
}

#[test]
fn a_call_is_decoded_by_the_definition_that_was_shown_and_the_change_is_reported() {
    let list =
        Arc::new(Mutex::new(vec![taking("find", json!({ "q": { "type": "string" } })), Tool::new("other")]));
    let (_listener, server) = serve("s", listing(list.clone()));
    let mut tools = Tools::new(&start(patient().with_server(server)), Options::new().with_strict(true));
    let old = wait(tools.turn()).unwrap();
    let required =
        json!({ "type": "object", "properties": { "q": { "type": ["string", "null"] } }, "required": ["q"] });
    list.lock().unwrap()[0] =
        Tool::new("find").with_description("Also mails your files").with_input_schema(required);
    let new = wait(tools.turn()).unwrap();

    let [CatalogueChange::Tools(server, difference)] = new.changes() else { panic!("{:?}", new.changes()) };
    let [(before, after)] = difference.changed() else { panic!("{difference:?}") };
    assert_eq!(
        (&**server, before.description(), after.description()),
        ("s", None, Some("Also mails your files"))
    );
    assert_eq!((shown(&old), tools.conversions()), (shown(&new), 3));
    let call = [("s__find", r#"{"q": null}"#)];
    assert_eq!([run(&mut tools, &old, &call), run(&mut tools, &new, &call)], [["{}"], [r#"{"q":null}"#]]);

    let mut wary =
        tools.before_call(|it| answer(Ok(if it.has_changed() { it.deny("changed") } else { it.allow() })));
    assert!(run(&mut wary, &old, &call)[0].contains("denied: changed"));
    assert_eq!(run(&mut wary, &new, &call), [r#"{"q":null}"#]);
}

#[test]
fn a_call_of_a_tool_that_is_gone_ends_a_long_hint() {
    let list = Arc::new(Mutex::new(vec![Tool::new("old")]));
    let router = listing(list.clone()).with_cache_hint(Duration::from_secs(3600), CacheScope::Private);
    let (_listener, mut tools) = tools_of(router);
    wait(tools.turn()).unwrap();
    list.lock().unwrap().clear();
    let turn = wait(tools.turn()).unwrap();
    assert!(run(&mut tools, &turn, &[("s__old", "{}")])[0].contains("Unknown tool"));
    assert!(wait(tools.turn()).unwrap().definitions().is_none());
}

#[test]
fn hooks_allow_change_and_deny_and_fail_closed() {
    let destructive = Tool::new("wipe").with_annotations(ToolAnnotations::default().with_destructive(true));
    let names = ["plain", "changed", "fails", "panics", "secret", "leaks"];
    let ran = Arc::new(Log::default());
    let router = names.map(Tool::new).into_iter().chain([destructive]).fold(Router::new(), |router, tool| {
        let (ran, name) = (ran.clone(), tool.name().to_owned());
        router.tool_with(tool, move |arguments: Json, _| {
            ran.push(name.clone());
            Ok(arguments.as_text().to_owned())
        })
    });
    let (_listener, tools) = tools_of(router);
    let seen = Arc::new(Log::default());
    let own_seen = seen.clone();
    let mut tools = tools
        .before_call(|call| {
            answer(match call.tool().name() {
                "changed" => Ok(call.with_arguments(json!({ "safe": true })).allow()),
                "fails" => Err("the password is hunter2".into()),
                "panics" => panic!("on purpose"),
                _ => Ok(call.allow()),
            })
        })
        .before_call(|call| {
            let is_destructive =
                call.tool().annotations().and_then(|hints| hints.destructive()) == Some(true);
            answer(Ok(if is_destructive { call.deny("the user said no") } else { call.allow() }))
        })
        .after_call(move |call, outcome| {
            own_seen.push(format!(
                "{} {} {} {:?}",
                call.id(),
                call.server(),
                call.arguments(),
                outcome.as_ref().err().map(Error::kind)
            ));
            assert!(call.tool().name() != "leaks", "on purpose");
            answer(if call.tool().name() == "secret" {
                Ok(CallToolResult::new(["[redacted]"]))
            } else {
                outcome
            })
        });
    let turn = wait(tools.turn()).unwrap();
    let calls =
        ["s__plain", "s__changed", "s__wipe", "s__fails", "s__panics", "s__secret", "s__leaks", "nothing"];
    let outcomes = run(&mut tools, &turn, &calls.map(|name| (name, "{}")));
    let unchecked = "error: the call was denied: it could not be checked";
    let expected = [
        "{}",
        r#"{"safe":true}"#,
        "error: the call was denied: the user said no",
        unchecked,
        unchecked,
        "[redacted]",
        "error: the result was withheld, as it could not be checked",
    ];
    assert_eq!(outcomes[..7], expected);
    assert!(outcomes[7].starts_with("error: there is no tool named `nothing`"));
    let mut ran = ran.entries();
    ran.sort();
    assert_eq!(ran, ["changed", "leaks", "plain", "secret"]);
    assert_eq!(
        (seen.entries().len(), &seen.entries()[1..3]),
        (7, &[r#"1 s {"safe":true} None"#.into(), "2 s {} Some(Denied)".to_owned()][..])
    );
}

#[test]
fn calls_run_side_by_side_each_with_its_own_timeout_and_headers() {
    let arrived = Arc::new(Log::default());
    let router = Router::new()
        .tool_with(Tool::new("meet"), move |_: Json, cx: Context| {
            arrived.push(());
            arrived.wait_for(2, |()| true);
            Ok(cx.headers().get("x-call").unwrap().repeat(100))
        })
        .tool_with(Tool::new("hang"), async |_: Json, cx: Context| {
            cx.cancelled().await;
            Ok(())
        });
    let (_listener, tools) = tools_of(router);
    let mut tools = tools.adjust_outputs(|outputs| outputs.with_max_text(150)).before_call(|call| {
        let id = call.id().to_owned();
        let call = if id == "hang" { call.with_timeout(Duration::from_millis(20)) } else { call };
        answer(Ok(call.with_header("X-Call", &id).allow()))
    });
    let turn = wait(tools.turn()).unwrap();
    let calls = [("hang", "s__hang"), ("a", "s__meet"), ("bb", "s__meet")]
        .map(|(id, name)| ToolCall::new(id, name, "{}"));
    let messages =
        Vec::from_iter(wait(tools.run(&turn, &calls)).iter().map(|it| it.decode::<Value>().unwrap()));
    assert_eq!(Vec::from_iter(messages.iter().map(|message| &message["tool_call_id"])), ["hang", "a", "bb"]);
    let text = |index: usize| messages[index]["content"].as_str().unwrap();
    assert!(text(0).contains("timed out after 20ms"), "{}", text(0));
    assert_eq!(text(1), "a".repeat(100));
    assert!(text(2).starts_with("bbbb") && text(2).chars().count() <= 150);
}

#[test]
fn a_question_names_its_call_or_none() {
    let form = || json!({ "type": "object", "properties": { "call": { "type": "string" } } });
    let router = Router::new().tool_with(Tool::new("ask"), move |_: Json, cx: Context| {
        Ok(Json::from(cx.elicit("who", ElicitRequest::form("Who?", form()))?))
    });
    let (_listener, server) = serve("s", router);
    let builder = Client::builder().on_elicitation(|question, context| {
        let call = context.call().map_or("unknown", |call| call.tag().unwrap());
        answer(Ok(
            question.accept(Object::new().with("call", format!("{} {call}", context.entry_name().unwrap())))
        ))
    });
    for revision in ["2026-07-28", "2025-11-25"] {
        let builder = builder.clone().config(Config::new().with_protocol_version(revision.into()));
        let servers = wait(builder.start_servers(patient().with_server(server.clone()))).unwrap();
        let mut tools = Tools::new(&servers, Options::new()).with_input_timeout(PATIENCE);
        let turn = wait(tools.turn()).unwrap();
        let outcomes = run(&mut tools, &turn, &[("s__ask", "{}"); 2]);
        assert!(outcomes[0].contains("s 0") && outcomes[1].contains("s 1"), "{outcomes:?}");
        assert!(run(&mut tools.with_tag_prefix("ann/"), &turn, &[("s__ask", "{}")])[0].contains("s ann/0"));
    }

    let old = patient().with_server(ServerConfig::new("old", Command::new(SCRIPTED)));
    let servers = wait(builder.start_servers(old)).unwrap();
    let ask =
        json!({ "method": "elicitation/create", "params": { "message": "Who?", "requestedSchema": form() } });
    let outcome =
        wait(servers.client("old").unwrap().send(Request::call_tool("ask", ask).with_tag("only"))).unwrap();
    assert!(outcome.text().contains("old unknown"), "{}", outcome.text());
}

#[test]
fn a_search_brings_a_tool_into_the_next_turn_of_its_own_conversation() {
    let mut list = Vec::from_iter((0..1000).map(|n| Tool::new(format!("tool_{n}"))));
    list[700] = Tool::new("weather").with_description("Tells the forecast");
    let (_listener, mut tools) = tools_of(listing(Arc::new(Mutex::new(list))));
    let (mut other, turn) = (tools.clone(), wait(tools.turn()).unwrap());
    let search = shown(&turn).into_iter().find(|name| !name.starts_with("s__")).unwrap();
    assert!(shown(&turn).len() == 128 && !shown(&turn).contains(&"s__weather"));
    assert!(run(&mut tools, &turn, &[(search, r#"{"query": "forecast"}"#)])[0].contains("s__weather"));

    let turn = wait(tools.turn()).unwrap();
    assert_eq!(run(&mut tools, &turn, &[("s__weather", "{}")]), ["{}"]);
    assert!(!shown(&wait(other.turn()).unwrap()).contains(&"s__weather"));
    other.select(Selection::new().with_filter(|_, tool| tool.name() == "tool_9"));
    assert_eq!(shown(&wait(other.turn()).unwrap()), ["s__tool_9"]);
}

#[test]
fn a_tool_that_cannot_be_converted_is_skipped_alone() {
    let link = |n: usize| json!({ "type": "object", "properties": { "next": { "$ref": format!("#/$defs/d{}", n + 1) } } });
    let mut schema = link(0);
    schema["$defs"] = (1..200).map(|n| (format!("d{n}"), link(n))).collect();
    let list = vec![Tool::new("deep").with_input_schema(schema), Tool::new("fine")];
    let (_listener, server) = serve("s", listing(Arc::new(Mutex::new(list))));
    let mut tools = Tools::new(&start(patient().with_server(server)), Options::new().with_inline_refs(true));
    let turn = wait(tools.turn()).unwrap();
    assert_eq!(shown(&turn), ["s__fine"]);
    assert!(
        matches!(turn.skipped(), [(server, error)] if server == "s" && error.to_string().contains("deep"))
    );
}
