//! What one request offers: its cache, its subset, its budget and its search.

use mcp_llm::{Api, ChangeKind, Function, Offer, Options, Selection, ToolCall, Toolbox};
use mcp_proto::ErrorKind;
use mcp_proto::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

use crate::support::*;

fn names(offer: &Offer) -> Vec<&str> {
    offer.functions().map(Function::name).collect()
}

fn strict_names(offer: &Offer) -> Vec<&str> {
    offer.functions().filter(|function| function.is_strict()).map(Function::name).collect()
}

fn numbered(count: usize) -> Vec<Tool> {
    (0..count).map(|n| tool(with_x(json!({"type": "string"}))).with_name(format!("t{n}"))).collect()
}

fn toolbox(api: Api) -> Toolbox {
    Toolbox::new(Options::new().with_api(api).with_strict(true))
}

fn search(offer: &Offer, selection: &mut Selection, query: &str) -> String {
    let call = ToolCall::new("1", *names(offer).last().unwrap(), json!({"query": query}).to_string());
    offer.search(&call, selection).unwrap().unwrap().content()[0].as_text().unwrap().into()
}

#[test]
fn a_warm_turn_of_500_tools_converts_and_writes_nothing() {
    for api in [Api::Responses, Api::Anthropic, Api::Gemini] {
        let (mut toolbox, mut tools) = (toolbox(api), numbered(500));
        tools.push(tool("[".repeat(200) + &"]".repeat(200)));
        assert_eq!(toolbox.add("s", tools.clone()).len(), 1);
        let first = toolbox.offer(&Selection::new()).unwrap();
        assert_eq!((first.api(), names(&first).len(), toolbox.conversions()), (api, 500, 501));

        assert_eq!(toolbox.add("s", tools.clone()).len(), 1);
        toolbox.offer(&Selection::new().with_max_tools(5)).unwrap();
        let warm = toolbox.offer(&Selection::new()).unwrap();
        assert!(std::ptr::eq(
            warm.definitions().unwrap().as_bytes(),
            first.definitions().unwrap().as_bytes()
        ));
        assert_eq!(toolbox.conversions(), 501);

        tools[7] = tools[7].clone().with_description("New");
        toolbox.add("s", tools);
        assert!(toolbox.offer(&Selection::new()).unwrap().definitions().unwrap().as_text().contains("New"));
        assert_eq!(toolbox.conversions(), 502);
    }
}

#[test]
fn a_call_is_read_against_the_definitions_that_were_shown() {
    let mut toolbox = toolbox(Api::Chat);
    let old = tool(with_x(json!({"type": "object"})))
        .with_annotations(ToolAnnotations::default().with_read_only(true));
    toolbox.add("s", [old.clone()]);
    let offer = toolbox.offer(&Selection::new()).unwrap();
    toolbox.add("s", [tool(with_x(json!({"type": "string"}))), Tool::new("new")]);

    let call = ToolCall::new("1", "s__t", r#"{"x": "{}"}"#);
    let route = offer.route(&call).unwrap();
    assert_eq!((route.original(), route.arguments().as_text()), (&old, r#"{"x":{}}"#));
    assert_eq!(toolbox.route(&call).unwrap().arguments().as_text(), r#"{"x":"{}"}"#);
    assert!(offer.route(&ToolCall::new("2", "s__new", "{}")).is_err());
}

#[test]
fn colliding_tools_keep_their_names_as_others_come_and_go() {
    let mut toolbox = toolbox(Api::Chat);
    let second = |toolbox: &Toolbox| toolbox.functions().next().unwrap().name().to_string();
    toolbox.add("a", [Tool::new("b")]);
    toolbox.remove("a");
    toolbox.add("", [Tool::new("a__b")]);
    let name = second(&toolbox);
    assert_eq!((toolbox.origin("a__b"), toolbox.origin(&name)), (None, Some(("", "a__b"))));

    toolbox.add("", [Tool::new("a__b").with_description("Changed")]);
    assert_eq!(second(&toolbox), name);
    toolbox.add("", []);
    toolbox.add("", [Tool::new("a__b")]);
    toolbox.add("a", [Tool::new("b")]);
    assert_eq!((second(&toolbox), toolbox.origin("a__b")), (name, Some(("a", "b"))));
}

#[test]
fn names_of_tools_that_went_long_ago_are_forgotten() {
    let mut toolbox = Toolbox::new(Options::new());
    toolbox.add("a", [Tool::new("b")]);
    toolbox.add("a", (0..8192).map(|n| Tool::new(format!("t{n}"))));
    toolbox.remove("a");
    toolbox.add("", [Tool::new("a__b")]);
    assert_eq!(toolbox.origin("a__b"), Some(("", "a__b")));
}

#[test]
fn each_api_has_its_own_list() {
    let schema = json!({"type": "object", "properties": {}});
    for (api, expected) in [
        (Api::Anthropic, json!([{"name": "t", "description": "D", "input_schema": schema}])),
        (
            Api::Gemini,
            json!([{"functionDeclarations": [{"name": "t", "description": "D", "parametersJsonSchema": schema}]}]),
        ),
    ] {
        let options = Options::new().with_api(api);
        assert_eq!(options.api(), api);
        let mut toolbox = Toolbox::new(options);
        let empty = toolbox.offer(&Selection::new()).unwrap();
        assert_eq!(empty.definitions(), None);
        toolbox.add("", [Tool::new("t").with_description("D")]);
        assert_eq!(value(toolbox.offer(&Selection::new()).unwrap().definitions().unwrap()), expected);
        assert_eq!(toolbox.definitions(api).unwrap().iter().map(value).collect::<Value>(), expected);
        assert!(toolbox.definitions(Api::Chat).unwrap_err().to_string().contains("with_api(Api::Chat)"));
    }
}

#[test]
fn a_tool_outside_the_selection_is_not_offered_found_or_routed() {
    let mut toolbox = toolbox(Api::Chat);
    toolbox.add("a", numbered(6));
    toolbox.add("secret", [Tool::new("wipe")]);
    let mut selection =
        Selection::new().with_filter(|server, _| server == "a").with_filter(|_, tool| tool.name() != "t0");
    assert_eq!(names(&toolbox.offer(&selection).unwrap()), ["a__t1", "a__t2", "a__t3", "a__t4", "a__t5"]);

    selection = selection.with_max_tools(3);
    let offer = toolbox.offer(&selection).unwrap();
    assert!(!offer.definitions().unwrap().as_text().contains("secret"));
    assert_eq!(search(&offer, &mut selection, "secret__wipe"), "No tool matches. Try other words.");
    assert!(
        offer
            .route(&ToolCall::new("1", "secret__wipe", "{}"))
            .unwrap_err()
            .to_string()
            .contains("no tool named")
    );
}

#[test]
fn claudes_budget_goes_to_pinned_tools_and_then_to_the_cheapest() {
    let with = |name: &str, count: usize, schema: Value, required: bool| {
        let properties: Map<_, _> = (0..count).map(|n| (format!("p{n}"), schema.clone())).collect();
        let required = Vec::from_iter(properties.keys().filter(|_| required));
        tool(json!({"type": "object", "properties": properties, "required": required})).with_name(name)
    };
    let optional = |name, count| with(name, count, json!({"type": "object"}), false);
    let unions = |name, count| with(name, count, json!({"type": ["string", "null"]}), true);
    let mut toolbox = toolbox(Api::Anthropic);
    toolbox.add(
        "",
        [optional("o20", 20), optional("o10", 10), optional("o14", 14), unions("u9", 9), unions("u8", 8)],
    );

    let offer = toolbox.offer(&Selection::new()).unwrap();
    assert_eq!(strict_names(&offer), ["o10", "o14", "u8"]);
    assert!(reports(offer.functions().next().unwrap(), ChangeKind::NotStrict, "#"));
    assert_eq!(
        value(offer.definitions().unwrap()),
        toolbox.definitions(Api::Anthropic).unwrap().iter().map(value).collect::<Value>()
    );
    let pinned = toolbox.offer(&Selection::new().with_pinned(|_, tool| tool.name() == "o20")).unwrap();
    assert_eq!(strict_names(&pinned), ["o20", "u8"]);

    // Each offer decodes the form that it showed.
    let arguments = |offer: &Offer| {
        offer.route(&ToolCall::new("1", "o20", r#"{"p0": "{}"}"#)).unwrap().arguments().to_string()
    };
    assert_eq!([arguments(&offer), arguments(&pinned)], [r#"{"p0":"{}"}"#, r#"{"p0":{}}"#]);

    toolbox.add("", [Tool::new("without_parameters")].into_iter().chain(numbered(21)));
    let expected = Vec::from_iter((0..20).map(|n| format!("t{n}")));
    assert_eq!(strict_names(&toolbox.offer(&Selection::new()).unwrap()), expected);
}

const VERBS: [&str; 10] =
    ["create", "delete", "list", "update", "archive", "export", "merge", "rename", "share", "lock"];
const NOUNS: [&str; 10] =
    ["Invoice", "Issue", "Branch", "Page", "Ticket", "Bucket", "Table", "Channel", "Event", "Key"];
const SERVERS: [&str; 10] =
    ["alpha", "bravo", "cobalt", "delta", "echo", "fox", "golf", "hotel", "india", "juliet"];

fn thousand_tools(api: Api) -> Toolbox {
    let mut toolbox = Toolbox::new(Options::new().with_api(api));
    let tool = |verb, noun| {
        Tool::new(format!("{verb}{noun}")).with_description(format!("Will {verb} the {noun}.\nMore."))
    };
    for server in SERVERS {
        toolbox.add(server, VERBS.iter().flat_map(|verb| NOUNS.iter().map(move |noun| tool(verb, noun))));
    }
    toolbox
}

#[test]
fn a_search_brings_tools_from_among_a_thousand_into_the_next_turn() {
    for (api, limit) in [(Api::Chat, 128), (Api::Gemini, 512)] {
        let (mut toolbox, mut selection) =
            (thousand_tools(api), Selection::new().with_pinned(|_, it| it.name() == "lockKey"));
        let first = toolbox.offer(&selection).unwrap();
        assert_eq!((names(&first).len(), names(&first)[limit - 1]), (limit, "search_tools"));
        assert!(SERVERS.iter().all(|server| names(&first).contains(&&*format!("{server}__createInvoice"))));
        let error = first.route(&ToolCall::new("1", "fox__shareTable", "{}")).unwrap_err();
        assert!(error.to_string().contains("Call `search_tools` with its name"), "{error}");

        // Every noun and verb of every server comes up, and far more is found than fits into a request.
        for n in 0..100 {
            let (server, verb, noun) = (SERVERS[n % 10], VERBS[n / 10], NOUNS[(n + n / 10) % 10]);
            let (name, offer) = (format!("{server}__{verb}{noun}"), toolbox.offer(&selection).unwrap());
            let answer =
                search(&offer, &mut selection, &format!("{verb} the {}s in {server}", noun.to_lowercase()));
            assert_eq!(answer.lines().nth(1).unwrap(), format!("- {name}: Will {verb} the {noun}."));

            let next = toolbox.offer(&selection).unwrap();
            let found: Vec<_> =
                answer.lines().filter_map(|line| line.strip_prefix("- ")?.split(':').next()).collect();
            assert!(
                found.len() == 8
                    && found.iter().chain(&["juliet__lockKey"]).all(|it| names(&next).contains(it))
            );
            assert_eq!(
                (names(&next).len(), next.route(&ToolCall::new("1", name, "")).unwrap().server()),
                (limit, server)
            );
        }
        assert_eq!(toolbox.conversions(), 1000);
        assert_eq!(
            names(
                &thousand_tools(api)
                    .offer(&Selection::new().with_pinned(|_, it| it.name() == "lockKey"))
                    .unwrap()
            ),
            names(&first)
        );
    }
}

#[test]
fn a_search_finds_by_name_and_in_scripts_without_spaces() {
    let (mut toolbox, mut selection) = (toolbox(Api::Anthropic), Selection::new().with_max_tools(2));
    let weather = Tool::new("w").with_description("查询城市天气");
    toolbox.add(
        "",
        [
            Tool::new("search_tools"),
            Tool::new("read"),
            Tool::new("read_all").with_description("Read"),
            weather,
        ],
    );
    let offer = toolbox.offer(&selection).unwrap();
    let own = names(&offer)[1];
    assert!(own.starts_with("search_tools_"), "a server's tool has the plain name");
    assert!(offer.search(&ToolCall::new("1", "search_tools", "{}"), &mut selection).is_none());
    for (query, name) in [("天气", "w"), ("read", "read"), ("`read_all`", "read_all")] {
        search(&offer, &mut selection, query);
        assert_eq!(names(&toolbox.offer(&selection).unwrap()), [name, own]);
    }
    for arguments in ["{}", r#"{"query": 1}"#, "{"] {
        let error = offer.search(&ToolCall::new("1", own, arguments), &mut selection).unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
    assert!(offer.route(&ToolCall::new("1", own, "{}")).is_err());
    let error = toolbox.offer(&selection.with_pinned(|_, tool| tool.name() == "w")).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("1 pinned"), "{error}");
}
