//! The requests whose messages depend on the revision, such as a ping or a subscription.

use super::Engine;
use super::call::Stage;
use crate::Object;
use crate::client::CallId;
use crate::client::action::Action;
use crate::codec::jsonrpc::encode;
use crate::model::names::method;

impl Engine {
    /// Gives a call that waited for the revision its messages.
    pub(super) fn dispatch(&mut self, id: CallId) {
        let is_stateless = self.is_stateless();
        let Some(call) = self.calls.get_mut(id).filter(|call| call.stage == Stage::AwaitingRevision) else {
            return;
        };
        match call.action.clone() {
            #[cfg(feature = "skills")]
            Action::Send(..) if call.options.is_of_skills => self.dispatch_skills(id),
            Action::Send(..) => {}
            #[cfg(feature = "auth")]
            Action::LogOut => {}
            Action::Connect => {
                let server = self.server.as_ref().map(|server| server.as_object().clone());
                self.finish(id, Ok(server.unwrap_or_default()));
            }
            Action::Ping => {
                call.action = Action::Send(
                    if is_stateless { method::DISCOVER } else { method::PING }.into(),
                    Object::new(),
                );
                self.send_again(id);
            }
            Action::Notify(method, _) if is_stateless && method == method::ROOTS_CHANGED => {
                self.finish(id, Ok(Object::new()))
            }
            Action::Notify(method, params) => {
                let queued = self.queue_notice(|message| encode::invocation(message, &method, &params));
                self.finish(id, queued.map(|()| Object::new()));
            }
            Action::SetLogLevel(level) => {
                self.subscriptions.log_level = Some(level.clone());
                if is_stateless {
                    return self.finish(id, Ok(Object::new()));
                }
                call.action = Action::Send(method::SET_LOG_LEVEL.into(), Object::new().with("level", level));
                self.send_again(id);
            }
            Action::Subscribe(changes) => self.subscribe(id, &changes),
            Action::Unsubscribe(changes) => self.unsubscribe(id, &changes),
        }
    }
}
