//! Joins OAuth to the binding: when a token is sought, what waits for it, and what a refusal leads to.
//!
//! At most one flow runs, however many calls wait. It goes on when they give up, so that a refresh token
//! is never spent in vain and a person's login serves the next call.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use bytes::Bytes;

use super::exchange::{Exchange, Purpose, State};
use super::location::REDIRECT_LIMIT;
use super::proofs::Proofs;
use super::{DRAIN_TIMEOUT, Endpoint, ExchangeEnd, ExchangeId, Http, HttpRequest};
use crate::client::CallId;
use crate::client::auth::{
    AuthAction, AuthAnswer, AuthStep, Challenge, Flow, Need, Next, OAuth, OAuthResponse, Source, Token,
    Unsaved,
};
use crate::client::backoff::Backoff;
use crate::client::engine::{Engine, Pause};
use crate::client::request::Options;
use crate::codec::{Headers, Url, header};
use crate::{Error, ErrorKind, Instant};

/// How often in a row one call is sent again with another token.
const REFUSALS: u8 = 3;
const STEP_TIMEOUT: Duration = Duration::from_secs(30);
/// Whoever holds the lock may need several steps.
const LOCK_TIMEOUT: Duration = Duration::from_secs(120);
/// A token is used for this long even if it is said to be expired, or none would ever be sent.
const SHORTEST_USE: Duration = Duration::from_secs(1);

pub(super) struct Authorization {
    oauth: OAuth,
    /// The URL that the application gave. The store knows the server by it, wherever it redirects to.
    url: Url,
    token: Option<Token>,
    proofs: Proofs,
    attempt: Option<Attempt>,
    last: LastFlow,
    /// Counts the flows that ended, so that the refusal of an earlier token starts no other.
    generation: u64,
    /// The scopes of this client's last grant. Asking for the same again would not help.
    granted: Option<Vec<String>>,
    /// The grant that the store failed to take, and when it is offered again.
    unsaved: Option<(Unsaved, Instant)>,
    save_backoff: Backoff,
    /// When closing stops waiting for a login to be stored.
    close_deadline: Option<Instant>,
    /// The calls that wait for their turn to log out, each with the time that it allows for revoking.
    logouts: VecDeque<(CallId, Duration)>,
    actions: VecDeque<AuthAction>,
    step: u64,
}

struct Attempt {
    flow: Flow,
    deadline: Instant,
    refusal: Option<Error>,
    /// The headers of the flow's current request.
    headers: Headers,
    /// The call that this logout serves, and when revoking is given up.
    logout: Option<(CallId, Instant)>,
}

/// How the last flow ended.
enum LastFlow {
    NoneYet,
    Token(Source),
    /// It was not allowed to ask a person.
    Postponed,
    Failed(Error),
}

impl Authorization {
    pub(super) fn new(endpoint: &Endpoint) -> Result<Option<Box<Self>>, Error> {
        let Some(oauth) = endpoint.oauth.as_deref().cloned() else { return Ok(None) };
        oauth.check()?;
        if endpoint.headers().get(header::AUTHORIZATION).is_some() {
            return Err(Error::new(
                ErrorKind::Invalid,
                "set either OAuth or an Authorization header, not both",
            ));
        }
        let last = if oauth.logs_in_again { LastFlow::Postponed } else { LastFlow::NoneYet };
        let (token, attempt, granted, actions) = (None, None, None, VecDeque::new());
        let url = endpoint.url()?.clone();
        Ok(Some(Box::new(Self {
            oauth,
            url,
            token,
            proofs: Proofs::default(),
            attempt,
            last,
            generation: 0,
            granted,
            unsaved: None,
            save_backoff: Backoff::default(),
            close_deadline: None,
            logouts: VecDeque::new(),
            actions,
            step: 0,
        })))
    }

    fn begin(&mut self, http: &Http, engine: &Engine, mut need: Need, refusal: Option<Error>) {
        // A proof may be refused for its date, as our clock stands still while the machine sleeps. Reading the store sets it.
        let keeps_token = need.challenge.faults_proof && self.has_bound_token();
        need.spent = self.token.as_ref().filter(|_| !keeps_token).map(|token| token.value.clone());
        need.registers_again = self.oauth.logs_in_again || matches!(self.last, LastFlow::Failed(_));
        need.skips_refresh |= self.oauth.logs_in_again;
        need.was_refused = refusal.is_some();
        // With no token to renew, there may be nothing to write, and the store may not allow it.
        let (locks, name) = (self.token.is_some(), engine.config.info.name());
        let mut flow = Flow::new(self.oauth.clone(), &self.url, http.url.clone(), name, need, locks);
        flow.unsaved = self.unsaved.take().map(|(unsaved, _)| unsaved);
        let (deadline, headers) = (engine.now + LOCK_TIMEOUT, Headers::new());
        self.attempt = Some(Attempt { flow, deadline, refusal, headers, logout: None });
        self.ask(if locks { AuthAction::Lock } else { AuthAction::Read });
    }

    /// Offers the store the grant that it failed to take, if there is one.
    fn save_again(&mut self, http: &Http, engine: &Engine) {
        if self.unsaved.is_some() {
            self.begin(http, engine, Need { only_saves: true, ..Need::default() }, None);
        }
    }

    fn begin_logout(&mut self, http: &Http, engine: &Engine) {
        self.logouts.retain(|&(call, _)| engine.is_open(call));
        let Some((call, timeout)) = self.logouts.pop_front() else { return };
        self.begin(http, engine, Need { logs_out: true, ..Need::default() }, None);
        if let Some(attempt) = &mut self.attempt {
            attempt.logout = Some((call, engine.now + timeout));
        }
    }

    fn ask(&mut self, action: impl FnOnce(AuthStep) -> AuthAction) {
        self.step += 1;
        self.actions.push_back(action(AuthStep(self.step)));
    }

    fn release(&mut self) {
        self.step += 1;
        // What nobody has read is not needed any more, which keeps the queue bounded.
        self.actions.clear();
        self.actions.push_back(AuthAction::Release);
    }

    fn has_bound_token(&self) -> bool {
        self.token.as_ref().is_some_and(|token| token.prover.is_some())
    }

    /// Notes a response's nonce, and says whether the challenge of a 401 asks for the same request with it. An
    /// authorization server asks in its body, which the flow reads.
    pub(super) fn learn_nonce(&mut self, exchange: &Exchange, nonce: &[u8], challenge: Option<&str>) -> bool {
        exchange.purpose != Purpose::Drain
            && self.proofs.learn(&exchange.url, exchange.purpose.is_oauth(), nonce)
            && !exchange.purpose.is_oauth()
            && self.has_bound_token()
            && exchange.redirects < REDIRECT_LIMIT
            && challenge.and_then(|header| Challenge::parse(header, true)).is_some_and(|it| it.lacks_nonce)
    }

    /// Whether requests wait. While more scopes are sought, the token still serves the other calls.
    fn holds_requests(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| !attempt.flow.need.challenge.lacks_scope)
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

impl Http {
    /// Runs `work` with the binding and its authorization borrowed apart. It does nothing without OAuth.
    fn with_auth<T: Default>(&mut self, work: impl FnOnce(&mut Self, &mut Authorization) -> T) -> T {
        let Some(mut auth) = self.auth.take() else { return T::default() };
        let result = work(self, &mut auth);
        self.auth = Some(auth);
        result
    }

    /// Seeks a token before a request needs it, and keeps the handshake's clocks in step.
    pub(super) fn sync_auth(&mut self, engine: &mut Engine) {
        self.with_auth(|http, auth| {
            if http.is_closing() {
                let is_late = auth.close_deadline.is_some_and(|at| at <= engine.now);
                if auth.attempt.take_if(|attempt| is_late || !attempt.flow.is_committed()).is_some() {
                    http.exchanges.abort_where(Purpose::is_oauth);
                    auth.release();
                }
                http.exchanges.release_held();
            } else if auth.attempt.is_none() && auth.logouts.iter().any(|&(call, _)| engine.is_open(call)) {
                auth.begin_logout(http, engine);
            } else if auth.attempt.is_none() && (engine.has_outgoing() || http.exchanges.has_due()) {
                let is_due =
                    auth.token.as_ref().and_then(|it| it.renew_at).is_some_and(|at| at <= engine.now);
                let is_urgent = auth.oauth.logs_in_again
                    && engine.is_ready()
                    && engine.is_awaited()
                    && !matches!(auth.last, LastFlow::Failed(_));
                if is_due || is_urgent || matches!(auth.last, LastFlow::NoneYet) {
                    auth.begin(http, engine, Need { is_urgent, ..Need::default() }, None);
                }
            }
            engine.pause_handshake(match &auth.attempt {
                Some(attempt) if attempt.flow.waits_for_person() => Pause::Login,
                Some(_) => Pause::Token,
                None => Pause::None,
            });
        });
    }

    /// Accepts a logout, which starts when no other flow runs.
    pub(in crate::client) fn log_out(
        &mut self,
        engine: &mut Engine,
        options: Options,
    ) -> Option<Result<CallId, Error>> {
        let auth = self.auth.as_mut()?;
        let timeout = options.timeout.unwrap_or(engine.config.timeout);
        auth.logouts.retain(|&(call, _)| engine.is_open(call));
        Some(engine.open_logout(options).inspect(|&call| auth.logouts.push_back((call, timeout))))
    }

    /// Lets closing wait for a login to be stored: for `timeout`, or else for as long as one step may take.
    pub(super) fn close_auth(&mut self, engine: &Engine, timeout: Option<Duration>) {
        self.with_auth(|http, auth| {
            let deadline = engine.now + timeout.unwrap_or(STEP_TIMEOUT);
            auth.close_deadline = Some(auth.close_deadline.map_or(deadline, |old| old.min(deadline)));
            auth.save_again(http, engine);
        });
    }

    pub(super) fn awaits_token(&self) -> bool {
        !self.is_closing() && self.auth.as_ref().is_some_and(|auth| auth.holds_requests())
    }

    /// Whether closing should wait for a new token to be stored.
    pub(super) fn is_saving_token(&self) -> bool {
        self.auth.as_ref().and_then(|auth| auth.attempt.as_ref()).is_some_and(|it| it.flow.is_committed())
    }

    /// Gives an MCP request the token, and a request of OAuth its own headers instead of the endpoint's.
    /// The token goes to the server's origin only (2026-07-28 basic/authorization, "Access Token Usage").
    pub(super) fn authorize(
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
            request.headers.push("user-agent", super::USER_AGENT);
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
    pub(super) fn send_with_nonce(&mut self, engine: &Engine, id: ExchangeId) {
        let Some(exchange) = self.exchanges.get(id) else { return };
        let mut next = exchange.again(exchange.url.clone());
        (next.redirects, next.refusals) = (exchange.redirects + 1, exchange.refusals);
        self.exchanges.drain(id, engine.now + DRAIN_TIMEOUT);
        self.exchanges.insert(next);
    }

    /// Handles a 401 or 403 by getting a token and retrying. Returns true if the caller must not fail the
    /// request (2026-07-28 basic/authorization, "Error Handling" and "Step-Up Authorization Flow").
    pub(super) fn retry_with_token(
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
                Purpose::Call(wire) => (engine.refusals(wire).unwrap_or(REFUSALS), true),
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
            if refusals >= REFUSALS || (starts_flow && !auth.could_help(&need, refusals)) {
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
                auth.begin(http, engine, need, Some(error.clone()));
            } else if auth.attempt.is_none() {
                http.resume(engine);
            }
            true
        })
    }

    fn resume(&mut self, engine: &mut Engine) {
        self.exchanges.release_held();
        engine.resume_unauthorized();
    }

    pub(in crate::client) fn poll_auth(&mut self) -> Option<AuthAction> {
        self.auth.as_mut()?.actions.pop_front()
    }

    pub(in crate::client) fn handle_auth(
        &mut self,
        engine: &mut Engine,
        step: AuthStep,
        answer: Result<AuthAnswer, Error>,
    ) {
        if self.auth.as_ref().is_some_and(|auth| auth.step == step.0) {
            self.advance(engine, |flow, engine| match answer {
                Ok(AuthAnswer(answer)) => flow.on_answer(engine.now, answer, &mut engine.secrets),
                Err(error) => Err(flow.failed(error)),
            });
        }
    }

    pub(super) fn on_oauth_ended(&mut self, engine: &mut Engine, exchange: Exchange, end: ExchangeEnd) {
        let reply = match (exchange.state, end) {
            (State::Responding(response), ExchangeEnd::Complete) => {
                Ok(OAuthResponse::new(response.status, response.body.into_bytes()))
            }
            (State::Responding(response), _) if !response.is_success() => {
                Ok(OAuthResponse::new(response.status, response.body.into_bytes()))
            }
            // A catch-all page, where discovery looked for a document.
            (State::Responding(response), ExchangeEnd::Broken(cause))
                if cause.kind() == ErrorKind::Limit && exchange.purpose.method() == "GET" =>
            {
                Ok(OAuthResponse::new(response.status, Bytes::new()))
            }
            (_, ExchangeEnd::NotSent(cause) | ExchangeEnd::Broken(cause)) => Err(cause),
            (_, ExchangeEnd::Complete) => Err(Error::new(ErrorKind::Disconnected, "there was no response")),
        };
        self.on_oauth_reply(engine, reply);
    }

    pub(super) fn on_oauth_reply(&mut self, engine: &mut Engine, reply: Result<OAuthResponse, Error>) {
        self.advance(engine, |flow, engine| match reply {
            Ok(reply) => flow.on_reply(engine.now, &reply, &mut engine.secrets),
            Err(error) => flow.on_unanswered(engine.now, error),
        });
    }

    pub(super) fn auth_deadline(&self) -> Option<Instant> {
        let auth = self.auth.as_ref()?;
        match &auth.attempt {
            Some(attempt) => {
                Some(auth.close_deadline.map_or(attempt.deadline, |at| at.min(attempt.deadline)))
            }
            None => auth.unsaved.as_ref().map(|&(_, retry_at)| retry_at),
        }
    }

    pub(super) fn handle_auth_timeout(&mut self, engine: &mut Engine) {
        if self.auth_deadline().is_none_or(|at| at > engine.now) {
            return;
        }
        if self.auth.as_ref().is_some_and(|auth| auth.attempt.is_none()) {
            return self.with_auth(|http, auth| auth.save_again(http, engine));
        }
        self.advance(engine, |flow, engine| flow.on_deadline(engine.now, &mut engine.secrets));
    }

    /// Gives the flow what it waited for, and starts what it needs next.
    fn advance(
        &mut self,
        engine: &mut Engine,
        step: impl FnOnce(&mut Flow, &mut Engine) -> Result<Next, Error>,
    ) {
        self.with_auth(|http, auth| {
            let Some(mut attempt) = auth.attempt.take() else { return };
            let mut timeout = STEP_TIMEOUT;
            match step(&mut attempt.flow, engine) {
                Ok(Next::Done(token)) => return http.finish(engine, auth, attempt, Ok(Some(token))),
                Ok(Next::Nothing) => return http.finish(engine, auth, attempt, Ok(None)),
                Err(error) => return http.finish(engine, auth, attempt, Err(error)),
                Ok(Next::Fetch(HttpRequest { method, url, headers, body, .. })) => {
                    let mut exchange =
                        Exchange::new(Purpose::OAuth { posts: method == "POST" }, url, None, 0);
                    (exchange.body, attempt.headers) = (body, headers);
                    http.exchanges.insert(exchange);
                    auth.step += 1;
                }
                Ok(Next::Lock) => {
                    timeout = LOCK_TIMEOUT;
                    auth.ask(AuthAction::Lock);
                }
                Ok(Next::LogIn(request)) => {
                    timeout = auth.oauth.login_timeout;
                    auth.release();
                    auth.ask(|step| AuthAction::LogIn(step, request));
                }
                Ok(Next::ShowCode(code)) => {
                    timeout = auth.oauth.login_timeout;
                    auth.release();
                    auth.ask(|step| AuthAction::ShowCode(step, code));
                }
                Ok(Next::Sleep(until)) => {
                    timeout = until - engine.now;
                    http.exchanges.abort_where(Purpose::is_oauth);
                    auth.step += 1;
                }
                Ok(Next::Sign(claims)) => auth.ask(|step| AuthAction::Sign(step, claims)),
                Ok(Next::Identify(request)) => auth.ask(|step| AuthAction::Identify(step, request)),
                Ok(Next::Save(credentials, token)) => {
                    // Later calls can use it even if the store fails.
                    auth.token = token.or(auth.token.take());
                    auth.ask(|step| AuthAction::Save(step, credentials));
                }
            }
            attempt.deadline = engine.now + timeout;
            if let Some((_, give_up_at)) = attempt.logout.filter(|_| attempt.flow.is_revoking()) {
                attempt.deadline = attempt.deadline.min(give_up_at);
                (auth.token, auth.granted) = (None, None);
            }
            auth.attempt = Some(attempt);
        });
    }

    fn finish(
        &mut self,
        engine: &mut Engine,
        auth: &mut Authorization,
        mut attempt: Attempt,
        outcome: Result<Option<Token>, Error>,
    ) {
        self.exchanges.abort_where(Purpose::is_oauth);
        auth.release();
        match attempt.flow.unsaved.take().filter(|_| !self.is_closing()) {
            Some(unsaved) => {
                auth.unsaved =
                    Some((unsaved, engine.now + auth.save_backoff.pause(None, &mut engine.jitter)));
            }
            None => auth.save_backoff = Backoff::default(),
        }
        if let Some((call, _)) = attempt.logout {
            let result = attempt.flow.logout_result(outcome.err(), &engine.secrets);
            if result.is_ok() {
                (auth.token, auth.granted, auth.last) = (None, None, LastFlow::Postponed);
                auth.generation += 1;
                self.cookies = Default::default();
            }
            engine.finish_logout(call, result);
            return self.resume(engine);
        }
        let Need { is_urgent, challenge, only_saves, .. } = attempt.flow.need;
        if only_saves {
            if let Err(error) = outcome {
                engine.warn(error);
            }
            return self.resume(engine);
        }
        auth.generation += 1;
        let (failure, fails_unsent) = match outcome {
            Ok(Some(mut token)) => {
                token.renew_at = token.renew_at.map(|at| at.max(engine.now + SHORTEST_USE));
                if token.source == Source::Grant {
                    (auth.granted, auth.oauth.logs_in_again) = (Some(token.scopes.clone()), false);
                }
                (auth.last, auth.token) = (LastFlow::Token(token.source), Some(token));
                let stream = self.refused_get_stream.take();
                if let Some(mut stream) = stream.filter(|it| it.epoch == self.epoch && !self.is_closing()) {
                    // If this token is refused too, the stream is not worth another.
                    stream.refusals = 1;
                    self.exchanges.insert(*stream);
                }
                return self.resume(engine);
            }
            Ok(None) => (attempt.refusal.filter(|_| is_urgent), false),
            Err(error) if is_urgent && !self.is_closing() => (Some(error), !challenge.lacks_scope),
            Err(error) => {
                engine.warn(error);
                (None, false)
            }
        };
        // Keep using the old token until the server refuses it, rather than renew before every request.
        if let Some(token) = &mut auth.token {
            token.renew_at = None;
        }
        if let Some(error) = &failure {
            engine.fail_unauthorized(error, fails_unsent);
        }
        auth.last = failure.map_or(LastFlow::Postponed, LastFlow::Failed);
        self.resume(engine);
    }
}
