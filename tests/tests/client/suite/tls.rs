//! Client certificates, self-signed servers, and certificates in config entries.

use rcgen::{DnType, date_time_ymd};
use tokio_rustls::rustls::{ALL_VERSIONS, version};

use super::driver::config::{ConfigFile, Variables};
use super::network::{refusal, to_loopback};
use super::*;
use crate::peers::{self, Head};
use crate::private_ca::{Authority, Identity, front_with};

fn at(host: &str, port: u16) -> Endpoint {
    to_loopback(Endpoint::new(&format!("https://{host}:{port}/mcp")))
}

fn presenting(endpoint: &Endpoint, identity: &Identity) -> Endpoint {
    endpoint.clone().with_client_certificate(identity.certificate.clone(), identity.key.clone())
}

/// The port of a server that demands a certificate from the authority.
fn demanding(authority: &Authority, upstream: u16) -> u16 {
    front_with(upstream, authority.issue().server_with(ALL_VERSIONS, Some(authority)))
}

#[test]
fn a_server_that_demands_a_client_certificate_gets_it_or_the_error_says_so() {
    let (authority, web) = (Authority::new(), Web::start());
    for version in [&version::TLS12, &version::TLS13] {
        let port = front_with(web.port, authority.issue().server_with(&[version], Some(&authority)));
        let endpoint = at("server.test", port).with_root_certificates(authority.pem());
        let client = connect(presenting(&endpoint, &authority.issue()));
        assert_eq!(call(&client, "echo", json!({ "text": "known" })), "known");
        for (endpoint, words) in [
            (presenting(&endpoint, &Authority::new().issue()), "refused the client certificate"),
            (endpoint, "wants a client certificate"),
        ] {
            assert_eq!(refusal(endpoint, ErrorKind::Tls, words).remedy(), Some(Remedy::ClientCertificate));
        }
    }
}

#[test]
fn a_proxy_does_not_get_the_client_certificate() {
    let (authority, web) = (Authority::new(), Web::start());
    let endpoint = Endpoint::new(&format!("https://127.0.0.1:{}/mcp", demanding(&authority, web.port)))
        .with_root_certificates(authority.pem());
    let endpoint = presenting(&endpoint, &authority.issue());
    let through = |port| endpoint.clone().with_proxy(&format!("https://127.0.0.1:{port}"));
    connect(through(front_with(web.port, authority.issue().server())));
    let error = wait(Client::connect(through(demanding(&authority, web.port)))).unwrap_err();
    assert_eq!(error.remedy(), Some(Remedy::Proxy), "{error:?}");
}

#[test]
fn a_refusal_by_nginx_names_the_client_certificate() {
    for page in ["No required SSL certificate was sent", "The SSL certificate error"] {
        let port = peers::listen(move |socket| {
            let page = format!("<html><center>{page}</center></html>");
            Head::read(socket)?.send(&format!(
                "HTTP/1.1 400 Bad\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{page}",
                page.len()
            ))
        });
        let error = refusal(Endpoint::new(&format!("http://127.0.0.1:{port}/mcp")), ErrorKind::Http, page);
        assert_eq!(error.remedy(), Some(Remedy::ClientCertificate));
    }
}

#[test]
fn pem_is_read_as_people_save_it() {
    let authority = Authority::new();
    let (port, Identity { certificate, key }) = (demanding(&authority, Web::start().port), authority.issue());
    let everything = [key, authority.pem(), certificate].concat();
    let savings: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("Bag Attributes\n  {}", text.replace('\n', " \n  ")).into(),
        |text| text.replace("-----\n-----", "----------").trim_end().into(),
    ];
    for save in savings {
        let endpoint = at("server.test", port).with_root_certificates(save(&authority.pem()));
        connect(endpoint.with_client_certificate(save(&everything), save(&everything)));
    }
}

#[test]
fn a_certificate_or_key_that_cannot_be_used_is_named_and_not_shown() {
    let authority = Authority::new();
    let Identity { certificate, key } = authority.issue();
    let (pem, der) = (certificate.as_bytes(), rcgen::KeyPair::generate().unwrap().serialize_der());
    let legacy = key.replacen("KEY-----", "KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n", 1);
    for (certificate, given, words) in [
        (pem, authority.issue().key.into_bytes(), "does not match"),
        (pem, key.replace("PRIVATE", "ENCRYPTED PRIVATE").into(), "encrypted"),
        (pem, legacy.into(), "encrypted"),
        (pem, der, "DER"),
        (pem, pem.into(), "no PEM block holds a private key"),
        (pem, key[..key.len() - 40].into(), "cut off"),
        (&[0x30, 0x82, 4, 0, 2, 1, 3, 0x30], key.clone().into(), "PKCS#12"),
        (key.as_bytes(), pem.into(), "a key, but no certificate"),
    ] {
        let endpoint = at("server.test", 1).with_client_certificate(certificate.to_vec(), given);
        let shown = format!("{endpoint:?} {:?}", refusal(endpoint.clone(), ErrorKind::Invalid, words));
        assert!(key.lines().all(|line| !shown.contains(line)), "{shown}");
    }
    let in_the_clear = Endpoint::new("http://127.0.0.1:1/mcp").with_client_certificate(certificate, key);
    refusal(in_the_clear, ErrorKind::Invalid, "https://");
}

#[test]
fn a_servers_own_certificate_can_be_trusted_but_its_name_and_dates_still_count() {
    let web = Web::start();
    let trusting = |host, identity: &Identity| {
        at(host, front_with(web.port, identity.server())).with_root_certificates(identity.certificate.clone())
    };
    let with_common_name = |has_other_names: bool| {
        Identity::self_signed(|params| {
            params.subject_alt_names.retain(|_| has_other_names);
            params.distinguished_name.push(DnType::CommonName, "Common.test");
        })
    };
    let usual = Identity::self_signed(|_| {});
    connect(trusting("server.test", &usual));
    connect(trusting("127.0.0.1", &Authority::new().issue()));
    connect(trusting("common.test", &with_common_name(false)));

    let expired = Identity::self_signed(|params| params.not_after = date_time_ymd(2001, 1, 1));
    let early = Identity::self_signed(|params| params.not_before = date_time_ymd(4001, 1, 1));
    for (endpoint, words) in [
        (trusting("other.test", &usual), "not valid for name"),
        (trusting("common.test", &with_common_name(true)), "not valid for name"),
        (trusting("common.tes", &with_common_name(false)), "subjectAltName"),
        (trusting("server.test", &expired), "expired"),
        (trusting("server.test", &early), "not valid yet"),
    ] {
        assert_eq!(refusal(endpoint, ErrorKind::Tls, words).remedy(), None);
    }

    let untrusted = at("server.test", front_with(web.port, usual.server()));
    let stranger = Identity::self_signed(|_| {}).certificate;
    for (endpoint, words) in [
        (untrusted.clone().with_root_certificates(stranger), "neither the given"),
        (untrusted, "self-signed"),
    ] {
        assert_eq!(refusal(endpoint, ErrorKind::Tls, words).remedy(), Some(Remedy::RootCertificates));
    }
}

#[test]
fn an_entry_gives_certificates_as_files_or_text_and_a_proxy() {
    let authority = Authority::new();
    let (port, identity) = (demanding(&authority, Web::start().port), authority.issue());
    let path = std::env::temp_dir().join(format!("mcp-test-{}-{port}.pem", std::process::id()));
    std::fs::write(&path, identity.certificate + &identity.key).unwrap();
    let entry = json!({
        "url": format!("https://server.test:{port}/mcp"),
        "ca_cert": authority.pem(),
        "clientCert": path,
        "proxy": format!("socks5h://127.0.0.1:{}", peers::socks().0),
    });
    let file = ConfigFile::parse(json!({ "mcpServers": { "inside": entry } }).to_string()).unwrap();
    let server = file.entry("inside").unwrap().resolve(&Variables::from_env()).unwrap();
    let client = wait(Client::builder().connect_server(&server)).unwrap();
    assert_eq!(call(&client, "echo", json!({ "text": "inside" })), "inside");

    std::fs::remove_file(&path).unwrap();
    let error = wait(Client::builder().connect_server(&server)).unwrap_err().to_string();
    assert!(error.contains("the client certificate in") && error.contains(".pem"), "{error}");
}
