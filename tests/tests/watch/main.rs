//! Spans, events and counts, of both drivers' clients and servers over real sockets.

mod client;
mod drivers;
mod record;
