//! What an authorization server says of itself, and the names in its metadata that several steps read.

use alloc::string::String;
use alloc::vec::Vec;

use crate::Object;

pub(super) const TOKEN_ENDPOINT: &str = "token_endpoint";
pub(super) const DEVICE_ENDPOINT: &str = "device_authorization_endpoint";
pub(super) const REVOCATION_ENDPOINT: &str = "revocation_endpoint";

/// The member that lists how a client may send its secret, and the three ways that we know.
pub(super) const TAKES_DOCUMENTS: &str = "client_id_metadata_document_supported";
pub(super) const METHODS: &str = "token_endpoint_auth_methods_supported";
pub(super) const BASIC: &str = "client_secret_basic";
pub(super) const POST: &str = "client_secret_post";
pub(super) const PUBLIC: &str = "none";

/// What discovery found.
#[derive(Default)]
pub(super) struct Provider {
    /// The MCP server's resource metadata.
    pub(super) resource: Object,
    /// The authorization server's own.
    pub(super) metadata: Object,
}

impl Provider {
    pub(super) fn lists(&self, member: &str, value: &str) -> bool {
        self.metadata.read::<Vec<String>>(member).is_some_and(|values| values.iter().any(|it| it == value))
    }

    pub(super) fn supports(&self, member: &str) -> bool {
        self.metadata.read(member) == Some(true)
    }
}
