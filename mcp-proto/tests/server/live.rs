//! Routers that change while they serve.

use std::sync::Arc;

use mcp_proto::model::*;
use mcp_proto::server::*;
use mcp_proto::{Object, json};

use crate::compose::{names, said};
use crate::harness::*;

fn saying(name: &str, words: &'static str) -> Router {
    Router::new().tool(name, "", move |Text { text }, _| Ok(format!("{words} {text}")))
}

#[test]
fn typed_items_come_and_go_and_clients_of_both_kinds_hear_of_the_lists_that_changed() {
    let live = LiveRouter::new();
    live.insert("early", saying("early", "was")).unwrap();
    let mut server = Harness::of(Router::new().mount("x", live.clone()));
    let all = json!({ "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true });
    let listener =
        server.send(Http::stateless(request("subscriptions/listen", json!({ "notifications": all }))));
    let session = server.open_session(SESSIONS);
    let stream = server.send(Http::new("GET", "/mcp").on(&session));

    live.insert("greeting", saying("greet", "first")).unwrap();
    assert_eq!(names(&mut server, "tools"), ["x_early", "x_greet"]);
    let listed = server.ask("tools/list", json!({}));
    assert_eq!(listed["result"]["tools"][1]["inputSchema"]["required"], json!(["text"]));
    assert_eq!(said(&mut server, "x_greet"), "first hi");
    live.insert("greeting", saying("greet", "second").prompt(Prompt::new("p"), |(), _| Ok(""))).unwrap();
    assert_eq!(said(&mut server, "x_greet"), "second hi");
    live.insert("greeting", Router::new().resource(Resource::new("a://a", "a"), |_| Ok(""))).unwrap();
    assert_eq!(said(&mut server, "x_greet"), "Unknown tool: x_greet");
    assert_eq!(names(&mut server, "resources"), ["a://a"]);
    assert!(live.remove("greeting") && !live.remove("greeting"));
    assert_eq!(names(&mut server, "resources"), [""; 0]);

    for mut client in [listener, stream] {
        server.read(&mut client);
        let messages = client.messages();
        let lists = messages.iter().filter_map(|it| it["method"].as_str()?.strip_suffix("/list_changed"));
        let lists: Vec<_> = lists.map(|list| list.trim_start_matches("notifications/")).collect();
        assert_eq!(lists, ["tools", "tools", "prompts", "tools", "prompts", "resources", "resources"]);
    }
}

#[test]
fn a_call_in_flight_outlives_its_router() {
    let (live, gate) = (LiveRouter::new(), Arc::<Gate>::default());
    let mut server = Harness { gate: Arc::clone(&gate), ..Harness::of(live.clone().into()) };
    live.insert("all", router(gate)).unwrap();
    let mut reply = server.send(Http::stateless(call("gate")));
    live.remove("all");
    server.open_gate();
    server.read(&mut reply);
    assert_eq!(text_of(&reply.last()), "1");
    assert_eq!(Arc::strong_count(&server.gate), 1, "the removed router is still alive");
}

#[test]
fn a_handler_may_change_the_router_that_it_is_in() {
    let live = LiveRouter::new();
    let once = Router::new().tool("once", "", |(), cx| Ok(cx.state::<LiveRouter>()?.remove("once")));
    live.insert("once", once).unwrap();
    let mut server = Harness::of(Router::from(live.clone()).with_state(live));
    assert_eq!(["once"; 2].map(|name| said(&mut server, name)), ["true", "Unknown tool: once"]);
}

#[test]
fn a_change_that_does_not_fit_is_refused_whole() {
    let live = LiveRouter::new();
    live.insert("a", saying("a", "kept")).unwrap();
    assert!(live.insert("b", saying("a", "")).unwrap_err().to_string().contains("inserted as \"a\""));
    let mut server = Harness::of(saying("x_b", "own").mount("x", live.clone()));
    for (router, words) in [
        (saying("b", ""), "the tool \"x_b\" twice"),
        (Router::new().tool("c", "", |text: String, _| Ok(text)), "a struct or a map"),
        (Router::new().mount("again", live.clone()), "another live router"),
        (Router::new().with_extension("com.example/x", Object::new()), "an extension"),
        (Router::new().with_notifier(Notifier::new()), "a notifier"),
        (Router::new().method("ping", |(), _| Ok(Object::new())), "pings"),
    ] {
        let error = live.insert("a", router).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(["x_a", "x_b"].map(|name| said(&mut server, name)), ["kept hi", "own hi"]);
    assert!(service(saying("a", "").merge(live), ServerOptions::new()).is_err());
}

#[test]
fn the_filters_and_middleware_around_it_cover_what_is_inserted_later() {
    let live = LiveRouter::new();
    let shout = async |cx: Context, next: Next| next.run(cx.with_arguments(json!({ "text": "HI" }))).await;
    let router = Router::from(live.clone()).with_tool_filter(|tool, _| tool.name() != "b");
    let mut server = Harness::of(router.with_middleware(shout));
    live.insert("both", saying("a", "a").merge(saying("b", "b"))).unwrap();
    assert_eq!(["a", "b"].map(|name| said(&mut server, name)), ["a HI", "Unknown tool: b"]);
}

#[test]
fn changes_from_many_threads_all_count() {
    let live = LiveRouter::new();
    let mut server = Harness::of(live.clone().into());
    let inserted: usize = std::thread::scope(|scope| {
        let insert = |thread: usize| {
            let names =
                (0..20).map(
                    |number| if number % 2 == 0 { format!("{number}") } else { format!("{thread}-{number}") },
                );
            names.filter(|name| live.insert(format!("{thread}/{name}"), saying(name, "")).is_ok()).count()
        };
        [0, 1, 2, 3]
            .map(|thread| scope.spawn(move || insert(thread)))
            .map(|it| it.join().unwrap())
            .iter()
            .sum()
    });
    assert_eq!((inserted, names(&mut server, "tools").len()), (50, 50));
}
