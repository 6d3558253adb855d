//! The types that can be the result of a request.

#[cfg(feature = "router-alloc")]
use alloc::vec::Vec;
use core::any::Any;

use super::downgrade::Downgrade;
use crate::Object;
use crate::base::ObjectWriter;
use crate::model::{
    CacheScope, CallToolResult, CompleteResult, GetPromptResult, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, ReadResourceResult, Record,
};
#[cfg(feature = "skills")]
use crate::model::{GetSkillResult, ListSkillsResult};

/// The result of a request: one of the model's results, or an [`Object`] for any other method.
///
/// The model's results are fitted to the client's revision. An `Object` goes out as it is.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the result of a request",
    label = "this is no result",
    note = "return one of the model's results, or an `Object`; `Object::encode(&value)?` makes one from a struct"
)]
#[expect(private_bounds, reason = "seals the trait")]
pub trait Reply: ReplyParts {}

pub(crate) trait ReplyParts: Record + Downgrade + Any + Send {
    /// The members without a field of their own.
    fn extra(&mut self) -> &mut Object;

    fn take_cache_hints(&mut self) -> (Option<u64>, Option<CacheScope>) {
        (self.extra().take("ttlMs"), self.extra().take("cacheScope"))
    }
}

macro_rules! replies {
    ($($result:ident $(with $ttl:ident, $scope:ident)?;)*) => {$(
        impl Reply for $result {}

        impl ReplyParts for $result {
            fn extra(&mut self) -> &mut Object {
                &mut self.extra
            }

            $(fn take_cache_hints(&mut self) -> (Option<u64>, Option<CacheScope>) {
                (self.$ttl.take(), self.$scope.take())
            })?
        }
    )*};
}

replies! {
    CallToolResult;
    CompleteResult;
    GetPromptResult;
    ListPromptsResult with ttl_ms, cache_scope;
    ListResourceTemplatesResult with ttl_ms, cache_scope;
    ListResourcesResult with ttl_ms, cache_scope;
    ListToolsResult with ttl_ms, cache_scope;
    ReadResourceResult with ttl_ms, cache_scope;
}

#[cfg(feature = "skills")]
replies! {
    GetSkillResult;
    ListSkillsResult;
}

impl Reply for Object {}

impl ReplyParts for Object {
    fn extra(&mut self) -> &mut Object {
        self
    }
}

impl Record for Object {
    fn write_members(&self, object: &mut ObjectWriter<'_>, keep: &dyn Fn(&str) -> bool) {
        object.extend(self, keep);
    }
}

/// The members of a result, whatever its type.
#[cfg(feature = "router-alloc")]
pub(crate) fn members_of(result: &dyn ReplyParts) -> Object {
    let mut text = Vec::new();
    ObjectWriter::write(&mut text, |object| result.write_members(object, &|_| true));
    crate::Json::parse(text).ok().and_then(|json| json.to_object()).unwrap_or_default()
}
