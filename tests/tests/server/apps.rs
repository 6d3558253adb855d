//! Apps, between a server and a host.

use mcp_proto::model::{App, AppOrigins, AppPermission, Capabilities, Tool, Version};
use mcp_proto::server::{Router, ServerOptions};
use mcp_proto::{Error, Json, Object, json};
use mcp_transport_blocking::server::{TestCaller, test_client};
use mcp_transport_blocking::{Client, Config};
use serde_json::Value;

use crate::drivers::{Driver, on_both_drivers};

on_both_drivers! {
    a_host_reads_what_a_server_declares_in_every_revision,
}

const URI: &str = "ui://weather/map";
const HTML: &str = "<!DOCTYPE html><p>Grüße";

fn map() -> App {
    let origins = AppOrigins::default()
        .with_connections(["wss://a.example:8443"])
        .with_resources(["https://*.b.example"]);
    let origins = origins.with_frames(["c.example/embed/"]).with_bases(["http://localhost:*"]);
    let app = App::new(URI, HTML).with_origins(origins).with_domain("map.example").with_border(false);
    app.with_permission(AppPermission::ClipboardWrite).with_permission(AppPermission::Camera)
}

fn unpack(contents: Value) -> Result<App, Error> {
    App::unpack(URI, &Json::from(json!({ "contents": contents })).decode().unwrap())
}

fn value(json: impl Into<Json>) -> Value {
    json.into().decode().unwrap()
}

fn a_host_reads_what_a_server_declares_in_every_revision(driver: Driver) {
    let router = Router::new()
        .app("map", map())
        .tool_with(Tool::new("show").with_app(URI), |(), cx| {
            Ok(cx.request().client_capabilities().has_apps())
        })
        .tool_with(Tool::new("pan").with_visible_to_model(false), |(), _| Ok(()));
    let server = driver.serve(router, ServerOptions::new());
    let url = format!("http://{}/mcp", server.address());
    for version in Version::KNOWN {
        let config = Config::new().with_capabilities(Capabilities::default().with_apps());
        let host =
            Client::builder().config(config.with_protocol_version(version.clone())).connect(&*url).unwrap();
        let tools = host.list_tools().unwrap();
        let seen: Vec<_> =
            tools.iter().map(|it| (it.app(), it.is_visible_to_model(), it.is_visible_to_app())).collect();
        assert_eq!(seen, [(Some(URI.into()), true, true), (None, false, true)]);
        assert_eq!(App::unpack(URI, &host.read_resource(URI).unwrap()).unwrap(), map());
        assert_eq!(host.call_tool("show", ()).unwrap().text(), "true", "{version}");
    }
    assert_eq!(Client::connect(&*url).unwrap().call_tool("show", ()).unwrap().text(), "false");
}

#[test]
fn it_is_written_as_the_extension_says() {
    let client = test_client(Router::new().app("map", map()), TestCaller::new()).unwrap();
    let origins = json!({
        "connectDomains": ["wss://a.example:8443"], "resourceDomains": ["https://*.b.example"],
        "frameDomains": ["c.example/embed/"], "baseUriDomains": ["http://localhost:*"],
    });
    let permissions = json!({ "clipboardWrite": {}, "camera": {} });
    let meta = json!({ "ui": { "csp": origins, "permissions": permissions, "domain": "map.example", "prefersBorder": false } });
    let mime_type = "text/html;profile=mcp-app";
    let listed = value(client.list_resources().unwrap().remove(0));
    assert_eq!(listed, json!({ "uri": URI, "name": "map", "mimeType": mime_type, "_meta": meta }));
    let read = value(client.read_resource(URI).unwrap());
    assert_eq!(read["contents"], json!([{ "uri": URI, "mimeType": mime_type, "text": HTML, "_meta": meta }]));

    let offers = value(Capabilities::default().with_apps());
    assert_eq!(offers["extensions"], json!({ "io.modelcontextprotocol/ui": { "mimeTypes": [mime_type] } }));
    let other = Object::new().with("mimeTypes", json!(["text/uri-list"]));
    assert!(!Capabilities::default().with_extension("io.modelcontextprotocol/ui", other).has_apps());
}

#[test]
fn a_tools_settings_add_up_and_keep_its_other_meta() {
    let with_meta = |meta| Tool::new("t").with_extra("_meta", meta);
    let tool = with_meta(json!({ "own": 1, "ui": { "later": 2 } })).with_visible_to_app(false).with_app(URI);
    let ui = json!({ "later": 2, "visibility": ["model"], "resourceUri": URI });
    assert_eq!(value(tool.clone())["_meta"], json!({ "own": 1, "ui": ui }));
    assert_eq!(value(tool.with_visible_to_model(false))["_meta"]["ui"]["visibility"], json!([]));

    assert_eq!(with_meta(json!({ "ui/resourceUri": URI })).app().unwrap(), URI);
    assert_eq!(with_meta(json!({ "ui": { "resourceUri": "https://a.example" } })).app(), None);
    assert!(!with_meta(json!({ "ui": { "visibility": 7 } })).is_visible_to_app());
}

#[test]
fn a_host_takes_text_or_base64_of_the_right_type() {
    let mime_type = "Text/HTML; charset=utf-8; profile=\"mcp-app\"";
    let ui = json!({ "permissions": { "geolocation": {}, "microphone": {}, "camera": false, "usb": {} } });
    let app = unpack(json!([{ "mimeType": mime_type, "blob": "PHA+", "_meta": { "ui": ui } }])).unwrap();
    assert_eq!((app.uri(), app.html(), app.domain(), app.border()), (URI, "<p>", None, None));
    let features = |app: &App| app.permissions().into_iter().map(AppPermission::feature).collect::<Vec<_>>();
    assert_eq!(features(&app), ["microphone", "geolocation"]);
    assert_eq!(features(&map()), ["camera", "clipboard-write"]);
    assert_eq!((map().domain().unwrap(), map().border()), ("map.example".into(), Some(false)));
    for (contents, words) in [
        (json!([]), "not in the server's answer"),
        (json!([{ "mimeType": "text/html", "text": "" }]), "does not have the type"),
        (json!([{ "mimeType": mime_type, "blob": "/w==" }]), "neither text nor UTF-8"),
    ] {
        assert!(unpack(contents).unwrap_err().to_string().contains(words), "{words}");
    }
}

#[test]
fn the_policy_allows_the_declared_origins_alone() {
    assert_eq!(
        App::new(URI, HTML).content_security_policy().unwrap(),
        "default-src 'none'; object-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; \
         img-src 'self' data:; media-src 'self' data:; font-src 'none'; connect-src 'none'; frame-src 'none'; \
         base-uri 'self'"
    );
    assert_eq!(
        map().content_security_policy().unwrap().replace("https://*.b.example", "B"),
        "default-src 'none'; object-src 'none'; script-src 'self' 'unsafe-inline' B; \
         style-src 'self' 'unsafe-inline' B; img-src 'self' data: B; media-src 'self' data: B; font-src B; \
         connect-src wss://a.example:8443; frame-src c.example/embed/; base-uri http://localhost:*"
    );
}

#[test]
fn what_is_no_origin_fails_the_policy_and_the_servers_start() {
    let start = |app| {
        test_client(Router::new().app("map", app), TestCaller::new()).map(drop).unwrap_err().to_string()
    };
    assert!(start(App::new("https://a.example", HTML)).contains("begins with ui://"));
    let whole = ["", "*", "https://*", "https:", "data:", "'unsafe-eval'", "file://a", "a.*.example", "a:b"];
    let endings = [" *", "; img-src *", "/,b", "/\"", "/>", "\r\nX: y"]
        .map(|ending| format!("https://a.example{ending}"));
    for origin in whole.map(String::from).into_iter().chain(endings) {
        let app = App::new(URI, HTML).with_origins(AppOrigins::default().with_frames([&*origin]));
        assert!(app.content_security_policy().is_err() && start(app).contains("is no origin"), "{origin}");
    }
}
