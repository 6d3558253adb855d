//! Resources and their templates.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use core::future::ready;

use serde::de::DeserializeOwned;

use super::fields::field_names;
use super::outputs::IntoContents;
use super::template::Template;
use super::{Context, HandlerId, ResourceOutput, Router, strings};
use crate::Json;
use crate::model::{App, Resource, ResourceContents, ResourceTemplate, app};
use crate::server::{Failure, Outcome};

impl Router {
    /// Adds a resource.
    #[track_caller]
    pub fn resource<R, M>(
        mut self,
        resource: Resource,
        handler: impl Fn(Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value: ResourceOutput>,
    {
        let id = self.add_reader(resource.mime_type(), |_| Ok(()), move |(), cx| handler(cx));
        let uri = String::from(resource.uri());
        match self.resources.insert(&uri, resource, id) {
            Some(first) => self.with_clash(&format!("the resource {uri:?}"), first, id),
            None => self.offer_resources(),
        }
    }

    /// Adds an app as a resource of this name, for the tools that [name it](crate::model::Tool::with_app).
    ///
    /// A URI that does not begin with `ui://` is a mistake, and so is an origin that is none.
    #[track_caller]
    pub fn app(self, name: impl Into<String>, app: App) -> Self {
        if let Err(error) = app.check() {
            return self.with_mistake(format!("{error}"));
        }
        let contents = ResourceContents::from(app);
        // A host can review the settings in the list.
        let resource = Resource { extra: contents.extra.clone(), ..Resource::new(contents.uri(), name) };
        self.resource(resource.with_mime_type(app::MIME_TYPE), move |_| ready(Ok(contents.clone())))
    }

    /// Adds a family of resources. The first template that matches a URI serves it.
    ///
    /// `{name}` matches within a segment, `{+name}` across segments, and a final `{?a,b}` optional query
    /// parameters. The handler gets them as the fields of `A`, which may be strings, numbers, booleans or
    /// plain enums. Escapes are decoded: a value can hold `/` and `..`, so check it before it goes into a path.
    ///
    /// A variable that matches no field is a mistake, unless the other variables fill all the fields.
    #[track_caller]
    pub fn resource_template<A, R, M>(
        mut self,
        template: ResourceTemplate,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Outcome<M, Value: ResourceOutput>,
    {
        let text = template.uri_template();
        let pattern = match Template::new(text).and_then(|it| check_fields(text, it, field_names::<A>())) {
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
        if let Some(&(.., first)) = self.templates.iter().find(|(other, ..)| other.uri_template() == text) {
            return self.with_clash(&format!("the template {text:?}"), first, id);
        }
        self.templates.push((template, pattern, id));
        self.offer_resources()
    }

    /// The handler of the first template that matches the URI.
    pub(super) fn template_for(&self, uri: &str) -> Option<HandlerId> {
        self.templates.iter().find(|(_, pattern, _)| pattern.capture(uri).is_some()).map(|&(.., id)| id)
    }

    #[track_caller]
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

/// Finds a misspelt variable. A handler whose fields are all filled has merely no use for the others.
fn check_fields(text: &str, pattern: Template, fields: &[&str]) -> Result<Template, String> {
    let stray = pattern.names().find(|name| !fields.contains(name));
    let unfilled = fields.iter().find(|&&field| pattern.names().all(|name| name != field));
    match stray.zip(unfilled) {
        Some((name, field)) => Err(format!(
            "the variable {name:?} of the template {text:?} matches no field of its handler's type, and nothing \
             fills the field {field:?}"
        )),
        None => Ok(pattern),
    }
}
