//! Passes what authorization asks for on to the application's store, browser and signer.

mod redirect;
mod store;

use std::boxed::Box;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::string::String;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Waker};
use std::time::UNIX_EPOCH;

pub use redirect::{REDIRECT_POLL, Visitors, redirect_uri};
pub use store::{CredentialStore, MemoryStore, StoreLock, StorePaths, forget};

use super::hub::{State, wake};
use super::{Duty, Hub, Setup, Task};
use crate::client::auth::{AuthAction, AuthAnswer, AuthStep, LoginRequest};
use crate::{Error, ErrorKind, Object};

/// Why a login or a signature failed.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

type Browser = Arc<dyn Fn(LoginRequest) -> Task<Result<String, Cause>> + Send + Sync>;
type Signer = Arc<dyn Fn(&Object) -> Result<String, Cause> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Helpers {
    store: Option<Arc<dyn CredentialStore>>,
    browser: Option<Browser>,
    signer: Option<Signer>,
}

#[derive(Default)]
pub(super) struct Authorizing {
    helpers: Helpers,
    /// The step that the client waits for.
    step: Option<AuthStep>,
    lock: Option<StoreLock>,
    login: Option<Login>,
}

/// Dropping it withdraws the login.
struct Login {
    withdrawn: Arc<AtomicBool>,
    waker: Option<Waker>,
}

impl Setup {
    /// Sets the store.
    pub fn credential_store(mut self, store: impl CredentialStore) -> Self {
        self.auth.store = Some(Arc::new(store));
        self
    }

    /// Sets the handler of the browser's step.
    pub fn on_login<F>(mut self, handler: impl Fn(LoginRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Cause>> + Send + 'static,
    {
        self.auth.browser = Some(Arc::new(move |request| Box::pin(handler(request))));
        self
    }

    /// Sets the signer of assertions.
    pub fn on_assertion(
        mut self,
        sign: impl Fn(&Object) -> Result<String, Cause> + Send + Sync + 'static,
    ) -> Self {
        self.auth.signer = Some(Arc::new(sign));
        self
    }
}

impl From<Helpers> for Authorizing {
    fn from(helpers: Helpers) -> Self {
        Self { helpers, ..Self::default() }
    }
}

impl State {
    pub(super) fn on_auth(&mut self, hub: &Hub, action: AuthAction) {
        let auth = &mut self.answering.auth;
        let store = auth.helpers.store.get_or_insert_with(|| Arc::new(MemoryStore::new())).clone();
        let (step, duty) = match action {
            AuthAction::Release => return (auth.step, auth.lock, auth.login) = (None, None, None),
            AuthAction::Read(step) => (step, block(hub, step, move || Ok((read(&*store)?, None)))),
            AuthAction::Lock(step) => {
                let work = move || store::lock(&*store).and_then(|lock| Ok((read(&*store)?, Some(lock))));
                (step, block(hub, step, work))
            }
            AuthAction::Save(step, credentials) => {
                // The lock goes along, so that it holds until the write ends even if the client does not.
                let lock = auth.lock.take();
                let work = move || store::save(&*store, &credentials).map(|()| (AuthAnswer::saved(), lock));
                (step, block(hub, step, work))
            }
            AuthAction::Sign(step, claims) => {
                let signer = auth.helpers.signer.clone();
                let work = move || {
                    let jwt = signer.ok_or_else(|| missing("on_assertion"))?(&claims).map_err(refused)?;
                    Ok((AuthAnswer::signed(jwt), None))
                };
                (step, block(hub, step, work))
            }
            AuthAction::LogIn(step, request) => {
                auth.login = Some(Login { withdrawn: request.withdrawn.clone(), waker: None });
                (step, Duty::Run(Box::pin(log_in(hub.clone(), step, auth.helpers.browser.clone(), request))))
            }
        };
        auth.step = Some(step);
        if let Err(error) = self.perform(hub, duty) {
            self.client.handle_auth(self.now, step, Err(error));
        }
    }
}

type Done = Result<(AuthAnswer, Option<StoreLock>), Error>;

fn block(hub: &Hub, step: AuthStep, work: impl FnOnce() -> Done + Send + 'static) -> Duty {
    let hub = hub.clone();
    Duty::Block(Box::new(move || {
        report(&hub, step, catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked))
    }))
}

fn report(hub: &Hub, step: AuthStep, done: Done) {
    hub.update(|state| {
        let auth = &mut state.answering.auth;
        if auth.step == Some(step) {
            let answer = done.map(|(answer, lock)| {
                auth.lock = lock.or(auth.lock.take());
                answer
            });
            state.client.handle_auth(state.now, step, answer);
        }
    });
}

fn read(store: &dyn CredentialStore) -> Result<AuthAnswer, Error> {
    let mut entropy = [0; 32];
    getrandom::fill(&mut entropy).map_err(|cause| {
        Error::new(ErrorKind::Io, std::format!("the system gives no randomness: {cause}"))
    })?;
    Ok(AuthAnswer::stored(store::load(store)?, UNIX_EPOCH.elapsed().unwrap_or_default(), entropy))
}

/// Runs the handler until it answers, panics or is no longer needed.
async fn log_in(hub: Hub, step: AuthStep, browser: Option<Browser>, request: LoginRequest) {
    let mut work = Box::pin(async move {
        let url = browser.ok_or_else(|| missing("on_login"))?(request).await.map_err(refused)?;
        Ok((AuthAnswer::redirected(url), None))
    });
    let done = poll_fn(|cx| {
        let is_needed = hub.peek(|state| {
            let auth = &mut state.answering.auth;
            let login = auth.login.as_mut().filter(|_| auth.step == Some(step));
            login.map(|login| login.waker = Some(cx.waker().clone())).is_some()
        });
        if !is_needed {
            return Poll::Ready(Err(Error::new(ErrorKind::Cancelled, "withdrawn")));
        }
        catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx)))
            .unwrap_or_else(|it| Poll::Ready(panicked(it)))
    });
    report(&hub, step, done.await);
}

impl Drop for Login {
    fn drop(&mut self) {
        self.withdrawn.store(true, Ordering::Relaxed);
        wake(&mut self.waker);
    }
}

fn missing(setting: &str) -> Error {
    Error::new(ErrorKind::Invalid, std::format!("the client was built without `{setting}`"))
}

fn refused(cause: Cause) -> Error {
    Error::new(ErrorKind::Unauthorized, "the handler gave up").with_source(cause)
}

fn panicked(_payload: Box<dyn std::any::Any + Send>) -> Done {
    Err(Error::new(ErrorKind::Unauthorized, "the handler panicked"))
}
