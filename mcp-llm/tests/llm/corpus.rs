//! Checks on the tools of real servers, which `tests/openai/run` starts. They also write the functions to files
//! for an outside checker.

use std::path::PathBuf;
use std::{env, fs};

use mcp_llm::{Api, Function, Options, Toolbox};
use mcp_proto::model::{ListToolsResult, Tool};
use proptest::strategy::Strategy;

use crate::generate::{malformed_schema, sample, schema};
use crate::round_trip::{check_valid_arguments, seeded};
use crate::support::*;

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: start tests/openai/run")).into()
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
