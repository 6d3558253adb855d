//! The options that say how a URL is reached.

use std::path::{Path, PathBuf};

use clap::Args;
use mcp_transport_blocking::{Endpoint, Error, ErrorKind, Remedy};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// Also trust the certificates in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Present the certificate in this PEM file if the server asks for one
    #[arg(long, global = true, value_name = "FILE")]
    client_cert: Option<PathBuf>,
    /// That certificate's key, unless it is in the same file
    #[arg(long, global = true, value_name = "FILE")]
    client_key: Option<PathBuf>,
    /// Use this HTTP or SOCKS proxy [default: from https_proxy, http_proxy, all_proxy and no_proxy]
    #[arg(long, global = true, value_name = "URL")]
    proxy: Option<String>,
    /// Use no proxy
    #[arg(long, global = true)]
    no_proxy: bool,
    /// Reach an http:// URL through this Unix socket
    #[arg(long, global = true, value_name = "PATH")]
    unix_socket: Option<PathBuf>,
}

impl Flags {
    pub fn apply(&self, endpoint: Endpoint) -> Result<Endpoint, Error> {
        self.adjustment().map(|adjust| adjust(endpoint))
    }

    /// Reads the files once, for any number of endpoints.
    pub fn adjustment(&self) -> Result<impl Fn(Endpoint) -> Endpoint + Send + Sync + use<>, Error> {
        let roots = self.ca_cert.as_deref().map(read).transpose()?;
        let identity = match (&self.client_cert, &self.client_key) {
            (Some(certificate), key) => {
                let (certificate, key) = (read(certificate)?, key.as_deref().map(read).transpose()?);
                Some((certificate.clone(), key.unwrap_or(certificate)))
            }
            (None, Some(_)) => return Err(invalid("--client-key needs --client-cert")),
            (None, None) => None,
        };
        if self.proxy.is_some() && self.no_proxy {
            return Err(invalid("give either --proxy or --no-proxy"));
        }
        let (proxy, no_proxy, socket) = (self.proxy.clone(), self.no_proxy, self.unix_socket.clone());
        Ok(move |mut endpoint: Endpoint| {
            if let Some(roots) = &roots {
                endpoint = endpoint.with_root_certificates(roots.clone());
            }
            if let Some((certificate, key)) = identity.clone() {
                endpoint = endpoint.with_client_certificate(certificate, key);
            }
            endpoint = match &proxy {
                Some(url) => endpoint.with_proxy(url),
                None if no_proxy => endpoint.without_proxy(),
                None => endpoint,
            };
            match &socket {
                Some(path) => endpoint.with_unix_socket(path),
                None => endpoint,
            }
        })
    }

    /// Fails if an option is wrong, or is meant for one server and would apply to all.
    pub fn check_for_all_servers(&self) -> Result<(), Error> {
        if self.client_cert.is_some() || self.unix_socket.is_some() {
            return Err(invalid(
                "--client-cert and --unix-socket would apply to every server; put them into an entry",
            ));
        }
        self.apply(Endpoint::new("https://localhost"))?.url().map(drop)
    }

    /// A hint never asks for an option that was given.
    pub fn hint(&self, remedy: Remedy) -> Option<&'static str> {
        Some(match remedy {
            Remedy::RootCertificates if self.ca_cert.is_some() => {
                "the file that you gave must hold the server's own certificate, or that of its authority"
            }
            Remedy::RootCertificates => {
                "to trust a private authority or a self-signed certificate, pass it with --ca-cert FILE"
            }
            Remedy::ClientCertificate if self.client_cert.is_some() => {
                "check that your certificate is current, is from an authority that the server trusts, and has any \
                 intermediate ones in its file"
            }
            Remedy::ClientCertificate => "present one with --client-cert FILE and --client-key FILE",
            Remedy::Proxy if self.proxy.is_some() => {
                "check the proxy's URL, such as http://USER:PASSWORD@HOST:PORT, and that it may reach the server"
            }
            Remedy::Proxy => {
                "the proxy is the entry's, or from https_proxy, http_proxy or all_proxy; use another with \
                 --proxy URL, or none with --no-proxy"
            }
            _ => return None,
        })
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|error| invalid(format!("cannot read {}: {error}", path.display())))
}

fn invalid(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, why)
}
