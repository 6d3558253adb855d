//! Passes what authorization asks for on to the application's store, browser and signer.

use std::fs::File;
use std::io::Read;
use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use mcp_proto::client::auth::{AuthAction, AuthAnswer, AuthStep};

use super::State;
use crate::auth::{AuthPlugIns, CredentialStore, MemoryStore, StoreLock, missing_handler, store};
use crate::shared::SharedClient;
use crate::sync::{catch_async_panic, catch_panic, run_until};
use crate::{Cause, Error, ErrorKind};

const IDENTITY_LIMIT: u64 = 64 * 1024;

/// The answer to a step, and the store's lock if the step leaves it held.
type Outcome = Result<(AuthAnswer, Option<StoreLock>), Error>;

#[derive(Default)]
pub(super) struct AuthState {
    plug_ins: AuthPlugIns,
    /// The step that the machine waits for.
    step: Option<AuthStep>,
    lock: Option<StoreLock>,
    /// The task that waits for a person, or for their identity.
    login: Option<Waker>,
}

impl State {
    pub(crate) fn with_auth(mut self, plug_ins: AuthPlugIns) -> Self {
        self.auth.plug_ins = plug_ins;
        self
    }

    pub(super) fn on_auth(&mut self, action: AuthAction) {
        let store = self.auth.plug_ins.store.get_or_insert_with(|| Arc::new(MemoryStore::new())).clone();
        match action {
            AuthAction::Read(step) => {
                self.run_blocking(step, move |client| Ok((read(client, &*store)?, None)))
            }
            AuthAction::Lock(step) => self.run_blocking(step, move |client| {
                let lock = store::lock(&*store)?;
                Ok((read(client, &*store)?, Some(lock)))
            }),
            AuthAction::Save(step, credentials) => {
                // The lock goes along, so that it holds until the write ends even if the client does not.
                let lock = self.auth.lock.take();
                self.run_blocking(step, move |_| {
                    store::save(&*store, &credentials)?;
                    Ok((AuthAnswer::saved(), lock))
                });
            }
            AuthAction::Sign(step, claims) => {
                let signer = self.auth.plug_ins.signer.clone();
                self.run_blocking(step, move |_| {
                    let sign = signer.ok_or_else(|| missing_handler("on_assertion"))?;
                    Ok((AuthAnswer::signed(sign(&claims).map_err(handler_failed)?), None))
                });
            }
            AuthAction::LogIn(step, request) => {
                let browser = self.auth.plug_ins.browser.clone();
                self.run_async(step, async move {
                    let browse = browser.ok_or_else(|| missing_handler("on_login"))?;
                    Ok(AuthAnswer::redirected(browse(request).await.map_err(handler_failed)?))
                });
            }
            AuthAction::Identify(step, request) => {
                if let Some(path) = request.file().map(String::from) {
                    return self.run_blocking(step, move |_| {
                        Ok((AuthAnswer::identified(read_identity(&path)?), None))
                    });
                }
                let identity = self.auth.plug_ins.identity.clone();
                self.run_async(step, async move {
                    let identify = identity.ok_or_else(|| missing_handler("on_identity"))?;
                    Ok(AuthAnswer::identified(identify(request).await.map_err(handler_failed)?))
                });
            }
            AuthAction::ShowCode(step, code) => {
                let display = self.auth.plug_ins.display.clone();
                self.run_async(step, async move {
                    let show = display.ok_or_else(|| missing_handler("on_device_code"))?;
                    show(code).await.map_err(handler_failed)?;
                    Ok(AuthAnswer::shown())
                });
            }
            AuthAction::Release => self.release(),
            // The core asks for a new action only under a new setting, which needs a newer `mcp-driver`.
            _ => {}
        }
    }

    /// Frees the store and the handlers of a client that has closed.
    pub(super) fn end_auth(&mut self) {
        self.release();
        self.effects.drop_later(mem::take(&mut self.auth.plug_ins));
    }

    fn release(&mut self) {
        self.auth.step = None;
        self.effects.drop_later(self.auth.lock.take());
        self.effects.wake(&mut self.auth.login);
    }

    fn run_blocking(&mut self, step: AuthStep, work: impl FnOnce(&SharedClient) -> Outcome + Send + 'static) {
        self.begin_step(step, move |client| {
            let own_client = client.clone();
            client.runtime().spawn_blocking(Box::new(move || {
                report(&own_client, step, catch_panic(|| work(&own_client)).unwrap_or_else(panicked));
            }))
        });
    }

    fn run_async(
        &mut self,
        step: AuthStep,
        work: impl Future<Output = Result<AuthAnswer, Error>> + Send + 'static,
    ) {
        self.begin_step(step, move |client| {
            client.runtime().spawn(Box::pin(await_handler(client.clone(), step, work)))
        });
    }

    fn begin_step(
        &mut self,
        step: AuthStep,
        spawn: impl FnOnce(&SharedClient) -> Result<(), Error> + Send + 'static,
    ) {
        self.auth.step = Some(step);
        self.effects.wake(&mut self.auth.login);
        self.effects.run_later(move |client| {
            if let Err(error) = spawn(client) {
                report(client, step, Err(error));
            }
        });
    }
}

fn report(client: &SharedClient, step: AuthStep, outcome: Outcome) {
    // A lock that comes too late is released when this function ends, outside the client's.
    let mut lock = None;
    let answer = outcome.map(|(answer, held)| {
        lock = held;
        answer
    });
    client.update(|state| {
        if state.auth.step == Some(step) {
            if lock.is_some() {
                mem::swap(&mut state.auth.lock, &mut lock);
            }
            state.machine.handle_auth(state.now, step, answer);
        }
    });
}

fn read(client: &SharedClient, store: &dyn CredentialStore) -> Result<AuthAnswer, Error> {
    let mut entropy = [0; 32];
    getrandom::fill(&mut entropy)
        .map_err(|cause| Error::new(ErrorKind::Io, format!("the system gives no randomness: {cause}")))?;
    Ok(AuthAnswer::stored(store::load(store)?, client.runtime().unix_time(), entropy))
}

fn read_identity(path: &str) -> Result<String, Error> {
    let mut token = String::new();
    File::open(path)
        .and_then(|file| file.take(IDENTITY_LIMIT + 1).read_to_string(&mut token))
        .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot read {path:?}")).with_source(cause))?;
    if token.len() as u64 > IDENTITY_LIMIT {
        return Err(Error::new(
            ErrorKind::Limit,
            format!("{path:?} has over {IDENTITY_LIMIT} bytes, and so is no token"),
        ));
    }
    Ok(token)
}

/// Runs a handler until it answers, panics or is no longer needed.
async fn await_handler(
    client: SharedClient,
    step: AuthStep,
    work: impl Future<Output = Result<AuthAnswer, Error>>,
) {
    let work = catch_async_panic(async move { Ok((work.await?, None)) });
    if let Some(outcome) = run_until(|cx| poll_withdrawn(&client, step, cx), work).await {
        report(&client, step, outcome.unwrap_or_else(panicked));
    }
}

fn poll_withdrawn(client: &SharedClient, step: AuthStep, cx: &Context<'_>) -> Poll<()> {
    let mut waker = Some(cx.waker().clone());
    client.read(|state| {
        if state.auth.step != Some(step) {
            return Poll::Ready(());
        }
        mem::swap(&mut state.auth.login, &mut waker);
        Poll::Pending
    })
}

fn handler_failed(cause: Cause) -> Error {
    Error::new(ErrorKind::Unauthorized, "the handler gave up").with_source(cause)
}

fn panicked() -> Outcome {
    Err(Error::new(ErrorKind::Unauthorized, "the handler panicked"))
}
