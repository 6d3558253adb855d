//! `name=value`, `tools SERVER TOOL` and `-- COMMAND`.

use mcp_tests::fixture;
use mcp_tests::scripted::Web;
use mcp_transport_blocking::model::{Tool, ToolAnnotations};
use mcp_transport_blocking::server::{Listener, Router};
use mcp_transport_blocking::{Json, json};

use crate::support::{fails, mcpctl, parse, printed, serve};

/// Each tool prints its arguments as they came.
fn mirror() -> (String, Listener) {
    let typed = json!({ "type": "object", "$defs": { "count": { "type": "integer" } }, "properties": {
        "text": { "type": "string" },
        "id": { "$ref": "#/$defs/count" },
        "ratio": { "type": "number" },
        "flag": { "type": "boolean" },
        "maybe": { "anyOf": [{ "type": "string" }, { "type": "null" }] },
        "level": { "enum": [1, 2] },
        "tags": { "type": "array", "items": { "type": "string" } },
        "ids": { "type": ["array", "null"], "items": { "$ref": "#/$defs/count" } },
        "filter": { "type": "object" },
        "any": {},
    }});
    let search: Json = r##"{"type":"object","additionalProperties":false,"required":["query"],"properties":{
        "query":{"type":"string","description":"What to\nfind"},
        "after":{"type":"integer","default":9007199254740993},
        "order":{"enum":["asc","desc"]},
        "ranges":{"type":"array","items":{"$ref":"#/$defs/range"}}},
        "$defs":{"range":{"type":"object","required":["to"],"properties":{"to":{"type":"number"}}}}}"##
        .replace('\n', "")
        .parse()
        .unwrap();
    let search = Tool::new("search").with_description("Finds notes").with_input_schema(search);
    let search = search.with_annotations(ToolAnnotations::default().with_read_only(true));
    let tools = [Tool::new("typed").with_input_schema(typed), search];
    let add = |router: Router, tool| router.tool_with(tool, |arguments: Json, _| Ok(arguments.to_string()));
    serve(tools.into_iter().fold(Router::new(), add))
}

#[test]
fn a_value_gets_the_type_that_the_schema_has_for_it() {
    let (url, _server) = mirror();
    for (words, sent) in [
        (&["text=007", "flag=true", "level=2"][..], r#"{"text":"007","flag":true,"level":2}"#),
        (&["text=12", "maybe=null", "any=12"], r#"{"text":"12","maybe":null,"any":12}"#),
        (&["text=", "maybe=true", "any=a=b"], r#"{"text":"","maybe":"true","any":"a=b"}"#),
        (
            &["id=9007199254740993", "ratio=0.10000000000000000001"],
            r#"{"id":9007199254740993,"ratio":0.10000000000000000001}"#,
        ),
        (&["tags=1", "ids=1", "tags=a,b", "ids=2"], r#"{"tags":["1","a,b"],"ids":[1,2]}"#),
        (&["ids=[3]", r#"filter={"a":1}"#, "tags=x"], r#"{"ids":[3],"filter":{"a":1},"tags":["x"]}"#),
        (&[r#"maybe:="null""#, r#"text={"a":1}"#], r#"{"maybe":"null","text":"{\"a\":1}"}"#),
        (&[r#"{"text":"a=b","id":1}"#, "id=2"], r#"{"text":"a=b","id":2}"#),
    ] {
        assert_eq!(printed(&[&["call", &url, "typed"], words].concat()).trim_end(), sent);
    }
}

#[test]
fn a_value_of_the_wrong_type_is_named_and_not_sent() {
    let (url, _server) = mirror();
    for (words, cause) in [
        (&["typed", "id=1.5"][..], r#"id takes integer, not "1.5""#),
        (&["typed", "flag=yes"], "flag takes boolean"),
        (&["typed", r#"tags=["a","#], "tags takes array of string"),
        (&["typed", "text=a", "text=b"], "text is given twice"),
        (&["typed", "any:=word"], "needs JSON"),
        (&["typed", "text"], "write name=value"),
        (&["search", "qeury=a"], r#"no argument "qeury""#),
    ] {
        fails(&[&["call", &url], words].concat(), 2, cause);
    }
    let (status, stdout, stderr) = mcpctl(&["call", &url, "typed", "txet=1"]);
    assert!(
        status == 0 && stdout == "{\"txet\":1}\n" && stderr.contains(r#"no argument "txet""#),
        "{stderr}"
    );
}

#[test]
fn json_needs_no_list_and_an_unlisted_tool_can_be_called() {
    let web = Web::start();
    printed(&["call", &web.url("/mcp"), "echo", r#"{"text":"a"}"#]);
    let (_, stdout, stderr) = mcpctl(&["call", &web.url("/mcp"), "result", "structuredContent=[1]", "-v"]);
    assert!(
        stdout == "[1]\n" && stderr.contains("type is guessed") && stderr.contains("tools/list"),
        "{stderr}"
    );
    assert!(!mcpctl(&["call", &web.url("/mcp"), "echo", "text:=1", "-v"]).2.contains("tools/list"));
}

#[test]
fn a_prompt_takes_every_value_as_it_is_written() {
    let (url, _server) = serve(fixture::router());
    let text = printed(&["prompts", &url, "test_prompt_with_arguments", "arg1=null", "arg2=1.50"]);
    assert_eq!(text, "user: Prompt with arguments: arg1='null', arg2='1.50'\n");
}

#[test]
fn one_tool_is_shown_with_its_arguments() {
    let (url, _server) = mirror();
    let expected = r#"search (read-only)

Finds notes

ARGUMENT     TYPE             DEFAULT           DESCRIPTION
query        string           required          What to find
after        integer          9007199254740993
order        "asc" | "desc"
ranges       array of object
ranges[].to  number           required
"#;
    assert_eq!(printed(&["tools", &url, "search"]), expected);
    assert_eq!(parse(&printed(&["tools", &url, "search", "--json"]))["name"], "search");
    assert_eq!(parse(&printed(&["tools", &url, "search", "--openai"])).as_array().unwrap().len(), 1);
    fails(&["tools", &url, "nope"], 1, "lists no tool");
}

#[cfg(unix)]
fn listing(tools: &str) -> String {
    let hello = r#"{"jsonrpc":"2.0","id":ID,"result":{"protocolVersion":"2025-11-25","serverInfo":{"name":"'"$1"'"}}}"#;
    let list = format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{{"tools":{tools}}}}}"#);
    let call = r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"'"$1"'"}]}}"#;
    crate::support::shell_server("", &[("initialize", hello), ("tools/list", &list), ("tools/call", call)])
}

#[cfg(unix)]
#[test]
fn a_schema_that_refers_to_itself_is_shown_in_part() {
    let properties: Vec<_> = (0..40).map(|number| format!(r##""p{number}":{{"$ref":"#"}}"##)).collect();
    let schema = format!(r##"{{"anyOf":[{{"$ref":"#"}}],"properties":{{{}}}}}"##, properties.join(","));
    let server = listing(&format!(r#"[{{"name":"t","inputSchema":{schema}}}]"#));
    let text = printed(&["tools", "t", "--", "sh", "-c", &server]);
    assert!(text.lines().count() < 600 && text.ends_with("--json shows the rest\n"), "{text}");
}

#[cfg(unix)]
#[test]
fn a_command_follows_two_dashes_word_for_word() {
    let (server, word) = (listing(r#"[{"name":"t"}]"#), "it's $HOME; --json *");
    for head in [
        &["call", "t"][..],
        &["--timeout", "30", "call", "t", "a=1"],
        &["-e", "info=1", "call", "t", "{}"],
        &["info"],
    ] {
        let text = printed(&[head, &["--", "sh", "-c", &server, "sh", word]].concat());
        assert!(text.contains(word), "{text}");
    }
    fails(&["login", "--", "sh", "-c", "exit"], 2, "only a server at a URL");
    fails(&["call", "--", "sh", "-c", "exit"], 2, "<TOOL>");
    fails(&["request", "--", "sh"], 2, "<METHOD>");
}

#[test]
fn two_dashes_still_end_the_options() {
    let url = Web::start().url("/mcp");
    for words in [["--", &url, "echo"], [&url, "--", "echo"], [&url, "echo", "--"]] {
        assert_eq!(printed(&[&["call"], &words[..], &[r#"{"text":"a"}"#]].concat()), "a\n");
    }
    fails(&["call", &url, "--", "-t"], 1, "Unknown tool: -t");
}
