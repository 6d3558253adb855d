//! Reading a message takes at most 20 times its text plus the allowance, whatever its shape, or it is refused.

use mcp_proto::client::{self, Client, Config, Endpoint, ExchangeEnd, HttpAction, Request};
use mcp_proto::codec::jsonrpc::Decoder;
use mcp_proto::model::{
    CallToolResult, Capabilities, GetPromptResult, Implementation, ListPromptsResult, ListResourcesResult,
    ListToolsResult, ReadResourceResult, SamplingRequest,
};
use mcp_proto::server::{self, Connection, Identity};
use mcp_proto::{Bytes, Error, ErrorKind, Instant, Object};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::MIB;

const NOW: Instant = Instant::ZERO;
const MULTIPLE: usize = 20;
/// Far below the defaults, so that short messages reach the limit.
const ALLOWANCE: usize = 16 << 10;

type Reader = fn(Object);

/// The member that holds a list, and the type that takes it apart.
const LISTS: [(&str, Reader); 8] = [
    ("content", |result| drop(CallToolResult::from(result))),
    (r"\u0063ontent", |result| drop(CallToolResult::from(result))),
    ("tools", |result| drop(ListToolsResult::from(result))),
    ("resources", |result| drop(ListResourcesResult::from(result))),
    ("prompts", |result| drop(ListPromptsResult::from(result))),
    ("contents", |result| drop(ReadResourceResult::from(result))),
    ("messages", |result| drop(GetPromptResult::from(result))),
    ("messages", |result| drop(SamplingRequest::from(result))),
];

fn result(members: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":2,"result":{{{members}}}}}"#)
}

fn request(members: &str) -> String {
    let meta = r#"{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;
    let params = format!(r#"{{"_meta":{meta},"name":"t","arguments":{{{members}}}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#)
}

fn list(item: &str, count: usize) -> String {
    format!("[{}]", vec![item; count].join(","))
}

/// Runs `work` on a copy of `text`, and fails if it ever holds more than is allowed for that text.
fn within_bound<T>(text: &[u8], allowance: usize, work: impl FnOnce(Bytes) -> T) -> T {
    let mut output = None;
    let peak = allocation_counter::measure(|| output = Some(work(Bytes::copy_from_slice(text)))).bytes_max;
    assert!(peak as usize <= MULTIPLE * text.len() + allowance, "{} bytes took {peak}", text.len());
    output.unwrap()
}

/// A client on HTTP that is about to send `request`.
fn calling<T>(limits: client::Limits, request: Request<T>) -> Client {
    let endpoint = Endpoint::new("http://localhost/");
    let mut client = Client::over_http(Config::new().with_limits(limits), &endpoint).unwrap();
    client.call(NOW, request).unwrap();
    let discovered = r#"{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"]}}"#;
    assert!(reply(&mut client, discovered.into()).is_none());
    client
}

fn reply(client: &mut Client, body: Bytes) -> Option<Result<Object, Error>> {
    let Some(HttpAction::Start(id, _)) = client.poll_http() else { panic!("no request") };
    client.handle_head(NOW, id, 200, [("content-type", &b"application/json"[..])]);
    client.handle_body(NOW, id, body);
    client.handle_end(NOW, id, ExchangeEnd::Complete);
    std::iter::from_fn(|| client.poll_event())
        .find_map(|event| if let client::Event::Finished(_, result) = event { Some(result) } else { None })
}

fn client_reads(text: impl AsRef<[u8]>, allowance: Option<usize>, read: Reader) -> Result<(), Error> {
    let limits = client::Limits::new();
    let limits = allowance.map_or(limits.clone(), |bytes| limits.with_memory_allowance(bytes));
    let mut client = calling(limits, Request::custom("any", ()));
    within_bound(text.as_ref(), allowance.unwrap_or(64 * MIB), |text| {
        reply(&mut client, text).unwrap().map(read)
    })
}

/// Gives the server's reply, after its handler has decoded the arguments as a `T`.
fn server_reads<T: serde::de::DeserializeOwned>(text: &str, allowance: Option<usize>) -> String {
    let limits = server::Limits::new();
    let limits = allowance.map_or(limits.clone(), |bytes| limits.with_memory_allowance(bytes));
    let capabilities = Capabilities::default().with_tools(Object::new());
    let mut connection = Connection::new(Identity::new(Implementation::new("s", "1"), capabilities), limits);
    within_bound(text.as_bytes(), allowance.unwrap_or(32 * MIB), |text| {
        connection.handle_message(NOW, text);
        if let Some(server::Event::Request(call)) = connection.poll_event() {
            connection.respond(NOW, &call, call.arguments::<T>().map(|_| CallToolResult::new(["read"])));
        }
        String::from_utf8_lossy(&connection.poll_message().unwrap()).into_owned()
    })
}

/// Small values with the names that the model knows, which are the ones that cost the most.
fn values() -> impl Strategy<Value = String> {
    let leaves = ["0", r#""""#, r#""a""#, "null", "{}", "[]", r#"{"":0}"#, r#"{"type":"text","text":""}"#];
    let names = ["", "a", "content", "icons", "sizes", "arguments", "annotations", "resource", "result"];
    let types = ["", "", r#""type":"tool_result","#, r#""type":"resource_link","#, r#""type":"resource","#];
    select(leaves.to_vec()).prop_map(String::from).prop_recursive(4, 12, 6, move |inner| {
        let member = (select(names.to_vec()), inner.clone());
        let members =
            prop::collection::vec(member.prop_map(|(name, value)| format!(r#""{name}":{value}"#)), 1..4);
        prop_oneof![
            (inner, select(vec![1, 1, 2, 5, 9])).prop_map(|(item, count)| list(&item, count)),
            (select(types.to_vec()), members)
                .prop_map(|(kind, members)| format!("{{{kind}{}}}", members.join(","))),
        ]
    })
}

/// One value many times, in an array or under names of its own. A vector has just doubled at these counts.
fn repetitions() -> impl Strategy<Value = String> {
    (values(), select(vec![65, 129, 257]), prop::bool::weighted(0.8)).prop_map(|(value, count, is_list)| {
        let members = || (0..count).map(|name| format!(r#""{name}":{value}"#)).collect::<Vec<_>>();
        if is_list { list(&value, count) } else { format!("{{{}}}", members().join(",")) }
    })
}

/// The message with about the least padding that `decoder` accepts, where the bound is tightest.
fn padded_to_fit(decoder: Decoder, message: impl Fn(&str) -> String) -> String {
    let decoder = decoder.with_memory_allowance(ALLOWANCE);
    let fits = |padding: usize| decoder.decode(message(&"x".repeat(padding)).into()).is_ok();
    let mut enough = (8..).map(|power| 1 << power).find(|&padding| fits(padding)).unwrap();
    for step in [2, 4, 8, 16, 32].map(|part| enough / part) {
        if fits(enough - step) {
            enough -= step;
        }
    }
    message(&"x".repeat(enough))
}

pub fn seeded() -> ProptestConfig {
    let mut config = ProptestConfig { cases: 96, failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_result_of_any_shape_is_read_within_the_bound(values in repetitions(), list in 0..LISTS.len()) {
        let (name, read) = LISTS[list];
        let message = |padding: &str| result(&format!(r#""padding":"{padding}","{name}":{values}"#));
        if let Err(error) = client_reads(message(""), Some(ALLOWANCE), read) {
            assert_eq!(error.kind(), ErrorKind::Limit);
        }
        client_reads(padded_to_fit(Decoder::new(), message), Some(ALLOWANCE), read).unwrap();
    }

    #[test]
    fn arguments_of_any_shape_are_read_within_the_bound(values in repetitions()) {
        let message = |padding: &str| request(&format!(r#""padding":"{padding}","values":{values}"#));
        let reply = server_reads::<Value>(&message(""), Some(ALLOWANCE));
        assert!(reply.contains(r#""read""#) || reply.contains("memory limit"), "{reply}");
        let fitting = padded_to_fit(Decoder::new().strict(), message);
        assert!(server_reads::<Value>(&fitting, Some(ALLOWANCE)).contains(r#""read""#));
    }
}

#[test]
fn the_default_limits_refuse_a_mebibyte_of_empty_values() {
    for item in ["{}", "0", r#""""#] {
        let text = result(&format!(r#""content":{}"#, list(item, MIB / 3)));
        let error = client_reads(text, None, LISTS[0].1).unwrap_err();
        assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("memory limit"), "{error}");
    }
    for item in [r#"{"":0}"#, "[[0]]"] {
        let reply = server_reads::<Value>(&request(&format!(r#""a":{}"#, list(item, MIB / 6))), None);
        assert!(reply.contains("memory limit") && reply.contains(r#""id":1"#), "{reply}");
    }
}

/// With almost no allowance, the size of these does not matter: their shape alone is within the multiple.
#[test]
fn ordinary_data_passes_at_any_size() {
    let row = r#"{"id":123456,"name":"Ada Lovelace","city":"London","born":1815}"#;
    for item in [row, "0.123456", "123456", "[12.3456,-45.6789]", r#""a word""#] {
        let text = request(&format!(r#""a":{}"#, list(item, 5000)));
        assert!(server_reads::<Value>(&text, Some(ALLOWANCE)).contains(r#""read""#), "{item}");
    }
    let table = result(&format!(r#""structuredContent":{{"rows":{}}}"#, list(r#"{"x":0}"#, 5000)));
    client_reads(table, Some(ALLOWANCE), LISTS[0].1).unwrap();
}

#[test]
fn strings_that_grow_when_they_are_repaired_or_quoted_stay_within_the_bound() {
    let text = result(&format!(r#""content":[{{"type":"text","text":"\n{}"}}]"#, "~".repeat(100_000)));
    let not_utf8: Vec<u8> = text.bytes().map(|byte| if byte == b'~' { 0xFF } else { byte }).collect();
    client_reads(not_utf8, Some(ALLOWANCE), LISTS[0].1).unwrap();

    // serde quotes a string of the wrong type whole, and each of these as six bytes.
    for length in [50_000, 70_000, 90_000] {
        let text = request(&format!(r#""a":"{}""#, "\x7F".repeat(length)));
        let reply = server_reads::<std::collections::BTreeMap<String, u8>>(&text, Some(ALLOWANCE));
        assert!(reply.contains("invalid type") && reply.len() < 2000);
    }
}

#[test]
fn a_long_name_is_held_once_for_all_the_headers_below_it() {
    let property = |number| format!(r#""p{number}":{{"type":"string","x-mcp-header":"h{number}"}}"#);
    let (name, properties) = ("n".repeat(100_000), (0..128).map(property).collect::<Vec<_>>().join(","));
    let schema = format!(r#"{{"properties":{{"{name}":{{"properties":{{{properties}}}}}}}}}"#);
    let text = result(&format!(r#""tools":[{{"name":"t","inputSchema":{schema}}}]"#));
    let mut client = calling(client::Limits::new(), Request::list_tools());
    let tools = within_bound(text.as_bytes(), 0, |text| reply(&mut client, text).unwrap().unwrap());
    assert_eq!(ListToolsResult::from(tools).tools().len(), 1);
}

#[test]
fn the_pages_of_a_list_share_one_allowance() {
    let mut client = calling(client::Limits::new().with_memory_allowance(ALLOWANCE), Request::list_tools());
    let outcome = (2..=20).find_map(|page| {
        let tools =
            (0..20).map(|tool| format!(r#"{{"name":"{page}.{tool}"}}"#)).collect::<Vec<_>>().join(",");
        let cursor = if page < 20 { format!(r#""{page}""#) } else { "null".into() };
        let text = format!(
            r#"{{"jsonrpc":"2.0","id":{page},"result":{{"tools":[{tools}],"nextCursor":{cursor}}}}}"#
        );
        reply(&mut client, text.into()).map(|outcome| (page, outcome))
    });
    let (page, outcome) = outcome.unwrap();
    assert!(page == 20 && outcome.unwrap_err().to_string().contains("memory limit"));
}

#[test]
fn a_tool_session_compares_dense_data_with_its_text_within_the_bound() {
    let data = list(r#"{"":0}"#, 50_000);
    let result =
        CallToolResult::new([&*data]).with_structured_content(data.parse::<mcp_proto::Json>().unwrap());
    assert_eq!(within_bound(data.as_bytes(), 0, |_| mcp_proto::tool_session::render(&result)), data);
}
