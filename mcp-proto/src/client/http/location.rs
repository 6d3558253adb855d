//! Where a server sends us: redirects, and the address that an HTTP+SSE stream announces.
//!
//! The application's credentials go with every request, so we never leave the origin that it gave. A server behind
//! a proxy often names its inner address, and then only the path is taken.

use alloc::format;
use alloc::string::String;
use core::net::IpAddr;

use super::exchange::{Exchange, Purpose};
use super::{DRAIN_TIMEOUT, ExchangeId, Http};
use crate::client::engine::{Engine, TransportKind};
use crate::codec::{Url, is_loopback};
use crate::{Delivery, Error, ErrorKind, Remedy};

pub(super) const REDIRECT_LIMIT: u8 = 5;

impl Http {
    pub(super) fn redirect(
        &mut self,
        engine: &mut Engine,
        id: ExchangeId,
        status: u16,
        location: Option<&[u8]>,
    ) {
        let Some(exchange) = self.exchanges.get_mut(id) else { return };
        match redirect_target(exchange, status, location) {
            Ok(url) => {
                let is_same_resource =
                    is_same_but_for_slash(&url, &exchange.url) && url.query() == self.url.query();
                if exchange.url == self.url && (status == 308 || is_same_resource) {
                    self.url = url.clone();
                }
                let mut next = exchange.again(url);
                next.redirects = exchange.redirects + 1;
                self.exchanges.drain(id, engine.now + DRAIN_TIMEOUT);
                self.exchanges.insert(next);
            }
            Err(why) => {
                // After a 303, the server has acted on the request.
                let delivery = if status == 303 { Delivery::MaybeRan } else { Delivery::Refused };
                let error =
                    Error::new(ErrorKind::Http, format!("the server redirects (HTTP {status}) {why}"));
                if let Some(exchange) = self.exchanges.abort(id) {
                    self.on_failure(engine, &exchange, error.with_status(status).with_delivery(delivery));
                }
            }
        }
    }

    /// Takes the URL to post to, which opens an HTTP+SSE stream (2024-11-05 basic/transports, "HTTP with SSE").
    pub(super) fn on_endpoint(
        &mut self,
        engine: &mut Engine,
        id: ExchangeId,
        purpose: Purpose,
        base: &Url,
        data: &[u8],
    ) {
        if purpose != Purpose::LegacyStream {
            // An HTTP+SSE server that opens its stream for any method.
            if engine.is_connecting()
                && self.pinned_transport.is_none()
                && engine.transport != TransportKind::LegacySse
            {
                self.session = None;
                engine.switch_to_legacy_sse();
            }
            return;
        }
        (engine.handshake_fault, self.post_refusal) = (None, None);
        let text = String::from_utf8_lossy(data);
        let announced = match (&self.message_url, text.split_once('?')) {
            (Some(own), Some((_, query))) => own.join(&format!("?{query}")),
            (Some(own), None) => Ok(own.clone()),
            (None, _) => message_url(base, &text).map_err(|error| error.with_remedy(Remedy::MessageUrl)),
        };
        match announced {
            Ok(url) => {
                // Servers put the session's id last in the query, under several names.
                engine.watch_session_id(
                    url.query().and_then(|query| query.rsplit('=').next()).map(str::as_bytes),
                );
                self.legacy_url = Some(url);
            }
            Err(error) => self.give_up(engine, id, error.with_kind(ErrorKind::Protocol)),
        }
    }

    /// Why connecting takes so long, while an HTTP+SSE stream is open and has announced nothing.
    pub(super) fn missing_endpoint(&self) -> Error {
        let fault = "the event stream is open, but no endpoint event has said where to post";
        match &self.post_refusal {
            Some(refusal) => Error::new(ErrorKind::Protocol, format!("{refusal}; and as HTTP+SSE, {fault}")),
            None => Error::new(ErrorKind::Protocol, format!("{fault}; the URL may speak Streamable HTTP"))
                .with_remedy(Remedy::Transport),
        }
    }
}

fn message_url(base: &Url, announced: &str) -> Result<Url, Error> {
    let url = base.join(announced)?;
    if url.origin() == base.origin() || is_inner_address(&url, base) {
        return on_origin_of(base, &url);
    }
    let message =
        format!("the server wants messages posted to another origin, {}; set a message URL", url.origin());
    Err(Error::new(ErrorKind::Protocol, message))
}

/// A redirect is followed within the origin, if it keeps the method and the body (RFC 9110 section 15.4).
fn redirect_target(exchange: &Exchange, status: u16, location: Option<&[u8]>) -> Result<Url, String> {
    let (from, location) = (&exchange.url, location.ok_or("with no Location")?);
    let mut url = from.join(&String::from_utf8_lossy(location)).map_err(|error| format!("to an {error}"))?;
    // Such a redirect is a framework's, which has not run the request and may not know its public origin.
    let only_changes_slash = is_same_but_for_slash(&url, from) && url.path() != from.path() && status != 303;
    if only_changes_slash {
        url = on_origin_of(from, &url).map_err(|error| format!("to an {error}"))?;
    }
    if from.is_https() && !url.is_https() {
        Err(String::from(
            "to plain HTTP, which is never followed; it may not know that it is behind a TLS proxy",
        ))
    } else if url.origin() != from.origin() {
        Err(format!("to another origin, {}; connect there if you trust it", url.origin()))
    } else if !(only_changes_slash || matches!(status, 307 | 308) || exchange.purpose.method() == "GET") {
        Err(format!("to {}, which would lose the message; connect there instead", url.path()))
    } else if exchange.redirects == REDIRECT_LIMIT {
        Err(format!("past the limit of {REDIRECT_LIMIT} redirects"))
    } else {
        Ok(url)
    }
}

fn is_same_but_for_slash(a: &Url, b: &Url) -> bool {
    a.path().trim_end_matches('/') == b.path().trim_end_matches('/')
}

fn on_origin_of(base: &Url, url: &Url) -> Result<Url, Error> {
    format!("{}{}", base.origin(), url.target()).parse()
}

/// Whether `announced` can only be how the server at `base` sees itself.
fn is_inner_address(announced: &Url, base: &Url) -> bool {
    let is_bind_address = announced.host().parse().is_ok_and(|ip: IpAddr| ip.is_unspecified());
    // Another port of this machine may well be another server.
    let is_own_loopback =
        is_loopback(announced.host()) && (!is_loopback(base.host()) || announced.port() == base.port());
    let is_behind_tls = announced.host() == base.host() && base.is_https() && !announced.is_https();
    is_bind_address || is_own_loopback || is_behind_tls
}
