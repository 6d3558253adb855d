//! An HTTP request, as both the HTTP binding and OAuth make them.

use core::fmt;

use bytes::Bytes;

use super::CallId;
use crate::codec::{Headers, Url};

/// A request to send. The driver adds `Host` and `Content-Length`.
#[derive(Clone)]
pub struct HttpRequest {
    pub(crate) method: &'static str,
    pub(crate) url: Url,
    pub(crate) headers: Headers,
    pub(crate) body: Bytes,
    pub(crate) call: Option<CallId>,
    pub(crate) is_for_oauth: bool,
    #[cfg(feature = "auth")]
    pub(crate) unsigned_proof: Option<alloc::string::String>,
}

impl HttpRequest {
    /// The method, in capitals.
    pub fn method(&self) -> &'static str {
        self.method
    }

    /// Where it goes.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The headers.
    pub fn headers(&self) -> &Headers {
        &self.headers
    }

    /// The body, which may be empty.
    pub fn body(&self) -> &Bytes {
        &self.body
    }

    /// The call that it carries, if any. Aborting the exchange then goes with ending that call.
    pub fn call(&self) -> Option<CallId> {
        self.call
    }

    /// Whether it is a step of OAuth, and so must carry none of the application's headers.
    pub fn is_for_oauth(&self) -> bool {
        self.is_for_oauth
    }

    /// The headers and the body, without a copy.
    pub fn into_parts(self) -> (Headers, Bytes) {
        (self.headers, self.body)
    }
}

/// For a DPoP key that the application holds.
#[cfg(feature = "auth")]
impl HttpRequest {
    /// What the key must sign before this request is sent. There is such a thing only under
    /// [`OAuth::with_dpop_key`](crate::client::auth::OAuth::with_dpop_key).
    pub fn proof_to_sign(&self) -> Option<&[u8]> {
        self.unsigned_proof.as_ref().map(|proof| proof.as_bytes())
    }

    /// Completes the proof with that signature. It has the form of JWS, so for ECDSA it is `r` and `s`, and not DER.
    pub fn add_proof_signature(&mut self, signature: &[u8]) {
        use base64::Engine;
        let Some(mut proof) = self.unsigned_proof.take() else { return };
        proof.push('.');
        base64::engine::general_purpose::URL_SAFE_NO_PAD.encode_string(signature, &mut proof);
        self.headers.remove(crate::codec::dpop::PROOF_HEADER);
        self.headers.push(crate::codec::dpop::PROOF_HEADER, proof);
    }
}

impl fmt::Debug for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?} {:?} ({} bytes)", self.method, self.url, self.headers, self.body.len())
    }
}
