//! Joins OAuth to the binding: when a token is sought, and what waits for it.
//!
//! At most one flow runs, however many calls wait. It goes on when they give up, so that a refresh token
//! is never spent in vain and a person's login serves the next call.
//!
//! This file starts flows, `steps` runs them, and `requests` uses their tokens.

mod proofs;
mod requests;
mod steps;

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use proofs::Proofs;

use super::exchange::Purpose;
use super::{Endpoint, Http};
use crate::client::CallId;
use crate::client::auth::{AuthAction, AuthStep, Flow, Need, OAuth, Source, Token, Unsaved};
use crate::client::backoff::Backoff;
use crate::client::engine::{Engine, Pause};
use crate::client::request::Options;
use crate::codec::{Headers, Url, header};
use crate::{Error, ErrorKind, Instant};

/// How long a flow waits for one answer, unless that is a lock or a person.
const STEP_TIMEOUT: Duration = Duration::from_secs(30);
/// Whoever holds the lock may need several steps.
const LOCK_TIMEOUT: Duration = Duration::from_secs(120);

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
    /// The number of the latest action, so that a late answer to an earlier one is ignored.
    step: u64,
}

/// The flow that is running.
struct Attempt {
    flow: Flow,
    deadline: Instant,
    /// The 401 or 403 that started it. The waiting calls get it if no token is to be had.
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
    /// It brought no token, and failed no call: it was not allowed to ask a person, say, or it was a logout.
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

    fn begin_flow(&mut self, http: &Http, engine: &Engine, mut need: Need, refusal: Option<Error>) {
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
            self.begin_flow(http, engine, Need { only_saves: true, ..Need::default() }, None);
        }
    }

    fn begin_logout(&mut self, http: &Http, engine: &Engine) {
        self.logouts.retain(|&(call, _)| engine.is_open(call));
        let Some((call, timeout)) = self.logouts.pop_front() else { return };
        self.begin_flow(http, engine, Need { logs_out: true, ..Need::default() }, None);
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

    /// Whether requests wait. While more scopes are sought, the token still serves the other calls.
    fn holds_requests(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| !attempt.flow.need.challenge.lacks_scope)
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
                    auth.begin_flow(http, engine, Need { is_urgent, ..Need::default() }, None);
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

    fn release_waiting_requests(&mut self, engine: &mut Engine) {
        self.exchanges.release_held();
        engine.resume_unauthorized();
    }
}
