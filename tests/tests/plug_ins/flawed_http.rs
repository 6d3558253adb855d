//! An HTTP client on bare sockets, with one mistake of the test's choice.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};

use mcp_driver::http::{ExchangeEnd, HttpClient, HttpRequest, Network, ResponseSink};
use mcp_driver::{Bytes, Error, Url, errors};
use mcp_proto::codec::http1::{Decoder, Part, ResponseHead};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    None,
    DropsHeaders,
    Resends,
    FollowsRedirects,
    IgnoresAborts,
    SaysNotSent,
    SaysComplete,
    FailsOnStatus,
    BuffersTheBody,
    Blocks,
    KeepsFailuresQuiet,
    IgnoresTheNetwork,
}

impl HttpClient for Flaw {
    fn start(&self, request: HttpRequest, response: ResponseSink) {
        let flaw = *self;
        let running = std::thread::spawn(move || {
            let mut outcome = flaw.exchange(request.url(), &request, &response);
            if flaw == Flaw::Resends && outcome.is_err() {
                outcome = flaw.exchange(request.url(), &request, &response);
            }
            match (outcome, flaw) {
                (Ok(()), _) | (_, Flaw::SaysComplete) => response.end(ExchangeEnd::Complete),
                (Err(cause), Flaw::SaysNotSent) => response.end(ExchangeEnd::NotSent(errors::broken(cause))),
                (Err(_), Flaw::KeepsFailuresQuiet) => std::mem::forget(response),
                (Err(cause), _) => response.end(ExchangeEnd::Broken(errors::broken(cause))),
            }
        });
        if flaw == Flaw::Blocks {
            running.join().unwrap();
        }
    }

    fn configure(&mut self, network: &Network) -> Result<(), Error> {
        if *self == Flaw::IgnoresTheNetwork { Ok(()) } else { network.allow_only(&[]) }
    }
}

impl Flaw {
    fn exchange(self, url: &Url, request: &HttpRequest, response: &ResponseSink) -> io::Result<()> {
        let mut socket = TcpStream::connect((url.host(), url.port()))?;
        if self != Flaw::IgnoresAborts {
            let socket = socket.try_clone()?;
            response.on_abort(move || _ = socket.shutdown(Shutdown::Both));
        }
        let (method, target, length) = (request.method(), url.target(), request.body().len());
        let mut text = format!(
            "{method} {target} HTTP/1.1\r\nhost: {}\r\ncontent-length: {length}\r\n",
            url.authority()
        );
        for (name, value) in request.headers().iter().filter(|_| self != Flaw::DropsHeaders) {
            text += &format!("{name}: {}\r\n", String::from_utf8_lossy(value));
        }
        socket.write_all(&[text.as_bytes(), b"\r\n", request.body()].concat())?;

        let (mut decoder, mut buffer, mut held) = (Decoder::<ResponseHead>::new(4096), [0; 4096], Vec::new());
        loop {
            let mut input = match socket.read(&mut buffer)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                length => Bytes::copy_from_slice(&buffer[..length]),
            };
            while let Some(part) = decoder.next(&mut input).map_err(io::Error::other)? {
                match part {
                    Part::Head(head)
                        if self == Flaw::FollowsRedirects && head.status() == 307 && url == request.url() =>
                    {
                        return self.exchange(
                            &head.headers().get("location").unwrap().parse().unwrap(),
                            request,
                            response,
                        );
                    }
                    Part::Head(head) if self == Flaw::FailsOnStatus && head.status() >= 400 => {
                        return Err(io::Error::other("a bad status"));
                    }
                    Part::Head(head) => response.head(head.status(), head.headers().iter()),
                    Part::Data(piece) if self == Flaw::BuffersTheBody => held.extend_from_slice(&piece),
                    Part::Data(piece) => response.body(piece),
                    Part::End => {
                        response.body(held);
                        return Ok(());
                    }
                }
            }
        }
    }
}
