//! `login`, `logout`, and the store that later commands share.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
#[cfg(unix)]
use std::{io::Write, net::TcpStream};

use mcp_tests::conformance::open_browser;
use mcp_tests::issuer::Issuer;
use mcp_transport_blocking::server::{Listener, Router, Server};

struct Setting {
    issuer: Issuer,
    url: String,
    store: PathBuf,
    _server: Listener,
}

impl Setting {
    fn new(name: &str) -> Self {
        Self::at(Issuer::start(), name)
    }

    fn at(issuer: Issuer, name: &str) -> Self {
        let (url, _server) = issuer.protect(|address, router, options| {
            Server::new("notes", "1", router).with_options(options).bind(address)
        });
        let folder =
            PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("login-{name}-{}", std::process::id()));
        Self { issuer, url, store: folder.join("credentials.json"), _server }
    }

    fn start(&self, arguments: &[&str]) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
        command.args(arguments).env("MCPCTL_CREDENTIALS", &self.store);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Plays the browser if asked to. Gives whether it succeeded and all that it printed, which holds no secret.
    fn finish(&self, mut child: Child) -> (bool, String) {
        let mut printed = String::new();
        for line in BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap) {
            line.strip_prefix("log in at ").into_iter().for_each(open_browser);
            printed += &(line + "\n");
        }
        child.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
        assert!(self.issuer.state().secrets.iter().all(|secret| !printed.contains(secret)), "{printed}");
        (child.wait().unwrap().success(), printed)
    }

    #[track_caller]
    fn expect(&self, arguments: &[&str], succeeds: bool, words: &str) {
        let (has_succeeded, printed) = self.finish(self.start(arguments));
        assert!(has_succeeded == succeeds && printed.contains(words), "{printed}");
    }

    fn log_in(&self) {
        self.expect(&["login", &self.url, "--no-browser", "-v"], true, "logged in");
    }
}

impl Drop for Setting {
    fn drop(&mut self) {
        let _may_be_absent = fs::remove_dir_all(self.store.parent().unwrap());
    }
}

#[test]
fn a_login_serves_later_commands_until_the_logout() {
    let it = Setting::new("login");
    it.expect(&["call", &it.url, "whoami"], false, "mcpctl login");
    assert!(!it.store.parent().unwrap().exists());
    it.log_in();
    it.expect(&["call", &it.url, "whoami", "-v"], true, "user");
    assert!(fs::read_to_string(&it.store).unwrap().starts_with(r#"{"version":1,"#));
    #[cfg(unix)]
    for (path, mode) in [(&*it.store, 0o600), (it.store.parent().unwrap(), 0o700)] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, mode);
    }

    it.expect(&["call", &it.url, "erase"], false, "--scope");
    it.expect(&["login", &it.url, "--no-browser", "--scope", "write"], true, "logged in");
    it.expect(&["call", &it.url, "erase"], true, "erased");

    it.expect(&["logout", &it.url], true, "logged out; the tokens are revoked");
    assert!(!fs::read_to_string(&it.store).unwrap().contains("secret"));
    it.expect(&["logout", &it.url], true, "no login");
    it.expect(&["call", &it.url, "whoami"], false, "mcpctl login");
}

#[test]
fn processes_that_find_the_token_expired_refresh_it_once() {
    let it = Setting::new("refresh");
    it.log_in();
    for round in 1..=3 {
        it.issuer.expire_access_tokens();
        let children: Vec<_> = (0..6).map(|_| it.start(&["call", &it.url, "whoami", "-v"])).collect();
        for (has_succeeded, printed) in children.into_iter().map(|child| it.finish(child)) {
            assert!(has_succeeded, "{printed}");
        }
        assert_eq!(it.issuer.state().refreshes, round);
    }
    it.issuer.revoke_everything();
    it.expect(&["call", &it.url, "whoami"], false, "could not be renewed: HTTP 400: invalid_grant");
}

#[test]
fn a_damaged_or_newer_store_is_named_and_left_alone() {
    let it = Setting::new("damaged");
    let open = Server::new("open", "1", Router::new()).bind("127.0.0.1:0").unwrap();
    fs::create_dir_all(it.store.parent().unwrap()).unwrap();
    for (text, words) in [(r#"{"version":1,"gra"#, "damaged"), (r#"{"version":2}"#, "version 2")] {
        fs::write(&it.store, text).unwrap();
        it.expect(&["login", &it.url, "--no-browser"], false, words);
        it.expect(&["logout", &it.url], false, "credentials.json");
        it.expect(&["tools", &it.url], false, words);
        it.expect(&["info", &open.url()], true, "open");
        assert_eq!(fs::read_to_string(&it.store).unwrap(), text);
    }
}

#[test]
fn only_a_protected_url_has_a_login() {
    let it = Setting::new("open");
    let open = Server::new("open", "1", Router::new()).bind("127.0.0.1:0").unwrap();
    it.expect(&["login", &open.url(), "--no-browser"], false, "asks for no login");
    it.expect(&["login", "some-program"], false, "only a server at a URL");
}

#[test]
fn each_refusal_names_its_flag_and_later_commands_need_none() {
    let it = Setting::at(Issuer::start().depart(), "flags");
    let mut login = vec!["login", &it.url, "--no-browser", "--redirect-uri", "http://localhost/back"];
    for flag in ["--assume-pkce", "--no-resource"] {
        it.expect(&login, false, flag);
        login.push(flag);
    }
    it.expect(&[&login[..], &["--auth-param", "state=mine"]].concat(), false, "belongs to the protocol");
    it.expect(&[&login[..], &["--auth-param", "access_type=offline"]].concat(), true, "logged in");
    it.issuer.expire_access_tokens();
    it.expect(&["call", &it.url, "whoami"], true, "user");

    // No client starts with both, so nothing is revoked.
    it.expect(&["logout", &it.url, "-H", "Authorization: Bearer t"], true, "forgotten here");
    it.expect(&["logout", &it.url], true, "no login");
}

#[test]
fn an_entry_has_the_settings_and_a_fault_in_them_stops_only_the_login() {
    let it = Setting::at(Issuer::start().depart(), "entry");
    let oauth = serde_json::json!({
        "clientId": "app", "callbackPort": 0, "assumePkce": true, "resource": false, "authParams": { "access_type": "offline" },
    });
    let faulty = serde_json::json!({ "url": it.url, "oauth": { "clientSecret": "${NOT_SET_ANYWHERE}" } });
    let entries =
        serde_json::json!({ "mcpServers": { "good": { "url": it.url, "oauth": oauth }, "faulty": faulty } });
    let file = it.store.with_file_name("mcp.json");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, entries.to_string()).unwrap();
    let file = file.to_str().unwrap();

    it.expect(&["login", "faulty", "--no-browser", "--config", file], false, "error: in `oauth`");
    it.expect(&["login", "good", "--no-browser", "--config", file], true, "client_id=app");
    it.expect(&["call", "faulty", "whoami", "--config", file], true, "user");
    it.expect(&["logout", "good", "--config", file], true, "revoked");
    assert_eq!(it.issuer.live_tokens(), 0);
}

#[test]
fn a_code_is_shown_only_on_request() {
    let it = Setting::new("device");
    it.issuer.state().has_device_flow = true;
    it.expect(&["login", &it.url, "--no-browser"], true, "log in at");
    it.expect(&["login", &it.url, "--device", "-v"], true, "enter the code AB-CD");
    it.expect(&["call", &it.url, "whoami"], true, "user");
}

#[cfg(unix)]
#[test]
fn the_address_of_a_browser_on_another_machine_can_be_pasted() {
    let it = Setting::new("paste");
    for flags in
        [&["--no-browser"][..], &["--device"], &["--no-browser", "--redirect-uri", "https://app.test/back"]]
    {
        let mut child = it.start(&[&["login", &it.url], flags].concat());
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let page = lines.find_map(|line| Some(line.strip_prefix("log in at ")?.to_owned())).unwrap();
        let mut browser = TcpStream::connect(it.issuer.url.strip_prefix("http://").unwrap()).unwrap();
        write!(browser, "GET {} HTTP/1.1\r\n\r\n", page.strip_prefix(&it.issuer.url).unwrap()).unwrap();
        let mut head = BufReader::new(browser).lines().map(Result::unwrap);
        let address = head.find_map(|line| Some(line.strip_prefix("location: ")?.to_owned())).unwrap();

        write!(child.stdin.take().unwrap(), "/callback?code=x&state=other\n '{address}'\r\n").unwrap();
        assert!(lines.any(|line| line.contains("not this login's address")));
        assert!(child.wait().unwrap().success());
    }
    it.expect(&["call", &it.url, "whoami"], true, "user");
}

#[test]
fn a_login_is_bound_to_a_key_where_the_server_or_the_person_wants_that() {
    let issuer = Issuer::start();
    issuer.state().requires_dpop = true;
    let it = Setting::at(issuer, "dpop");
    it.log_in();
    it.issuer.expire_access_tokens();
    it.expect(&["call", &it.url, "whoami", "-v"], true, "user");
    assert!(fs::read_to_string(&it.store).unwrap().contains("dpop_es256_key"));
    it.expect(&["logout", &it.url], true, "the tokens are revoked");
    assert!(!fs::read_to_string(&it.store).unwrap().contains("dpop"));

    let it = Setting::new("no-dpop");
    it.expect(&["login", &it.url, "--no-browser", "--dpop"], false, "a bearer token is needed");
    let (file, entry) = (
        it.store.with_file_name("mcp.json"),
        serde_json::json!({ "url": it.url, "oauth": { "dpop": true } }),
    );
    fs::write(&file, serde_json::json!({ "mcpServers": { "bound": entry } }).to_string()).unwrap();
    let login = ["login", "bound", "--no-browser", "--config", file.to_str().unwrap()];
    it.expect(&login, false, "&dpop_jkt=");
    it.log_in();
}

#[test]
fn an_entry_of_a_workload_needs_no_login_and_keeps_to_its_own_identity() {
    let issuer = Issuer::start();
    issuer.state().requires_dpop = true;
    issuer.state().workload_jwt = Some("a.trusted.jwt".into());
    let it = Setting::at(issuer, "workload");
    fs::create_dir_all(it.store.parent().unwrap()).unwrap();
    let write = |name: &str, text: &str| {
        let path = it.store.with_file_name(name);
        fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let entry = |file: String| {
        let oauth =
            serde_json::json!({ "grantType": "workload", "issuer": it.issuer.url, "identityFile": file });
        serde_json::json!({ "url": it.url, "oauth": oauth })
    };
    let (known, unknown) =
        (entry(write("known", "a.trusted.jwt\n")), entry(write("unknown", "a.strange.jwt")));
    let entries = serde_json::json!({ "mcpServers": { "known": known, "unknown": unknown } });
    let file = write("mcp.json", &entries.to_string());

    it.expect(&["call", "known", "whoami", "--config", &file, "-v"], true, "user");
    it.expect(&["call", "unknown", "whoami", "--config", &file], false, "identityFile holds a current token");
    it.expect(&["login", "known", "--config", &file], true, "logged in");
    it.expect(&["logout", "known", "--config", &file], true, "revoked");
    assert_eq!(it.issuer.state().logins, 0);
}

#[cfg(unix)]
#[test]
fn a_bridge_logs_in_when_no_login_is_stored() {
    let it = Setting::new("bridge");
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
    command.args(["bridge", &it.url]).env("MCPCTL_CREDENTIALS", &it.store).env("BROWSER", "true");
    let bridge = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (has_succeeded, printed) = it.finish(bridge);
    assert!(has_succeeded && printed.contains("log in at "), "{printed}");
    it.expect(&["call", &it.url, "whoami"], true, "user");
}
