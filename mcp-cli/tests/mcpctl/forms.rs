//! A server's forms, answered from `--answer` or on a terminal.

use mcp_transport_blocking::model::ElicitRequest;
use mcp_transport_blocking::server::{Context, Listener, Router};
use mcp_transport_blocking::{Json, json};

use crate::support::{REVISIONS, fails, printed, serve};

/// Each tool prints the answer that it got.
fn asking() -> (String, Listener) {
    let order: Json = concat!(
        r#"{"type":"object","required":["name","count"],"properties":{"name":{"type":"string"},"#,
        r#""count":{"type":"integer","minimum":1},"gift":{"type":"boolean","default":false},"#,
        r#""sizes":{"type":"array","items":{"type":"string","enum":["s","m"]}}}}"#,
    )
    .parse()
    .unwrap();
    let ask = |message: &'static str, schema: Json| {
        move |(), cx: Context| {
            let answer = cx.elicit("form", ElicitRequest::form(message, schema.clone()))?;
            Ok(format!("{} {}", answer.action(), Json::from(answer.content().cloned().unwrap_or_default())))
        }
    };
    let is_offered =
        |(), cx: Context| Ok(cx.request().client_capabilities().elicitation().is_some().to_string());
    serve(
        Router::new()
            .tool("order", "Orders", ask("Your order?\u{1b}[2J\nerror: forged", order))
            .tool("confirm", "Confirms", ask("Sure?", json!({ "type": "object", "properties": {} }).into()))
            .tool("offered", "Looks", is_offered),
    )
}

#[test]
fn flags_answer_a_form() {
    let (url, _server) = asking();
    for revision in REVISIONS {
        for (words, answer) in [
            (
                &["order", "--answer", "name=7", "--answer", "count=7"][..],
                r#"accept {"name":"7","count":7,"gift":false}"#,
            ),
            (
                &["order", "--answer", r#"{"name":"a","count":1,"other":2}"#],
                r#"accept {"name":"a","count":1,"gift":false}"#,
            ),
            (&["order", "--answer", "decline"], "decline {}"),
            (&["order", "--answer", "cancel"], "cancel {}"),
            (&["confirm", "--answer", "accept"], "accept {}"),
        ] {
            assert_eq!(
                printed(&[&["call", &url, "--protocol", revision], words].concat()).trim_end(),
                answer
            );
        }
    }
}

#[test]
fn without_a_terminal_a_form_fails_and_names_the_flag() {
    let (url, _server) = asking();
    for revision in REVISIONS {
        for (words, cause) in [
            (&["order"][..], "--answer NAME=VALUE"),
            (&["order", "--answer", "name=a"], "add --answer count=VALUE"),
            (&["order", "--answer", "name=a", "--answer", "count=0"], "count takes at least 1"),
            (&["order", "--answer", "sizes=xl"], r#"sizes takes array of ("s" | "m")"#),
            (&["confirm", "--answer", "name=a"], "add --answer accept"),
        ] {
            fails(&[&["call", &url, "--protocol", revision], words].concat(), 1, cause);
        }
    }
    fails(&["call", &url, "order", "--answer", "decline", "--answer", "name=a"], 2, "no other");
}

#[test]
fn forms_are_offered_only_if_they_can_be_answered() {
    let (url, _server) = asking();
    assert_eq!(printed(&["call", &url, "offered"]), "false\n");
    assert_eq!(printed(&["call", &url, "offered", "--answer", "accept"]), "true\n");
}

/// Stdout, and what the terminal showed.
#[cfg(target_os = "linux")]
fn on_terminal(arguments: &[&str], keys: &str) -> (String, String) {
    use std::fs::File;
    use std::io::{Read, Write};

    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut screen = File::from(openpt(flags).unwrap());
    unlockpt(&screen).unwrap();
    let end = || ioctl_tiocgptpeer(&screen, flags).unwrap();
    let (stdin, stderr) = (end(), end());
    screen.write_all(keys.as_bytes()).unwrap();
    let output = crate::support::command(arguments).stdin(stdin).stderr(stderr).output().unwrap();
    let mut shown = Vec::new();
    let _ends_with_an_error = screen.read_to_end(&mut shown);
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(shown).unwrap())
}

#[cfg(target_os = "linux")]
#[test]
fn a_person_fills_in_reviews_or_refuses_a_form() {
    let (url, _server) = asking();
    let keys = "y\n\nAda\nmany\n0\n2\ny\ns, m\ne\n\n3\n\n\ny\n";
    let (answer, shown) = on_terminal(&["call", &url, "order"], keys);
    assert_eq!(
        answer, "accept {\"name\":\"Ada\",\"count\":3,\"gift\":true,\"sizes\":[\"s\",\"m\"]}\n",
        "{shown}"
    );
    for words in
        [r#"the server "tests" asks"#, "is required", "takes integer", "at least 1", "  | error: forged"]
    {
        assert!(shown.contains(words) && !shown.contains('\u{1b}'), "{words} in {shown}");
    }
    for (keys, answer) in [("n\n", "decline {}\n"), ("c\n", "cancel {}\n"), ("y\n\u{4}", "cancel {}\n")] {
        assert_eq!(on_terminal(&["call", &url, "order", "--protocol", REVISIONS[0]], keys).0, answer);
    }
    let (answer, _) = on_terminal(&["call", &url, "order", "--answer", "name=Bo"], "y\n\n1\n\n\ny\n");
    assert_eq!(answer, "accept {\"name\":\"Bo\",\"count\":1,\"gift\":false}\n");
}
