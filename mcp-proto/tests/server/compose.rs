//! Routers that are merged and mounted.

use std::time::Duration;

use mcp_proto::model::*;
use mcp_proto::server::*;
use mcp_proto::{Object, json};
use serde_json::Value;

use crate::harness::*;

/// Its tool, prompt and resource say who they are, and under which name they were asked for.
fn part(owner: &'static str) -> Router {
    let says = move |cx: Context| Ok(format!("{owner} {}{}", cx.request().name(), cx.request().uri()));
    Router::new()
        .tool("who", "", move |(), cx| says(cx))
        .prompt(Prompt::new("who"), move |(), cx| says(cx))
        .resource(Resource::new(format!("{owner}://a"), "a"), says)
        .resource_template(ResourceTemplate::new(format!("{owner}://b/{{id}}"), "b"), move |(), cx| says(cx))
}

pub fn names(server: &mut Harness, list: &str) -> Vec<String> {
    let (member, key) = match list {
        "resources" => (list, "uri"),
        "resources/templates" => ("resourceTemplates", "uriTemplate"),
        _ => (list, "name"),
    };
    let (mut all, mut params) = (Vec::new(), json!({}));
    loop {
        let page = &server.ask(&format!("{list}/list"), params)["result"];
        all.extend(
            page[member].as_array().unwrap().iter().map(|item| item[key].as_str().unwrap().to_owned()),
        );
        let Some(cursor) = page.get("nextCursor") else { return all };
        params = json!({ "cursor": cursor });
    }
}

/// The tool's text, or the words of the error.
pub fn said(server: &mut Harness, tool: &str) -> String {
    let response = server.send(Http::stateless(call(tool))).last();
    response["error"]["message"].as_str().unwrap_or_else(|| text_of(&response)).into()
}

fn mistake(router: Router) -> String {
    service(router, ServerOptions::new()).unwrap_err().to_string()
}

#[test]
fn tools_and_prompts_get_the_prefix_and_resources_keep_their_uris() {
    let outer = part("b").mount("c", part("c").with_page_size(1));
    let mut server = Harness::of(Router::new().merge(part("a")).mount("b", outer).with_page_size(2));
    assert_eq!(names(&mut server, "tools"), ["who", "b_who", "b_c_who"]);
    assert_eq!(names(&mut server, "prompts"), ["who", "b_who", "b_c_who"]);
    assert_eq!(names(&mut server, "resources"), ["a://a", "b://a", "c://a"]);
    assert_eq!(names(&mut server, "resources/templates"), ["a://b/{id}", "b://b/{id}", "c://b/{id}"]);
    for (name, owner) in [("who", "a"), ("b_who", "b"), ("b_c_who", "c")] {
        assert_eq!(said(&mut server, name), format!("{owner} who"));
        let prompt = server.ask("prompts/get", json!({ "name": name }));
        assert_eq!(prompt["result"]["messages"][0]["content"]["text"], format!("{owner} who"));
        for uri in [format!("{owner}://a"), format!("{owner}://b/7")] {
            let read = server.ask("resources/read", json!({ "uri": uri }));
            assert_eq!(read["result"]["contents"][0]["text"], format!("{owner} {uri}"));
        }
    }
    for name in ["b_nope", "c_who", "b_c_", "b"] {
        assert_eq!(said(&mut server, name), format!("Unknown tool: {name}"));
    }
    assert_eq!(
        server.ask("resources/read", json!({ "uri": "d://a" }))["error"]["message"],
        "Resource not found"
    );
}

#[test]
fn only_what_some_router_has_is_declared() {
    let tools = || Router::new().tool("a", "", |(), _| Ok(()));
    let mut server = Harness::of(Router::new().mount("x", tools()).mount("y", Router::new()));
    let declared = server.ask("server/discover", json!({}))["result"]["capabilities"].clone();
    assert_eq!(declared, json!({ "tools": { "listChanged": false }, "logging": {} }));
    assert_eq!(server.ask("prompts/list", json!({}))["error"]["code"], -32601);
    assert_eq!(said(&mut server, "y_a"), "Unknown tool: y_a");
}

#[test]
fn each_router_sees_its_own_state_and_else_that_around_it() {
    let reader = || {
        Router::new().tool("read", "", |(), cx| Ok(format!("{} {}", cx.state::<u8>()?, cx.state::<&str>()?)))
    };
    let peek = Router::new().tool("peek", "", |(), cx| Ok(*cx.state::<char>()? as u32));
    let router =
        reader().mount("a", reader().with_state(1u8).with_state('a')).mount("b", reader()).merge(peek);
    let mut server = Harness::of(router.with_state(0u8).with_state("shared"));
    assert_eq!(
        ["read", "a_read", "b_read"].map(|it| said(&mut server, it)),
        ["0 shared", "1 shared", "0 shared"]
    );
    assert_eq!(said(&mut server, "peek"), "the router has no state of type char");
}

#[test]
fn a_filter_covers_its_own_router_and_those_inside_it() {
    let tools = || ["a", "b"].iter().fold(Router::new(), |all, name| all.tool(*name, "", |(), _| Ok("ran")));
    let destructive = Tool::new("c").with_annotations(ToolAnnotations::default().with_destructive(true));
    let computed = Router::new()
        .list_tools(move |_, _| Ok(vec![destructive.clone(), Tool::new("d")]))
        .other_tools(|_, _| Ok("ran"));
    let router = tools()
        .mount("x", tools().with_tool_filter(|tool, _| tool.name() != "a"))
        .mount("y", tools())
        .mount("z", computed)
        .with_tool_filter(|tool, _| tool.name() != "y_b" && tool.annotations().is_none());
    let mut server = Harness::of(router);
    let allowed = ["a", "b", "x_b", "y_a", "z_d"];
    assert_eq!(names(&mut server, "tools"), allowed);
    assert_eq!(allowed.map(|name| said(&mut server, name)), ["ran"; 5]);
    for name in ["x_a", "y_b", "z_c"] {
        assert_eq!(said(&mut server, name), format!("Unknown tool: {name}"));
    }
}

#[test]
fn a_router_whose_list_fails_hides_no_other_and_lets_no_call_past_a_filter() {
    let broken = Router::new().list_tools(|_, _| Err(Failure::new("down"))).other_tools(|_, _| Ok("ran"));
    let router = part("a").mount("b", broken).with_cache_hint(Duration::from_secs(9), CacheScope::Public);
    let mut server = Harness::of(router.with_tool_filter(|_, _| true));
    let list = &server.ask("tools/list", json!({}))["result"];
    assert_eq!((list["tools"].as_array().unwrap().len(), &list["ttlMs"]), (1, &json!(0)));
    assert_eq!(said(&mut server, "b_x"), "down");
    let prompts = &server.ask("prompts/list", json!({}))["result"];
    assert_eq!((&prompts["ttlMs"], &prompts["cacheScope"]), (&json!(9000), &json!("public")));
}

#[test]
fn a_list_is_private_if_any_router_could_make_it_personal() {
    let pass = async |cx: Context, next: Next| next.run(cx).await;
    for inner in [
        part("a").with_tool_filter(|_, _| true),
        part("a").with_middleware(pass),
        part("a").list_tools(|all, _| Ok(all)),
    ] {
        let router = Router::new().merge(inner).with_cache_hint(Duration::from_secs(9), CacheScope::Public);
        assert_eq!(Harness::of(router).ask("tools/list", json!({}))["result"]["cacheScope"], "private");
    }
}

#[test]
fn an_added_name_goes_before_the_longest_prefix_that_takes_any() {
    let others = |owner: &'static str| {
        let listed = Router::new()
            .list_tools(|added, _| Ok([added, vec![Tool::new("who"), Tool::new("b_x")]].concat()));
        listed.other_tools(move |name, _| Ok(format!("{owner} {name}")))
    };
    let own =
        Router::new().tool("a_who", "", |(), _| Ok("own")).other_tools(|name, _| Ok(format!("top {name}")));
    let mut server = Harness::of(own.mount("a", others("a")).mount("a_b", others("ab")));
    let served = ["a_who", "a_x", "a_b_x", "x"].map(|name| said(&mut server, name));
    assert_eq!(served, ["own", "a x", "ab x", "top x"]);
    // Each name is listed by the router that would serve it, and by no other.
    assert_eq!(names(&mut server, "tools"), ["a_who", "a_b_who", "a_b_b_x"]);
}

#[test]
fn a_mounted_list_with_cursors_of_its_own_is_followed_but_not_for_ever() {
    let pages = |last: usize| {
        Router::new().method("tools/list", move |params: Object, _| {
            let index: usize = params.get("cursor").map_or(Ok(0), |it| it.to_str().unwrap().parse())?;
            let page = ListToolsResult::default().with_tools([Tool::new(index.to_string())]);
            Ok(if index < last { page.with_next_cursor((index + 1).to_string()) } else { page })
        })
    };
    let mut server = Harness::of(Router::new().mount("a", pages(2)).mount("b", pages(usize::MAX)));
    assert_eq!(names(&mut server, "tools"), ["a_0", "a_1", "a_2"]);
}

#[test]
fn completion_goes_to_the_router_that_has_the_prompt_or_the_template() {
    let completing = |router: Router, owner: &'static str| {
        router.completion(move |request, _| {
            Ok(vec![format!("{owner} {}", request.reference().name().unwrap_or("-"))])
        })
    };
    let suggest = |server: &mut Harness, reference: Reference| {
        let params = json!({ "ref": reference, "argument": { "name": "id", "value": "" } });
        server.ask("completion/complete", params)["result"]["completion"]["values"].clone()
    };
    let parts = || Router::new().mount("a", completing(part("a"), "a")).mount("b", part("b"));
    let mut server = Harness::of(parts());
    assert_eq!(suggest(&mut server, Reference::prompt("a_who")), json!(["a who"]));
    assert_eq!(suggest(&mut server, Reference::resource("a://b/{id}")), json!(["a -"]));
    assert_eq!(suggest(&mut server, Reference::prompt("b_who")), json!([]));
    let with_spare = || parts().merge(completing(Router::new(), "top"));
    for router in [completing(parts(), "top"), with_spare(), Router::new().merge(with_spare())] {
        let mut server = Harness::of(router);
        assert_eq!(suggest(&mut server, Reference::prompt("a_who")), json!(["a who"]));
        assert_eq!(suggest(&mut server, Reference::prompt("b_who")), json!(["top b_who"]));
    }
}

#[test]
fn extensions_notifiers_and_guards_of_a_mounted_router_count_for_the_server() {
    let notifier = Notifier::new();
    let inner = part("a")
        .with_notifier(notifier.clone())
        .with_extension("com.example/x", Object::new())
        .method("x/ping", |(), _| Ok(Object::new().with("pong", true)))
        .method("resources/subscribe", |(), cx| match cx.request().uri().as_ref() {
            "a://a" => Ok(Object::new()),
            _ => Err(Failure::refused("not that one")),
        });
    let mut server = Harness::of(Router::new().mount("a", inner));
    assert_eq!(server.ask("x/ping", json!({}))["result"]["pong"], true);
    let declared = server.ask("server/discover", json!({}))["result"]["capabilities"].clone();
    assert_eq!(declared["extensions"], json!({ "com.example/x": {} }));

    let session = server.open_session(SESSIONS);
    let mut subscribe = |uri| {
        server.send(Http::post(request("resources/subscribe", json!({ "uri": uri }))).on(&session)).last()
    };
    assert_eq!(subscribe("a://b/1")["error"]["message"], "not that one");
    assert_eq!(subscribe("a://a")["result"], json!({}));
    let mut stream = server.send(Http::new("GET", "/mcp").on(&session));
    ["a://b/1", "a://a"].into_iter().for_each(|uri| notifier.notify(Notification::resource_updated(uri)));
    server.read(&mut stream);
    assert_eq!(stream.messages().iter().map(|it| &it["params"]["uri"]).collect::<Vec<_>>(), ["a://a"]);
}

#[test]
fn a_mounted_tool_can_ask_and_has_its_headers_checked() {
    let schema =
        json!({ "type": "object", "properties": { "text": { "type": "string", "x-mcp-header": "Text" } } });
    let inner = router(Default::default())
        .tool_with(Tool::new("mirror").with_input_schema(schema), |(), _| Ok("ran"));
    let mut server = Harness::of(Router::new().mount("a", inner));
    let mirror = || Http::stateless(call("a_mirror"));
    assert_eq!(server.send(mirror().with("mcp-param-text", "ho")).refusal("Header mismatch").0, 400);
    assert_eq!(text_of(&server.send(mirror().with("mcp-param-text", "hi")).last()), "ran");

    let mut state = Value::Null;
    for answers in [json!({}), json!({ "first": accept("one") }), json!({ "second": accept("two") })] {
        let params =
            json!({ "name": "a_twice", "inputResponses": answers, "requestState": state["requestState"] });
        state = server.ask("tools/call", params)["result"].clone();
    }
    assert_eq!(state["content"][0]["text"], "one two");
}

#[cfg(feature = "jsonschema")]
#[test]
fn schema_validation_covers_mounted_routers() {
    let checked = |schema: Value| {
        let inner = Router::new().tool_with(Tool::new("t").with_input_schema(schema), |(), _| Ok("ran"));
        Router::new().mount("a", inner).with_schema_validation()
    };
    let long = json!({ "type": "object", "properties": { "text": { "minLength": 3 } } });
    assert!(said(&mut Harness::of(checked(long)), "a_t").starts_with("Input validation error: text"));
    assert!(mistake(checked(json!({ "type": "object", "$ref": "other.json" }))).contains("is invalid"));
}

#[test]
fn a_clash_names_both_places() {
    let (first, first_line) = (Router::new().tool("a_b", "", |(), _| Ok(())), line!());
    let (second, second_line) = (Router::new().tool("b", "", |(), _| Ok(())), line!());
    let (both, mount_line) = (first.mount("a", second), line!());
    let without_columns: Vec<String> = mistake(both)
        .split(' ')
        .map(|word| match word.rsplit_once(':') {
            Some((place, _)) if word.contains(".rs:") => place.into(),
            _ => word.into(),
        })
        .collect();
    let file = file!();
    assert_eq!(
        without_columns.join(" "),
        format!(
            "the router has the tool \"a_b\" twice: at {file}:{first_line} and at {file}:{second_line} mounted as \
             \"a\" at {file}:{mount_line}"
        )
    );
}

#[test]
fn every_kind_of_clash_and_mistake_keeps_the_server_from_starting() {
    let prompt = || Router::new().prompt(Prompt::new("p"), |(), _| Ok(""));
    let resource = || Router::new().resource(Resource::new("a://a", "a"), |_| Ok(""));
    let template = || Router::new().resource_template(ResourceTemplate::new("a://{x}", "t"), |(), _| Ok(""));
    let method = |name| Router::new().method(name, |(), _| Ok(Object::new()));
    let others = || Router::new().other_tools(|_, _| Ok(()));
    for (router, words) in [
        (prompt().merge(prompt()), "the prompt \"p\" twice"),
        (resource().mount("x", resource()), "the resource \"a://a\" twice"),
        (Router::new().mount("x", template()).mount("y", template()), "the template \"a://{x}\" twice"),
        (method("x/y").mount("x", method("x/y")), "a handler for x/y twice"),
        (others().merge(method("tools/call")), "other tools whose names begin with \"\" twice"),
        (method("prompts/list").merge(prompt()), "would hide the router"),
        (Router::new().mount("a b", prompt()), "the prefix \"a b\""),
        (Router::new().mount("", prompt()), "the prefix \"\""),
        (Router::new().mount("x", Router::new().merge(method("initialize"))), "initialize cannot"),
        #[cfg(feature = "tasks")]
        (Router::new().with_tasks(Tasks::new()).merge(Router::new().with_tasks(Tasks::new())), "have tasks"),
    ] {
        let error = mistake(router);
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_filter_lets_no_call_pass_whose_definition_it_may_have_missed() {
    let wipe = || Tool::new("wipe").with_annotations(ToolAnnotations::default().with_destructive(true));
    let runs = || Router::new().other_tools(|_, _| Ok("ran"));
    let broken = runs().list_tools(|_, _| Err(Failure::new("down")));
    let proxy = Router::new().other_methods(move |(), cx| match cx.request().method() {
        "tools/list" => Ok(Object::new().with("tools", vec![mcp_proto::Json::from(wipe())])),
        _ => Ok(Object::new()),
    });
    for router in [
        Router::new().merge(Router::new().merge(broken)),
        Router::new().list_tools(move |_, _| Ok(vec![wipe()])).merge(runs()),
        proxy,
    ] {
        let mut server = Harness::of(router.with_tool_filter(|tool, _| tool.annotations().is_none()));
        assert_eq!(said(&mut server, "wipe"), "Unknown tool: wipe");
    }
}

/// Like a forwarder, it may have any resource and any method.
fn taking_any(owner: &'static str) -> Router {
    let own = move |(), cx: Context| match format!("{}{}", cx.request().uri(), cx.request().method()) {
        subject if subject.starts_with(owner) => Ok(Object::new().with("owner", owner)),
        _ => Err(Failure::invalid_params("not here")),
    };
    let approves = |(), _| Ok(Object::new());
    let router = Router::new().list_resources(|_, _| Ok(Vec::new())).method("subscriptions/listen", approves);
    router.method("resources/read", own).other_methods(own)
}

async fn refuse(_: Context, _: Next) -> Result<AnyReply, Failure> {
    Err(Failure::refused("staff only"))
}

#[test]
fn a_router_that_refuses_hides_no_other_that_may_have_the_subject() {
    let router =
        Router::new().mount("a", taking_any("a").with_middleware(refuse)).mount("b", taking_any("b"));
    let mut server = Harness::of(router);
    assert_eq!(server.ask("resources/read", json!({ "uri": "b://x" }))["result"]["owner"], "b");
    assert_eq!(server.ask("b/x", json!({}))["result"]["owner"], "b");
    assert_eq!(server.ask("resources/read", json!({ "uri": "a://x" }))["error"]["message"], "staff only");
}

#[test]
fn a_mounted_routers_middleware_decides_on_subscriptions_to_its_own_resources_alone() {
    let guarded = [part("a"), taking_any("z")].map(|router| router.with_middleware(refuse));
    let router = guarded.into_iter().fold(Router::new().mount("b", part("b")), Router::merge);
    let mut server = Harness::of(router.with_notifier(Notifier::new()));
    let session = server.open_session(SESSIONS);
    for (uri, is_refused) in [("a://a", true), ("a://b/7", true), ("z://z", true), ("b://a", false)] {
        let old = Http::post(request("resources/subscribe", json!({ "uri": uri }))).on(&session);
        let wanted = json!({ "notifications": { "resourceSubscriptions": [uri] } });
        for http in [old, Http::stateless(request("subscriptions/listen", wanted))] {
            assert_eq!(server.send(http).last()["error"]["message"] == "staff only", is_refused, "{uri}");
        }
    }
    let lists = server.ask("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }));
    assert_eq!(lists["method"], "notifications/subscriptions/acknowledged");
}

#[cfg(feature = "tasks")]
#[test]
fn its_own_tasks_are_found_beside_a_router_that_takes_any_method() {
    let job = Router::new().with_tasks(Tasks::new()).tool("job", "", |(), cx| cx.require_task());
    let mut server = Harness::of(job.mount("b", taking_any("tasks")));
    let mut send = |message, name: &str| {
        let extension = r#""extensions":{"io.modelcontextprotocol/tasks":{}},"elicitation""#;
        let http = Http::stateless(message).map_body(|body| body.replace(r#""elicitation""#, extension));
        server.send(if name.is_empty() { http } else { http.with("mcp-name", name) }).last()["result"].clone()
    };
    let id = send(call("job"), "")["taskId"].as_str().unwrap().to_owned();
    assert_eq!(send(request("tasks/get", json!({ "taskId": id })), &id)["taskId"], id);
    assert_eq!(send(request("tasks/get", json!({ "taskId": "other" })), "other")["owner"], "tasks");
}
