//! What `mcp-driver` offers to plug-ins and to programs without a driver.

use std::io;
use std::sync::mpsc;

use mcp_driver::http::rustls_0_23::TlsPeer;
use mcp_driver::http::{ExchangeEnd, HttpClient, HttpRequest, ResponseSink};
use mcp_driver::{Client, Delivery, ErrorKind, Request, SessionConfig, errors};
use mcp_tests::scripted::{PATIENCE, Web};
use mcp_transport_blocking::plug_ins::{ThreadRuntime, UreqClient, block_on};

/// Hands each exchange to the test.
#[derive(Clone)]
struct ByHand(mpsc::Sender<ResponseSink>);

impl HttpClient for ByHand {
    fn start(&self, _: HttpRequest, response: ResponseSink) {
        let _the_test_may_be_over = self.0.send(response);
    }
}

fn client() -> (Client, mpsc::Receiver<ResponseSink>) {
    let (start, started) = mpsc::channel();
    let builder = Client::builder().http_client(ByHand(start));
    (builder.build(ThreadRuntime::new(), "http://server.test").unwrap(), started)
}

#[test]
fn a_sink_tells_when_its_exchange_is_no_longer_wanted() {
    let (client, started) = client();
    let _connecting = client.start(Request::connect()).unwrap();
    let response = started.recv_timeout(PATIENCE).unwrap();
    assert!(!response.is_aborted());
    block_on(client.close());
    assert!(response.is_aborted());
}

#[test]
fn a_request_that_cannot_be_written_fails_its_call_unsent() {
    let (client, started) = client();
    std::thread::spawn(|| {
        for response in started {
            response.end(ExchangeEnd::NotSent(errors::request("a header is too long")));
        }
    });
    let error = block_on(client.call_tool("any", ())).unwrap_err();
    assert_eq!((error.kind(), error.delivery()), (ErrorKind::Invalid, Delivery::NotSent));
}

#[test]
fn an_error_of_rustls_is_known_inside_another() {
    assert!(TlsPeer::is_from_tls(&io::Error::other(rustls::Error::DecryptError)));
    assert!(!TlsPeer::is_from_tls(&io::Error::other("the line is down")));
}

#[test]
fn a_tool_call_session_needs_no_driver() {
    let (web, builder) = (Web::start(), Client::builder().http_client(UreqClient::new()));
    let session =
        builder.tool_session(ThreadRuntime::new(), &SessionConfig::new(web.url("/mcp"), "streamable-http"));
    assert_eq!(block_on(session.get_tools(PATIENCE)).unwrap().len(), 2);
    block_on(session.close(PATIENCE));
    assert_eq!(block_on(session.get_tools(PATIENCE)).unwrap_err().kind(), ErrorKind::Closed);
}
