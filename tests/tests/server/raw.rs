//! A client that sends exactly the bytes that a test gives it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use mcp_proto::codec::http1::{Decoder, Part, ResponseHead};
use mcp_proto::{Bytes, json};

use crate::drivers::PATIENCE;

pub struct Raw {
    pub socket: TcpStream,
    decoder: Decoder<ResponseHead>,
    input: Bytes,
}

/// The head of a `POST`, without the blank line or anything on its body.
pub fn head(headers: &str) -> String {
    format!("POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{headers}")
}

pub fn post(headers: &str, body: &str) -> String {
    format!("{}Content-Length: {}\r\n\r\n{body}", head(headers), body.len())
}

/// The headers and the body of a stateless call.
pub fn call_parts(tool: &str) -> (String, String) {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "progressToken": 1,
    });
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "_meta": meta } });
    (
        format!("MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: {tool}\r\n"),
        body.to_string(),
    )
}

pub fn call(tool: &str) -> String {
    let (headers, body) = call_parts(tool);
    post(&headers, &body)
}

impl Raw {
    pub fn send(address: SocketAddr, bytes: impl AsRef<[u8]>) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut raw = Self { socket, decoder: Decoder::new(1 << 16), input: Bytes::new() };
        raw.write(bytes);
        raw
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.socket.write_all(bytes.as_ref()).unwrap();
    }

    pub fn head(&mut self) -> ResponseHead {
        match self.part() {
            Some(Part::Head(head)) => head,
            other => panic!("expected a head, got {other:?}"),
        }
    }

    /// Reads the body until it has these words.
    pub fn until(&mut self, words: &str) -> String {
        let mut text = String::new();
        while !text.contains(words) {
            let Some(Part::Data(data)) = self.part() else { panic!("no {words:?} in {text:?}") };
            text += str::from_utf8(&data).unwrap();
        }
        text
    }

    /// The rest of the body, which must be complete.
    pub fn rest(&mut self) -> String {
        let mut body = Vec::new();
        while let Part::Data(data) = self.part().expect("the body was cut short") {
            body.extend(data);
        }
        String::from_utf8(body).unwrap()
    }

    pub fn response(&mut self) -> (u16, String) {
        (self.head().status(), self.rest())
    }

    /// Waits until the server has closed the connection.
    pub fn closed(mut self) {
        while self.part().is_some() {}
    }

    fn part(&mut self) -> Option<Part<ResponseHead>> {
        let mut buffer = [0; 1 << 16];
        loop {
            if let Some(part) = self.decoder.next(&mut self.input).unwrap() {
                return Some(part);
            }
            match self.socket.read(&mut buffer) {
                Ok(0) => return self.decoder.finish().ok().flatten(),
                Ok(length) => self.input = Bytes::copy_from_slice(&buffer[..length]),
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionReset => return None,
                Err(error) => panic!("the server neither answered nor closed: {error}"),
            }
        }
    }
}
