//! OAuth for clients.
//!
//! ```no_run
//! use mcp_transport_blocking::auth::{FileStore, LoopbackRedirect, OAuth};
//! use mcp_transport_blocking::{Client, Endpoint};
//!
//! let redirect = LoopbackRedirect::bind(0)?;
//! let endpoint = Endpoint::new("https://example.com/mcp").with_oauth(OAuth::login(redirect.uri()));
//! let client = Client::builder()
//!     .credential_store(FileStore::new("credentials.json"))
//!     .on_login(move |login| {
//!         eprintln!("Log in at {}", login.url());
//!         redirect.wait(&login)
//!     })
//!     .connect(endpoint)?;
//! # Ok::<(), mcp_transport_blocking::Error>(())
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
    /// It should return once the request [is withdrawn](LoginRequest::is_withdrawn).
    pub fn on_login(
        self,
        handler: impl Fn(LoginRequest) -> Result<String, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0.on_login(move |login| std::future::ready(handler(login))))
    }

    /// Shows a person the code of the [device flow](OAuth::with_device_flow) and its page, and returns. The client
    /// then waits for them to enter it. It may block.
    pub fn on_device_code(
        self,
        show: impl Fn(DeviceCode) -> Result<(), Cause> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0.on_device_code(move |code| std::future::ready(show(code))))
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
    /// login, whenever an access token is needed and no [file](OAuth::with_identity_file) is set. It may block, and the
    /// client waits for 30 s.
    pub fn on_identity(
        self,
        handler: impl Fn(IdentityRequest) -> Result<String, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0.on_identity(move |request| std::future::ready(handler(request))))
    }

    /// Signs these bytes with the private half of the [`dpop_key`](OAuth::with_dpop_key), once for each request. The
    /// signature has the form of JWS, so for ECDSA it is `r` and `s`, and not DER. It may block.
    pub fn on_dpop_proof(
        self,
        sign: impl Fn(Vec<u8>) -> Result<Vec<u8>, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0.on_dpop_proof(move |message| std::future::ready(sign(message))))
    }
}
