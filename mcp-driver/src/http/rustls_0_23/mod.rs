//! An endpoint's certificates as settings for rustls 0.23. A later version of rustls gets a module of its own.

mod failure;
mod identity;
mod pem;
mod verifier;

use std::fmt;
use std::sync::{Arc, Mutex};

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;

use self::identity::ClientCertificateResolver;
use self::verifier::Verifier;
use super::Network;
use crate::sync::lock;
use crate::{Error, Url, errors};

/// The server, a proxy and OAuth's hosts are fewer.
const MAX_PEERS: usize = 8;

/// Whom an endpoint trusts, and its client certificate. Nothing turns verification off.
pub struct Tls {
    network: Network,
    provider: Arc<CryptoProvider>,
    verifier: Arc<Verifier>,
    identity: Option<Arc<CertifiedKey>>,
    /// The last used first. They are kept so that sessions can be resumed.
    peers: Mutex<Vec<TlsPeer>>,
}

/// The settings for one origin, and the words for its failures.
#[derive(Clone)]
pub struct TlsPeer {
    url: Url,
    config: Arc<ClientConfig>,
    offer: Arc<ClientCertificateResolver>,
    /// Whether the endpoint has a client certificate, be it for another origin.
    has_identity: bool,
    has_added_roots: bool,
}

impl Tls {
    /// Trusts the system's roots, which the first handshake in a process reads from disk.
    pub fn new(provider: impl Into<Arc<CryptoProvider>>) -> Self {
        let provider = provider.into();
        Self {
            network: Network::default(),
            verifier: Arc::new(Verifier::new(Vec::new(), &provider)),
            provider,
            identity: None,
            peers: Mutex::default(),
        }
    }

    /// Also reads the endpoint's own certificates and key. It fails if one of them cannot be used.
    pub fn for_network(provider: impl Into<Arc<CryptoProvider>>, network: &Network) -> Result<Self, Error> {
        let (provider, mut roots) = (provider.into(), Vec::new());
        for source in network.root_certificates() {
            roots.extend(pem::certificates(source, "the root certificates")?);
        }
        let identity = network.client_certificate().map(|(chain, key)| identity::load(chain, key, &provider));
        Ok(Self {
            network: network.clone(),
            verifier: Arc::new(Verifier::new(roots, &provider)),
            identity: identity.transpose()?.map(Arc::new),
            ..Self::new(provider)
        })
    }

    /// The settings for the origin of `url`.
    pub fn peer(&self, url: &Url) -> Result<TlsPeer, Error> {
        let mut peers = lock(&self.peers);
        let peer = match peers.iter().position(|peer| peer.url.origin() == url.origin()) {
            Some(at) => peers.remove(at),
            None => self.new_peer(url).map_err(|cause| errors::tls(url.host(), cause))?,
        };
        peers.truncate(MAX_PEERS - 1);
        peers.insert(0, peer.clone());
        Ok(peer)
    }

    fn new_peer(&self, url: &Url) -> Result<TlsPeer, rustls::Error> {
        let identity = self.identity.clone().filter(|_| self.network.presents_certificate_to(url));
        let offer = Arc::new(ClientCertificateResolver::new(identity));
        let config = ClientConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(self.verifier.clone())
            .with_client_cert_resolver(offer.clone());
        Ok(TlsPeer {
            url: url.clone(),
            config: Arc::new(config),
            offer,
            has_identity: self.identity.is_some(),
            has_added_roots: self.network.root_certificates().next().is_some(),
        })
    }
}

impl TlsPeer {
    /// They name no application protocol.
    pub fn config(&self) -> Arc<ClientConfig> {
        self.config.clone()
    }

    /// The name that the certificate must have.
    pub fn name(&self) -> Result<ServerName<'static>, Error> {
        ServerName::try_from(self.url.host().to_owned()).map_err(|cause| errors::tls(self.url.host(), cause))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

impl fmt::Debug for TlsPeer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TlsPeer").field(&self.url).finish()
    }
}
