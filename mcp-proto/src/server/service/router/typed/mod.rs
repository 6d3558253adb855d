//! Tools, prompts and forms that are described by Rust types.

mod form;
mod schema;

pub use form::FormAnswer;
pub use schema::schema_for;

use alloc::string::String;
use alloc::vec::Vec;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Context, DescribedOutput, PromptOutput, Router};
use crate::Object;
use crate::model::{Prompt, PromptArgument, Tool};
use crate::server::Outcome;

impl Router {
    /// Adds a tool whose schemas come from the handler's types. `()` stands for no arguments.
    ///
    /// Arguments that do not fit `A` give a tool error that says why, and the handler does not run.
    #[track_caller]
    pub fn tool<A, R, M>(
        self,
        name: impl Into<String>,
        description: impl Into<String>,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Outcome<M, Value: DescribedOutput>,
    {
        self.typed_tool(Tool::new(name).with_description(description), handler)
    }

    /// Like [`tool`](Self::tool), for one with a title, annotations or icons. A schema that `tool` has already is
    /// kept, and the others come from the handler's types.
    ///
    /// ```
    /// # use mcp_proto::{model::{Tool, ToolAnnotations}, server::Router};
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Search { query: String }
    ///
    /// let search = Tool::new("search")
    ///     .with_title("Search the catalogue")
    ///     .with_annotations(ToolAnnotations::default().with_read_only(true));
    /// let router = Router::new().typed_tool(search, |Search { query }, _cx| Ok(query));
    /// ```
    #[track_caller]
    pub fn typed_tool<A, R, M>(
        self,
        mut tool: Tool,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Outcome<M, Value: DescribedOutput>,
    {
        if !tool.has_input_schema() {
            tool.input_schema = Some(schema_for::<A>());
        }
        tool.output_schema = tool.output_schema.or_else(<R::Value as DescribedOutput>::schema);
        self.add_tool(tool, handler)
    }

    /// Like [`prompt`](Self::prompt), but the prompt's arguments are the fields of `A`, with their doc comments as
    /// descriptions. One is required unless it is an `Option` or has a default.
    #[track_caller]
    pub fn typed_prompt<A, R, M>(
        self,
        prompt: Prompt,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Outcome<M, Value: PromptOutput>,
    {
        let schema = schema_for::<A>().to_object().unwrap_or_default();
        let required: Vec<String> = schema.read("required").unwrap_or_default();
        let fields: Object = schema.read("properties").unwrap_or_default();
        let mut arguments = Vec::new();
        for (name, field) in fields.iter() {
            let field = field.to_object().unwrap_or_default();
            if !form::is_single_value(&field) {
                return self.with_mistake(alloc::format!(
                    "the argument {name:?} of the prompt {:?} travels as a string, so it must be a string, a number, \
                     a boolean or a plain enum",
                    prompt.name()
                ));
            }
            let (title, description) = (field.read("title"), field.read("description"));
            let argument = PromptArgument { title, description, ..PromptArgument::new(name) };
            arguments.push(argument.with_required(required.iter().any(|it| it == name)));
        }
        self.prompt(prompt.with_arguments(arguments), handler)
    }
}
