//! Spans, events and counts, of both drivers' clients and servers over real sockets.

mod client;
mod drivers;
mod joined;
#[expect(dead_code)]
#[path = "../server/raw.rs"]
mod raw;
mod record;
mod refusals;
mod server;
mod traces;
