//! Tools, prompts, forms and templates that are described by types.

use mcp_proto::json;
use mcp_proto::model::*;
use mcp_proto::server::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::harness::*;

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Size {
    Small,
    Large,
}

#[derive(Debug, Deserialize, JsonSchema)]
enum Sauce {
    /// Tomato sauce
    Red,
    White,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "read through `Debug`")]
struct Order {
    /// Who orders.
    #[schemars(title = "Name", length(min = 1))]
    name: String,
    #[schemars(email)]
    mail: Option<String>,
    #[serde(default)]
    count: u8,
    size: Option<Size>,
    /// On top.
    sauce: Option<Sauce>,
    #[serde(default)]
    hot: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "read through `Debug`")]
struct Lists {
    sizes: Vec<Size>,
    sauces: Option<Vec<Sauce>>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "never read")]
struct Nested {
    order: Option<Order>,
}

fn mistake(router: Router) -> String {
    service(router, ServerOptions::new()).unwrap_err().to_string()
}

#[test]
fn a_tool_with_annotations_keeps_its_derived_schemas_and_any_that_it_was_given() {
    let handler = |Text { text }, _| Ok(Structured([Size::Small].map(|size| (size, text.len()))));
    let described = Tool::new("b")
        .with_title("B")
        .with_icons([Icon::new("https://example.com/b.png")])
        .with_annotations(ToolAnnotations::default().with_read_only(true));
    let own = json!({ "type": "object", "properties": { "text": {} } });
    let router = Router::new().tool("a", "", handler).typed_tool(described, handler);
    let mut server = Harness::of(router.typed_tool(Tool::new("c").with_input_schema(own.clone()), handler));
    let tools = &server.ask("tools/list", json!({}))["result"]["tools"];
    assert_eq!(tools[1]["inputSchema"]["required"], json!(["text"]));
    assert_eq!((&tools[1]["inputSchema"], &tools[2]["inputSchema"]), (&tools[0]["inputSchema"], &own));
    assert!((0..3).all(|index| tools[index]["outputSchema"]["type"] == "array"));
    assert_eq!((&tools[1]["title"], &tools[1]["annotations"]["readOnlyHint"]), (&json!("B"), &json!(true)));
    assert_eq!(tools[1]["icons"][0]["src"], "https://example.com/b.png");
}

#[test]
fn a_prompts_arguments_come_from_its_type() {
    let router = Router::new().typed_prompt(Prompt::new("p"), |order: Order, _| Ok(format!("{order:?}")));
    let mut server = Harness::of(router);
    let optional = |name| json!({ "name": name, "required": false });
    assert_eq!(
        server.ask("prompts/list", json!({}))["result"]["prompts"][0]["arguments"],
        json!([
            { "name": "name", "title": "Name", "description": "Who orders.", "required": true },
            optional("mail"),
            optional("count"),
            optional("size"),
            { "name": "sauce", "description": "On top.", "required": false },
            optional("hot"),
        ])
    );
    let got = server.ask("prompts/get", json!({ "name": "p", "arguments": { "name": "7", "count": "2" } }));
    assert!(
        got["result"]["messages"][0]["content"]["text"]
            .as_str()
            .unwrap()
            .contains(r#""7", mail: None, count: 2"#)
    );
    assert!(
        mistake(Router::new().typed_prompt(Prompt::new("p"), |_: Lists, _| Ok(""))).contains("\"sizes\"")
    );
    assert!(
        mistake(Router::new().typed_prompt(Prompt::new("p"), |_: Nested, _| Ok(""))).contains("\"order\"")
    );
}

/// The response of a tool that asks for a `T`, given this answer if any.
fn fill_in<T: serde::de::DeserializeOwned + JsonSchema + std::fmt::Debug>(answer: Option<Value>) -> Value {
    let router =
        Router::new().tool("t", "", |(), cx| Ok(format!("{:?}", cx.elicit_form::<T>("key", "Well?")?)));
    let answers = answer.map_or(json!({}), |answer| json!({ "key": answer }));
    Harness::of(router).ask("tools/call", json!({ "name": "t", "inputResponses": answers }))
}

fn form_of<T: serde::de::DeserializeOwned + JsonSchema + std::fmt::Debug>() -> Value {
    fill_in::<T>(None)["result"]["inputRequests"]["key"]["params"]["requestedSchema"].clone()
}

#[test]
fn a_form_holds_only_what_the_specification_allows() {
    let sauces = json!([{ "const": "White", "title": "White" }, { "const": "Red", "title": "Tomato sauce" }]);
    assert_eq!(
        form_of::<Order>(),
        json!({
            "type": "object",
            "properties": {
                "name": { "type": "string", "title": "Name", "description": "Who orders.", "minLength": 1 },
                "mail": { "type": "string", "format": "email" },
                "count": { "type": "integer", "default": 0, "minimum": 0, "maximum": 255 },
                "size": { "type": "string", "enum": ["small", "large"] },
                "sauce": { "type": "string", "description": "On top.", "oneOf": sauces },
                "hot": { "type": "boolean", "default": false },
            },
            "required": ["name"],
        })
    );
    assert_eq!(
        form_of::<Lists>()["properties"],
        json!({
            "sizes": { "type": "array", "items": { "type": "string", "enum": ["small", "large"] } },
            "sauces": { "type": "array", "items": { "anyOf": sauces } },
        })
    );
    assert_eq!(form_of::<()>(), json!({ "type": "object", "properties": {} }));
}

#[test]
fn a_forms_answer_comes_back_as_its_type() {
    let accepted = |content| Some(json!({ "action": "accept", "content": content }));
    let words = |answer| text_of(&fill_in::<Lists>(answer)).to_owned();
    assert_eq!(
        words(accepted(json!({ "sizes": ["large"] }))),
        "Accepted(Lists { sizes: [Large], sauces: None })"
    );
    assert_eq!(words(Some(json!({ "action": "decline" }))), "Declined");
    assert_eq!(words(Some(json!({ "action": "postpone" }))), "Cancelled");
    assert!(
        words(accepted(json!({ "sizes": ["huge"] })))
            .contains("does not fit its form: sizes[0]: unknown variant")
    );
    assert_eq!(text_of(&fill_in::<()>(Some(json!({ "action": "accept" })))), "Accepted(())");
}

#[test]
fn a_type_that_no_form_can_show_is_named() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "never read")]
    struct Tags {
        tags: Vec<String>,
    }
    let why = |response: Value| response["error"]["message"].as_str().unwrap().to_owned();
    assert!(why(fill_in::<Tags>(None)).starts_with("Tags cannot be a form: its field \"tags\" must be"));
    for response in [
        fill_in::<bool>(None),
        fill_in::<Size>(None),
        fill_in::<std::collections::BTreeMap<String, u8>>(None),
    ] {
        assert!(why(response).ends_with("it must be a struct"));
    }
}

#[test]
fn a_misspelt_variable_keeps_the_server_from_starting() {
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "never read")]
    struct Page {
        name: String,
        #[serde(rename = "max")]
        limit: Option<u8>,
    }
    let template =
        |text| Router::new().resource_template(ResourceTemplate::new(text, "t"), |_: Page, _| Ok(""));
    for (text, variable) in [("a://{nmae}", "nmae"), ("a://{name}{?limit}", "limit")] {
        assert!(
            mistake(template(text))
                .contains(&format!("the variable {variable:?} of the template {text:?} matches no field"))
        );
    }
    for text in ["a://{name}", "a://{unused}/{name}{?max}"] {
        assert!(service(template(text), ServerOptions::new()).is_ok());
    }
}
