//! The application's own headers: the endpoint's, a callback's and a single call's.
//!
//! Of the same name, a call's goes before a callback's, and that before the endpoint's. None of them goes
//! to an authorization server.

use alloc::format;
use alloc::string::String;

use super::Http;
use crate::client::HttpRequest;
use crate::client::engine::Engine;
use crate::codec::{Headers, header};
use crate::{Error, ErrorKind};

/// Headers that only the protocol or the transport may set.
const RESERVED: [&str; 11] = [
    header::ACCEPT,
    header::CONTENT_TYPE,
    header::LAST_EVENT_ID,
    header::METHOD,
    header::NAME,
    header::SESSION_ID,
    header::VERSION,
    "accept-encoding",
    "connection",
    "content-length",
    "transfer-encoding",
];

pub(super) fn is_reserved(name: &str) -> bool {
    RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(name.trim()))
}

pub(super) fn may_be_secret(name: &str) -> bool {
    !["user-agent", "host", "origin"].iter().any(|public| public.eq_ignore_ascii_case(name.trim()))
}

impl Http {
    pub(in crate::client) fn check_header_name(&self, name: &str) -> Result<(), Error> {
        Headers::new().append(name, "")?;
        let name = name.trim().to_ascii_lowercase();
        if is_reserved(&name) || name.starts_with(header::PARAM_PREFIX) {
            return Err(Error::new(
                ErrorKind::Invalid,
                format!("the header {name} is the protocol's to set"),
            ));
        }
        #[cfg(feature = "auth")]
        if self.auth.is_some() && name == header::AUTHORIZATION {
            return Err(Error::new(
                ErrorKind::Invalid,
                "set either OAuth or an Authorization header, not both",
            ));
        }
        Ok(())
    }

    fn checked_header(&self, name: &str, value: &str) -> Result<Headers, Error> {
        self.check_header_name(name)?;
        let mut header = Headers::new();
        header.append(name, value)?;
        Ok(header)
    }

    pub(in crate::client) fn set_header(
        &mut self,
        engine: &mut Engine,
        name: &str,
        value: &str,
    ) -> Result<(), Error> {
        let new = self.checked_header(name, value)?;
        self.remove_header(engine, name);
        self.headers.extend(&new);
        if may_be_secret(name) {
            engine.secrets.add(value);
        }
        Ok(())
    }

    pub(in crate::client) fn remove_header(&mut self, engine: &mut Engine, name: &str) {
        if let Some(old) = self.headers.get(name.trim()).filter(|_| may_be_secret(name)) {
            engine.secrets.retire(old);
            // They may hold the login that the old value earned. A session needs them to find its replica.
            if engine.is_stateless() {
                self.cookies = Default::default();
            }
        }
        self.headers.remove(name.trim());
    }

    pub(in crate::client) fn fill_header(
        &self,
        engine: &mut Engine,
        request: &mut HttpRequest,
        name: &str,
        value: &str,
    ) -> Result<(), Error> {
        let new = self.checked_header(name, value)?;
        let of_call = request.call.and_then(|call| engine.call_headers(call));
        if !request.is_for_oauth && of_call.is_none_or(|headers| headers.get(name.trim()).is_none()) {
            learn_secrets(engine, &new);
            request.headers.replace_with(&new);
        }
        Ok(())
    }

    /// Checks the headers of a new call.
    pub(in crate::client) fn accept_headers(
        &self,
        engine: &mut Engine,
        headers: &Headers,
    ) -> Result<(), Error> {
        for (name, _) in headers.iter() {
            self.check_header_name(name)?;
        }
        learn_secrets(engine, headers);
        Ok(())
    }
}

fn learn_secrets(engine: &mut Engine, headers: &Headers) {
    for (_, value) in headers.iter().filter(|(name, _)| may_be_secret(name)) {
        engine.secrets.learn_header(&String::from_utf8_lossy(value));
    }
}
