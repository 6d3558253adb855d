//! Tools: adding them, and checking their arguments.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde::de::DeserializeOwned;

use super::{Context, HandlerId, Router, ToolOutput, unknown};
use crate::codec::Headers;
use crate::codec::mcp_headers::HeaderParameter;
use crate::model::Tool;
use crate::model::names::method;
use crate::server::service::mcp_headers::{check_parameter, mismatch};
use crate::server::{Failure, Outcome, Request};

pub(super) struct Entry {
    pub(super) tool: Tool,
    header_parameters: Vec<HeaderParameter>,
    /// Compiled once it is known that this router or one around it validates.
    #[cfg(feature = "jsonschema")]
    validator: std::sync::OnceLock<Result<jsonschema::Validator, String>>,
}

impl Router {
    /// Adds a tool with the schemas that you give it. None is derived: for that there is `typed_tool`.
    #[track_caller]
    pub fn tool_with<A, R, M>(
        self,
        tool: Tool,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Outcome<M, Value: ToolOutput>,
    {
        #[cfg(feature = "tracing")]
        if !tool.has_input_schema() && !super::fields::field_names::<A>().is_empty() {
            let advice = "add it with `typed_tool`, or give it an input schema";
            tracing::warn!(target: "mcp::server", "the tool {:?} takes arguments but lists none: {advice}", tool.name());
        }
        self.add_tool(tool, handler)
    }

    #[track_caller]
    pub(super) fn add_tool<A: DeserializeOwned, R: Outcome<M, Value: ToolOutput>, M>(
        mut self,
        tool: Tool,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self {
        #[cfg(feature = "jsonschema")]
        let index = self.tools.items.len();
        let arguments = move |cx: &Context| {
            #[cfg(feature = "jsonschema")]
            validate(index, cx)?;
            cx.request().arguments()
        };
        let id = self.add(arguments, handler, |output, _| output.into_result());
        self.insert_tool(tool, id)
    }

    fn insert_tool(mut self, tool: Tool, id: HandlerId) -> Self {
        let name = String::from(tool.name());
        let entry = match Entry::new(tool) {
            Ok(entry) => entry,
            Err(why) => return self.with_mistake(schema_mistake(&name, &why)),
        };
        match self.tools.insert(&name, entry, id) {
            Some(first) => self.with_clash(&format!("the tool {name:?}"), first, id),
            None => self.offer::<Tool>(),
        }
    }

    /// Serves the tools that were not added, such as those of [`list_tools`](Self::list_tools). The handler
    /// gets the name, and finds the arguments in [`Context::request`]. Checking them is its own job.
    #[track_caller]
    pub fn other_tools<R, M>(mut self, handler: impl Fn(String, Context) -> R + Send + Sync + 'static) -> Self
    where
        R: Outcome<M, Value: ToolOutput>,
    {
        let name = |cx: &Context| Ok(cx.request().name().into_owned());
        let id = self.add(name, handler, |output, _| output.into_result());
        match self.tools.others.replace(id) {
            Some(first) => self.with_clash("other_tools", first, id),
            None => self.offer::<Tool>(),
        }
    }

    /// Also checks the arguments of every added tool, here and in mounted routers, against its whole schema, with its
    /// ranges, patterns and the like. A `$ref` to another document is a mistake: none is ever fetched.
    #[cfg(feature = "jsonschema")]
    pub fn with_schema_validation(mut self) -> Self {
        self.validates = true;
        self
    }

    /// Compiles the schemas if this router or one around it validates, and says whether one does.
    pub(super) fn check_schemas(&self, is_validated_outside: bool) -> Result<bool, String> {
        #[cfg(feature = "jsonschema")]
        if self.validates || is_validated_outside {
            return self.tools.iter().try_for_each(|entry| entry.validator().map(drop)).map(|()| true);
        }
        Ok(is_validated_outside)
    }

    /// The handler that takes a tool which was not added.
    pub(super) fn other_tools_handler(&self) -> Option<HandlerId> {
        self.methods.get(method::CALL_TOOL).copied().or(self.tools.others)
    }

    pub(super) fn find_tool(
        &self,
        name: &str,
        as_sent: &Request,
        mcp_headers: Option<&Headers>,
    ) -> Result<HandlerId, Failure> {
        let Some((entry, id)) = self.tools.get(name) else {
            return self.tools.others.ok_or_else(|| unknown("tool", as_sent));
        };
        mcp_headers
            .map_or(Ok(()), |headers| check_headers(&entry.header_parameters, as_sent, headers))
            .map(|()| *id)
    }
}

impl Context {
    /// Checks the headers that must repeat this tool's arguments. The router does so for the tools that were added.
    pub fn check_headers(&self, tool: &Tool) -> Result<(), Failure> {
        let (as_sent, Some(headers)) = self.as_sent() else { return Ok(()) };
        let header_parameters = HeaderParameter::in_schema(tool.input_schema());
        let header_parameters = header_parameters
            .map_err(|why| Failure::internal(schema_mistake(tool.name(), &format!("is invalid: {why}"))))?;
        check_headers(&header_parameters, as_sent, headers)
    }
}

/// A proxy may act on a header, so it must agree with the body (2026-07-28, Tools, "x-mcp-header").
fn check_headers(
    header_parameters: &[HeaderParameter],
    as_sent: &Request,
    headers: &Headers,
) -> Result<(), Failure> {
    header_parameters.iter().try_for_each(|parameter| {
        let found = parameter.find(as_sent.raw_arguments());
        let value = found.as_ref().ok().and_then(HeaderParameter::text);
        // serde also reads an enum from an object and a struct from an array, unseen by any proxy.
        if value.is_none() && !found.as_ref().unwrap_or_else(|blocking| blocking).is_null() {
            return Err(mismatch(&parameter.header, "cannot carry what the body has in its place"));
        }
        let is_number = || found.as_ref().is_ok_and(|value| value.to_str().is_none());
        check_parameter(headers, &parameter.header, value.as_deref(), &is_number)
    })
}

impl Entry {
    fn new(tool: Tool) -> Result<Self, String> {
        let kind = tool.input_schema().to_object().and_then(|schema| schema.read::<String>("type"));
        if kind.is_none_or(|kind| kind != "object") {
            return Err(r#"must have "type": "object", so its arguments must be a struct or a map"#.into());
        }
        Ok(Self {
            header_parameters: HeaderParameter::in_schema(tool.input_schema())
                .map_err(|why| format!("is invalid: {why}"))?,
            tool,
            #[cfg(feature = "jsonschema")]
            validator: Default::default(),
        })
    }

    #[cfg(feature = "jsonschema")]
    fn validator(&self) -> Result<&jsonschema::Validator, String> {
        let compiled = self.validator.get_or_init(|| validation::compile(self.tool.input_schema()));
        compiled.as_ref().map_err(|why| schema_mistake(self.tool.name(), &format!("is invalid: {why}")))
    }
}

fn schema_mistake(tool: &str, why: &str) -> String {
    format!("the input schema of the tool {tool:?} {why}")
}

/// Checks the call of the router's tool at `index`.
#[cfg(feature = "jsonschema")]
fn validate(index: usize, cx: &Context) -> Result<(), Failure> {
    if !cx.routers().any(|router| router.validates) {
        return Ok(());
    }
    let validator = cx.router().tools.items[index].0.validator().map_err(Failure::internal)?;
    validation::check(validator, cx.request().raw_arguments()).map_err(|why| cx.request().bad_arguments(&why))
}

#[cfg(feature = "jsonschema")]
mod validation {
    use alloc::boxed::Box;
    use alloc::format;
    use alloc::string::{String, ToString};

    use jsonschema::{Retrieve, Uri, Validator};
    use serde_json::Value;

    use crate::Json;
    use crate::base::excerpt;

    /// Another crate in the build may have switched on jsonschema's own retriever, which fetches.
    /// No `$ref` may be fetched by default (2026-07-28, Overview, "$ref Resolution").
    struct NoFetching;

    impl Retrieve for NoFetching {
        fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn core::error::Error + Send + Sync>> {
            Err("other documents are never fetched".into())
        }
    }

    pub(super) fn compile(schema: &Json) -> Result<Validator, String> {
        let schema: Value = schema.decode().map_err(|error| error.to_string())?;
        jsonschema::options().with_retriever(NoFetching).build(&schema).map_err(|error| error.to_string())
    }

    pub(super) fn check(validator: &Validator, arguments: &Json) -> Result<(), String> {
        let arguments: Value = arguments.decode().map_err(|error| error.to_string())?;
        validator.validate(&arguments).map_err(|error| {
            // The value comes first in the message, and a long one would push the reason out.
            let is_long = error.instance().to_string().len() > 100;
            let why = if is_long { error.masked().to_string() } else { error.to_string() };
            let place = error.instance_path().to_string();
            excerpt(place.strip_prefix('/').map_or(why.clone(), |place| format!("{place}: {why}")).as_bytes())
        })
    }
}
