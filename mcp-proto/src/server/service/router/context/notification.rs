use alloc::sync::Arc;

use crate::server::service::caller::Caller;
use crate::server::{Principal, SessionHandle};

/// What [`Router::on_notification`](crate::server::Router::on_notification) knows about a notification.
#[derive(Debug)]
pub struct NotificationContext(pub(crate) Arc<Caller>, pub(crate) Option<SessionHandle>);

impl NotificationContext {
    /// Who sent it. `None` unless an authentication hook or the [`Peer`](crate::server::service::Peer) says.
    pub fn principal(&self) -> Option<&Principal> {
        self.0.principal.as_ref()
    }

    /// The sender's session. A stateless HTTP request has none.
    pub fn session(&self) -> Option<SessionHandle> {
        self.1.clone()
    }
}
