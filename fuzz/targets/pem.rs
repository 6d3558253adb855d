//! Certificates and keys read the same with a byte-order mark, in UTF-16 and with any line ends, and no error quotes them.

#![no_main]

use mcp_driver::Endpoint;
use mcp_driver::http::rustls_0_23::Tls;

/// What goes wrong when the text is taken for roots, and for a client's certificate with its key.
fn errors(text: &[u8]) -> [Option<String>; 2] {
    let endpoint = Endpoint::new("https://server.test");
    [
        endpoint.clone().with_root_certificates(text.to_vec()),
        endpoint.with_client_certificate(text.to_vec(), text.to_vec()),
    ]
    .map(|endpoint| {
        #[allow(deprecated, reason = "it is the provider that the drivers use by default")]
        let provider = rustls::crypto::ring::default_provider();
        Tls::for_network(provider, endpoint.network().unwrap()).err().map(|error| error.to_string())
    })
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let found = errors(bytes);
    let text = String::from_utf8_lossy(bytes);
    for error in found.iter().flatten() {
        let is_base64 =
            |line: &&str| line.len() >= 16 && line.bytes().all(|byte| byte.is_ascii_alphanumeric());
        assert!(!text.lines().filter(is_base64).any(|line| error.contains(line)), "{error}");
    }
    // What begins with this byte may be DER, which is no text.
    if bytes.is_ascii() && bytes.first() != Some(&0x30) {
        let saved = format!("\u{feff}{}", text.replace("\r\n", "\n").replace('\n', "\r\n"));
        let wide: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(errors(saved.as_bytes()), found);
        assert_eq!(errors(&wide), found);
    }
});
