//! What authorization asks of the application, and what it answers.

use alloc::string::String;
use core::fmt;
use core::sync::atomic::{AtomicBool, Ordering};
use core::time::Duration;

use super::Credentials;
use super::wire::parameter;
use crate::Object;
use crate::base::Shared;

/// Names one [`AuthAction`] until it is answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AuthStep(pub(in crate::client) u64);

/// What OAuth needs the driver to do. Only one is open at a time.
///
/// A variant that is added later is asked for only under a setting that is added with it.
#[derive(Debug)]
#[non_exhaustive]
pub enum AuthAction {
    /// Read the store, and answer with [`AuthAnswer::stored`].
    Read(AuthStep),
    /// Keep other users of the store out until [`Release`](Self::Release), then do as for `Read`.
    /// A refresh token often works only once.
    Lock(AuthStep),
    /// Replace what the locked store holds, and answer with [`AuthAnswer::saved`].
    Save(AuthStep, Credentials),
    /// Send a person to a page, and answer with [`AuthAnswer::redirected`].
    LogIn(AuthStep, LoginRequest),
    /// Sign these claims as a JWT, and answer with [`AuthAnswer::signed`].
    Sign(AuthStep, Object),
    /// Unlock the store, and give up what is unanswered. This needs no answer.
    Release,
    /// Show a person this code and its page, and answer with [`AuthAnswer::shown`]. It is asked for only under
    /// [`OAuth::with_device_flow`](super::OAuth::with_device_flow).
    ShowCode(AuthStep, DeviceCode),
    /// Get the workload's JWT or the person's ID token, and answer with [`AuthAnswer::identified`]. It is asked for only
    /// under [`OAuth::workload`](super::OAuth::workload) and [`OAuth::enterprise`](super::OAuth::enterprise).
    Identify(AuthStep, IdentityRequest),
}

/// The answer to an [`AuthAction`].
pub struct AuthAnswer(pub(in crate::client) Answer);

pub(in crate::client) enum Answer {
    Stored { credentials: Credentials, unix_time: Duration, entropy: [u8; 32] },
    Saved,
    Redirected(String),
    Signed(String),
    Shown,
    Identified(String),
}

impl AuthAnswer {
    /// What the store holds, the time since 1970, and fresh bytes from a secure source of randomness.
    pub fn stored(credentials: Credentials, unix_time: Duration, entropy: [u8; 32]) -> Self {
        Self(Answer::Stored { credentials, unix_time, entropy })
    }

    /// The store was written.
    pub fn saved() -> Self {
        Self(Answer::Saved)
    }

    /// The URL that the browser came back to. Only its query is read.
    pub fn redirected(url: impl Into<String>) -> Self {
        Self(Answer::Redirected(url.into()))
    }

    /// The JWT, in its compact form.
    pub fn signed(jwt: impl Into<String>) -> Self {
        Self(Answer::Signed(jwt.into()))
    }

    /// The person has the code. The client now waits for them to enter it.
    pub fn shown() -> Self {
        Self(Answer::Shown)
    }

    /// The token. A byte order mark and the white space around it are dropped.
    pub fn identified(token: impl Into<String>) -> Self {
        Self(Answer::Identified(token.into()))
    }
}

/// A page at which a person is to log in.
#[derive(Clone)]
pub struct LoginRequest {
    pub(super) url: String,
    pub(super) redirect_uri: String,
    pub(super) state: String,
    pub(super) withdrawn: Shared<AtomicBool>,
}

impl LoginRequest {
    /// The page. The URL is HTTPS or on loopback, but the server chose it: never pass it through a shell.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Where the browser will come back to.
    pub fn redirect_uri(&self) -> &str {
        &self.redirect_uri
    }

    /// Whether a URL that a browser came back to belongs to this login.
    pub fn is_answered_by(&self, url: &str) -> bool {
        parameter(url, "state").is_some_and(|state| state == self.state)
    }

    /// Whether the client has stopped waiting, so that a handler that blocks can stop too.
    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn.load(Ordering::Relaxed)
    }
}

/// A code that a person enters at a page, on any device that has a browser (RFC 8628).
#[derive(Clone)]
pub struct DeviceCode {
    pub(super) user_code: String,
    pub(super) url: String,
    pub(super) complete_url: Option<String>,
}

impl DeviceCode {
    /// The code. Show it even beside the [`complete_url`](Self::complete_url), so that the person can compare it.
    pub fn user_code(&self) -> &str {
        &self.user_code
    }

    /// The page. The URL is HTTPS or on loopback, but the server chose it: never pass it through a shell.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The page with the code filled in, if the provider has one.
    pub fn complete_url(&self) -> Option<&str> {
        self.complete_url.as_deref()
    }
}

/// What an identity token is wanted for. It is asked for anew for each access token.
#[derive(Clone, Debug)]
pub struct IdentityRequest {
    pub(super) issuer: String,
    pub(super) token_endpoint: String,
    pub(super) resource: String,
    pub(super) file: Option<String>,
}

impl IdentityRequest {
    /// The server's authorization server. The server chose it, unless [`with_issuer`](super::OAuth::with_issuer) is set,
    /// so give a workload's JWT only if it was made for this audience.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// That issuer's token endpoint, which some want as the audience.
    pub fn token_endpoint(&self) -> &str {
        &self.token_endpoint
    }

    /// The resource that the access token will be for.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// The file to read the token from, if [`with_identity_file`](super::OAuth::with_identity_file) names one.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }
}

impl fmt::Debug for DeviceCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceCode").finish_non_exhaustive()
    }
}

impl fmt::Debug for AuthAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuthAnswer").finish_non_exhaustive()
    }
}

impl fmt::Debug for LoginRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoginRequest").finish_non_exhaustive()
    }
}
