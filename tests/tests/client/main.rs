//! One suite for the clients of both drivers, over real sockets and processes.
//!
//! The suite is written once. It passes to `wait` whatever only the tokio driver would await.

#![allow(clippy::duplicate_mod, clippy::unit_arg)]

mod private_ca;

#[path = ""]
mod blocking {
    use std::net::TcpStream;

    use driver::{Call, Client, ClientBuilder, Error, Object};
    use mcp_transport_blocking as driver;

    mod suite;

    fn wait<T>(done: T) -> T {
        done
    }

    fn within<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    fn answer<T>(value: T) -> T {
        value
    }

    fn finish<T: From<Object>>(call: Call<T>) -> Result<T, Error> {
        call.wait()
    }

    fn with_browser(
        builder: ClientBuilder,
        redirect: driver::auth::LoopbackRedirect,
        open: impl Fn(&str) + Send + Sync + 'static,
    ) -> ClientBuilder {
        builder.on_login(move |login| {
            open(login.url());
            redirect.wait(&login)
        })
    }

    fn over_socket(builder: ClientBuilder, socket: TcpStream) -> Result<Client, Error> {
        builder.connect_stream(socket.try_clone().unwrap(), socket)
    }

    #[test]
    fn waiting_for_news_tells_a_timeout_from_the_end() {
        let client = Client::connect(mcp_tests::scripted::Web::start().url("/mcp")).unwrap();
        let mut news = client.notifications();
        assert_eq!(news.next_within(Default::default()).unwrap_err().kind(), driver::ErrorKind::Timeout);
        client.close();
        assert_eq!(news.next_within(Default::default()).unwrap(), None);
    }
}

#[path = ""]
mod on_tokio {
    use std::future::ready as answer;
    use std::net::TcpStream;
    use std::sync::LazyLock;

    use driver::{Client, ClientBuilder, Error};
    use mcp_transport_tokio as driver;
    use tokio::runtime::Runtime;
    use wait as finish;

    mod suite;

    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

    fn wait<T>(future: impl Future<Output = T>) -> T {
        RUNTIME.block_on(future)
    }

    fn within<T>(work: impl FnOnce() -> T) -> T {
        wait(async { work() })
    }

    fn with_browser(
        builder: ClientBuilder,
        redirect: driver::auth::LoopbackRedirect,
        open: impl Fn(&str) + Send + Sync + 'static,
    ) -> ClientBuilder {
        builder.on_login(move |login| {
            open(login.url());
            let redirect = redirect.clone();
            async move { redirect.wait(&login).await }
        })
    }

    fn over_socket(builder: ClientBuilder, socket: TcpStream) -> Result<Client, Error> {
        socket.set_nonblocking(true).unwrap();
        let (reader, writer) = within(|| tokio::net::TcpStream::from_std(socket)).unwrap().into_split();
        wait(builder.connect_stream(reader, writer))
    }

    #[test]
    fn a_client_ends_with_its_runtime() {
        let runtime = Runtime::new().unwrap();
        let client =
            runtime.block_on(Client::connect(mcp_tests::scripted::Web::start().url("/mcp"))).unwrap();
        let call = client.start(driver::Request::call_tool("hang", ())).unwrap();
        drop(runtime);
        assert_eq!(wait(call).unwrap_err().kind(), driver::ErrorKind::Closed);
    }

    #[test]
    fn a_runtime_that_stood_still_writes_no_call_to_a_closed_connection() {
        use mcp_transport_blocking::server::{Router, Server};
        let serve = |address: &str| {
            Server::new("test", "1", Router::new().tool("hi", "", |(), _| Ok("hi"))).bind(address).unwrap()
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let first = serve("127.0.0.1:0");
        let client = runtime.block_on(Client::connect(first.url())).unwrap();
        runtime.block_on(client.call_tool("hi", ())).unwrap();
        let address = first.local_addr().to_string();
        drop(first);
        let _second = serve(&address);
        // The pool goes by the real clock.
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert_eq!(runtime.block_on(client.call_tool("hi", ())).unwrap().text(), "hi");
    }

    #[test]
    fn its_futures_can_be_spawned() {
        let url = mcp_tests::scripted::Web::start().url("/mcp");
        let task = RUNTIME.spawn(async move {
            let session = driver::ToolCallSession::new(&driver::SessionConfig::new(&url, "streamable-http"));
            let client = Client::connect(url).await.unwrap();
            let first =
                client.call_tool("echo", driver::json!({ "text": "a" })).await.unwrap().text().into_owned();
            let second = session.tool_call("echo", driver::json!({ "text": "b" }), None).await;
            session.close(None).await;
            first + &second
        });
        assert_eq!(wait(task).unwrap(), "ab");
    }
}
