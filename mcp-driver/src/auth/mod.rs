//! OAuth for clients: where tokens are kept, and how a person logs in.

mod file_store;
mod loopback;
mod plug_ins;
mod proof;
pub(crate) mod store;

pub use file_store::FileStore;
pub use loopback::LoopbackRedirect;
pub use mcp_proto::client::auth::{
    DeviceCode, IdentityProvider, IdentityRequest, LoginRequest, Logout, OAuth,
};
pub(crate) use plug_ins::{AuthPlugIns, ProofSigner, missing_handler};
pub(crate) use proof::sign_proof;
pub use store::{CredentialStore, MemoryStore, StoreLock, forget};
