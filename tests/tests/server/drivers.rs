//! Either driver behind one blocking interface, so that each test runs on both. The feature `smol` adds
//! examples/smol-server as a third.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use mcp_proto::Error;
use mcp_proto::server::{Router, ServerOptions};
use mcp_transport_blocking as blocking;
use mcp_transport_tokio as on_tokio;
use tokio::runtime::{Builder, Runtime};

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// With one worker, a handler that blocked it would stop every test.
pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    Tokio,
    Blocking,
    #[cfg(feature = "smol")]
    Smol,
}

pub enum Running {
    Tokio(on_tokio::server::Listener),
    Blocking(blocking::server::Listener),
    #[cfg(feature = "smol")]
    Smol(crate::on_smol::Listener),
}

impl Driver {
    pub fn serve(self, router: Router, options: ServerOptions) -> Running {
        match self {
            Self::Tokio => {
                let server = on_tokio::server::Server::new("test", "1", router).with_options(options);
                Running::Tokio(RUNTIME.block_on(server.bind("127.0.0.1:0")).unwrap())
            }
            Self::Blocking => {
                let server = blocking::server::Server::new("test", "1", router).with_options(options);
                Running::Blocking(server.bind("127.0.0.1:0").unwrap())
            }
            #[cfg(feature = "smol")]
            Self::Smol => Running::Smol(crate::on_smol::Listener::new(router, options)),
        }
    }

    /// The fixture as a program, which serves stdio.
    pub fn program(self) -> &'static str {
        match self {
            Self::Tokio => env!("CARGO_BIN_EXE_conformance-server-tokio"),
            Self::Blocking => env!("CARGO_BIN_EXE_conformance-server-blocking"),
            #[cfg(feature = "smol")]
            Self::Smol => env!("CARGO_BIN_EXE_conformance-server-smol"),
        }
    }
}

impl Running {
    pub fn address(&self) -> SocketAddr {
        match self {
            Self::Tokio(listener) => listener.local_addr(),
            Self::Blocking(listener) => listener.local_addr(),
            #[cfg(feature = "smol")]
            Self::Smol(listener) => listener.address,
        }
    }

    pub fn shutdown(self, grace: Duration) -> Result<(), Error> {
        match self {
            Self::Tokio(listener) => RUNTIME.block_on(listener.shutdown(grace)),
            Self::Blocking(listener) => listener.shutdown(grace),
            #[cfg(feature = "smol")]
            Self::Smol(listener) => listener.shutdown(grace),
        }
    }
}

/// Declares a test on each driver for each of these functions.
macro_rules! on_both_drivers {
    ($($test:ident,)*) => {$(
        mod $test {
            #[test]
            fn tokio() {
                super::$test(super::Driver::Tokio);
            }

            #[test]
            fn blocking() {
                super::$test(super::Driver::Blocking);
            }

            #[test]
            #[cfg(feature = "smol")]
            fn smol() {
                super::$test(super::Driver::Smol);
            }
        }
    )*};
}

pub(crate) use on_both_drivers;
