//! HTTPS with a certificate from an authority that no system trusts.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

/// Puts TLS for `server.test` and `127.0.0.1` before a port. Gives its own port and the authority's PEM.
pub fn front(upstream: u16) -> (u16, String) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "A private authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let (key, names) = (KeyPair::generate().unwrap(), ["server.test".into(), "127.0.0.1".into()]);
    let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();

    #[allow(deprecated, reason = "ring is the drivers' default provider")]
    let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config
        .with_single_cert(vec![certificate.into()], PrivateKeyDer::try_from(key.serialize_der()).unwrap());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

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
    (port, authority.pem())
}
