//! Makes a connection: name resolution, TCP, a proxy's tunnel and TLS.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Empty;
use hyper::Request;
use hyper::client::conn::http1;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper_util::rt::TokioIo;
use mcp_driver::errors;
use mcp_driver::http::{DIAL_TIMEOUT, Network, NetworkSetting, Proxy, proxy_for, resolve};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::{Cause, Error, Url};

/// How long an address may stay silent while there are others to try.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(super) type Socket = Box<dyn Duplex>;

#[derive(Default)]
pub(super) struct Dialer {
    network: Network,
    #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
    tls: super::tls::Tls,
}

impl Dialer {
    pub(super) fn new(network: &Network) -> Result<Self, Error> {
        network.allow_only(&[
            NetworkSetting::Proxy,
            NetworkSetting::Resolver,
            NetworkSetting::RootCertificates,
            #[cfg(unix)]
            NetworkSetting::UnixSocket,
        ])?;
        Ok(Self {
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            tls: super::tls::Tls::new(network)?,
            network: network.clone(),
        })
    }

    pub(super) async fn dial(&self, url: &Url) -> Result<Socket, Error> {
        let dialing = async {
            #[cfg(unix)]
            if let Some(path) = self.network.unix_socket_for(url) {
                let socket = tokio::net::UnixStream::connect(path).await;
                return Ok(Box::new(socket.map_err(|cause| errors::connect_unix(path, cause))?) as Socket);
            }
            let socket = match proxy_for(&self.network, url)? {
                None => self.open(url).await?,
                Some(proxy) => {
                    let to_proxy = self.secure(proxy.url(), self.open(proxy.url()).await?).await?;
                    tunnel(to_proxy, &proxy, url).await.map_err(|cause| errors::tunnel(url.host(), cause))?
                }
            };
            self.secure(url, socket).await
        };
        timeout(DIAL_TIMEOUT, dialing)
            .await
            .map_err(|cause| errors::connect(url.host(), url.port(), cause))?
    }

    async fn open(&self, url: &Url) -> Result<Socket, Error> {
        let mut addresses = self.resolve(url).await?.into_iter().peekable();
        let mut failure = io::Error::from(io::ErrorKind::NotFound);
        while let Some(address) = addresses.next() {
            let limit = if addresses.peek().is_some() { ADDRESS_TIMEOUT } else { DIAL_TIMEOUT };
            let attempt =
                timeout(limit, TcpStream::connect(address)).await.unwrap_or_else(|late| Err(late.into()));
            match attempt.and_then(|socket| socket.set_nodelay(true).map(|()| socket)) {
                Ok(socket) => return Ok(Box::new(socket)),
                Err(cause) => failure = cause,
            }
        }
        Err(errors::connect(url.host(), url.port(), failure))
    }

    async fn resolve(&self, url: &Url) -> Result<Vec<SocketAddr>, Error> {
        // An address needs no lookup, and so no thread, unless a resolver is to check it.
        if let (Ok(ip), false) = (url.host().parse(), self.network.has(NetworkSetting::Resolver)) {
            return Ok(vec![SocketAddr::new(ip, url.port())]);
        }
        let (network, name) = (self.network.clone(), url.clone());
        let lookup = move || resolve(&network, name.host(), name.port());
        tokio::task::spawn_blocking(lookup)
            .await
            .map_err(|cause| errors::connect(url.host(), url.port(), cause))?
    }

    async fn secure(&self, url: &Url, socket: Socket) -> Result<Socket, Error> {
        match url.is_https() {
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            true => self.tls.connect(url.host(), socket).await,
            #[cfg(not(any(feature = "ring", feature = "aws-lc-rs")))]
            true => Err(errors::tls(url.host(), "HTTPS needs the driver's feature `ring` or `aws-lc-rs`")),
            false => Ok(socket),
        }
    }
}

async fn tunnel(socket: Socket, proxy: &Proxy, url: &Url) -> Result<Socket, Cause> {
    let host = if url.host().contains(':') { format!("[{}]", url.host()) } else { url.host().into() };
    let target = format!("{host}:{}", url.port());
    let mut request = Request::connect(&target).header(HOST, &target);
    if let Some(value) = proxy.authorization() {
        request = request.header(PROXY_AUTHORIZATION, value);
    }

    let (mut sender, wire) = http1::handshake(TokioIo::new(socket)).await?;
    let mut asking = pin!(async {
        let response = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
        if !response.status().is_success() {
            return Err(format!("it answered HTTP {}", response.status()).into());
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)) as Socket)
    });
    // The connection ends by handing its socket over, and its failures show in the request.
    let mut wire = Some(Box::pin(wire.with_upgrades()));
    poll_fn(|cx| {
        wire.take_if(|wire| wire.as_mut().poll(cx).is_ready());
        asking.as_mut().poll(cx)
    })
    .await
}
