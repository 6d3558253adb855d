//! The running half of RAGFlow's tool-call session.

use std::format;
use std::string::{String, ToString};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::vec::Vec;

use serde::Serialize;

use super::hub::WeakHub;
use super::{Hub, lock};
use crate::client::{Config, Endpoint, Request};
use crate::model::Tool;
use crate::tool_session::{SessionConfig, render};
use crate::{Error, ErrorKind};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The sessions of both drivers.
static OPEN: Mutex<Vec<WeakHub>> = Mutex::new(Vec::new());

/// A session on a client `C`, or the reason why there is none.
#[derive(Clone, Debug)]
pub struct ToolSession<C> {
    id: String,
    opened: Result<(Hub, C), Error>,
    /// A session that never opened has no hub to remember this.
    is_closed: Arc<AtomicBool>,
}

impl<C> ToolSession<C> {
    /// Has `open` make a client that connects in the background.
    pub fn new(
        config: &SessionConfig,
        open: impl FnOnce(Config, Endpoint) -> Result<(Hub, C), Error>,
    ) -> Self {
        let client_config =
            config.client.clone().unwrap_or_else(|| Config::new().with_connect_timeout(CONNECT_TIMEOUT));
        let opened = config.endpoint().and_then(|endpoint| open(client_config, endpoint));
        if let Ok((hub, _)) = &opened {
            // Nobody waits for this: a failure shows again in the next call.
            let _unawaited = hub.feed(|client, now| client.call(now, Request::connect()));
            let mut open = lock(&OPEN);
            // Sweeping only when the list is full keeps opening cheap.
            if open.len() == open.capacity() {
                open.retain(|hub| hub.upgrade().is_some());
            }
            open.push(hub.downgrade());
        }
        Self { id: config.id.clone(), opened, is_closed: Default::default() }
    }

    /// The client, if the configuration was usable.
    pub fn client(&self) -> Result<&C, Error> {
        self.opened().map(|(_, client)| client)
    }

    fn opened(&self) -> Result<&(Hub, C), Error> {
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Closed, "the session is closed"));
        }
        self.opened.as_ref().map_err(Error::clone)
    }

    /// Lists the tools.
    pub async fn get_tools(&self, timeout: Option<Duration>) -> Result<Vec<Tool>, Error> {
        let request = Request::list_tools().with_timeout(timeout.unwrap_or(CALL_TIMEOUT));
        Ok(self.opened()?.0.start(request)?.await?.into_tools())
    }

    /// Calls a tool, and puts whatever happened in words.
    pub fn tool_call<A: Serialize>(
        &self,
        name: &str,
        arguments: A,
        timeout: Option<Duration>,
    ) -> impl Future<Output = String> + use<'_, C, A> {
        let (name, timeout) = (name.to_string(), timeout.unwrap_or(CALL_TIMEOUT));
        let request = Request::call_tool(&name, arguments).with_timeout(timeout);
        async move {
            match async { self.opened()?.0.start(request)?.await }.await {
                Ok(result) => render(&result),
                Err(error) => self.explain(&error, &name, timeout),
            }
        }
    }

    fn explain(&self, error: &Error, name: &str, timeout: Duration) -> String {
        let cause = match (error.kind(), error.rpc()) {
            (ErrorKind::Closed, _) => return "Error: Session is closed".into(),
            (ErrorKind::Timeout, _) if error.is_of_handshake() => {
                format!("Timeout initializing client_session for server {}", self.id)
            }
            (ErrorKind::Timeout, _) => {
                return format!("Timeout calling tool '{name}' (timeout={}).", timeout.as_secs_f64());
            }
            (ErrorKind::Unauthorized, _) => {
                "Connection failed (possibly due to auth error). Please check authentication settings first"
                    .into()
            }
            (ErrorKind::Rpc, Some(rpc)) => rpc.message().into(),
            _ => error.to_string(),
        };
        format!("Error calling tool '{name}': {cause}.")
    }

    /// Marks the session closed, and gives the hub for [`close_all`].
    pub fn retire(&self) -> Option<Hub> {
        self.is_closed.store(true, Ordering::Relaxed);
        self.opened.as_ref().ok().map(|(hub, _)| hub.clone())
    }
}

/// The hubs of all sessions in the process.
pub fn open_sessions() -> Vec<Hub> {
    lock(&OPEN).iter().filter_map(WeakHub::upgrade).collect()
}

/// Closes side by side, so that one deadline covers all.
pub async fn close_all(hubs: Vec<Hub>, timeout: Option<Duration>) {
    hubs.iter().for_each(|hub| hub.close(timeout.or(Some(CLOSE_TIMEOUT))));
    for hub in hubs {
        hub.closed().await;
    }
}
