//! Calls behave alike on HTTP, on a process and on a socket.

use std::net::{TcpListener, TcpStream};

use driver::model::{Notification, Root, SamplingResult};
use mcp_tests::scripted::serve_lines;

use super::*;

fn on_each_transport(builder: &ClientBuilder) -> [Client; 3] {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (peer, _) = listener.accept().unwrap();
    std::thread::spawn(move || serve_lines(peer.try_clone().unwrap(), peer));
    [
        wait(builder.clone().connect(Web::start().url("/mcp"))),
        wait(builder.clone().connect(command())),
        over_socket(builder.clone(), socket),
    ]
    .map(Result::unwrap)
}

#[test]
fn tools_are_listed_and_called() {
    let large = "é\n\"".repeat(300_000);
    for client in on_each_transport(&Client::builder()) {
        assert_eq!(client.server().unwrap().implementation().name(), "scripted");
        assert_eq!(wait(client.list_tools()).unwrap().len(), 2);
        assert!(call(&client, "echo", json!({ "text": large })) == large);
        assert_eq!(
            wait(client.list_prompts()).unwrap_err().rpc().unwrap().code(),
            ErrorCode::METHOD_NOT_FOUND
        );
        wait(client.close());
        assert_eq!(wait(client.list_tools()).unwrap_err().kind(), ErrorKind::Closed);
    }
}

#[test]
fn calls_run_side_by_side() {
    for client in on_each_transport(&Client::builder()) {
        // The server answers none until all twenty have come.
        let start = |text| {
            client.clone().start(Request::call_tool("meet", json!({ "count": 20, "text": text }))).unwrap()
        };
        for (number, call) in (0..20).map(start).collect::<Vec<_>>().into_iter().enumerate() {
            assert_eq!(finish(call).unwrap().text(), number.to_string());
        }
    }
}

#[test]
fn a_timeout_a_cancel_and_a_drop_each_reach_the_server() {
    let endings: [fn(&Client); 3] = [
        |client| {
            let request =
                Request::call_tool("hang", ()).with_progress().with_timeout(Duration::from_millis(500));
            assert_eq!(wait(client.send(request)).unwrap_err().kind(), ErrorKind::Timeout);
        },
        |client| {
            let hanging = hang(client);
            let canceller = hanging.canceller();
            std::thread::spawn(move || canceller.cancel());
            assert_eq!(finish(hanging).unwrap_err().kind(), ErrorKind::Cancelled);
        },
        |client| drop(hang(client)),
    ];
    for end in endings {
        for client in on_each_transport(&Client::builder()) {
            end(&client);
            assert!(call(&client, "cancellations", json!({})).contains("requestId"));
        }
    }
}

/// A call that has been sent, as a later one was answered.
fn hang(client: &Client) -> Call<model::CallToolResult> {
    let hanging = client.start(Request::call_tool("hang", ())).unwrap();
    wait(client.send(Request::ping())).unwrap();
    hanging
}

#[test]
fn cancelling_hangs_up_on_the_exchange() {
    let web = Web::start();
    let client = connect(web.url("/mcp"));
    let hanging = client.start(Request::call_tool("hang", ())).unwrap();
    web.wait_for(1, "tools/call");
    drop(hanging);
    web.wait_for(1, "HANGUP");
}

#[test]
fn progress_and_notifications_arrive_in_order() {
    for client in on_each_transport(&Client::builder()) {
        let mut news = client.notifications();
        let mut reporting = client.start(Request::call_tool("report", ()).with_progress()).unwrap();
        let steps: Vec<f64> =
            std::iter::from_fn(|| wait(reporting.progress())).map(|report| report.progress()).collect();
        assert_eq!((steps, &*finish(reporting).unwrap().text()), (vec![1.0, 2.0, 3.0], "reported"));
        drop(client);
        assert!(
            matches!(wait(news.next()), Some(Notification::Log(log)) if log.data().as_text() == "\"nearly there\"")
        );
        assert_eq!(wait(news.next()), None);
    }
}

#[test]
fn handlers_answer_the_server_and_may_panic() {
    let builder = Client::builder()
        .on_elicitation(|form, _| answer(Ok(form.accept(Object::new().with("said", form.message())))))
        .on_sampling(|request, _| {
            answer(Ok(SamplingResult::new("model", [request.max_tokens().unwrap().to_string()])))
        })
        .on_roots(|_| answer(Ok(vec![Root::new("file:///work")])))
        .on_request("x/double", |params, _| {
            answer(Ok(Object::new().with("n", params.get("n").unwrap().decode::<u32>().unwrap() * 2)))
        })
        .on_request("x/panic", |params, _| answer(Ok(params.get("missing").unwrap().to_object().unwrap())));
    for client in on_each_transport(&builder) {
        for (method, params, expected) in [
            (
                "elicitation/create",
                json!({ "message": "hi", "requestedSchema": {} }),
                r#""content":{"said":"hi"}"#,
            ),
            ("sampling/createMessage", json!({ "messages": [], "maxTokens": 7 }), r#""text":"7""#),
            ("roots/list", json!({}), "file:///work"),
            ("x/double", json!({ "n": 21 }), r#"{"n":42}"#),
            ("x/panic", json!({}), "handler panicked"),
            ("x/unknown", json!({}), "-32601"),
        ] {
            let response = call(&client, "ask", json!({ "method": method, "params": params }));
            assert!(response.contains(expected), "{response}");
        }
    }
}

#[test]
fn a_handler_knows_who_asks_and_whether_it_is_still_wanted() {
    let (keep, kept) = std::sync::mpsc::channel();
    let builder = Client::builder().on_request("x/who", move |_, context| {
        let server = context.server().unwrap();
        let who = [context.entry_name().unwrap(), server.implementation().name()].join(" ");
        let said = Object::new().with("who", who).with("withdrawn", context.is_withdrawn());
        keep.send(context).unwrap();
        answer(Ok(said))
    });
    let entry = driver::config::ServerConfig::new("mine", Web::start().url("/mcp"));
    let client = wait(builder.connect_server(&entry)).unwrap();
    let response = call(&client, "ask", json!({ "method": "x/who", "params": {} }));
    assert!(
        response.contains(r#""who":"mine scripted""#) && response.contains(r#""withdrawn":false"#),
        "{response}"
    );
    assert!(kept.recv().unwrap().is_withdrawn());
}
