//! The options that say how a URL is reached.

use std::path::PathBuf;

use clap::Args;
use mcp_transport_blocking::{Endpoint, Error, ErrorKind};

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
}
