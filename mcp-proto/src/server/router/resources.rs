//! Resources and their templates.

use alloc::format;
use alloc::sync::Arc;

use serde::de::DeserializeOwned;

use super::outcome::IntoContents;
use super::template::Template;
use super::{HandlerId, Outcome, ResourceOutput, Router, strings};
use crate::Json;
use crate::model::{Resource, ResourceTemplate};
use crate::server::{Context, Failure};

impl Router {
    /// Adds a resource.
    pub fn resource<R, M>(
        mut self,
        resource: Resource,
        handler: impl Fn(Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value: ResourceOutput>,
    {
        let id = self.add_reader(resource.mime_type(), |_| Ok(()), move |(), cx| handler(cx));
        self.mistake = self.mistake.or(self.resources.insert(resource.uri().into(), resource, id));
        self.offer_resources()
    }

    /// Adds a family of resources. The first template that matches a URI serves it.
    ///
    /// `{name}` matches within a segment, `{+name}` across segments, and a final `{?a,b}` optional query
    /// parameters. The handler gets them as the fields of `A`, which may be strings, numbers, booleans or
    /// plain enums. Escapes are decoded: a value can hold `/` and `..`, so check it before it goes into a path.
    pub fn resource_template<A, R, M>(
        mut self,
        template: ResourceTemplate,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Outcome<M, Value: ResourceOutput>,
    {
        if self.templates.iter().any(|(other, ..)| other.uri_template() == template.uri_template()) {
            return self.with_mistake(format!("the router has {:?} twice", template.uri_template()));
        }
        let pattern = match Template::new(template.uri_template()) {
            Ok(pattern) => Arc::new(pattern),
            Err(why) => return self.with_mistake(why),
        };
        let variables = {
            let pattern = Arc::clone(&pattern);
            move |cx: &Context| {
                let values = Json::from(pattern.capture(&cx.request().uri()).unwrap_or_default());
                strings::decode(&values).map_err(|why| cx.request().bad_arguments(&why))
            }
        };
        let id = self.add_reader(template.mime_type(), variables, handler);
        self.templates.push((template, pattern, id));
        self.offer_resources()
    }

    fn add_reader<A, R: Outcome<M, Value: ResourceOutput>, M>(
        &mut self,
        mime_type: Option<&str>,
        read: impl Fn(&Context) -> Result<A, Failure> + Send + Sync + 'static,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> HandlerId {
        let mime_type: Option<Arc<str>> = mime_type.map(Into::into);
        self.add(read, handler, move |output, cx| {
            Ok(output.into_result(&cx.request().uri(), mime_type.as_deref()))
        })
    }
}
