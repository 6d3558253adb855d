//! A server's process.

use mcp_proto::client::ProcessAction::{CloseInput, Kill, Start, Terminate};
use mcp_proto::client::{Command, Config, Limits, Request};
use mcp_proto::{Delivery, ErrorKind};

use crate::scene::*;

#[test]
fn lines_that_are_no_messages_are_skipped_and_surfaced() {
    let mut scene = Scene::process(Config::new()).in_session();
    let (call, request) = scene.call_tool();
    let log_line = format!(r#"{{"level":30,"id":{},"method":"GET"}}"#, request.message["id"]);
    for noise in [
        "╭─ banner ─╮".as_bytes(),
        b"\xFF\xFEl\0a\0t\0i\0n\xE9",
        b"[12:00] up",
        b"42",
        log_line.as_bytes(),
        b"  ",
    ] {
        scene.drive(|client, now| client.handle_input(now, [noise, b"\n"].concat()));
    }
    scene.line(request.result(text("hi")));
    assert_eq!((&*scene.text(call), scene.warnings().len()), ("hi", 5));
    assert!(scene.warnings()[0].contains("banner"));
    scene.expect_silence();
}

#[test]
fn what_noise_leaves_before_a_message_does_not_hide_it() {
    let mut scene = Scene::process(Config::new()).in_session();
    for noise in ["u\0p\0\r\0\n\0", "\x1b[32mready\n\x1b[0m\x1b[?25h"] {
        let (call, request) = scene.call_tool();
        scene.line(format!("{noise}{}", request.result(text("hi"))));
        assert_eq!(scene.text(call), "hi");
    }
}

#[test]
fn a_crash_fails_its_calls_with_the_last_words_and_the_next_call_restarts() {
    let mut scene = Scene::process(Config::new()).in_session();
    let (call, _) = scene.call_tool();
    scene.drive(|client, now| client.handle_stderr(now, &[b'x'; 100_000]));
    scene.drive(|client, now| client.handle_stderr(now, b"\nfatal: no token\n"));
    scene.drive(|client, now| client.handle_input(now, "{\"half a line"));
    scene.exit();
    let error = scene.failure(call, ErrorKind::Disconnected, "fatal: no token");
    assert!(error.delivery() == Delivery::MaybeRan && error.to_string().len() < 2200);
    assert_eq!(scene.duties, [Start]);

    let call = scene.call(Request::call_tool("greet", ()));
    scene.accept_initialize("");
    scene.answer("tools/call", text("back"));
    assert_eq!((&*scene.text(call), &scene.duties[..]), ("back", &[Start, Start][..]));
}

#[test]
fn restarts_are_limited_by_the_minute() {
    let mut scene = Scene::process(Config::new().with_limits(Limits::new().with_restarts(1))).in_session();
    scene.exit();
    scene.call(Request::connect());
    scene.accept_initialize("");
    scene.exit();
    let call = scene.call(Request::ping());
    scene.failure(call, ErrorKind::Limit, "1 restarts a minute is reached: it broke");
    scene.wait(ms(60_000));
    scene.call(Request::ping());
    assert_eq!(scene.duties, [Start; 3]);
}

#[test]
fn a_program_that_always_dies_is_tried_with_and_without_the_probe() {
    let mut scene = Scene::process(Config::new());
    let connect = scene.call(Request::connect());
    for _ in 0..2 {
        scene.line("usage: server FOLDER");
        scene.exit();
    }
    scene.failure(connect, ErrorKind::Disconnected, "usage: server FOLDER");
    assert_eq!(scene.duties, [Start; 2]);
}

#[test]
fn closing_escalates_until_the_process_is_gone() {
    let mut scene = Scene::process(Config::new()).in_session();
    scene.call_tool();
    scene.drive(|client, now| client.close(now, None));
    scene.expect("notifications/cancelled");
    for (pause, duty) in [(0, CloseInput), (2000, Terminate), (2000, Kill)] {
        scene.wait(ms(pause));
        assert!(scene.duties.last() == Some(&duty) && !scene.client.is_closed());
    }
    scene.exit();
    assert!(scene.client.is_closed() && scene.client.poll_timeout().is_none());
}

#[test]
fn a_process_that_never_answers_is_killed() {
    let mut scene = Scene::process(Config::new().with_connect_timeout(ms(3000)));
    let connect = scene.call(Request::connect());
    scene.drive(|client, now| client.handle_stderr(now, b"waiting for a licence key\n"));
    scene.wait(ms(3000));
    scene.failure(connect, ErrorKind::Timeout, "waiting for a licence key");
    assert_eq!(scene.duties, [Start, Kill]);
}

#[test]
fn the_environment_is_minimal_unless_asked_otherwise() {
    let command = Command::new("server");
    assert!(
        command.inherits("PATH")
            && command.inherits("SystemRoot")
            && !command.inherits("AWS_SECRET_ACCESS_KEY")
    );
    assert!(command.inherit_env().inherits("AWS_SECRET_ACCESS_KEY"));
}

#[test]
fn a_new_process_hears_nothing_that_was_meant_for_the_last() {
    let mut scene = Scene::process(Config::new().with_log_level("info".into())).in_session();
    scene.expect("logging/setLevel");
    scene.exit();
    scene.call(Request::connect());
    scene.expect("initialize");
}

#[test]
fn a_second_close_shortens_the_first_and_repeats_no_step() {
    let mut scene = Scene::process(Config::new()).in_session();
    scene.drive(|client, now| client.close(now, Some(ms(60_000))));
    scene.wait(ms(2000));
    scene.drive(|client, now| client.close(now, Some(ms(10))));
    scene.drive(|client, now| client.close(now, Some(ms(60_000))));
    scene.wait(ms(10));
    assert!(scene.client.is_closed());
    assert_eq!(scene.duties, [Start, CloseInput, Terminate, Kill]);
}

#[test]
fn a_flood_of_noise_gives_few_and_short_warnings() {
    let mut scene = Scene::process(Config::new()).in_session();
    let long = "forged\n".repeat(10_000);
    for _ in 0..500 {
        scene.line("noise");
    }
    assert_eq!(scene.warnings().len(), 33);
    assert!(scene.warnings()[32].contains("limit of 32 warnings"));

    scene.wait(ms(60_000));
    scene.line(error(mcp_proto::json!(null), -32603, &long));
    let [count, warning] = &scene.warnings()[33..] else { panic!("{:?}", scene.warnings()) };
    assert_eq!(count, "468 earlier warnings were dropped");
    assert!(warning.starts_with("forged forged") && warning.chars().count() == 1001);
}

#[test]
fn a_terminals_sequences_around_a_message_are_skipped() {
    let mut scene = Scene::process(Config::new()).in_session();
    for (before, after) in [
        ("\x1b]0;{title}\x07", ""),
        ("\x1b]7;file://box/home\x1b\\ \x1b]133;A\x07", "\x1b]133;B\x07\r"),
        ("\u{feff}Installing 50%\r\x1b[K", "\r"),
        ("\x1b[0m\n\x1b]0;title\u{9c}", ""),
        ("\x1bktitle\x1b\\\x1bP1$r\x1b\\", ""),
        ("\x1b(B\x1b[m\x1b=\x1b[2 q\x1b[200~", "\x1b[0m"),
    ] {
        let (call, request) = scene.call_tool();
        scene.line(format!("{before}{}{after}", request.result(text("hi"))));
        assert_eq!(scene.text(call), "hi");
    }
    assert_eq!(scene.warnings(), [""; 0]);
}

#[test]
fn replies_with_a_length_and_no_line_end_are_read_however_they_are_cut() {
    for size in [1, 2, 7, 50, 1000] {
        let mut scene = Scene::process(Config::new()).in_session();
        let heads = [
            "Content-Length: N\r\n\r\n",
            "content-length:N\nContent-Type: a/b\n\n",
            "Content-Length: N\r\n\r\n",
        ];
        let calls = heads.map(|head| {
            let (call, request) = scene.call_tool();
            let reply = request.result(text("é}")).to_string();
            (call, head.replace('N', &reply.len().to_string()) + &reply)
        });
        for piece in calls.iter().map(|it| &*it.1).collect::<String>().as_bytes().chunks(size) {
            scene.drive(|client, now| client.handle_input(now, piece.to_vec()));
        }
        assert_eq!(calls.map(|it| scene.text(it.0)), ["é}"; 3]);
        assert_eq!(scene.warnings(), [""; 0]);
    }
}

#[test]
fn a_wrong_length_harms_no_line() {
    let mut scene = Scene::process(Config::new()).in_session();
    for length in 0..120 {
        let (call, request) = scene.call_tool();
        scene.line(format!("Content-Length: {length}\r\n\r\n{}", request.result(text("hi"))));
        assert_eq!(scene.text(call), "hi");
    }
}

#[test]
fn a_timeout_names_framing_that_is_wrong() {
    for (output, words) in [
        ("{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\0", "no line end"),
        ("data: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n\n", "alone on one line"),
        (r#"{"jsonrpc":"2.0","id":1,"result":{}}"#, "no line end"),
        ("{\n  \"id\": 1\n}\n", "alone on one line"),
    ] {
        let mut scene = Scene::process(Config::new());
        let calls = [scene.call(Request::connect()), scene.call(Request::ping().with_timeout(ms(1000)))];
        scene.drive(|client, now| client.handle_input(now, output));
        scene.wait(ms(120_000));
        for call in calls {
            scene.failure(call, ErrorKind::Timeout, words);
        }
    }
}

#[test]
fn a_process_inherits_the_machines_proxies_and_roots_but_no_other_variable() {
    let command = Command::new("npx");
    for name in ["https_proxy", "HTTP_PROXY", "ALL_PROXY", "no_proxy", "REQUESTS_CA_BUNDLE"] {
        assert!(command.inherits(name), "{name}");
    }
    assert!(!command.inherits("BILLING_TOKEN") && !command.inherits("PROXY_API_KEY"));
}

#[test]
fn a_framed_message_that_is_bad_or_too_large_harms_no_later_one() {
    let limits = Limits::new().with_message_size(300);
    let framed = |body: &str| format!("Content-Length: {}\r\nX-Id: 1\r\n\r\n{body}", body.chars().count());
    for size in [1, 64, 10_000] {
        let mut scene = Scene::process(Config::new().with_limits(limits.clone())).in_session();
        let large = notification("x", mcp_proto::json!({ "a": "\\\"}".repeat(200) })).to_string();
        for bad in [r#"{"jsonrpc":"2.0","method":"x","params":{"a":NaN}}"#, &large, "{'cut': \"off\n"] {
            let (call, request) = scene.call_tool();
            let output = framed(bad) + &framed(&format!("{:#}", request.result(text("größer"))));
            for piece in output.as_bytes().chunks(size) {
                scene.drive(|client, now| client.handle_input(now, piece.to_vec()));
            }
            assert_eq!(scene.text(call), "größer");
        }
    }
}
