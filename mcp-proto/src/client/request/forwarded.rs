//! Requests that a gateway passes on for a client of its own.

use alloc::boxed::Box;
use alloc::string::String;

use super::Request;
use crate::Object;
use crate::model::names::{meta, method};

impl Request<Object> {
    /// `caller_meta` is the `_meta` that the request came with, and `caller` what a stateless one says of its sender.
    pub(crate) fn for_caller(method: &str, mut params: Object, caller_meta: Object, caller: Object) -> Self {
        params.remove("_meta");
        let mut request = Self::send(String::from(method), Ok(params));
        let options = &mut request.options;
        options.meta = caller_meta;
        options.progress = options.meta.remove(meta::PROGRESS_TOKEN).is_some();
        options.meta.remove(meta::LOG_LEVEL);
        options.idempotent = only_reads(method);
        options.caller = Some(Box::new(caller));
        request
    }
}

fn only_reads(name: &str) -> bool {
    use method::*;
    let lists = [LIST_TOOLS, LIST_PROMPTS, LIST_RESOURCES, LIST_TEMPLATES];
    lists.contains(&name) || [GET_PROMPT, READ_RESOURCE, COMPLETE, GET_TASK].contains(&name)
}
