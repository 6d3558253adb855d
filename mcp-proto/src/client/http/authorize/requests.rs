//! Gives requests their token, and sends them again when the server refuses it or asks for a nonce.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Authorization, LastFlow};
use crate::client::HttpRequest;
use crate::client::auth::{Challenge, Need, Source};
use crate::client::engine::Engine;
use crate::client::http::exchange::{Exchange, Purpose};
use crate::client::http::location::REDIRECT_LIMIT;
use crate::client::http::{DRAIN_TIMEOUT, ExchangeId, Http, USER_AGENT};
use crate::codec::header;
use crate::{Error, ErrorKind, Instant};

/// How often in a row one call is sent again with another token.
const MAX_REFUSALS: u8 = 3;

impl Http {
    /// Gives an MCP request the token, and a request of OAuth its own headers instead of the endpoint's.
    /// The token goes to the server's origin only (2026-07-28 basic/authorization, "Access Token Usage").
    pub(in crate::client::http) fn authorize(
        &mut self,
        now: Instant,
        id: ExchangeId,
        mut request: HttpRequest,
    ) -> HttpRequest {
        let (Some(auth), Some(exchange)) = (&mut self.auth, self.exchanges.get_mut(id)) else {
            return request;
        };
        exchange.generation = auth.generation;
        if exchange.purpose.is_oauth() {
            request.is_for_oauth = true;
            request.headers = auth.attempt.as_ref().map(|it| it.headers.clone()).unwrap_or_default();
            request.headers.push("user-agent", USER_AGENT);
            if let Some(prover) = auth.attempt.as_ref().and_then(|it| it.flow.prover_of_request()) {
                auth.proofs.add(&prover, now, None, &mut request);
            }
        } else if let Some(token) = auth.token.as_ref().filter(|_| request.url.origin() == self.url.origin())
        {
            let scheme = if token.prover.is_some() { "DPoP" } else { "Bearer" };
            request.headers.push(header::AUTHORIZATION, format!("{scheme} {}", token.value));
            if let Some(prover) = &token.prover {
                auth.proofs.add(prover, now, Some(&token.value), &mut request);
            }
        }
        request
    }

    /// RFC 9449 section 9. The token was not refused, so no flow runs and the engine does not hear of it.
    pub(in crate::client::http) fn send_with_nonce(&mut self, engine: &Engine, id: ExchangeId) {
        let Some(exchange) = self.exchanges.get(id) else { return };
        let mut next = exchange.again(exchange.url.clone());
        (next.redirects, next.refusals) = (exchange.redirects + 1, exchange.refusals);
        self.exchanges.drain(id, engine.now + DRAIN_TIMEOUT);
        self.exchanges.insert(next);
    }

    /// Handles a 401 or 403 by getting a token and retrying. Returns true if the caller must not fail the
    /// request (2026-07-28 basic/authorization, "Error Handling" and "Step-Up Authorization Flow").
    pub(in crate::client::http) fn retry_with_token(
        &mut self,
        engine: &mut Engine,
        exchange: &Exchange,
        challenge: &str,
        error: &Error,
    ) -> bool {
        self.with_auth(|http, auth| {
            // A demand for a nonce that gets this far could not be met, and another token would not help.
            let challenge = Challenge::parse(challenge, auth.has_bound_token())
                .filter(|it| it.lacks_scope || error.status() == Some(401))
                .filter(|it| !(it.lacks_nonce && auth.has_bound_token()));
            let is_ours =
                error.kind() == ErrorKind::Unauthorized && exchange.url.origin() == http.url.origin();
            let Some(challenge) = challenge.filter(|_| is_ours && !http.is_closing()) else { return false };
            let (refusals, is_needed) = match exchange.purpose {
                Purpose::Call(wire) => (engine.refusals(wire).unwrap_or(MAX_REFUSALS), true),
                Purpose::LegacyStream => (exchange.refusals, true),
                Purpose::Resume(_) | Purpose::Notice | Purpose::GetStream if exchange.refusals == 0 => {
                    (0, false)
                }
                _ => return false,
            };
            let was_refreshed = refusals > 0 && matches!(auth.last, LastFlow::Token(Source::Refresh));
            let (is_urgent, skips_refresh) =
                (is_needed && engine.is_awaited(), was_refreshed || challenge.lacks_scope);
            let need = Need { challenge, is_urgent, skips_refresh, ..Need::default() };

            let is_late = exchange.generation != auth.generation;
            let starts_flow = auth.attempt.is_none() && !is_late;
            if let (true, None, LastFlow::Failed(failure)) = (is_late, &auth.attempt, &auth.last) {
                http.on_failure(engine, exchange, failure.clone().with_delivery(error.delivery()));
                return true;
            }
            if refusals >= MAX_REFUSALS || (starts_flow && !auth.could_help(&need, refusals)) {
                // The handshake's next request would only start the same login again.
                let ends_handshake =
                    is_needed && engine.is_connecting() && matches!(auth.last, LastFlow::Token(_));
                if ends_handshake {
                    engine.fail_handshake(error.clone());
                }
                return ends_handshake;
            }
            engine.watch_retry(exchange.purpose.wire().and_then(|wire| engine.call_on_wire(wire)), error);
            if let Purpose::Call(wire) = exchange.purpose {
                engine.await_token(wire);
            } else {
                let mut again = exchange.again(exchange.url.clone());
                again.refusals = refusals + 1;
                let id = http.exchanges.insert(again);
                http.exchanges.hold(id);
            }
            if starts_flow {
                auth.begin_flow(http, engine, need, Some(error.clone()));
            } else if auth.attempt.is_none() {
                http.release_waiting_requests(engine);
            }
            true
        })
    }
}

impl Authorization {
    /// Notes a response's nonce, and says whether the challenge of a 401 asks for the same request with it. An
    /// authorization server asks in its body, which the flow reads.
    pub(in crate::client::http) fn learn_nonce(
        &mut self,
        exchange: &Exchange,
        nonce: &[u8],
        challenge: Option<&str>,
    ) -> bool {
        exchange.purpose != Purpose::Drain
            && self.proofs.learn(&exchange.url, exchange.purpose.is_oauth(), nonce)
            && !exchange.purpose.is_oauth()
            && self.has_bound_token()
            && exchange.redirects < REDIRECT_LIMIT
            && challenge.and_then(|header| Challenge::parse(header, true)).is_some_and(|it| it.lacks_nonce)
    }

    /// Whether a flow could change the answer to a request that was refused `refusals` times before.
    fn could_help(&self, need: &Need, refusals: u8) -> bool {
        let Challenge { lacks_scope, scopes, .. } = &need.challenge;
        match &self.last {
            LastFlow::Failed(_) if refusals > 0 => false,
            LastFlow::Postponed if refusals > 0 && !need.is_urgent => false,
            _ if *lacks_scope => {
                let was_asked = |granted: &Vec<String>| scopes.iter().all(|scope| granted.contains(scope));
                need.is_urgent && !self.granted.as_ref().is_some_and(was_asked)
            }
            LastFlow::Token(Source::Grant) => refusals == 0,
            _ => true,
        }
    }
}
