//! HTTPS with certificates that no system trusts.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ALL_VERSIONS, RootCertStore, ServerConfig, SupportedProtocolVersion, crypto};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

/// For `server.test` and `127.0.0.1`.
fn params() -> CertificateParams {
    CertificateParams::new(["server.test".into(), "127.0.0.1".into()]).unwrap()
}

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "A private authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self) -> Identity {
        let key = KeyPair::generate().unwrap();
        Identity { certificate: params().signed_by(&key, &self.0).unwrap().pem(), key: key.serialize_pem() }
    }
}

impl Identity {
    /// Marked as an authority, as `openssl req -x509` does it.
    pub fn self_signed(adjust: impl FnOnce(&mut CertificateParams)) -> Self {
        let (mut params, key) = (params(), KeyPair::generate().unwrap());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        adjust(&mut params);
        Self { certificate: params.self_signed(&key).unwrap().pem(), key: key.serialize_pem() }
    }

    pub fn server(&self) -> Arc<ServerConfig> {
        self.server_with(ALL_VERSIONS, None)
    }

    /// With an authority for `clients`, it demands their certificates.
    pub fn server_with(
        &self,
        versions: &[&'static SupportedProtocolVersion],
        clients: Option<&Authority>,
    ) -> Arc<ServerConfig> {
        #[allow(deprecated, reason = "ring is the drivers' default provider")]
        let provider = Arc::new(crypto::ring::default_provider());
        let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |authority| {
            let mut roots = RootCertStore::empty();
            roots.add(authority.0.der().clone()).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
        });
        let config = ServerConfig::builder_with_provider(provider).with_protocol_versions(versions).unwrap();
        let config = config.with_client_cert_verifier(verifier).with_single_cert(
            vec![CertificateDer::from_pem_slice(self.certificate.as_bytes()).unwrap()],
            PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap(),
        );
        Arc::new(config.unwrap())
    }
}

/// Puts TLS for `server.test` and `127.0.0.1` before a port. Gives its own port and the authority's PEM.
pub fn front(upstream: u16) -> (u16, String) {
    let authority = Authority::new();
    (front_with(upstream, authority.issue().server()), authority.pem())
}

pub fn front_with(upstream: u16, config: Arc<ServerConfig>) -> u16 {
    let acceptor = TlsAcceptor::from(config);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    std::thread::spawn(move || {
        runtime.block_on(async {
            let listener = TcpListener::from_std(listener).unwrap();
            while let Ok((socket, _)) = listener.accept().await {
                let accepting = acceptor.accept(socket);
                tokio::spawn(async move {
                    let mut secure = accepting.await?;
                    tokio::io::copy_bidirectional(
                        &mut secure,
                        &mut TcpStream::connect(("127.0.0.1", upstream)).await?,
                    )
                    .await
                });
            }
        });
    });
    port
}
