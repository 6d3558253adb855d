//! Tools: adding them, and checking their arguments.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde::de::DeserializeOwned;

use super::{HandlerId, Outcome, Router, ToolOutput, unknown};
use crate::codec::Headers;
use crate::codec::mcp_headers::HeaderParameter;
use crate::model::Tool;
use crate::server::http::{check_parameter, mismatch};
use crate::server::{Context, Failure, Request};

pub(super) struct Entry {
    pub(super) tool: Tool,
    mirrored: Vec<HeaderParameter>,
    #[cfg(feature = "jsonschema")]
    validator: Option<jsonschema::Validator>,
}

impl Router {
    /// Adds a tool whose schemas come from the handler's types. `()` stands for no arguments.
    ///
    /// Arguments that do not fit `A` give a tool error that says why, and the handler does not run.
    #[cfg(feature = "schemars-alloc")]
    pub fn tool<A, R, M>(
        self,
        name: impl Into<String>,
        description: impl Into<String>,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + schemars::JsonSchema,
        R: Outcome<M, Value: super::DescribedOutput>,
    {
        let mut tool =
            Tool::new(name).with_description(description).with_input_schema(super::schema_for::<A>());
        tool.output_schema = <R::Value as super::DescribedOutput>::schema();
        self.tool_with(tool, handler)
    }

    /// Adds a tool that you describe yourself: with given schemas, a title, annotations or icons.
    pub fn tool_with<A, R, M>(
        mut self,
        tool: Tool,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Outcome<M, Value: ToolOutput>,
    {
        #[cfg(feature = "jsonschema")]
        let index = self.tools.items.len();
        let arguments = move |cx: &Context| {
            #[cfg(feature = "jsonschema")]
            cx.router().validate(index, cx.request())?;
            cx.request().arguments()
        };
        let id = self.add(arguments, handler, |output, _| output.into_result());
        let name = tool.name().into();
        let entry = Entry {
            tool,
            mirrored: Vec::new(),
            #[cfg(feature = "jsonschema")]
            validator: None,
        };
        self.mistake = self.mistake.or(self.tools.insert(name, entry, id));
        self.offer::<Tool>()
    }

    /// Serves the tools that were not added, such as those of [`list_tools`](Self::list_tools). The handler
    /// gets the name, and finds the arguments in [`Context::request`]. Checking them is its own job.
    pub fn other_tools<R, M>(mut self, handler: impl Fn(String, Context) -> R + Send + Sync + 'static) -> Self
    where
        R: Outcome<M, Value: ToolOutput>,
    {
        let name = |cx: &Context| Ok(cx.request().name().into_owned());
        let id = self.add(name, handler, |output, _| output.into_result());
        if self.tools.others.replace(id).is_some() {
            return self.with_mistake("the router has other_tools twice".into());
        }
        self.offer::<Tool>()
    }

    /// Also checks the arguments of every added tool against its whole schema, with its ranges, patterns
    /// and the like. A `$ref` to another document is a mistake: none is ever fetched.
    #[cfg(feature = "jsonschema")]
    pub fn with_schema_validation(mut self) -> Self {
        self.validates = true;
        self
    }

    pub(super) fn prepare_tools(&mut self) -> Result<(), String> {
        for (entry, _) in &mut self.tools.items {
            let schema = entry.tool.input_schema();
            let mistake = |why: &str| format!("the input schema of the tool {:?} {why}", entry.tool.name());
            if schema
                .to_object()
                .and_then(|schema| schema.read::<String>("type"))
                .is_none_or(|it| it != "object")
            {
                return Err(mistake(
                    r#"must have "type": "object", so its arguments must be a struct or a map"#,
                ));
            }
            entry.mirrored =
                HeaderParameter::in_schema(schema).map_err(|why| mistake(&format!("is invalid: {why}")))?;
            #[cfg(feature = "jsonschema")]
            if self.validates {
                let validator =
                    validation::compile(schema).map_err(|why| mistake(&format!("is invalid: {why}")))?;
                entry.validator = Some(validator);
            }
        }
        Ok(())
    }

    pub(super) fn route_tool(
        &self,
        request: &Request,
        mcp_headers: Option<&Headers>,
    ) -> Result<HandlerId, Failure> {
        let name = request.name();
        let Some((entry, id)) = self.tools.get(&name) else {
            return self.tools.others.ok_or_else(|| unknown("tool", &name));
        };
        // A proxy may act on a header, so it must agree with the body (2026-07-28, Tools, "x-mcp-header").
        if let Some(headers) = mcp_headers {
            for parameter in &entry.mirrored {
                let found = parameter.find(request.raw_arguments());
                let value = found.as_ref().ok().and_then(HeaderParameter::text);
                // serde also reads an enum from an object and a struct from an array, unseen by any proxy.
                if value.is_none() && !found.as_ref().unwrap_or_else(|blocking| blocking).is_null() {
                    return Err(mismatch(&parameter.header, "cannot carry what the body has in its place"));
                }
                let is_number = || found.as_ref().is_ok_and(|value| value.to_str().is_none());
                check_parameter(headers, &parameter.header, value.as_deref(), &is_number)?;
            }
        }
        Ok(*id)
    }

    #[cfg(feature = "jsonschema")]
    fn validate(&self, index: usize, request: &Request) -> Result<(), Failure> {
        let Some(validator) = &self.tools.items[index].0.validator else { return Ok(()) };
        validation::check(validator, request.raw_arguments()).map_err(|why| request.bad_arguments(&why))
    }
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
