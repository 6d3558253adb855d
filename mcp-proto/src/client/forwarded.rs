//! Requests that a gateway passes on for a client of its own.

use alloc::boxed::Box;
use alloc::string::String;

use super::Request;
use crate::model::names::{meta, method};
use crate::{Json, Object, server};

impl Request<Object> {
    /// Passes on a request that a server of yours has got, with these parameters. A driver's `Forwarder` is built on it.
    ///
    /// It goes out in this client's revision, with the caller's `_meta`, and to a stateless server with the caller's
    /// capabilities, name and log level. The result comes back as it is: one page of a list, a task's handle, or a
    /// request for another round. The notifications that belong to the call come as
    /// [`Event::CallNotification`](super::Event::CallNotification).
    pub fn forwarded(from: &server::Request, mut params: Object) -> Self {
        params.remove("_meta");
        let mut request = Self::send(String::from(from.method()), Ok(params));
        let options = &mut request.options;
        options.meta = from.meta().clone();
        options.progress = options.meta.remove(meta::PROGRESS_TOKEN).is_some();
        options.meta.remove(meta::LOG_LEVEL);
        options.idempotent = only_reads(from.method());

        let mut caller = Object::new().with(meta::CLIENT_CAPABILITIES, from.client_capabilities());
        let (info, level) = (from.client_info().map(Json::from), from.log_level().map(Json::from));
        for (name, value) in [(meta::CLIENT_INFO, info), (meta::LOG_LEVEL, level)] {
            caller = value.into_iter().fold(caller, |caller, value| caller.with(name, value));
        }
        options.caller = Some(Box::new(caller));
        request
    }
}

fn only_reads(name: &str) -> bool {
    use method::*;
    let lists = [LIST_TOOLS, LIST_PROMPTS, LIST_RESOURCES, LIST_TEMPLATES];
    lists.contains(&name) || [GET_PROMPT, READ_RESOURCE, COMPLETE, GET_TASK].contains(&name)
}
