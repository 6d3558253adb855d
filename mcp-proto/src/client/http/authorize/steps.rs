//! Runs a flow: gives it each answer, asks for what it needs next, and acts on its end.

use core::time::Duration;

use bytes::Bytes;

use super::{Attempt, Authorization, LOCK_TIMEOUT, LastFlow, STEP_TIMEOUT};
use crate::client::HttpRequest;
use crate::client::auth::{AuthAction, AuthAnswer, AuthStep, Flow, Need, Next, OAuthResponse, Source, Token};
use crate::client::backoff::Backoff;
use crate::client::engine::Engine;
use crate::client::http::exchange::{Exchange, Purpose, State};
use crate::client::http::{ExchangeEnd, Http};
use crate::{Error, ErrorKind, Instant, Remedy};

/// A token is used for this long even if it is said to be expired, or none would ever be sent.
const SHORTEST_USE: Duration = Duration::from_secs(1);

impl Http {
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
            self.advance_flow(engine, |flow, engine| match answer {
                Ok(AuthAnswer(answer)) => flow.on_answer(engine.now, answer, &mut engine.secrets),
                Err(error) => Err(flow.failed(error)),
            });
        }
    }

    pub(in crate::client::http) fn on_oauth_ended(
        &mut self,
        engine: &mut Engine,
        exchange: Exchange,
        end: ExchangeEnd,
    ) {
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

    pub(in crate::client::http) fn on_oauth_reply(
        &mut self,
        engine: &mut Engine,
        reply: Result<OAuthResponse, Error>,
    ) {
        self.advance_flow(engine, |flow, engine| match reply {
            Ok(reply) => flow.on_reply(engine.now, &reply, &mut engine.secrets),
            Err(error) => flow.on_unanswered(engine.now, error),
        });
    }

    pub(in crate::client::http) fn auth_deadline(&self) -> Option<Instant> {
        let auth = self.auth.as_ref()?;
        match &auth.attempt {
            Some(attempt) => {
                Some(auth.close_deadline.map_or(attempt.deadline, |at| at.min(attempt.deadline)))
            }
            None => auth.unsaved.as_ref().map(|&(_, retry_at)| retry_at),
        }
    }

    pub(in crate::client::http) fn handle_auth_timeout(&mut self, engine: &mut Engine) {
        if self.auth_deadline().is_none_or(|at| at > engine.now) {
            return;
        }
        if self.auth.as_ref().is_some_and(|auth| auth.attempt.is_none()) {
            return self.with_auth(|http, auth| auth.save_again(http, engine));
        }
        self.advance_flow(engine, |flow, engine| flow.on_deadline(engine.now, &mut engine.secrets));
    }

    /// Gives the flow what it waited for, and starts what it needs next.
    fn advance_flow(
        &mut self,
        engine: &mut Engine,
        step: impl FnOnce(&mut Flow, &mut Engine) -> Result<Next, Error>,
    ) {
        self.with_auth(|http, auth| {
            let Some(mut attempt) = auth.attempt.take() else { return };
            let mut timeout = STEP_TIMEOUT;
            match step(&mut attempt.flow, engine) {
                Ok(Next::Done(token)) => return http.finish_flow(engine, auth, attempt, Ok(Some(token))),
                Ok(Next::Nothing) => return http.finish_flow(engine, auth, attempt, Ok(None)),
                Err(error) => return http.finish_flow(engine, auth, attempt, Err(error)),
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

    fn finish_flow(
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
                engine.on_header_changed();
            }
            engine.finish_logout(call, result);
            return self.release_waiting_requests(engine);
        }
        let Need { is_urgent, challenge, only_saves, .. } = attempt.flow.need;
        if only_saves {
            if let Err(error) = outcome {
                engine.warn(error);
            }
            return self.release_waiting_requests(engine);
        }
        auth.generation += 1;
        let (failure, fails_unsent) = match outcome {
            Ok(Some(mut token)) => {
                token.renew_at = token.renew_at.map(|at| at.max(engine.now + SHORTEST_USE));
                if token.source == Source::Grant {
                    (auth.granted, auth.oauth.logs_in_again) = (Some(token.scopes.clone()), false);
                    // Another person may have logged in, or the same with more scopes.
                    if !auth.oauth.needs_no_login() {
                        engine.on_header_changed();
                    }
                }
                (auth.last, auth.token) = (LastFlow::Token(token.source), Some(token));
                let stream = self.refused_get_stream.take();
                if let Some(mut stream) = stream.filter(|it| it.epoch == self.epoch && !self.is_closing()) {
                    // If this token is refused too, the stream is not worth another.
                    stream.refusals = 1;
                    self.exchanges.insert(*stream);
                }
                return self.release_waiting_requests(engine);
            }
            Ok(None) => {
                let refusal = attempt.refusal.filter(|_| is_urgent);
                let needs_login = !challenge.lacks_scope && !auth.oauth.needs_no_login();
                (
                    refusal.map(|error| if needs_login { error.with_remedy(Remedy::Login) } else { error }),
                    false,
                )
            }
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
        self.release_waiting_requests(engine);
    }
}
