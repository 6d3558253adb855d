//! Checks on the tools of real servers, which `tests/formats/run` starts. They also write the functions to files
//! for an outside checker.

use std::path::PathBuf;
use std::{env, fs};

use mcp_llm::{Api, Function, Options, Outputs, Selection, ToolCall, Toolbox};
use mcp_proto::model::{ListToolsResult, Tool};
use proptest::strategy::Strategy;
use serde_json::{Value, json};

use crate::generate::{malformed_schema, sample, schema, with_odd_keys};
use crate::outputs::{media, result};
use crate::round_trip::{check_valid_arguments, seeded};
use crate::support::*;

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: start tests/formats/run")).into()
}

fn servers() -> Vec<(String, Vec<Tool>)> {
    let files = fs::read_dir(folder("CORPUS")).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| {
        let list: ListToolsResult = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        (path.file_stem().unwrap().to_str().unwrap().into(), list.into_tools())
    };
    files.map(read).collect()
}

/// A toolbox leaves out a tool that is only for its server's app, and that schema is worth checking too.
fn for_model(tool: &Tool) -> Tool {
    if tool.is_visible_to_model() {
        return tool.clone();
    }
    let text = serde_json::to_string(tool).unwrap();
    serde_json::from_str(&text.replace(r#""visibility""#, r#""ignored""#)).unwrap()
}

fn write(set: &str, servers: &[(String, Vec<Tool>)], options: &Options) {
    for (mode, strict) in [("plain", false), ("strict", true)] {
        let mut toolbox = Toolbox::new(options.clone().with_strict(strict).with_max_tools(usize::MAX));
        for (server, tools) in servers {
            let errors = toolbox.add(server, tools.iter().map(for_model));
            assert!(errors.is_empty(), "{errors:?}");
        }
        for (shape, api) in [("chat", Api::Chat), ("responses", Api::Responses)] {
            let text = serde_json::to_vec(&toolbox.definitions(api).unwrap()).unwrap();
            fs::write(folder("FUNCTIONS").join(format!("{set}-{mode}-{shape}.json")), text).unwrap();
        }
    }
}

const APIS: [(&str, Api); 4] = [
    ("chat", Api::Chat),
    ("responses", Api::Responses),
    ("anthropic", Api::Anthropic),
    ("gemini", Api::Gemini),
];

fn save(name: &str, requests: Vec<Value>) {
    fs::write(folder("FUNCTIONS").join(format!("{name}.requests")), Value::from(requests).to_string())
        .unwrap();
}

/// Requests with `size` tools each, which together have all.
fn requests(tools: &[(&str, Tool)], options: &Options, size: usize) -> Vec<Value> {
    let request = |tools: &[(&str, Tool)]| {
        let mut toolbox = Toolbox::new(options.clone());
        for server in tools.chunk_by(|a, b| a.0 == b.0) {
            let errors = toolbox.add(server[0].0, server.iter().map(|(_, tool)| for_model(tool)));
            assert!(errors.is_empty(), "{errors:?}");
        }
        json!({"tools": toolbox.offer(&Selection::new()).unwrap().definitions().unwrap()})
    };
    tools.chunks(size).map(request).collect()
}

fn write_requests_of(set: &str, tools: &[(&str, Tool)], apis: &[(&str, Api)]) {
    for &(name, api) in apis {
        let (plain, strict) = (Options::new().with_api(api), Options::new().with_api(api).with_strict(true));
        save(&format!("{set}-plain-{name}"), requests(tools, &plain, 128));
        if api != Api::Gemini {
            // Claude's budget would leave most tools of a larger request plain.
            save(&format!("{set}-strict-{name}"), requests(tools, &strict, 1));
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn write_requests() {
    let servers = servers();
    let corpus =
        servers.iter().flat_map(|(server, tools)| tools.iter().map(|tool| (server.as_str(), tool.clone())));
    let corpus = Vec::from_iter(corpus);
    write_requests_of("corpus", &corpus, &APIS);
    for (name, api) in APIS {
        let options = Options::new().with_api(api).with_strict(true);
        save(&format!("together-{name}"), requests(&corpus, &options, corpus.len()));
    }

    let (mut runner, strategies) = (seeded(0), [schema().boxed(), malformed_schema().boxed()]);
    let generated = (0..env::var("GENERATED").map_or(200, |count| count.parse().unwrap())).map(|n: usize| {
        let schema = sample(&strategies[n % 2], &mut runner);
        ("", tool(if n % 4 < 2 { schema } else { with_odd_keys(schema) }).with_name(format!("{n}")))
    });
    write_requests_of("generated", &Vec::from_iter(generated), &APIS[2..]);
}

#[test]
#[ignore = "is judged by an outside checker"]
fn write_conversations() {
    for (name, api) in APIS {
        let mut messages = match api {
            Api::Anthropic => crate::anthropic::streamed().messages().to_vec(),
            Api::Gemini => crate::gemini::streamed().messages().to_vec(),
            _ => Vec::new(),
        };
        let mut outputs = Outputs::new(api);
        for outcome in
            [media(), media().map(|result| result.with_is_error(true)), result(json!({"content": []}))]
        {
            outputs.push(&ToolCall::new("c", "f", "{}"), &outcome);
        }
        messages.extend(outputs.finish());
        save(&format!("conversation-{name}"), vec![json!({"messages": messages})]);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn write_functions() {
    write("corpus", &servers(), &Options::new());
    write("azure", &servers(), &Options::azure());
    let (mut runner, strategies) = (seeded(0), [schema().boxed(), malformed_schema().boxed()]);
    let tools = (0..4000).map(|n| tool(sample(&strategies[n % 2], &mut runner)).with_name(format!("t{n}")));
    let generated = [(String::new(), tools.collect())];
    write("generated", &generated, &Options::new());
    write("gemini", &generated, &Options::gemini());
}

#[test]
#[ignore = "needs the corpus"]
fn valid_arguments_of_real_tools_survive_strict_mode() {
    let (mut tools, mut arguments) = (0, 0);
    for (server, tool) in
        servers().iter().flat_map(|(server, tools)| tools.iter().map(move |tool| (server, tool)))
    {
        let function = Function::new(tool, &Options::new().with_strict(true)).unwrap();
        assert!(function.is_strict(), "{server} {}: {:?}", tool.name(), function.changes());
        let checked = check_valid_arguments(&value(tool.input_schema()), &function, 50, 0);
        assert!(checked >= 20, "{server} {}: only {checked} valid arguments", tool.name());
        (tools, arguments) = (tools + 1, arguments + checked);
    }
    println!("{tools} tools, {arguments} sets of arguments came back exactly");
}

#[test]
#[ignore = "needs the corpus"]
fn valid_arguments_of_real_tools_survive_claude_and_gemini() {
    let tools = Vec::from_iter(servers().into_iter().flat_map(|(_, tools)| tools));
    for (api, strict) in [(Api::Anthropic, false), (Api::Anthropic, true), (Api::Gemini, false)] {
        let check = |tool: &Tool| {
            let function = Function::new(tool, &Options::new().with_api(api).with_strict(strict)).unwrap();
            let checked = check_valid_arguments(&value(tool.input_schema()), &function, 10, 0);
            assert!(checked >= 4, "{}: only {checked} valid arguments", tool.name());
            checked
        };
        let arguments: usize = tools.iter().map(check).sum();
        println!(
            "{api:?}, strict {strict}: {} tools, {arguments} sets of arguments came back exactly",
            tools.len()
        );
    }
}
