//! Checks against the specification's own schemas and examples, which `.ci/run` finds in `$SHARED`.

use std::path::PathBuf;

use mcp_proto::client::{Config, Event, Request};
use mcp_proto::codec::jsonrpc::{Decoder, Message, Packet};
use mcp_proto::model::*;
use mcp_proto::{ErrorCode, Json, Object, RpcError, json};
use serde_json::Value;

use crate::scene::*;

fn folder(version: &Version) -> PathBuf {
    PathBuf::from(std::env::var("SHARED").expect("SHARED is not set"))
        .join("mcp-schema")
        .join(version.as_str())
}

struct Schema(Value);

impl Schema {
    #[track_caller]
    fn check(&self, definition: &str, value: &Value) {
        let mut schema = self.0.clone();
        let home = if schema.get("$defs").is_some() { "$defs" } else { "definitions" };
        schema["$ref"] = format!("#/{home}/{definition}").into();
        if let Err(fault) = jsonschema::validator_for(&schema).unwrap().validate(value) {
            panic!("{value} is no {definition}: {fault}");
        }
    }

    /// Takes the next message, and checks it as what it is.
    #[track_caller]
    fn expect(&self, scene: &mut Scene, what: &str) -> Sent {
        let sent = scene.expect(what);
        self.check("JSONRPCMessage", &sent.message);
        match (sent.message.get("method"), sent.message.get("id")) {
            (Some(_), Some(_)) => self.check("ClientRequest", &sent.message),
            (Some(_), None) => self.check("ClientNotification", &sent.message),
            _ => {}
        }
        sent
    }
}

#[test]
#[ignore = "needs the specification's schemas"]
fn every_message_that_the_client_sends_is_valid_in_its_revision() {
    for version in Version::KNOWN {
        let schema = Schema(
            serde_json::from_slice(&std::fs::read(folder(version).join("schema.json")).unwrap()).unwrap(),
        );
        let offers = Capabilities::default().with_elicitation(Object::new()).with_sampling(Object::new());
        let offers = offers.with_roots(Object::new().with("listChanged", true));
        let config = Config::new().with_protocol_version(version.clone()).with_capabilities(offers);
        let mut scene = Scene::stream(config.with_log_level(LogLevel::Info));
        scene.call(Request::connect());
        let is_stateless = version.has(Feature::Stateless);
        let opening = schema.expect(&mut scene, if is_stateless { "server/discover" } else { "initialize" });
        scene.line(opening.result(if is_stateless { discovered() } else { initialized(version.as_str()) }));

        if is_stateless {
            stateless_messages(&schema, &mut scene)
        } else {
            session_messages(&schema, &mut scene)
        }
        common_requests(&schema, &mut scene);
        answers(&schema, &mut scene, version);
        scene.expect_silence();
    }
}

fn stateless_messages(schema: &Schema, scene: &mut Scene) {
    scene.call(Request::ping());
    scene.call(Request::subscribe(Subscription::lists().with_uris(["file:///a"])));
    scene.call(Request::unsubscribe(Subscription::resource("file:///a")));
    for what in ["server/discover", "subscriptions/listen", "notifications/cancelled", "subscriptions/listen"]
    {
        schema.expect(scene, what);
    }
}

fn session_messages(schema: &Schema, scene: &mut Scene) {
    scene.call(Request::ping());
    scene.call(Request::subscribe(Subscription::resource("file:///a")));
    scene.call(Request::unsubscribe(Subscription::resource("file:///a")));
    scene.call(Request::roots_changed());
    scene.line(json!({ "jsonrpc": "2.0", "id": "p", "method": "ping" }));
    for what in [
        "notifications/initialized",
        "logging/setLevel",
        "ping",
        "resources/subscribe",
        "resources/unsubscribe",
        "notifications/roots/list_changed",
        "response",
    ] {
        schema.expect(scene, what);
    }
}

fn common_requests(schema: &Schema, scene: &mut Scene) {
    let completing = |reference| {
        Request::complete(CompleteRequest::new(reference, "a", "b").with_known_argument("c", "d"))
    };
    let call = scene.call(Request::call_tool("t", ()).with_progress().with_meta("traceparent", "00-1"));
    scene.drive(|client, now| client.cancel(now, call));
    scene.call(Request::list_tools().page(Some("2")));
    scene.call(Request::list_resources());
    scene.call(Request::list_resource_templates());
    scene.call(Request::read_resource("file:///a"));
    scene.call(Request::list_prompts());
    scene.call(Request::get_prompt("p", json!({ "text": "a", "number": 1, "absent": null })));
    scene.call(completing(Reference::prompt("p")));
    scene.call(completing(Reference::resource("file:///{a}")));
    let methods = "tools/call notifications/cancelled tools/list resources/list resources/templates/list \
        resources/read prompts/list prompts/get completion/complete completion/complete";
    methods.split(' ').for_each(|what| drop(schema.expect(scene, what)));
}

fn answers(schema: &Schema, scene: &mut Scene, version: &Version) {
    let form = ElicitRequest::form("?", json!({ "type": "object", "properties": { "n": { "default": 1 } } }));
    let roots = ListRootsResult::default().with_roots([Root::new("file:///a").with_name("a")]);
    let mut inputs: Vec<(InputRequest, Json, &str)> = vec![
        (InputRequest::Roots(Object::new()), roots.into(), "ListRootsResult"),
        (
            InputRequest::Sampling(SamplingRequest::new([], 1)),
            SamplingResult::new("m", ["hi"]).into(),
            "CreateMessageResult",
        ),
    ];
    if version.has(Feature::Elicitation) {
        inputs.push((
            InputRequest::Elicitation(form.clone()),
            form.accept(Object::new()).into(),
            "ElicitResult",
        ));
    }
    let give = |scene: &mut Scene, answer| {
        let Some(Event::InputRequested(id, _)) = scene.events.pop() else { panic!("nothing was asked") };
        scene.drive(|client, now| client.answer(now, id, answer));
    };
    for (request, answer, definition) in inputs {
        let mut request = json!(request);
        if version.has(Feature::Stateless) {
            let (_, first) = scene.call_tool();
            scene.line(first.result(json!({ "resultType": "input_required", "inputRequests": { "k": request }, "requestState": "s" })));
            give(scene, Ok(answer));
            schema.check(definition, &schema.expect(scene, "tools/call").params()["inputResponses"]["k"]);
            continue;
        }
        (request["jsonrpc"], request["id"]) = (json!("2.0"), json!(1));
        scene.line(&request);
        give(scene, Ok(answer));
        schema.check(definition, &schema.expect(scene, "response").message["result"]);
        scene.line(&request);
        give(scene, Err(RpcError::new(ErrorCode::new(-1), "no")));
        schema.expect(scene, "response");
    }
}

/// Reads the example as the type that the client would use for it, and writes it again.
fn round_trip(definition: &str, json: &Json) -> Json {
    macro_rules! by_name {
        ($($($name:literal)|+ => $type:ty,)+) => {
            match definition {
                $($($name)|+ => return Json::encode(&json.decode::<$type>().unwrap()).unwrap(),)+
                _ => {}
            }
        };
    }
    by_name! {
        "AudioContent" | "EmbeddedResource" | "ImageContent" | "ResourceLink" | "TextContent" => Content,
        "ToolResultContent" | "ToolUseContent" => Content,
        "BlobResourceContents" | "TextResourceContents" => ResourceContents,
        "CallToolResult" => CallToolResult,
        "ClientCapabilities" | "ServerCapabilities" => Capabilities,
        "CompleteRequestParams" => CompleteRequest,
        "CompleteResult" => CompleteResult,
        "CreateMessageRequest" | "ElicitRequest" => InputRequest,
        "CreateMessageRequestParams" => SamplingRequest,
        "CreateMessageResult" => SamplingResult,
        "ElicitRequestFormParams" | "ElicitRequestURLParams" => ElicitRequest,
        "ElicitResult" => ElicitResult,
        "GetPromptResult" => GetPromptResult,
        "InputRequests" => std::collections::BTreeMap<String, InputRequest>,
        "InputRequiredResult" => InputRequired,
        "ListPromptsResult" => ListPromptsResult,
        "ListResourceTemplatesResult" => ListResourceTemplatesResult,
        "ListResourcesResult" => ListResourcesResult,
        "ListRootsResult" => ListRootsResult,
        "ListToolsResult" => ListToolsResult,
        "LoggingMessageNotificationParams" => LogMessage,
        "ModelPreferences" => ModelPreferences,
        "ProgressNotificationParams" => Progress,
        "ReadResourceResult" => ReadResourceResult,
        "Resource" => Resource,
        "Root" => Root,
        "SamplingMessage" => SamplingMessage,
        "Tool" => Tool,
    }
    let members = json.to_object().unwrap();
    // A bare error travels in an envelope, and other parameters and results as plain members.
    let is_error = members.get("code").is_some();
    let message =
        if is_error { Object::new().with("jsonrpc", "2.0").with("error", members) } else { members };
    if message.get("jsonrpc").is_none() {
        return message.into();
    }
    let Packet::Single(message) =
        Decoder::new().with_batch(0).strict().decode(Json::from(message).to_string().into()).unwrap()
    else {
        panic!()
    };
    let message = match (message, definition.strip_suffix("Response")) {
        (Message::Response(id, Ok(result)), Some(inner)) => {
            Message::Response(id, Ok(round_trip(inner, &result.into()).to_object().unwrap()))
        }
        (message, _) => message,
    };
    let written = Json::parse(message.encode()).unwrap();
    if is_error { written.to_object().unwrap().remove("error").unwrap() } else { written }
}

#[test]
#[ignore = "needs the specification's examples"]
fn every_example_decodes_and_survives_a_round_trip() {
    let mut count = 0;
    for kind in std::fs::read_dir(folder(&Version::V2026_07_28).join("examples")).unwrap().map(Result::unwrap)
    {
        for file in std::fs::read_dir(kind.path()).unwrap().map(|file| file.unwrap().path()) {
            let example = Json::parse(std::fs::read(&file).unwrap()).unwrap();
            let written = round_trip(kind.file_name().to_str().unwrap(), &example);
            assert_eq!(written.decode::<Value>().unwrap(), example.decode::<Value>().unwrap(), "{file:?}");
            count += 1;
        }
    }
    println!("{count} examples");
    assert!(count > 100);
}
