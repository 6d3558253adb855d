//! What a second use of a builder call does, and handlers for the server's own methods.

use std::sync::mpsc;

use mcp_proto::model::*;
use mcp_proto::server::*;
use mcp_proto::{ErrorKind, Object, json};

use crate::harness::*;

#[track_caller]
fn assert_refused(router: Router, options: ServerOptions, words: &str) {
    let error = service(router, options).unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
}

#[test]
fn two_handlers_for_one_request_stop_the_server_from_starting() {
    type Call = fn(Router) -> Router;
    let calls: [(Call, &str); 9] = [
        (|it| it.other_tools(|_, _| Ok(())), "other_tools"),
        (|it| it.other_prompts(|_, _| Ok("")), "other_prompts"),
        (|it| it.completion(|_, _| Ok(Vec::new())), "completion/complete"),
        (|it| it.list_tools(|all, _| Ok(all)), "tools/list"),
        (|it| it.list_prompts(|all, _| Ok(all)), "prompts/list"),
        (|it| it.list_resources(|all, _| Ok(all)), "resources/list"),
        (|it| it.list_resource_templates(|all, _| Ok(all)), "resources/templates/list"),
        (|it| it.method("a/b", |(), _| Ok(Object::new())), "a/b"),
        (|it| it.resource_template(ResourceTemplate::new("x://{a}", "x"), |(), _| Ok("")), "x://{a}"),
    ];
    for (add, words) in calls {
        service(add(router(Default::default())), ServerOptions::new()).unwrap();
        assert_refused(add(add(Router::new())), ServerOptions::new(), words);
    }
    let other = ProtectedResource::new("https://example.com/other", "https://id.example.com");
    let options = with_scopes(resource()).with_oauth(other, |_, _| Ok(Principal::new("anyone")));
    assert_refused(Router::new(), options, "with_oauth");
}

#[test]
fn notification_handlers_notifiers_and_extension_settings_add_up() {
    let ((first, heard), notifiers) = (mpsc::channel(), [Notifier::new(), Notifier::new()]);
    let second = first.clone();
    let mut server = Harness::build(ServerOptions::new(), |router| {
        router
            .on_notification(move |_, _| first.send(1).unwrap())
            .on_notification(move |_, _| second.send(2).unwrap())
            .with_notifier(notifiers[0].clone())
            .with_notifier(notifiers[1].clone())
            .with_notifier(notifiers[1].clone())
            .with_extension("a/b", Object::new().with("one", 1))
            .with_extension("a/b", Object::new().with("two", 2))
    });
    let notification = Http::post(json!({ "jsonrpc": "2.0", "method": "seen" }));
    server.send(notification.with("mcp-protocol-version", STATELESS));
    assert_eq!(Vec::from_iter(heard.try_iter()), [1, 2]);

    let listen = request("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }));
    let mut stream = server.send(Http::stateless(listen));
    notifiers.iter().for_each(|notifier| notifier.notify(Notification::tools_changed()));
    server.read(&mut stream);
    assert_eq!(stream.text.matches("tools/list_changed").count(), 2);

    let capabilities = &server.ask("server/discover", json!({}))["result"]["capabilities"];
    assert_eq!(capabilities["extensions"], json!({ "a/b": { "one": 1, "two": 2 } }));
}

#[test]
fn authentication_hooks_and_required_scopes_add_up() {
    let options = with_scopes(resource().with_scopes(["a"]).with_scopes(["b"])).with_authentication(|head| {
        let user = head.headers().get("x-user").ok_or(HttpResponse::new(418))?;
        Ok(Principal::new(user).with_scopes(["a", "b"]))
    });
    let (mut server, whoami) = (Harness::new(options), Http::stateless(call("whoami")));
    let as_bob = whoami.clone().with("x-user", "bob");
    assert_eq!(server.send(as_bob.clone()).status, Some(401));
    assert_eq!(server.send(as_bob.clone().by("b")).status, Some(403));
    assert_eq!(server.send(whoami.by("a,b")).status, Some(418));
    assert_eq!(text_of(&server.send(as_bob.by("a,b")).last()), "bob");
}

#[test]
fn a_principal_keeps_data_of_each_type() {
    let principal = Principal::new("ann").with_data(1_u8).with_data("text").with_data(2_u8);
    assert_eq!((principal.data::<u8>(), principal.data::<&str>()), (Some(&2), Some(&"text")));
}

#[cfg(feature = "tasks")]
#[test]
fn a_method_is_taken_over_whichever_comes_first() {
    let own = |router: Router| router.method("tasks/get", |(), _| Ok(Object::new().with("own", true)));
    for router in [own(Router::new()).with_tasks(Tasks::new()), own(Router::new().with_tasks(Tasks::new()))] {
        let get = Http::stateless(request("tasks/get", json!({ "taskId": "a" }))).with("mcp-name", "a");
        assert_eq!(Harness::of(router).send(get).last()["result"]["own"], true);
    }
}

/// Its handlers refuse whatever mentions a secret or the level `debug`.
fn guarded(notifier: &Notifier) -> Harness {
    let guard = |params: serde_json::Value, _| match params.to_string() {
        text if text.contains("secret") || text.contains("debug") => {
            Err(Failure::invalid_params("not yours"))
        }
        _ => Ok(Object::new().with("own", true)),
    };
    let names = ["resources/subscribe", "resources/unsubscribe", "subscriptions/listen", "logging/setLevel"];
    let names = names.into_iter().chain(["ping", "server/discover"]);
    Harness::build(ServerOptions::new(), |router| {
        names.fold(router.with_notifier(notifier.clone()), |router, name| router.method(name, guard))
    })
}

#[test]
fn a_session_acts_on_what_the_handlers_of_its_own_methods_approve() {
    let notifier = Notifier::new();
    let mut server = guarded(&notifier);
    let session = server.open_session(SESSIONS);
    let mut stream = server.send(Http::new("GET", "/mcp").on(&session));
    for (method, params, is_approved) in [
        ("resources/subscribe", json!({ "uri": "x://kept" }), true),
        ("resources/subscribe", json!({ "uri": "x://secret" }), false),
        ("resources/subscribe", json!({ "uri": "x://dropped" }), true),
        ("resources/unsubscribe", json!({ "uri": "x://dropped" }), true),
        ("logging/setLevel", json!({ "level": "emergency" }), true),
        ("logging/setLevel", json!({ "level": "debug" }), false),
        ("ping", json!({}), true),
    ] {
        let reply = server.send(Http::post(request(method, params)).on(&session));
        match is_approved {
            true => assert_eq!(reply.last()["result"], json!({ "own": true })),
            false => assert_eq!(reply.refusal("not yours").1, -32602),
        }
    }
    for uri in ["x://kept", "x://secret", "x://dropped"] {
        notifier.notify(Notification::resource_updated(uri));
    }
    server.read(&mut stream);
    assert_eq!(Vec::from_iter(stream.messages().iter().map(|it| &it["params"]["uri"])), ["x://kept"]);
    assert_eq!(server.send(Http::post(call("log")).on(&session)).messages().len(), 1);
}

#[test]
fn a_stateless_request_needs_the_approval_of_its_handler_too() {
    let notifier = Notifier::new();
    let mut server = guarded(&notifier);
    let [mut open, mut refused] = ["x://open", "x://secret"].map(|uri| {
        let params = json!({ "notifications": { "resourceSubscriptions": [uri] } });
        let stream = server.send(Http::stateless(request("subscriptions/listen", params)));
        notifier.notify(Notification::resource_updated(uri));
        stream
    });
    server.read(&mut open);
    server.read(&mut refused);
    assert!(open.is_open() && open.last()["params"]["uri"] == "x://open" && server.service.is_idle());
    assert!(!refused.is_open() && refused.refusal("not yours").1 == -32602);

    let result = &server.ask("server/discover", json!({}))["result"];
    assert!(result["own"] == true && result["supportedVersions"].is_array());
    assert_eq!(server.ask("ping", json!({}))["error"]["code"], -32601);
}

#[test]
fn initialize_cannot_be_taken_over() {
    let router = Router::new().method("initialize", |(), _| Ok(Object::new()));
    assert_refused(router, ServerOptions::new(), "initialize");
}
