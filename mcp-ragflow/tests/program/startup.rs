//! Settings, transports, starting and stopping.

use std::fs;
use std::sync::Arc;

use mcp_transport_tokio::model::Version;
use mcp_transport_tokio::{Client, Config};
use rustls::pki_types::PrivateKeyDer;
use serde_json::json;

use crate::mock::{ANN, World};
use crate::program::{CHATS, Caller, PROGRAM, Program, command, event, folder, self_host, soon};

#[tokio::test]
async fn mended_a_wrong_setting_stops_the_program_and_is_named() {
    let mock = World::of(1).start();
    for (flags, mode, cause) in [
        ("--api-key=secret", Some("HOST"), "RAGFLOW_MCP_LAUNCH_MODE must be self-host or host"),
        ("--api-key=secret", Some(""), "RAGFLOW_MCP_LAUNCH_MODE must be self-host or host"),
        ("--api-key=secret --mode=hots", None, "--mode must be self-host or host"),
        ("--api-key=", None, "--api-key must hold a RAGFlow key"),
        ("--api-key= secret", None, "belongs to no flag"),
        ("--apikey=secret", None, "--apikey"),
        ("--mode=host --stdio", None, "must be self-host with --stdio"),
        ("--mode=host --port=65536", None, "--port must be a number"),
        ("--mode=host --backend-timeout=NaN", None, "--backend-timeout must be"),
        ("--mode=host --base-url=127.0.0.1:9380", None, "--base-url must be a URL"),
        ("--mode=host --base-url=http://127.0.0.1:99999", None, "--base-url must be a URL"),
        ("--mode=host --base-url=http://me:secret@127.0.0.1", None, "no user, password"),
    ] {
        let mut command = command(PROGRAM, &mock, flags);
        let output =
            soon(command.envs(mode.map(|it| ("RAGFLOW_MCP_LAUNCH_MODE", it))).output()).await.unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{flags}: {log}");
        assert!(log.contains(cause) && !log.contains("secret"), "{flags}: {log}");
    }
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let mock = World::of(1).start();
    let flags = format!("--mode=host --port={}", mock.url.rsplit(':').next().unwrap());
    let output = soon(command(PROGRAM, &mock, &flags).output()).await.unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot serve at 127.0.0.1:"));
}

#[tokio::test]
async fn the_environment_beats_a_dotenv_above_the_program_which_beats_flags() {
    let (mock, folder) = (World::of(1).start(), folder("dotenv"));
    let copy = folder.join("bin").join(std::path::Path::new(PROGRAM).file_name().unwrap());
    fs::create_dir(folder.join("bin")).unwrap();
    fs::hard_link(PROGRAM, &copy).unwrap();
    fs::write(folder.join(".env"), "RAGFLOW_MCP_HOST_API_KEY=from-file\n").unwrap();
    for variable in [None, Some("from-environment")] {
        let mut command = command(&copy, &mock, "--api-key from-flag");
        let program = Program::spawn(command.envs(variable.map(|it| ("RAGFLOW_MCP_HOST_API_KEY", it)))).await;
        program.connect("/mcp", ANN).await.call(CHATS, json!({})).await.unwrap_err();
        assert_eq!(mock.take()[0].key, variable.unwrap_or("from-file"));
    }
}

#[tokio::test]
async fn a_dotenv_that_asks_for_host_mode_gives_it_or_stops_the_program() {
    let (mock, folder) = (World::of(1).start(), folder("saved"));
    let copy = folder.join(std::path::Path::new(PROGRAM).file_name().unwrap());
    fs::hard_link(PROGRAM, &copy).unwrap();
    let text = "# Settings\rstray words\rRAGFLOW_MCP_COLOUR=red\rRAGFLOW_MCP_LAUNCH_MODE=host\r";
    fs::write(folder.join(".env"), text).unwrap();
    let program = Program::spawn(&mut command(&copy, &mock, "--api-key=key-ann")).await;
    assert_eq!(program.send("POST /mcp", &[]).await.status(), 401);
    let log = program.into_log().await;
    assert!(log.contains("line 2 of .env") && log.contains("RAGFLOW_MCP_COLOUR"), "{log}");

    fs::write(folder.join(".env"), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    let output = soon(command(&copy, &mock, "--api-key=key-ann").output()).await.unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr).unwrap().contains("save it as UTF-8"));
}

#[tokio::test]
async fn flags_choose_the_transports_and_the_form_of_replies() {
    let mock = World::of(1).start();
    let (json, events) = (Some("application/json"), Some("text/event-stream"));
    for (flags, mcp, sse) in [
        ("", json, events),
        ("--no-json-response", events, events),
        ("--no-transport-sse-enabled", json, None),
        ("--no-transport-streamable-http-enabled", None, events),
        ("--no-transport-sse-enabled --no-transport-streamable-http-enabled", events, None),
    ] {
        let program = Program::start(&mock, &format!("--api-key=k {flags}")).await;
        for (line, expected) in [("POST /mcp", mcp), ("GET /sse", sse)] {
            let response = program.send(line, &[]).await;
            let kind = response.headers()["content-type"].to_str().unwrap();
            assert_eq!((response.status() != 404).then_some(kind), expected, "{flags}: {line}");
            assert!(!response.headers().contains_key("mcp-session-id"));
        }
        assert_eq!(program.send("DELETE /mcp", &[]).await.status(), if mcp.is_some() { 405 } else { 404 });
    }
    let program = Program::start(&mock, "--api-key=k --public-prefix=/rag").await;
    assert!(
        event(&mut program.send("GET /sse", &[]).await, "endpoint").await.contains("data: /rag/messages/?")
    );
}

#[tokio::test]
async fn speaks_every_revision() {
    let (_mock, program, _) = self_host(World::of(1)).await;
    for version in Version::KNOWN {
        let builder = Client::builder().config(Config::new().with_protocol_version(version.clone()));
        let caller = Caller(builder.connect(format!("{}/mcp", program.origin)).await.unwrap());
        assert_eq!(caller.search(json!({})).await["chunks"][0]["content"], "café 🚀", "{version:?}");
    }
}

#[tokio::test]
async fn serves_stdio_until_its_input_ends() {
    let mock = World::of(1).start();
    let mut program = Program::start(&mock, "--stdio --api-key=key-ann").await;
    let (output, input) = (program.child.stdout.take().unwrap(), program.child.stdin.take().unwrap());
    let caller = Caller(Client::connect_stream(output, input).await.unwrap());
    assert_eq!(caller.search(json!({})).await["chunks"][0]["dataset_name"], "ann0 知");
    caller.0.close().await;
    assert!(soon(program.child.wait()).await.unwrap().success());
}

#[tokio::test]
#[allow(deprecated, reason = "rustls marks ring so")]
async fn reaches_a_base_url_with_https_a_prefix_and_a_final_slash() {
    let identity = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (ours, other) = (identity(), identity());
    let key = PrivateKeyDer::Pkcs8(ours.signing_key.serialize_der().into());
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = Arc::new(config.with_single_cert(vec![ours.cert.der().clone()], key).unwrap()).into();
    let mock = World { prefix: "/rag/flow", tls: Some(tls), ..World::of(1) }.start();

    let roots = folder("roots").join("roots.pem");
    for (root, suffix, is_trusted) in [(&ours, "/", true), (&ours, "/api/v1", true), (&other, "", false)] {
        fs::write(&roots, root.cert.pem()).unwrap();
        let mut command =
            command(PROGRAM, &mock, &format!("--api-key=key-ann --base-url={}{suffix}", mock.url));
        let program = Program::spawn(command.env("SSL_CERT_FILE", &roots).env_remove("SSL_CERT_DIR")).await;
        match program.connect("/mcp", ANN).await.call(CHATS, json!({})).await {
            Ok(_) => assert!(is_trusted),
            Err(why) => assert!(!is_trusted && why.contains("invalid peer certificate"), "{why}"),
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_lets_calls_finish_and_ends_streams() {
    use rustix::process::{Pid, Signal, kill_process};
    use tokio::sync::oneshot;

    let terminate = |program: &Program| {
        kill_process(Pid::from_raw(program.child.id().unwrap() as i32).unwrap(), Signal::TERM).unwrap();
    };
    let (mock, mut program, ann) = self_host(World::of(1)).await;
    let _idle_stream = program.send("GET /sse", &[]).await;
    let ((arrive, arrived), (release, released)) = (oneshot::channel(), oneshot::channel());
    let mut hold = Some(async move {
        arrive.send(()).unwrap();
        released.await.unwrap()
    });
    mock.script(move |_| crate::mock::Act::AnswerAfter(Box::pin(hold.take().unwrap())));
    let (result, ()) = tokio::join!(ann.call(CHATS, json!({})), async {
        arrived.await.unwrap();
        terminate(&program);
        program.logged("stopping").await;
        release.send(()).unwrap();
    });
    assert!(result.unwrap().contains("chat0"));
    assert!(soon(program.child.wait()).await.unwrap().success());

    let mut program = Program::start(&mock, "--stdio --api-key=k").await;
    let _open_input = program.child.stdin.take();
    terminate(&program);
    assert!(soon(program.child.wait()).await.unwrap().success());
}
