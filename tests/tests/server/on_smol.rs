//! examples/smol-server in the background, as the drivers' listeners run.

use std::net::SocketAddr;
use std::time::Duration;

use mcp_proto::Error;
use mcp_proto::model::Implementation;
use mcp_proto::server::service::Service;
use mcp_proto::server::{Router, ServerOptions};
use smol::channel::{self, Sender};
use smol::net::TcpListener;

pub struct Listener {
    pub address: SocketAddr,
    /// Comes first, so that it is dropped before the channel closes.
    task: smol::Task<Result<(), Box<dyn std::error::Error + Send + Sync>>>,
    stop: Sender<Duration>,
}

impl Listener {
    pub fn new(router: Router, options: ServerOptions) -> Self {
        let environment = mcp_driver::server::system_environment().unwrap();
        let service = Service::new(Implementation::new("test", "1"), router, options, environment).unwrap();
        let socket = smol::block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, (stop, stopped)) = (socket.local_addr().unwrap(), channel::bounded(1));
        let grace = async move { stopped.recv().await.unwrap_or_default() };
        Self { address, task: smol::spawn(smol_server::serve_http(service, socket, grace)), stop }
    }

    pub fn shutdown(self, grace: Duration) -> Result<(), Error> {
        self.stop.try_send(grace).unwrap();
        smol::block_on(self.task).map_err(|error| *error.downcast().unwrap())
    }
}
