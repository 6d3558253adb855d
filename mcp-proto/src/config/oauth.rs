//! Reads an entry's `oauth` member.

use super::target::Reader;
use crate::Error;
use crate::client::Endpoint;

pub(super) fn read(reader: &mut Reader<'_>, endpoint: Endpoint) -> Result<Endpoint, Error> {
    if reader.fields.has(&["oauth"]) {
        reader.notes.push("`oauth` is not applied".into());
    }
    Ok(endpoint)
}
