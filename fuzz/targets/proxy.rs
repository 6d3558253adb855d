//! A proxy's password shows nowhere but in its header, which stays one line. `no_proxy` only ever exempts a host.
//!
//! The input is the proxy's URL, `no_proxy` and the server's URL, on three lines. `$P` stands for the password.

#![no_main]

use mcp_proto::client::Network;
use mcp_proto::codec::Url;

const PASSWORD: &str = "c0rrect7horse9battery";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.split('\n').chain(["", "", ""]);
    let [proxy, no_proxy, server] = std::array::from_fn(|_| lines.next().unwrap());
    let Ok(server) = server.parse::<Url>() else { return };
    let proxy = proxy.replace(PASSWORD, "").replacen("$P", &format!("me:{PASSWORD}@"), 1);
    let choose = |no_proxy: &str| {
        Network::default().proxy_for(&server, |name| match name {
            "all_proxy" => Some(proxy.clone()),
            "no_proxy" => Some(no_proxy.into()),
            _ => None,
        })
    };

    match choose("") {
        Ok(Some(proxy)) => {
            let header = proxy.authorization().unwrap_or_default();
            assert!(header.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()));
            if proxy.credentials().is_some_and(|(_, password)| password.contains(PASSWORD)) {
                assert!(!format!("{proxy:?} {}", proxy.url().as_str()).contains(PASSWORD));
            }
            assert!(choose(no_proxy).unwrap().is_none_or(|again| again == proxy));
            assert_eq!(choose(&format!("{no_proxy},*")).unwrap(), None);
        }
        Ok(None) => assert_eq!(choose(no_proxy).unwrap(), None),
        Err(error) => assert!(!error.to_string().contains(PASSWORD), "{error}"),
    }
});
