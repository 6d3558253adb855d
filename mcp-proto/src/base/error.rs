use alloc::boxed::Box;
use alloc::string::{String, ToString};
use core::error::Error as StdError;
use core::fmt;

use super::{ErrorCode, Remedy, RpcError, Shared};

/// Why something failed, and whether the request may have run all the same.
///
/// `{}` prints the message with its causes, so it can go to a user or a model as it is.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    delivery: Delivery,
    in_handshake: bool,
    remedy: Option<Remedy>,
    message: String,
    status: Option<u16>,
    rpc: Option<RpcError>,
    source: Option<Shared<dyn StdError + Send + Sync>>,
}

/// The cause of an [`Error`], for programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or a setting is wrong.
    Invalid,
    /// The host's name has no address, or the resolver hook refused it.
    Dns,
    /// The host or the proxy refused the connection or cannot be reached.
    Connect,
    /// TLS failed, most often over the certificate.
    Tls,
    /// The server's program could not be started.
    Spawn,
    /// The connection, stream or process ended before the reply.
    Disconnected,
    /// The deadline passed.
    Timeout,
    /// The caller cancelled.
    Cancelled,
    /// This side was closed.
    Closed,
    /// The server wants other credentials: HTTP 401 or 403, or authorization failed.
    Unauthorized,
    /// The server no longer knows the session, and a new one did not help.
    SessionLost,
    /// Another HTTP status that is no success; see [`Error::status`].
    Http,
    /// The peer answered with a JSON-RPC error; see [`Error::rpc`].
    Rpc,
    /// The two sides share no revision, or one lacks a capability.
    Unsupported,
    /// The peer broke the protocol.
    Protocol,
    /// A configured limit was reached. The message names it.
    Limit,
    /// Some other input or output failed.
    Io,
    /// A file of a skill is not what its entry says, or is not in it.
    Verification,
    /// The application did not allow a model's call, or kept its result back.
    Denied,
}

/// What became of a request that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Delivery {
    /// It never left this side. Sending it again is safe.
    NotSent,
    /// The server turned it down without running it. Sending it again is safe.
    Refused,
    /// It may have run, in whole or in part.
    MaybeRan,
}

impl Error {
    /// An error about something that was [not sent](Delivery::NotSent).
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (message, delivery) = (message.into(), Delivery::NotSent);
        Self(Box::new(Details {
            kind,
            delivery,
            in_handshake: false,
            remedy: None,
            message,
            status: None,
            rpc: None,
            source: None,
        }))
    }

    /// Keeps the cause, and adds its text to the message. So `Display` alone is complete, and `source` is
    /// only needed to downcast.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let source = source.into();
        let first: &dyn StdError = &*source;
        for cause in core::iter::successors(Some(first), |cause| (*cause).source()) {
            let words = cause.to_string();
            if !self.0.message.contains(&words) {
                self.0.message.extend([": ", &words]);
            }
        }
        self.keeping_source(source)
    }

    /// Keeps the cause, and leaves the message as it is.
    pub(super) fn keeping_source(mut self, source: Box<dyn StdError + Send + Sync>) -> Self {
        self.0.source = Some(source.into());
        self
    }

    /// Says what became of the request.
    #[must_use]
    pub fn with_delivery(mut self, delivery: Delivery) -> Self {
        self.0.delivery = delivery;
        self
    }

    /// Says which setting would get past it.
    #[must_use]
    pub fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    /// The setting that would get past it, if one is known to.
    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    /// The cause, for programs.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the request may have run.
    pub fn delivery(&self) -> Delivery {
        self.0.delivery
    }

    /// The HTTP status, if that is how the server said no.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The peer's JSON-RPC error, if it sent one.
    pub fn rpc(&self) -> Option<&RpcError> {
        self.0.rpc.as_ref()
    }

    /// Whether it was connecting that failed, and not the call itself, which was never sent.
    pub fn is_from_handshake(&self) -> bool {
        self.0.in_handshake
    }

    pub(crate) fn code(&self) -> Option<ErrorCode> {
        self.rpc().map(RpcError::code)
    }

    #[cfg(feature = "http")]
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Marks the error as the handshake's, for the calls that waited for it and were never sent.
    pub(crate) fn of_handshake(mut self) -> Self {
        self.0.in_handshake = true;
        self.with_delivery(Delivery::NotSent)
    }

    #[cfg(feature = "http")]
    pub(crate) fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    pub(crate) fn with_rpc(mut self, rpc: RpcError) -> Self {
        self.0.rpc = Some(rpc);
        self
    }

    pub(crate) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.0.message = reword(&self.0.message);
        self
    }
}

impl From<RpcError> for Error {
    fn from(rpc: RpcError) -> Self {
        // A handler can fail with any other code after it has begun its work.
        let delivery = match rpc.code() {
            ErrorCode::PARSE_ERROR
            | ErrorCode::INVALID_REQUEST
            | ErrorCode::METHOD_NOT_FOUND
            | ErrorCode::HEADER_MISMATCH
            | ErrorCode::UNSUPPORTED_VERSION => Delivery::Refused,
            _ => Delivery::MaybeRan,
        };
        Self::new(ErrorKind::Rpc, rpc.to_string()).with_rpc(rpc).with_delivery(delivery)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { kind, delivery, message, .. } = &*self.0;
        f.debug_struct("Error")
            .field("kind", kind)
            .field("delivery", delivery)
            .field("message", message)
            .finish()
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}
