//! What an answer to the probe or to `initialize` leads to: a connection, another revision or a failure.

use alloc::format;
use alloc::vec::Vec;

use super::{Handshake, PROBE_TIMEOUT};
use crate::client::engine::{Engine, Phase};
use crate::model::names::method;
use crate::model::{Feature, Version};
use crate::{Error, ErrorCode, ErrorKind, Object};

impl Engine {
    pub(in crate::client::engine) fn on_probe_finished(&mut self, result: Result<Object, Error>) {
        let now = self.now;
        let offered: Vec<Version> = match &result {
            Ok(result) => result.read("supportedVersions").unwrap_or_default(),
            Err(error) => offered_in(error),
        };
        let shared = self.acceptable().find(|version| offered.contains(version));
        let fallback = self.newest_with_sessions();
        let Some(handshake) = self.handshake() else { return };
        handshake.probe = None;
        match (result, shared) {
            (Ok(result), Some(version)) if version.has(Feature::Stateless) => {
                let result = result.with("protocolVersion", version);
                if handshake.initialize.is_none() {
                    return self.become_ready(result);
                }
                (handshake.discovered, handshake.fallback_at) = (Some(result), Some(now + PROBE_TIMEOUT));
            }
            // 2026-07-28 basic/versioning, "Protocol Version Negotiation": retry with a revision that it names.
            _ if !offered.is_empty() => self.open_with_one_of(&offered),
            // Only a stateless server sends these, so `initialize` must not be tried.
            (Err(error), _) if is_stateless_error(&error) => self.fail_handshake(error),
            (Err(error), _) if is_inconclusive(&error) => match fallback {
                Some(_) if handshake.initialize.is_some() => handshake.first_failure = Some(error),
                Some(version) if handshake.requested.is_none() => {
                    handshake.first_failure = Some(error);
                    self.retry_with(version, "the probe failed");
                }
                _ => self.fail_handshake(error),
            },
            // Older servers answer in many ways, so the fallback depends on no error code.
            (result, _) => match fallback {
                Some(version) => self.retry_with(version, "the server does not speak a stateless revision"),
                None => {
                    let mut error =
                        Error::new(ErrorKind::Unsupported, "the server does not speak the pinned revision");
                    if let Err(cause) = result {
                        error = error.with_source(cause);
                    }
                    self.fail_handshake(error);
                }
            },
        }
    }

    pub(in crate::client::engine) fn on_initialize_finished(&mut self, result: Result<Object, Error>) {
        let stateless = self.acceptable().find(|version| version.has(Feature::Stateless));
        let older = result.as_ref().err().and_then(|error| self.older_revision_after(error));
        let Some(handshake) = self.handshake() else { return };
        handshake.initialize = None;
        let error = match result {
            Ok(result) => return self.on_initialized(result),
            Err(error) => error,
        };
        let offered = offered_in(&error);
        if let Some(discovered) = handshake.discovered.take() {
            self.become_ready(discovered);
        } else if let Some(version) = older {
            self.retry_with(version, "the server refused the revision");
        } else if let Some(first) = handshake.first_failure.take() {
            self.fail_handshake(first);
        } else if !offered.is_empty() {
            self.open_with_one_of(&offered);
        } else if handshake.probe.is_some() && is_stateless_error(&error) {
            // A slow server has yet to answer the probe.
        } else if let Some(version) = stateless.filter(|_| !handshake.has_probed && !is_inconclusive(&error))
        {
            // The server that had sessions last time has been replaced.
            self.retry_with(version, "the server no longer takes initialize");
        } else {
            self.fail_handshake(error);
        }
    }

    /// The revision to try next, if `initialize` may have been refused for the one that it asked for.
    ///
    /// A server must answer with a revision of its own instead (2025-11-25 basic/lifecycle, "Version Negotiation").
    /// Some refuse, and name theirs only in prose or not at all.
    pub(in crate::client) fn older_revision_after(&self, refusal: &Error) -> Option<Version> {
        let Phase::Connecting(Handshake { requested: Some(requested), .. }) = &self.phase else {
            return None;
        };
        let data = refusal.rpc().and_then(|rpc| rpc.data()).map(|data| data.as_text()).unwrap_or_default();
        let words = format!("{refusal} {data}").to_ascii_lowercase();
        // An exception that nobody catches becomes HTTP 500.
        let is_thrown = refusal.status() == Some(500) && words.contains("protocol version");
        if (is_inconclusive(refusal) && !is_thrown)
            || is_stateless_error(refusal)
            || !offered_in(refusal).is_empty()
        {
            return None;
        }
        let older = || self.acceptable().skip_while(|version| version != requested).skip(1);
        let may_mean_revision = refusal.code() == Some(ErrorCode::INVALID_PARAMS)
            || ["protocol", "version", "revision", requested.as_str()]
                .iter()
                .any(|word| words.contains(word));
        older()
            .find(|version| words.contains(version.as_str()))
            .or(older().next().filter(|_| may_mean_revision))
    }

    /// The server may answer with another revision than we asked for, and we disconnect unless we speak it
    /// (2025-11-25 basic/lifecycle, "Version Negotiation").
    fn on_initialized(&mut self, result: Object) {
        let Some(version) = result.read::<Version>("protocolVersion") else {
            let message = "the result of initialize names no protocolVersion";
            return self.fail_handshake(Error::new(ErrorKind::Protocol, message));
        };
        if !self.acceptable().any(|acceptable| acceptable == version && version.has(Feature::Sessions)) {
            return self.fail_handshake(self.no_shared_revision(&[version]));
        }
        self.notify(method::INITIALIZED, &Object::new());
        self.become_ready(result);
    }

    fn open_with_one_of(&mut self, offered: &[Version]) {
        let shared = self.acceptable().find(|version| offered.contains(version));
        match shared {
            Some(version) => self.retry_with(version, "the server offers other revisions"),
            None => self.fail_handshake(self.no_shared_revision(offered)),
        }
    }
}

/// The revisions that a refusal names. Servers with sessions do so under other codes.
fn offered_in(error: &Error) -> Vec<Version> {
    let data = error.rpc().and_then(|rpc| rpc.data()?.to_object());
    data.and_then(|data| data.read("supported")).unwrap_or_default()
}

/// Whether the error has one of the codes that only stateless revisions define.
pub(in crate::client) fn is_stateless_error(error: &Error) -> bool {
    matches!(
        error.code(),
        Some(ErrorCode::HEADER_MISMATCH | ErrorCode::MISSING_CAPABILITY | ErrorCode::UNSUPPORTED_VERSION)
    )
}

/// Whether a server of any revision could have failed this way.
fn is_inconclusive(error: &Error) -> bool {
    match error.status() {
        Some(status) => matches!(status, 300..=399 | 401 | 403 | 407 | 408 | 429 | 500..),
        None => !matches!(error.kind(), ErrorKind::Rpc | ErrorKind::Protocol),
    }
}
