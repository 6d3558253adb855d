//! Names, filters and routes for the tools of several servers.

use std::collections::BTreeSet;

use mcp_llm::{Api, Options, ToolCall, Toolbox};
use mcp_proto::ErrorKind;
use mcp_proto::model::Tool;
use proptest::prelude::*;
use serde_json::json;

use crate::support::*;

fn names(toolbox: &Toolbox) -> Vec<&str> {
    toolbox.functions().map(|function| function.name()).collect()
}

#[test]
fn clashing_names_are_routed_to_their_own_servers() {
    let mut toolbox = Toolbox::new(Options::new().with_strict(true));
    let search = tool(json!({"properties": {"q": {"type": "string"}}})).with_name("search");
    toolbox.add("web", [search.clone()]);
    toolbox.add("docs", [search]);
    assert_eq!(names(&toolbox), ["docs__search", "web__search"]);
    let route = toolbox.route(&ToolCall::new("1", "web__search", r#"{"q": null}"#)).unwrap();
    assert_eq!((route.server(), route.tool(), route.arguments().as_text()), ("web", "search", "{}"));
}

#[test]
fn digests_in_names_never_change() {
    let mut toolbox = Toolbox::new(Options::new());
    toolbox.add("My Files", [Tool::new("fs.read")]);
    assert_eq!(names(&toolbox), ["My_Files__fs_read_4ef73147"]);
}

#[test]
fn a_name_that_is_taken_on_purpose_is_not_shared() {
    let mut toolbox = Toolbox::new(Options::new());
    toolbox.add("a", [Tool::new("b")]);
    toolbox.add("", [Tool::new("a__b")]);
    assert_eq!(toolbox.origin("a__b"), Some(("a", "b")));
    assert_eq!(toolbox.origin(names(&toolbox)[0]), Some(("", "a__b")));
}

#[test]
fn a_filtered_tool_is_neither_offered_nor_routed_even_after_a_refresh() {
    let mut toolbox =
        Toolbox::new(Options::new()).with_filter(|server, tool| (server, tool.name()) != ("fs", "delete"));
    toolbox.add("fs", [Tool::new("old")]);
    toolbox.add("fs", [Tool::new("delete"), Tool::new("list"), Tool::new("read")]);
    assert_eq!(names(&toolbox), ["fs__list", "fs__read"]);
    assert!(toolbox.route(&ToolCall::new("1", "fs__delete", "{}")).is_err());
    let error = toolbox.route(&ToolCall::new("1", "functions.read", "{}")).unwrap_err();
    assert_eq!(
        error.to_string(),
        "there is no tool named `functions.read`. Use one of `fs__read`, `fs__list`."
    );
    toolbox.remove("fs");
    assert!(names(&toolbox).is_empty());
}

#[test]
fn a_tool_has_to_pass_every_filter() {
    let without = |name: &'static str| move |_: &str, tool: &Tool| tool.name() != name;
    let mut toolbox = Toolbox::new(Options::new()).with_filter(without("a")).with_filter(without("b"));
    toolbox.add("", ["a", "b", "c"].map(Tool::new));
    assert_eq!(names(&toolbox), ["c"]);
}

#[test]
fn a_tool_for_the_servers_own_interface_is_neither_offered_nor_routed() {
    for (visibility, is_offered) in [
        (json!(["app"]), false),
        (json!([]), false),
        (json!("app"), false),
        (json!({"model": false}), false),
        (json!(["app", "model"]), true),
        (json!(null), true),
    ] {
        let marked = Tool::new("t").with_extra("_meta", json!({"ui": {"visibility": visibility}}));
        for tools in [vec![marked.clone()], vec![Tool::new("t"), marked]] {
            let mut toolbox = Toolbox::new(Options::new());
            toolbox.add("", tools);
            assert_eq!(
                toolbox.definitions(Api::Chat).unwrap().len(),
                usize::from(is_offered),
                "{visibility}"
            );
            assert_eq!(toolbox.route(&ToolCall::new("1", "t", "{}")).is_ok(), is_offered, "{visibility}");
        }
    }
}

#[test]
fn a_bad_tool_is_left_out_alone() {
    let mut toolbox = Toolbox::new(Options::new());
    let deep = tool("[".repeat(200) + &"]".repeat(200)).with_name("deep");
    let errors = toolbox.add("", [Tool::new("a"), deep, Tool::new("a"), Tool::new("b")]);
    assert_eq!(names(&toolbox), ["a", "b"]);
    assert!(errors[0].to_string().contains("\"deep\"") && errors[1].to_string().contains("listed twice"));
}

#[test]
fn more_tools_than_the_api_takes_are_an_error() {
    let mut toolbox = Toolbox::new(Options::new());
    toolbox.add("s", (0..128).map(|n| Tool::new(format!("t{n}"))));
    assert_eq!(toolbox.definitions(Api::Chat).unwrap().len(), 128);
    toolbox.add("more", [Tool::new("t")]);
    let error = toolbox.definitions(Api::Chat).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Limit
            && error.to_string().contains("129 tools, and a request takes at most 128")
    );
    assert_eq!(toolbox.definitions(Api::Responses).unwrap().len(), 129);

    let mut small = Toolbox::new(Options::new().with_max_tools(1));
    small.add("s", [Tool::new("a"), Tool::new("b")]);
    assert!(small.definitions(Api::Responses).is_err());
}

const NAME: &str = "[a_.é 1]{1,3}|a{60,70}[_.]?";

proptest! {
    #[test]
    fn names_are_valid_unique_and_independent_of_other_tools(
        servers in prop::collection::btree_map(NAME, prop::collection::btree_set(NAME, 1..5), 1..5),
    ) {
        let mut toolbox = Toolbox::new(Options::new());
        for (server, tools) in &servers {
            toolbox.add(server, tools.iter().map(Tool::new));
        }
        let all = names(&toolbox);
        prop_assert_eq!(BTreeSet::from_iter(&all).len(), servers.values().map(BTreeSet::len).sum::<usize>());
        for name in all {
            prop_assert!(name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
            let (server, tool) = toolbox.origin(name).unwrap();
            let mut alone = Toolbox::new(Options::new());
            alone.add(server, [Tool::new(tool)]);
            prop_assert_eq!(names(&alone), [name]);
        }
    }
}
