//! Turns a request that a server has got into one for a client to send. Neither side depends on the other for it.

use crate::model::names::meta;
use crate::model::{Feature, task};
use crate::{Object, client, server};

impl client::Request<Object> {
    /// Passes on a request that a server of yours has got, with these parameters. A driver's `Forwarder` is built on it.
    ///
    /// It goes out in this client's revision, with the caller's `_meta`, and to a stateless server with the caller's
    /// capabilities, name and log level. The result comes back as it is: one page of a list, a task's handle, or a
    /// request for another round. The notifications that belong to the call come as
    /// [`Event::CallNotification`](crate::client::Event::CallNotification).
    pub fn forwarded(from: &server::Request, params: Object) -> Self {
        let mut capabilities = from.client_capabilities();
        // An older caller could not read a task's handle, whatever it declares (SEP-2663).
        if let Some(extensions) = &mut capabilities.extensions
            && !from.protocol_version().has(Feature::Stateless)
        {
            extensions.remove(task::EXTENSION);
        }
        let mut caller = Object::new().with(meta::CLIENT_CAPABILITIES, capabilities);
        if let Some(info) = from.client_info() {
            caller.insert(meta::CLIENT_INFO, info);
        }
        if let Some(level) = from.log_level() {
            caller.insert(meta::LOG_LEVEL, level);
        }
        Self::for_caller(from.method(), params, from.meta().clone(), caller)
    }
}
