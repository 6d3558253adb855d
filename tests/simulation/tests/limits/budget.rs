//! One budget bounds the bodies that a server holds, however many clients send them.

use std::task::Poll;
use std::time::Duration;

use mcp_proto::model::Tool;
use mcp_proto::server::service::{
    HttpExchange, HttpStep, Peer, Service, StreamInput, StreamOutput, StreamStep,
};
use mcp_proto::server::{Limits, Router, ServerOptions};
use mcp_proto::{Bytes, Instant};
use mcp_simulation::workloads::{advance, exchange, service, task};
use proptest::prelude::*;

use crate::memory::seeded;

const MESSAGE_SIZE: usize = 256 << 10;
const BUDGET: usize = 4 * MESSAGE_SIZE;
/// What a sender may cost outside the budget: the uncounted start of its body, one piece, and its own state.
const UNCOUNTED: usize = 48 << 10;
const HEADERS: [(&str, &str); 3] =
    [("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/call"), ("mcp-name", "quick")];

enum Transport {
    Http(HttpExchange),
    Stream(StreamInput, StreamOutput),
}

/// A client that sends its request in pieces, as fast as the server asks for them.
struct Sender<'a> {
    transport: Transport,
    rest: &'a [u8],
    piece: usize,
}

fn server() -> Service {
    let limits = Limits::new().with_message_size(MESSAGE_SIZE).with_body_budget(BUDGET);
    let router = Router::new().tool_with(Tool::new("quick"), |(), _| Ok("done"));
    service(router, ServerOptions::new().with_limits(limits))
}

fn request(padding: usize) -> String {
    let meta = r#"{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;
    let params = format!(r#"{{"name":"quick","padding":"{}","_meta":{meta}}}"#, "x".repeat(padding));
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#) + "\n"
}

impl<'a> Sender<'a> {
    fn new(service: &Service, over_http: bool, request: &'a str, piece: usize) -> Self {
        let transport = if over_http {
            Transport::Http(exchange(service, Instant::ZERO, "POST", &HEADERS))
        } else {
            let (input, output) = service.stream(Instant::ZERO, Peer::local()).unwrap();
            Transport::Stream(input, output)
        };
        Self { transport, rest: request.as_bytes(), piece }
    }

    /// Takes one step, and gives the reply once there is one.
    fn step(&mut self, now: Instant) -> Option<String> {
        let mut next = || {
            let piece = self.rest.split_off(..self.piece.min(self.rest.len())).unwrap();
            Some(Bytes::copy_from_slice(piece)).filter(|piece| !piece.is_empty())
        };
        let reply = match &mut self.transport {
            Transport::Http(exchange) => match exchange.poll(now, &mut task()) {
                Poll::Ready(HttpStep::Respond(response)) => response.into_parts().1,
                step => {
                    match step {
                        Poll::Ready(HttpStep::ReadBody) => match next() {
                            Some(piece) => exchange.handle_body(now, piece),
                            None => exchange.handle_body_end(now),
                        },
                        Poll::Ready(HttpStep::Run(mut job)) => assert!(!advance(&mut job)),
                        other => assert!(other.is_pending()),
                    }
                    return None;
                }
            },
            Transport::Stream(input, output) => {
                match input.poll(now, &mut task()) {
                    Poll::Ready(StreamStep::Read) => input.handle_input(next().unwrap_or_default()),
                    Poll::Ready(StreamStep::Run(mut job)) => assert!(!advance(&mut job)),
                    other => assert!(other.is_pending()),
                }
                let Poll::Ready(reply) = output.poll_transmit(&mut task()) else { return None };
                reply.unwrap()
            }
        };
        Some(String::from_utf8(reply.into()).unwrap())
    }

    /// `None` if the server keeps it waiting.
    fn finish(&mut self, now: Instant) -> Option<String> {
        (0..1000).find_map(|_| self.step(now))
    }
}

/// Each case reads about ten megabytes, so a plain `cargo test` draws only the first quarter.
fn cases() -> u32 {
    if std::env::var_os("MCP_ALL_CASES").is_some() { 16 } else { 4 }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: cases(), ..seeded() })]

    #[test]
    fn many_large_requests_all_finish_within_the_budget(
        plans in prop::collection::vec((any::<bool>(), 128 << 10..MESSAGE_SIZE - 300, 2_usize << 10..8 << 10), 48..64),
    ) {
        let (service, requests): (_, Vec<_>) = (server(), plans.iter().map(|plan| request(plan.1)).collect());
        let peak = allocation_counter::measure(|| {
            let start = |(plan, request): (&(bool, usize, usize), _)| Sender::new(&service, plan.0, request, plan.2);
            let mut senders: Vec<_> = plans.iter().zip(requests.iter().map(String::as_str)).map(start).collect();
            // The clock stands still, so senders that waited for each other would never finish.
            for _ in 0..100_000 {
                senders.retain_mut(|sender| {
                    sender.step(Instant::ZERO).inspect(|reply| assert!(reply.contains("done"), "{reply}")).is_none()
                });
            }
            assert_eq!(senders.len(), 0);
        });
        // A buffer that grows by doubling may take twice what it holds.
        let bound = 2 * BUDGET + plans.len() * UNCOUNTED;
        assert!(requests.iter().map(String::len).sum::<usize>() > bound);
        assert!(peak.bytes_max as usize <= bound, "it held {} bytes, and may hold {bound}", peak.bytes_max);
    }
}

#[test]
fn past_the_budget_a_large_request_waits_and_is_then_refused_but_a_small_one_passes() {
    for over_http in [true, false] {
        let (service, large, small) = (server(), request(MESSAGE_SIZE - 300), request(0));
        let mut stalled: Vec<_> = (0..4).map(|_| Sender::new(&service, true, &large, 250 << 10)).collect();
        for sender in &mut stalled {
            assert_eq!([sender.step(Instant::ZERO), sender.step(Instant::ZERO)], [None, None]);
        }
        let mut waiting = Sender::new(&service, over_http, &large, 8 << 10);
        assert_eq!(waiting.finish(Instant::ZERO), None);
        assert!(
            Sender::new(&service, over_http, &small, 100).finish(Instant::ZERO).unwrap().contains("done")
        );
        let refusal = waiting.finish(Instant::ZERO + Duration::from_secs(30)).unwrap();
        assert!(refusal.contains("body budget of 1048576 bytes"), "{refusal}");

        drop(stalled);
        assert!(
            Sender::new(&service, over_http, &large, 8 << 10).finish(Instant::ZERO).unwrap().contains("done")
        );
    }
}
