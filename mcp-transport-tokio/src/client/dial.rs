//! Makes a connection: name resolution, TCP, a proxy's tunnel and TLS.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Empty;
use hyper::Request;
use hyper::client::conn::http1;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper_util::rt::TokioIo;
use mcp_proto::codec::Url;
use mcp_proto::driver::{DIAL_TIMEOUT, Network, Proxy, errors};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::duties::until;
use crate::Error;

/// How long an address may stay silent while there are others to try.
const ADDRESS_PATIENCE: Duration = Duration::from_secs(5);

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(super) type Socket = Box<dyn Duplex>;

pub(super) struct Dialer {
    network: Network,
    #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
    tls: super::tls::Tls,
}

impl Dialer {
    pub(super) fn new(network: Network) -> Result<Self, Error> {
        Ok(Self {
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            tls: super::tls::Tls::new(&network)?,
            network,
        })
    }

    pub(super) async fn dial(&self, url: &Url) -> Result<Socket, Error> {
        let dialing = async {
            let socket = match self.network.proxy_for(url, |name| std::env::var(name).ok())? {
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
            let patience = if addresses.peek().is_some() { ADDRESS_PATIENCE } else { DIAL_TIMEOUT };
            let attempt =
                timeout(patience, TcpStream::connect(address)).await.unwrap_or_else(|late| Err(late.into()));
            match attempt.and_then(|socket| socket.set_nodelay(true).map(|()| socket)) {
                Ok(socket) => return Ok(Box::new(socket)),
                Err(cause) => failure = cause,
            }
        }
        Err(errors::connect(url.host(), url.port(), failure))
    }

    async fn resolve(&self, url: &Url) -> Result<Vec<SocketAddr>, Error> {
        if let Some(address) = self.network.literal(url.host(), url.port()) {
            return Ok(vec![address]);
        }
        let (network, name) = (self.network.clone(), url.clone());
        let lookup = move || network.resolve(name.host(), name.port(), |name| name.to_socket_addrs());
        tokio::task::spawn_blocking(lookup)
            .await
            .map_err(|cause| errors::connect(url.host(), url.port(), cause))?
    }

    async fn secure(&self, url: &Url, socket: Socket) -> Result<Socket, Error> {
        match url.is_https() {
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            true => self.tls.connect(url.host(), socket).await,
            #[cfg(not(any(feature = "ring", feature = "aws-lc-rs")))]
            true => Err(errors::no_tls()),
            false => Ok(socket),
        }
    }
}

async fn tunnel(
    socket: Socket,
    proxy: &Proxy,
    url: &Url,
) -> Result<Socket, Box<dyn std::error::Error + Send + Sync>> {
    let host = if url.host().contains(':') { format!("[{}]", url.host()) } else { url.host().into() };
    let target = format!("{host}:{}", url.port());
    let request = Request::connect(&target).header(HOST, &target);
    let request = proxy
        .authorization()
        .into_iter()
        .fold(request, |request, value| request.header(PROXY_AUTHORIZATION, value));

    let (mut sender, wire) = http1::handshake(TokioIo::new(socket)).await?;
    // The connection's future ends by handing the socket over, so its end must not end the wait.
    let wire = async {
        let _reported_below = wire.with_upgrades().await;
        std::future::pending::<()>().await;
    };
    let asking = async {
        let response = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
        if !response.status().is_success() {
            return Err(format!("it answered HTTP {}", response.status()).into());
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)) as Socket)
    };
    until(wire, asking).await.unwrap_or_else(|| Err("it hung up".into()))
}
