//! What a server can make a client hold.

use std::time::Duration;

use mcp_proto::client::{
    Client, Command, Config, Endpoint, Event, HttpAction, Limits, ProcessAction, Request,
};
use mcp_proto::model::{Capabilities, Version};
use mcp_proto::{Bytes, Error, ErrorKind, Instant, Object};

use crate::{MIB, capped, nested};

const NOW: Instant = Instant::ZERO;

/// A client on a stream, whose server is the test.
struct Scene {
    client: Client,
    last_id: usize,
}

impl Scene {
    fn new(version: Version, limits: Limits) -> Self {
        let config = Config::new().with_capabilities(Capabilities::default().with_roots(Object::new()));
        let client = Client::over_stream(config.with_limits(limits).with_protocol_version(version.clone()));
        let mut scene = Self { client, last_id: 0 };
        scene.client.call(NOW, Request::connect()).unwrap();
        scene.reply(&format!(r#"{{"supportedVersions":["{version}"],"protocolVersion":"{version}"}}"#));
        scene.outcome().unwrap().unwrap();
        scene
    }

    fn calling<T>(request: Request<T>) -> Self {
        let mut scene = Self::new(Version::V2026_07_28, Limits::new());
        scene.client.call(NOW, request).unwrap();
        scene
    }

    fn say(&mut self, line: &str) {
        self.client.handle_input(NOW, format!("{line}\n"));
    }

    /// Takes the next request, and gives the start of its reply.
    fn opening(&mut self) -> String {
        while self.client.poll_message().is_some() {}
        self.last_id += 1;
        format!(r#"{{"jsonrpc":"2.0","id":{},"result":"#, self.last_id)
    }

    fn reply(&mut self, result: &str) {
        let opening = self.opening();
        self.say(&format!("{opening}{result}}}"));
    }

    fn events(&mut self) -> impl Iterator<Item = Event> {
        std::iter::from_fn(|| self.client.poll_event())
    }

    fn outcome(&mut self) -> Option<Result<Object, Error>> {
        self.events()
            .find_map(|event| if let Event::Finished(_, result) = event { Some(result) } else { None })
    }
}

#[track_caller]
fn assert_names(error: &Error, limit: &str) {
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains(limit), "{error:?}");
}

#[test]
fn message_size() {
    capped(3 * MIB, || {
        let mut scene = Scene::new(Version::V2026_07_28, Limits::new().with_message_size(MIB));
        let piece = Bytes::from(vec![b'x'; 1024]);
        for size in [MIB, MIB + 1, 32 * MIB, 100] {
            scene.client.call(NOW, Request::call_tool("t", ())).unwrap();
            let opening = scene.opening() + r#"{"a":""#;
            let text = size - opening.len() - 3;
            scene.client.handle_input(NOW, opening);
            (0..text)
                .step_by(1024)
                .for_each(|at| scene.client.handle_input(NOW, piece.slice(..1024.min(text - at))));
            scene.say(r#""}}"#);
            match scene.outcome().unwrap() {
                Ok(_) => assert!(size <= MIB),
                Err(error) if size > MIB => assert_names(&error, "1048576 bytes"),
                Err(error) => panic!("{error}"),
            }
        }
    });
}

#[test]
fn a_body_without_end_is_hung_up_on() {
    for (status, media_type, start) in
        [(200, "application/json", "{"), (200, "text/event-stream", "data: "), (500, "text/html", "<")]
    {
        capped(3 * MIB, move || {
            let config = Config::new().with_limits(Limits::new().with_message_size(MIB));
            let mut client = Client::over_http(config, &Endpoint::new("http://localhost/")).unwrap();
            client.call(NOW, Request::connect()).unwrap();
            let Some(HttpAction::Start(id, _)) = client.poll_http() else { panic!("no request") };
            client.handle_head(NOW, id, status, [("content-type", media_type.as_bytes())]);
            client.handle_body(NOW, id, start);
            (0..32 * 1024).for_each(|_| client.handle_body(NOW, id, &[b'x'; 1024][..]));
            assert!(matches!(client.poll_http(), Some(HttpAction::Abort(aborted)) if aborted == id));
        });
    }
}

#[test]
fn depth() {
    capped(8 * MIB, || {
        let outcome = |levels: usize| {
            let mut scene = Scene::calling(Request::call_tool("t", ()));
            scene.reply(&format!(r#"{{"a":{}}}"#, nested(levels - 2)));
            scene.outcome().unwrap()
        };
        outcome(128).unwrap();
        for levels in [129, 500_000] {
            assert_names(&outcome(levels).unwrap_err(), "128 levels");
        }
    });
}

#[test]
fn batch() {
    capped(8 * MIB, || {
        for (size, heard) in [(256, 256), (257, 0), (25_600, 0)] {
            let mut scene = Scene::new(Version::V2025_03_26, Limits::new());
            scene.say(&format!("[{}]", vec![r#"{"jsonrpc":"2.0","method":"n"}"#; size].join(",")));
            assert_eq!(scene.events().filter(|event| matches!(event, Event::Notification(_))).count(), heard);
        }
    });
}

#[test]
fn pages() {
    capped(MIB, || {
        let outcome = |pages: usize| {
            let mut scene = Scene::calling(Request::list_tools());
            (1..=pages).find_map(|page| {
                let cursor = if page < pages { format!(r#""{page}""#) } else { "null".into() };
                scene.reply(&format!(r#"{{"tools":[{{"name":"t{page}"}}],"nextCursor":{cursor}}}"#));
                scene.outcome()
            })
        };
        outcome(1000).unwrap().unwrap();
        assert_names(&outcome(usize::MAX).unwrap().unwrap_err(), "1000 pages");
    });
}

#[test]
fn input_rounds() {
    capped(MIB, || {
        let outcome = |rounds: usize| {
            let mut scene = Scene::calling(Request::call_tool("t", ()));
            for _ in 0..rounds {
                scene.reply(
                    r#"{"resultType":"input_required","inputRequests":{"k":{"method":"roots/list"}}}"#,
                );
                match scene.client.poll_event().unwrap() {
                    Event::InputRequested(input, _) => {
                        scene.client.answer(NOW, input, Ok(Object::new().into()))
                    }
                    Event::Finished(_, result) => return result,
                    other => panic!("{other:?}"),
                }
            }
            scene.reply("{}");
            scene.outcome().unwrap()
        };
        outcome(16).unwrap();
        assert_names(&outcome(usize::MAX).unwrap_err(), "16 input rounds");
    });
}

#[test]
fn inputs_and_answers_that_nobody_reads() {
    capped(3 * MIB, || {
        for (asked, open) in [(64, 64), (30_000, 64)] {
            let mut scene = Scene::new(Version::V2025_11_25, Limits::new());
            (0..asked)
                .for_each(|id| scene.say(&format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"roots/list"}}"#)));
            assert_eq!(
                scene.events().filter(|event| matches!(event, Event::InputRequested(..))).count(),
                open
            );
        }
    });
}

#[test]
fn calls() {
    capped(2 * MIB, || {
        let mut scene = Scene::new(Version::V2026_07_28, Limits::new());
        for number in 0..100_000 {
            match scene.client.call(NOW, Request::ping()) {
                Ok(_) => assert!(number < 1024),
                Err(error) if number >= 1024 => assert_names(&error, "1024 calls"),
                Err(error) => panic!("{error}"),
            }
        }
    });
}

#[test]
fn events() {
    capped(4 * MIB, || {
        for sent in [4096, 50_000] {
            let mut scene = Scene::calling(Request::call_tool("t", ()));
            (0..sent).for_each(|_| scene.say(r#"{"jsonrpc":"2.0","method":"n"}"#));
            scene.reply("{}");
            // The end of a call is never dropped.
            assert_eq!(scene.events().position(|event| matches!(event, Event::Finished(..))), Some(4096));
        }
    });
}

#[test]
fn restarts() {
    capped(MIB, || {
        let config = Config::new().with_protocol_version(Version::V2026_07_28);
        let mut client = Client::over_process(config, &Command::new("server"));
        let mut starts = |now| {
            client.call(now, Request::ping()).unwrap();
            let has_started = client.poll_process() == Some(ProcessAction::Start);
            client.handle_disconnect(now, Error::new(ErrorKind::Disconnected, "it crashed"));
            assert!(matches!(client.poll_event(), Some(Event::Finished(_, Err(_)))));
            has_started
        };
        assert_eq!((0..5000).filter(|_| starts(NOW)).count(), 1 + 5);
        assert!(starts(NOW + Duration::from_secs(60)));
    });
}
