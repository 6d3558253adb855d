//! The high-level client and a `Router` over WebSocket, with one message in each text frame.
//!
//! [`server`] learns who a client is from the token in its handshake. [`client`] dials again after a lost
//! connection. Run `main.rs` in `examples/`, in two terminals:
//!
//! ```sh
//! TOKEN=secret cargo run -p websocket -- serve 127.0.0.1:9382
//! TOKEN=secret cargo run -p websocket -- call ws://127.0.0.1:9382
//! ```

pub mod client;
pub mod server;
