//! Asks a proxy for a tunnel, on a connection that is open already.

use std::future::poll_fn;
use std::pin::pin;

use bytes::Bytes;
use http_body_util::Empty;
use hyper::Request;
use hyper::client::conn::http1;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper_util::rt::TokioIo;
use mcp_driver::errors;
use mcp_driver::http::Proxy;

use super::socket::Socket;
use crate::{Error, Url};

pub(super) async fn tunnel(socket: Socket, proxy: &Proxy, url: &Url) -> Result<Socket, Error> {
    let host = if url.host().contains(':') { format!("[{}]", url.host()) } else { url.host().into() };
    let target = format!("{host}:{}", url.port());
    let mut request = Request::connect(&target).header(HOST, &target);
    if let Some(value) = proxy.authorization() {
        request = request.header(PROXY_AUTHORIZATION, value);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(errors::request)?;

    let failed = |cause| errors::tunnel(url.host(), cause);
    let (mut sender, wire) = http1::handshake(TokioIo::new(socket)).await.map_err(failed)?;
    let mut asking = pin!(async {
        let response = sender.send_request(request).await.map_err(failed)?;
        if !response.status().is_success() {
            return Err(proxy.status_error(url, response.status().as_u16()));
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(failed)?)) as Socket)
    });
    // The connection ends by handing its socket over, and its failures show in the request.
    let mut wire = Some(Box::pin(wire.with_upgrades()));
    poll_fn(|cx| {
        wire.take_if(|wire| wire.as_mut().poll(cx).is_ready());
        asking.as_mut().poll(cx)
    })
    .await
}

#[cfg(feature = "socks")]
pub(super) mod socks {
    use std::future::{Ready, ready};
    use std::io;
    use std::task::{Context, Poll};

    use hyper::Uri;
    use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5};
    use hyper_util::rt::TokioIo;
    use mcp_driver::http::{Network, Proxy, ProxyProtocol, socks_destination};
    use tower_service::Service;

    use super::Socket;
    use crate::{Cause, Url};

    pub async fn tunnel(
        socket: Socket,
        network: &Network,
        proxy: &Proxy,
        url: &Url,
    ) -> Result<Socket, Cause> {
        let owned = (network.clone(), proxy.clone(), url.clone());
        let destination =
            tokio::task::spawn_blocking(move || socks_destination(&owned.0, &owned.1, &owned.2));
        let destination: Uri = format!("http://{}", destination.await?).parse()?;
        let (unused, opened) = (Uri::default(), Opened(Some(socket)));
        let tunnel = match (proxy.protocol(), proxy.credentials()) {
            (ProxyProtocol::Socks4, _) => SocksV4::new(unused, opened).call(destination).await?,
            (_, None) => SocksV5::new(unused, opened).call(destination).await?,
            (_, Some((user, password))) => {
                SocksV5::new(unused, opened).with_auth(user, password).call(destination).await?
            }
        };
        Ok(tunnel.into_inner())
    }

    /// A connector that gives hyper-util the connection to the proxy.
    struct Opened(Option<Socket>);

    impl Service<Uri> for Opened {
        type Response = TokioIo<Socket>;
        type Error = io::Error;
        type Future = Ready<io::Result<Self::Response>>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }

        fn call(&mut self, _: Uri) -> Self::Future {
            ready(self.0.take().map(TokioIo::new).ok_or(io::ErrorKind::NotConnected.into()))
        }
    }
}

/// The error for a SOCKS proxy in a build that cannot speak to it.
#[cfg(not(feature = "socks"))]
pub(super) fn no_socks(url: &Url) -> Error {
    errors::tunnel(url.host(), "a SOCKS proxy needs the driver's feature `socks`")
}
