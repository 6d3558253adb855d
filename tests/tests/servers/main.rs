//! One suite for the sets of servers and the tool layers of both drivers, over real sockets and processes.
//!
//! The suite is written once. It passes to `wait` whatever only the tokio driver would await.

#![allow(clippy::duplicate_mod, clippy::unit_arg)]

mod support;

#[path = ""]
mod blocking {
    use driver::servers::{Catalogue, Servers};
    use mcp_tests::scripted::PATIENCE;
    use mcp_transport_blocking as driver;

    mod suite;

    fn wait<T>(done: T) -> T {
        done
    }

    fn answer<T>(value: T) -> T {
        value
    }

    fn next_after(servers: &Servers, known: &Catalogue) -> Option<Catalogue> {
        servers.next_within(known, PATIENCE).ok().flatten()
    }
}

#[path = ""]
mod on_tokio {
    use std::future::ready as answer;
    use std::sync::LazyLock;

    use driver::agent::{Options, ToolCall, Tools};
    use driver::servers::{Catalogue, Servers, ServersConfig};
    use mcp_tests::scripted::{PATIENCE, Web};
    use mcp_transport_tokio as driver;
    use tokio::runtime::Runtime;

    mod suite;

    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

    fn wait<T>(future: impl Future<Output = T>) -> T {
        RUNTIME.block_on(future)
    }

    fn next_after(servers: &Servers, known: &Catalogue) -> Option<Catalogue> {
        wait(async { tokio::time::timeout(PATIENCE, servers.next_after(known)).await.ok().flatten() })
    }

    #[test]
    fn a_turn_can_be_spawned_and_a_set_ends_with_its_runtime() {
        let runtime = Runtime::new().unwrap();
        let server = driver::config::ServerConfig::new("web", Web::start().url("/mcp"));
        let task = runtime.spawn(async {
            let servers = driver::Client::builder().start_servers(ServersConfig::new().with_server(server));
            let mut tools = Tools::new(&servers.await.unwrap(), Options::new()).before_call(async |call| {
                tokio::task::yield_now().await;
                Ok(call.allow())
            });
            let turn = tools.turn().await.unwrap();
            (tools.run(&turn, &[ToolCall::new("1", "web__echo", r#"{"text": "hi"}"#)]).await, tools)
        });
        let (messages, mut tools) = runtime.block_on(task).unwrap();
        assert_eq!(messages[0].as_text(), r#"{"role":"tool","tool_call_id":"1","content":"hi"}"#);
        drop(runtime);
        assert_eq!(wait(tools.turn()).unwrap_err().kind(), driver::ErrorKind::Closed);
    }
}
