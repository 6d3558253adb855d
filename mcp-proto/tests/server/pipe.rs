//! A router on a byte stream: back-pressure and the end of input.

use std::task::Poll;

use mcp_proto::server::service::*;
use mcp_proto::server::*;
use serde_json::Value;

use crate::harness::*;

struct Stream {
    server: Harness,
    pipe: StreamInput,
    output: StreamOutput,
    has_ended: bool,
}

impl Stream {
    fn new(limits: Limits, messages: &[Value]) -> Self {
        let server = Harness::new(limited(limits));
        let (mut pipe, output) = server.service.stream(server.now, Peer::local()).unwrap();
        pipe.handle_input(messages.iter().map(|message| format!("{message}\n")).collect::<String>());
        Self { server, pipe, output, has_ended: false }
    }

    /// Whether the pipe has taken all its input.
    fn feed(&mut self) -> bool {
        loop {
            self.server.run_jobs();
            match self.pipe.poll(self.server.now, &mut task()) {
                Poll::Ready(StreamStep::Run(job)) => self.server.jobs.push(job),
                duty => return duty.is_ready(),
            }
        }
    }

    fn read(&mut self) -> Vec<Value> {
        let mut text = Vec::new();
        while !self.has_ended
            && let Poll::Ready(lines) = self.output.poll_transmit(&mut task())
        {
            self.has_ended = lines.is_none();
            text.extend(lines.into_iter().flatten());
        }
        String::from_utf8(text).unwrap().lines().map(|line| line.parse().unwrap()).collect()
    }
}

#[test]
fn reading_stops_while_the_client_does_not_read_and_nothing_is_lost() {
    let mut stream = Stream::new(Limits::new().with_backlog(1000), &vec![with_meta(call("echo")); 100]);
    let mut replies = 0;
    while !stream.feed() {
        let burst = stream.read().len();
        assert!((1..10).contains(&burst));
        replies += burst;
    }
    assert_eq!(replies + stream.read().len(), 100);
}

#[test]
fn a_burst_waits_for_a_free_call_but_cannot_shut_out_a_cancellation() {
    let mut stream =
        Stream::new(Limits::new().with_calls(1), &[with_meta(call("gate")), with_meta(call("echo"))]);
    assert!(!stream.feed());
    stream.server.open_gate();
    assert!(stream.feed());
    assert_eq!(text_of(stream.read().last().unwrap()), "hi");

    let messages = [with_meta(call("never")), with_meta(call("echo")), cancel(1), with_meta(call("echo"))];
    let mut stream = Stream::new(Limits::new().with_calls(1), &messages);
    assert!(!stream.feed());
    stream.server.advance(seconds(1));
    while !stream.feed() {}
    let replies = stream.read();
    assert_eq!((&replies[0]["error"]["code"], text_of(&replies[1])), (&(-32603).into(), "hi"));
}

#[test]
fn at_the_end_of_input_calls_get_five_seconds_and_questions_fail() {
    let mut stream = Stream::new(Limits::new(), &[initialize(SESSIONS), call("never"), call("both")]);
    // The last line needs no line feed.
    stream.pipe.handle_input(call("gate").to_string());
    stream.pipe.handle_input_end();
    assert!(stream.feed());
    assert!(text_of(stream.read().last().unwrap()).contains("left without"));
    stream.server.advance(seconds(4));
    stream.server.open_gate();
    assert!(text_of(stream.read().last().unwrap()) == "1" && !stream.has_ended);
    stream.server.advance(seconds(1));
    assert!(stream.read()[0]["error"]["message"].as_str().unwrap().contains("did not finish in time"));
    assert!(stream.has_ended && stream.server.service.is_idle());
}

#[test]
fn dropping_the_output_cancels_the_calls() {
    let mut stream = Stream::new(Limits::new(), &[with_meta(call("never"))]);
    stream.feed();
    drop(stream.output);
    stream.server.run_jobs();
    assert!(stream.server.service.is_idle());
    assert!(matches!(stream.pipe.poll(stream.server.now, &mut task()), Poll::Ready(StreamStep::Done)));
}

#[test]
fn whole_messages_go_in_and_come_out_one_by_one() {
    let mut stream = Stream::new(Limits::new(), &[]);
    for tool in ["whoami", "log"] {
        stream.pipe.handle_message(format!("{:#}", with_meta(call(tool))));
        assert!(stream.feed());
    }
    assert_eq!(stream.pipe.deadline(), None);
    let mut next = || match stream.output.poll_message(&mut task()) {
        Poll::Ready(Some(message)) => Some(serde_json::from_slice::<Value>(&message).unwrap()),
        _ => None,
    };
    assert_eq!(text_of(&next().unwrap()), "nobody");
    assert!(next().unwrap()["result"].is_object() && next().is_none());
}

#[test]
fn the_time_for_calls_after_the_end_of_input_can_be_set() {
    let mut stream = Stream::new(Limits::new().with_exit_timeout(seconds(1)), &[with_meta(call("never"))]);
    stream.pipe.handle_input_end();
    assert!(stream.feed() && stream.read().is_empty());
    stream.server.advance(seconds(1));
    assert!(stream.read()[0]["error"].is_object() && stream.has_ended);
}
