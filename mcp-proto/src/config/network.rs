//! Reads how an entry's URL is reached: its proxy and certificates.

use super::target::Reader;
use crate::Error;
use crate::client::Endpoint;

pub(super) fn read(reader: &mut Reader<'_>, endpoint: Endpoint) -> Result<Endpoint, Error> {
    let _ = reader;
    Ok(endpoint)
}
