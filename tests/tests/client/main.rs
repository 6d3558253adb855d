//! One suite for the clients of both drivers, over real sockets and processes.
//!
//! The suite is written once. It passes to `wait` whatever only the tokio driver would await.

#![allow(clippy::duplicate_mod, clippy::unit_arg)]

mod peers;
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
    fn a_socket_that_does_not_block_is_neither_spun_on_nor_given_up() {
        use std::io::Read;
        use std::sync::Arc;
        use std::sync::atomic::{AtomicU64, Ordering};

        struct Counted(TcpStream, Arc<AtomicU64>);
        impl Read for Counted {
            fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.0.read(buffer).inspect_err(|_| _ = self.1.fetch_add(1, Ordering::Relaxed))
            }
        }

        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (near, (far, _)) =
            (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap());
        std::thread::spawn(move || mcp_tests::scripted::serve_lines(far.try_clone().unwrap(), far));
        near.set_nonblocking(true).unwrap();
        let (empty_reads, start) = (Arc::new(AtomicU64::new(0)), std::time::Instant::now());
        let client =
            Client::connect_stream(Counted(near.try_clone().unwrap(), empty_reads.clone()), near).unwrap();
        // More than the socket's buffers take at once.
        let text = "x".repeat(12 << 20);
        assert!(client.call_tool("echo", driver::json!({ "text": text })).unwrap().text() == text);
        assert!(u128::from(empty_reads.load(Ordering::Relaxed)) <= start.elapsed().as_millis());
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
        let web = mcp_tests::scripted::Web::start();
        // A runtime drops its tasks in a different order each time.
        for _ in 0..30 {
            let runtime = Runtime::new().unwrap();
            let client = runtime.block_on(Client::connect(web.url("/mcp"))).unwrap();
            let call = client.start(driver::Request::call_tool("hang", ())).unwrap();
            drop(runtime);
            assert_eq!(wait(call).unwrap_err().kind(), driver::ErrorKind::Closed);
        }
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
    fn an_idle_client_lets_go_of_a_connection_that_the_server_closed() {
        use std::io::{BufRead, Read, Write};
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let client = within(|| Client::builder().build(url)).unwrap();
        let connecting = client.start(driver::Request::connect()).unwrap();
        let (mut socket, _) = listener.accept().unwrap();
        std::io::BufReader::new(&socket).skip_until(b'}').unwrap();
        let reply =
            r#"{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"],"capabilities":{}}}"#;
        let head =
            format!("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}", reply.len());
        socket.write_all(format!("{head}\r\n\r\n{reply}").as_bytes()).unwrap();
        wait(connecting).unwrap();

        socket.shutdown(std::net::Shutdown::Write).unwrap();
        // Well short of the age at which an idle connection goes anyway.
        socket.set_read_timeout(Some(mcp_driver::http::IDLE_TIMEOUT / 2)).unwrap();
        socket.read_to_end(&mut Vec::new()).expect("the client holds on to it");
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
