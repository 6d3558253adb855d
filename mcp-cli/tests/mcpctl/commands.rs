//! The plain commands, and the options that all have.

use mcp_tests::scripted::Web;
use serde_json::{Value, json};

use crate::support::{mcpctl, printed};

#[test]
fn info_and_tools_print_tables_or_json() {
    let url = Web::start().url("/mcp");
    let info =
        "name          scripted\nversion       1\nprotocol      2025-11-25\ncapabilities  tools, logging\n";
    assert_eq!(printed(&["info", &url]), info);
    assert_eq!(printed(&["tools", &url]), "NAME  ARGUMENTS  DESCRIPTION\necho\nhang\n");
    let json = |flag| serde_json::from_str::<Value>(&printed(&["tools", &url, flag])).unwrap();
    assert_eq!(json("--json"), json!([{ "name": "echo" }, { "name": "hang" }]));
    assert_eq!(json("--openai")[1]["function"]["name"], "hang");
}

#[test]
fn call_prints_text_or_else_structured_content_and_leaves_a_pipe_unescaped() {
    let url = Web::start().url("/mcp");
    assert_eq!(printed(&["call", &url, "echo", r#"{"text": "a\u001b[1m"}"#]), "a\u{1b}[1m\n");
    assert_eq!(printed(&["call", &url, "result", r#"{"structuredContent": {"n": 1}}"#]), "{\"n\":1}\n");
    assert_eq!(
        mcpctl(&["call", &url, "report", "--log-level", "off"]),
        (0, "reported\n".into(), "progress 1\nprogress 2\nprogress 3\n".into())
    );
    assert!(mcpctl(&["call", &url, "report"]).2.contains("log info: nearly there\n"));
}

#[test]
fn a_failed_call_exits_with_1_and_names_the_cause() {
    let web = Web::start();
    let url = web.url("/mcp");
    for (arguments, words) in [
        (&["call", &url, "nope"][..], "Unknown tool"),
        (&["call", &url, "hang", "--timeout", "0.2"], "--timeout"),
        (&["tools", &web.url("/status/401")], "-H 'Authorization"),
        (&["tools", &url, "--protocol", "2025-03-26"], "no shared revision"),
        (&["tools", &url, "--transport", "sse"], "405"),
        (&["tools", "localhost:1/mcp"], "http://"),
    ] {
        let (status, _, stderr) = mcpctl(arguments);
        assert!(status == 1 && stderr.contains(words), "{arguments:?}: {status} {stderr}");
    }
}

#[test]
fn wrong_usage_exits_with_2_and_says_what_to_do() {
    let web = Web::start();
    let url = web.url("/mcp");
    for (arguments, words) in [
        (&["call", &url, "echo", "{text: 1}"][..], "JSON object"),
        (&["call", &url, "echo", "[1]"], "JSON object"),
        (&["tools", &url, "-H", "no colon"], "Name: value"),
        (&["tools", &url, "--timeout", "0"], "above zero"),
        (&["tools", &url, "--protocol", "2020"], "2026-07-28"),
        (&["tools", "ws://127.0.0.1:1"], "http://"),
        (&["tools", "server 'unclosed"], "quote"),
        (&["tools", "server", "--transport", "sse"], "needs a URL"),
    ] {
        let (status, _, stderr) = mcpctl(arguments);
        assert!(status == 2 && stderr.contains(words), "{arguments:?}: {status} {stderr}");
    }
    assert!(web.seen.entries().is_empty());
}

#[test]
fn verbose_shows_the_exchange_and_no_secret() {
    let url = Web::start().url("/mcp?key=query-secret");
    let (status, _, stderr) =
        mcpctl(&["call", &url, "echo", r#"{"text": "top-secret"}"#, "-v", "-H", "X-Key: Bearer top-secret"]);
    assert!(status == 0 && !stderr.contains("secret") && !stderr.contains("session-0"), "{stderr}");
    for words in ["POST http://127.0.0.1:", "x-key: ***", "HTTP 200", r#""method":"tools/call""#] {
        assert!(stderr.contains(words), "{words} in {stderr}");
    }
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_and_options() {
    let complete = |words: &str| {
        let ask = format!(
            r#"COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _mcpctl mcpctl "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[*]}}""#
        );
        let script = printed(&["completions", "bash"]) + &ask;
        String::from_utf8(std::process::Command::new("bash").args(["-c", &script]).output().unwrap().stdout)
            .unwrap()
    };
    assert_eq!(complete("mcpctl lo"), "login logout\n");
    assert_eq!(complete("mcpctl tools --op"), "--openai\n");
}

#[test]
fn network_options_apply_and_a_hint_never_asks_for_one_that_was_given() {
    let web = Web::start();
    printed(&["tools", "http://inside.test/mcp", "--proxy", &web.url("")]);
    assert_eq!(web.wait_for(1, "tools/list").target, "http://inside.test/mcp");

    let (status, _, stderr) = mcpctl(&["tools", "https://forbidden.test/mcp", "--proxy", &web.url("")]);
    assert!(status == 1 && stderr.contains("hint: check the proxy") && !stderr.contains("--"), "{stderr}");
    // The server speaks no TLS, which no certificate mends.
    let plain = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/mcp", plain.local_addr().unwrap());
    std::thread::spawn(move || {
        std::io::Write::write_all(&mut plain.accept().unwrap().0, b"HTTP/1.1 400 X\r\n\r\n")
    });
    let (status, _, stderr) = mcpctl(&["tools", &url]);
    assert!(status == 1 && stderr.contains("does not speak TLS") && !stderr.contains("hint"), "{stderr}");

    for (options, words) in [
        (&["--client-key", "key.pem"][..], "needs --client-cert"),
        (&["--client-cert", "no-such.pem"], "cannot read no-such.pem"),
        (&["--proxy", "proxy.test", "--no-proxy"], "either"),
    ] {
        let (status, _, stderr) = mcpctl(&[&["tools", &url], options].concat());
        assert!(status == 2 && stderr.contains(words), "{stderr}");
    }
    let config = std::env::temp_dir().join(format!("mcpctl-network-{}.json", std::process::id()));
    std::fs::write(&config, json!({ "mcpServers": { "a": { "url": url } } }).to_string()).unwrap();
    let (status, _, stderr) =
        mcpctl(&["servers", "--config", config.to_str().unwrap(), "--client-cert", "me.pem"]);
    std::fs::remove_file(config).unwrap();
    assert!(status == 2 && stderr.contains("every server"), "{stderr}");
}

#[test]
fn resources_and_prompts_are_listed_as_tables_or_json() {
    let server = mcp_transport_blocking::server::Server::new("test", "1", mcp_tests::fixture::router());
    let server = server.bind("127.0.0.1:0").unwrap();
    for (command, column, member, item) in [
        ("resources", "URI", "uriTemplate", "test://template/{id}/data"),
        ("prompts", "NAME", "name", "test_prompt_with_arguments"),
    ] {
        let (status, table, _) = mcpctl(&[command, &server.url()]);
        assert!(status == 0 && table.starts_with(column) && table.contains(item), "{table}");
        let all: Vec<Value> = serde_json::from_str(&mcpctl(&[command, &server.url(), "--json"]).1).unwrap();
        assert!(all.iter().any(|listed| listed[member] == item), "{all:?}");
    }
}
