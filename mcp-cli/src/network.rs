//! The options that say how a URL is reached.

use std::path::PathBuf;

use clap::Args;
use mcp_transport_blocking::{Endpoint, Error, ErrorKind, Remedy};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// Also trust the certificates in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
}

impl Flags {
    pub fn apply(&self, endpoint: Endpoint) -> Result<Endpoint, Error> {
        let Some(path) = &self.ca_cert else { return Ok(endpoint) };
        let unreadable =
            |error| Error::new(ErrorKind::Invalid, format!("cannot read {}: {error}", path.display()));
        Ok(endpoint.with_root_certificates(std::fs::read(path).map_err(unreadable)?))
    }

    pub fn hint(&self, remedy: Remedy) -> Option<&'static str> {
        let is_missing = remedy == Remedy::RootCertificates && self.ca_cert.is_none();
        is_missing.then_some("for a private authority, pass its certificate with --ca-cert FILE")
    }
}
