//! OAuth for clients.
//!
//! ```no_run
//! use mcp_transport_tokio::auth::{FileStore, LoopbackRedirect, OAuth};
//! use mcp_transport_tokio::{Client, Endpoint};
//!
//! # async fn run() -> Result<(), mcp_transport_tokio::Error> {
//! let redirect = LoopbackRedirect::bind(0)?;
//! let endpoint = Endpoint::new("https://example.com/mcp").with_oauth(OAuth::login(redirect.uri()));
//! let client = Client::builder()
//!     .credential_store(FileStore::new("credentials.json"))
//!     .on_login(move |login| {
//!         eprintln!("Log in at {}", login.url());
//!         let redirect = redirect.clone();
//!         async move { redirect.wait(&login).await }
//!     })
//!     .connect(endpoint)
//!     .await?;
//! # Ok(()) }
//! ```

mod file_store;
mod redirect;

pub use file_store::FileStore;
pub use mcp_driver::Cause;
pub use mcp_driver::auth::{
    CredentialStore, DeviceCode, IdentityProvider, IdentityRequest, LoginRequest, Logout, MemoryStore, OAuth,
    StoreLock, forget,
};
pub use redirect::LoopbackRedirect;

use crate::{ClientBuilder, Object};

impl ClientBuilder {
    /// Keeps tokens here. By default they last as long as the client.
    pub fn credential_store(self, store: impl CredentialStore) -> Self {
        Self(self.0.credential_store(store))
    }

    /// Sends a person to a page, and gives the URL that their browser comes back to.
    /// Its future is dropped when the client stops waiting.
    pub fn on_login<F>(self, handler: impl Fn(LoginRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Cause>> + Send + 'static,
    {
        Self(self.0.on_login(handler))
    }

    /// Shows a person the code of the [device flow](OAuth::with_device_flow) and its page, and returns. The client
    /// then waits for them to enter it.
    pub fn on_device_code<F>(self, show: impl Fn(DeviceCode) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), Cause>> + Send + 'static,
    {
        Self(self.0.on_device_code(show))
    }

    /// Where the browser returns to for an entry whose `oauth` names no redirect URI.
    #[cfg(feature = "config")]
    pub fn default_redirect_uri(self, uri: &str) -> Self {
        Self(self.0.default_redirect_uri(uri))
    }

    /// Signs the claims of a [`signed_assertion`](OAuth::with_signed_assertion) as a JWT. It may block.
    pub fn on_assertion(
        self,
        sign: impl Fn(&Object) -> Result<String, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0.on_assertion(sign))
    }

    /// Gives the JWT of a [`workload`](OAuth::workload), or the person's ID token for an [`enterprise`](OAuth::enterprise)
    /// login, whenever an access token is needed and no [file](OAuth::with_identity_file) is set. Its future is dropped
    /// after 30 s.
    pub fn on_identity<F>(self, handler: impl Fn(IdentityRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Cause>> + Send + 'static,
    {
        Self(self.0.on_identity(handler))
    }

    /// Signs these bytes with the private half of the [`dpop_key`](OAuth::with_dpop_key), once for each request. The
    /// signature has the form of JWS, so for ECDSA it is `r` and `s`, and not DER.
    pub fn on_dpop_proof<F>(self, sign: impl Fn(Vec<u8>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<u8>, Cause>> + Send + 'static,
    {
        Self(self.0.on_dpop_proof(sign))
    }
}
