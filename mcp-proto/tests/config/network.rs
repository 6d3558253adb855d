//! Certificates, proxies and sockets in an entry.

use mcp_proto::client::{Network, NetworkSetting, Pem, Target};
use mcp_proto::config::{ConfigFile, Dialect, ServerConfig, Variable, Variables};
use mcp_proto::{Error, json};

fn file(members: &str) -> ConfigFile {
    ConfigFile::parse(format!(r#"{{"mcpServers": {{"a": {{{members}}}}}}}"#)).unwrap()
}

fn network(members: &str, variables: &Variables) -> Result<Network, Error> {
    let server = file(members).entry("a")?.resolve(variables)?;
    let Target::Http(endpoint) = server.target() else { panic!("{members}") };
    endpoint.network().cloned()
}

#[test]
fn a_path_is_opened_only_if_the_program_opts_in() {
    let paths = Variables::new(|variable| match variable {
        Variable::Path(path) => Some(format!("/allowed{path}")),
        Variable::Editor("userHome") => Some("/me".into()),
        _ => None,
    });
    let files = Variables::new(|variable| (variable == Variable::File("ca.pem")).then(|| "text".into()));
    let roots = |path, variables| {
        let network = network(&format!(r#""url": "https://a.test", "caCert": {}"#, json!(path)), variables);
        network.unwrap().root_certificates().next().unwrap().clone()
    };
    assert!(matches!(roots("~/ca.pem", &paths), Pem::File(path) if path.as_os_str() == "/allowed/me/ca.pem"));
    assert!(matches!(roots("ca.pem", &files), Pem::Text(text) if text == "text"));

    for (scheme, key) in [("https", "caCert"), ("https", "clientCert"), ("http", "unixSocket")] {
        let members = format!(r#""url": "{scheme}://a.test", "{key}": "/secret""#);
        let why = network(&members, &Variables::default()).unwrap_err().to_string();
        assert!(why.contains(key) && why.contains("opts in"), "{why}");
        network(&members, &paths).unwrap();
    }
    assert!(network(r#""url": "https://a.test", "clientKey": "/key""#, &paths).is_err());
}

#[test]
fn a_proxy_is_a_url_or_false() {
    for (value, is_set, host) in
        [(r#""socks5://p""#, true, Some("p")), ("false", true, None), ("true", false, Some("env"))]
    {
        let network =
            network(&format!(r#""url": "http://a.test", "proxy": {value}"#), &Variables::default()).unwrap();
        let from_environment = |name: &str| (name == "http_proxy").then(|| "env".into());
        let proxy = network.proxy_for(&"http://a.test".parse().unwrap(), from_environment).unwrap();
        assert_eq!(
            (network.has(NetworkSetting::Proxy), proxy.as_ref().map(|it| it.url().host())),
            (is_set, host)
        );
    }
}

#[test]
fn a_setting_that_is_not_applied_gets_a_note() {
    let variables = Variables::new(|variable| panic!("it asked for {variable:?}"));
    let resolve =
        |file: ConfigFile| -> ServerConfig { file.entry("a").unwrap().resolve(&variables).unwrap() };
    let upload = file(r#""url": "https://a.test", "type": "sse", "clientCert": "/secret""#);
    for (server, key) in [
        (resolve(upload.with_dialect(Dialect::Ragflow)), "clientCert"),
        (resolve(file(r#""command": "a", "caCert": "/ca""#)), "caCert"),
        (resolve(file(r#""url": "https://a.test", "ssl_verify": false"#)), "sslVerify"),
    ] {
        assert!(
            server.notes().iter().any(|note| note.starts_with(&format!("`{key}` is not applied"))),
            "{key}"
        );
        if let Target::Http(endpoint) = server.target() {
            endpoint.network().unwrap().allow_only(&[]).unwrap();
        }
    }
}
