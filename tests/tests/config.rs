//! Both drivers connect from config files.

use std::net::TcpListener;
use std::thread::sleep;
use std::time::Duration;

use mcp_proto::config::{ConfigFile, Entry, ServerConfig, Variable, Variables};
use mcp_proto::model::Tool;
use mcp_proto::{Error, ErrorKind, Json, json};
use mcp_transport_blocking::server::{Context, Listener, Router, Server};

struct World {
    file: ConfigFile,
    variables: Variables,
    /// Takes connections and never answers, until it is dropped.
    silent: TcpListener,
    _server: Listener,
}

fn world() -> World {
    let router = Router::new()
        .tool_with(Tool::new("key"), |_: Json, cx: Context| {
            Ok(cx.headers().get("x-key").unwrap_or("none").to_owned())
        })
        .tool_with(Tool::new("hang"), |_: Json, cx: Context| {
            (0..6000).take_while(|_| !cx.is_cancelled()).for_each(|_| sleep(Duration::from_millis(10)));
            Ok("late")
        });
    let server = Server::new("s", "1", router).bind("127.0.0.1:0").unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let headers = json!({"X-Key": "${KEY}"});
    let entries = json!([
        {"name": "silent", "url": format!("http://{}/mcp", silent.local_addr().unwrap())},
        {"name": "missing", "command": "/no/such/program"},
        {"name": "unset", "command": "${UNSET}"},
        {"name": "off", "command": "/no/such/program", "disabled": true},
        {"name": "stdio", "command": [env!("CARGO_BIN_EXE_conformance-server-blocking")]},
        {"name": "called sse", "type": "sse", "url": server.url(), "headers": headers},
        {"name": "is sse", "url": format!("http://{}/sse", server.local_addr()), "headers": headers},
        {"name": "hasty", "url": server.url(), "timeout": 0.05},
    ]);
    let file = ConfigFile::parse(json!({"mcpServers": entries}).to_string()).unwrap();
    let variables = Variables::new(|variable| (variable == Variable::Env("KEY")).then(|| "k".into()));
    World { file, variables, silent, _server: server }
}

fn state<C>((entry, outcome): &(Entry, Result<(ServerConfig, C), Error>)) -> (&str, Option<ErrorKind>) {
    (entry.name(), outcome.as_ref().err().map(Error::kind))
}

/// One test for both drivers, which differ only in `.await`.
macro_rules! check {
    ($driver:ident $(, $await:tt)?) => {{
        let World { file, variables, silent, _server } = world();
        let mut connections = $driver::Client::builder().connect_all(&file, &variables);
        let mut outcomes = Vec::new();
        for _ in 0..6 {
            outcomes.push(connections.next()$(.$await)?.unwrap());
        }
        outcomes.sort_by_key(|(entry, _)| entry.column());
        assert_eq!(
            Vec::from_iter(outcomes.iter().map(state)),
            [
                ("missing", Some(ErrorKind::Spawn)),
                ("unset", Some(ErrorKind::Invalid)),
                ("stdio", None),
                ("called sse", None),
                ("is sse", None),
                ("hasty", None),
            ]
        );

        // The first entry of the file is still waiting, while the others are in use.
        let client = |index: usize| &outcomes[index].1.as_ref().unwrap().1;
        assert!(!client(2).list_tools()$(.$await)?.unwrap().is_empty());
        assert_eq!(client(3).call_tool("key", ())$(.$await)?.unwrap().text(), "k");
        assert_eq!(client(4).call_tool("key", ())$(.$await)?.unwrap().text(), "k");
        let hasty = file.entry("hasty").unwrap().resolve(&variables).unwrap();
        let alone = $driver::Client::builder().connect_server(&hasty)$(.$await)?.unwrap();
        for client in [client(5), &alone] {
            let error = client.call_tool("hang", ())$(.$await)?.unwrap_err();
            assert!(error.kind() == ErrorKind::Timeout && error.to_string().contains("50"), "{error}");
        }

        drop(silent);
        assert!(matches!(state(&connections.next()$(.$await)?.unwrap()), ("silent", Some(_))));
        assert!(connections.next()$(.$await)?.is_none());
        client(2).close()$(.$await)?;
    }};
}

#[test]
fn a_dead_server_holds_up_no_other_on_threads() {
    check!(mcp_transport_blocking);
}

#[tokio::test]
async fn a_dead_server_holds_up_no_other_on_tokio() {
    check!(mcp_transport_tokio, await);
}
