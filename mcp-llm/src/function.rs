//! One MCP tool as a function for a model.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use mcp_proto::model::Tool;
use mcp_proto::{Error, ErrorKind, Json, Object};

use crate::aliases::Aliases;
use crate::name::function_name;
use crate::report::{Change, ChangeKind};
use crate::rules::Cost;
use crate::schema::plain::{self, Keys};
use crate::schema::{Refusal, Work};
use crate::strict::{self, Shapes};
use crate::value::{Value, object};
use crate::words::{quoted_list, shortened};
use crate::{Api, Options};

/// A tool in the form that a model's API takes, and the way back from a model's arguments to the tool's.
///
/// ```
/// use mcp_llm::{Api, Function, Options};
/// use mcp_proto::model::Tool;
///
/// let function = Function::new(&Tool::new("now").with_description("The time"), &Options::new())?;
/// assert_eq!(
///     function.definition(Api::Responses).as_text(),
///     r#"{"type":"function","name":"now","description":"The time","parameters":{"type":"object","properties":{}},"strict":false}"#,
/// );
/// # Ok::<(), mcp_proto::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Function {
    name: String,
    description: Option<String>,
    parameters: Json,
    /// The API that it was converted for, and its definition there.
    api: Api,
    definition: Json,
    mode: Mode,
    aliases: Option<Aliases>,
    changes: Vec<Change>,
}

#[derive(Clone, Debug)]
enum Mode {
    Plain(Keys),
    Strict(Shapes, Cost),
}

struct Converted {
    parameters: Value,
    mode: Mode,
    aliases: Option<Aliases>,
}

impl Function {
    /// Converts a tool. One that cannot be strict comes out plain, with the reason in [`changes`](Self::changes).
    ///
    /// It fails only on a schema that is nested too deeply, or that explodes where plain mode has to expand it.
    /// Unlike a [`Toolbox`](crate::Toolbox), it converts any tool: check [`Tool::is_visible_to_model`] first.
    pub fn new(tool: &Tool, options: &Options) -> Result<Self, Error> {
        Self::named(tool, tool.name(), options)
    }

    /// Like [`new`](Self::new), under another name. A name that the API would refuse is made valid.
    pub fn named(tool: &Tool, name: &str, options: &Options) -> Result<Self, Error> {
        let mut changes = Vec::new();
        let valid_name = function_name("", name, 0, options);
        if valid_name != name {
            let detail = format!("{:?} is no valid name, so it became {valid_name:?}", shortened(name));
            changes.push(Change::new(ChangeKind::Renamed, "name", detail));
        }
        let description = description(tool, options, &mut changes);
        let Converted { parameters, mode, aliases } =
            parameters(tool, options, &mut changes).map_err(|Refusal(reason)| {
                Error::new(
                    ErrorKind::Limit,
                    format!("cannot convert the tool {:?}: {reason}", shortened(tool.name())),
                )
            })?;
        let (name, parameters, api) = (valid_name, parameters.to_json(), options.api);
        let function =
            Self { name, description, parameters, api, definition: Json::NULL, mode, aliases, changes };
        Ok(Self { definition: function.write_definition(api), ..function })
    }

    /// The name that the model calls it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tool's description, or else its title.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// The JSON Schema that the model sees.
    pub fn parameters(&self) -> &Json {
        &self.parameters
    }

    /// Whether it is in strict mode.
    pub fn is_strict(&self) -> bool {
        matches!(self.mode, Mode::Strict(..))
    }

    /// The report: every way in which the function differs from the tool.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The entry for a request's `tools`, or for Gemini's `functionDeclarations`.
    ///
    /// The parameters keep the rules of [the API that they were converted for](Options::with_api), which another
    /// vendor's may refuse.
    pub fn definition(&self, api: Api) -> Json {
        if api == self.api { self.definition.clone() } else { self.write_definition(api) }
    }

    fn write_definition(&self, api: Api) -> Json {
        let tool = Object::new().with("type", "function");
        let mut function = if api == Api::Responses { tool.clone() } else { Object::new() };
        function.insert("name", self.name());
        if let Some(description) = self.description() {
            function.insert("description", description);
        }
        let (schema, strict) = (self.parameters.clone(), self.is_strict() && api.rules() == self.api.rules());
        match api {
            Api::Chat => tool.with("function", function.with("parameters", schema).with("strict", strict)),
            Api::Responses => function.with("parameters", schema).with("strict", strict),
            Api::Anthropic if strict => function.with("input_schema", schema).with("strict", true),
            Api::Anthropic => function.with("input_schema", schema),
            Api::Gemini => function.with("parametersJsonSchema", schema),
        }
        .into()
    }

    /// Turns the arguments that a model wrote into those that the tool expects. The error is meant for the model.
    ///
    /// Strict mode checks keys, types and enums throughout. Plain mode checks the outermost keys. Bounds and
    /// patterns are left to the server. Empty text counts as `{}`.
    pub fn decode(&self, arguments: &str) -> Result<Json, Error> {
        let text = if matches!(arguments.trim(), "" | "null") { "{}" } else { arguments };
        let decoded = match Value::parse(text) {
            Ok(value) if value.is_object() => self.decode_object(value),
            Ok(_) => Err("the arguments must be one JSON object".into()),
            Err(error) => Err(error.to_string()),
        };
        decoded.map(|value| value.to_json()).map_err(|problem| {
            let name = &self.name;
            let message =
                format!("invalid arguments for `{name}`: {problem}. Correct them and call it again.");
            Error::new(ErrorKind::Invalid, message)
        })
    }

    fn decode_object(&self, written: Value) -> Result<Value, String> {
        let value = match &self.aliases {
            Some(aliases) => aliases.decode(&written)?,
            None => written,
        };
        match &self.mode {
            Mode::Plain(keys) => check_keys(keys, self.aliases.as_ref(), &value).map(|()| value),
            Mode::Strict(shapes, _) => shapes.decode(&value),
        }
    }

    /// The reverse of [`decode`](Self::decode): what a model would write for these arguments of the tool. Use it
    /// to put examples or earlier calls into a conversation.
    pub fn encode(&self, arguments: &Json) -> Result<String, Error> {
        let value = Value::read(arguments)?;
        let encoded = match &self.mode {
            Mode::Plain(_) => Ok(value),
            Mode::Strict(shapes, _) => shapes.encode(&value),
        };
        let encoded = match &self.aliases {
            Some(aliases) => encoded.and_then(|value| aliases.encode(&value)),
            None => encoded,
        };
        encoded.map(|value| value.to_string()).map_err(|problem| {
            Error::new(ErrorKind::Invalid, format!("cannot encode arguments for `{}`: {problem}", self.name))
        })
    }

    /// What it uses of a request's budget, if it is strict.
    pub(crate) fn cost(&self) -> Option<Cost> {
        if let Mode::Strict(_, cost) = self.mode { Some(cost) } else { None }
    }

    /// Whether it is strict and has something for the API to enforce.
    pub(crate) fn has_parameters(&self) -> bool {
        matches!(&self.mode, Mode::Strict(shapes, _) if shapes.has_parameters())
    }

    pub(crate) fn prepend_change(&mut self, change: Change) {
        self.changes.insert(0, change);
    }
}

fn description(tool: &Tool, options: &Options, changes: &mut Vec<Change>) -> Option<String> {
    let limit = options.max_description;
    let text = tool.description().or(tool.title()).filter(|text| !text.is_empty())?;
    if text.chars().count() <= limit {
        return Some(text.into());
    }
    changes.push(Change::new(ChangeKind::Dropped, "description", format!("cut to {limit} characters")));
    Some(text.chars().take(limit.checked_sub(1)?).chain(['…']).collect())
}

fn parameters(tool: &Tool, options: &Options, changes: &mut Vec<Change>) -> Result<Converted, Refusal> {
    let mut schema = Value::read(tool.input_schema()).map_err(|error| Refusal(error.to_string()))?;
    if !schema.is_object() {
        // Some servers serialize the schema twice.
        let inner = schema.as_str().and_then(|text| Value::parse(text).ok()).filter(Value::is_object);
        schema = inner.unwrap_or(object! {});
        changes.push(Change::new(ChangeKind::Repaired, "#", "the input schema was no JSON object"));
    }
    if options.strict {
        match attempt(&schema, options, changes) {
            Ok(converted) => return Ok(converted),
            Err(Refusal(reason)) => {
                changes.push(Change::new(
                    ChangeKind::NotStrict,
                    "#",
                    format!("not strict, because {reason}"),
                ));
            }
        }
    }
    attempt(&schema, &options.clone().with_strict(false), changes)
}

/// Converts in the mode that the options name, and adds to `changes` only if that succeeds.
fn attempt(schema: &Value, options: &Options, changes: &mut Vec<Change>) -> Result<Converted, Refusal> {
    let mut work = Work::new(schema);
    let (parameters, mode) = if options.strict {
        let (parameters, shapes, cost) = strict::convert(schema, options, &mut work)?;
        (parameters, Mode::Strict(shapes, cost))
    } else {
        let (parameters, keys) = plain::convert(schema, options, &mut work)?;
        (parameters, Mode::Plain(keys))
    };
    let aliases = if options.rules().restricts_keys { Aliases::new(&parameters, &mut work)? } else { None };
    changes.extend(work.into_changes());
    let parameters = aliases.as_ref().map_or(parameters, |aliases| aliases.schema().clone());
    Ok(Converted { parameters, mode, aliases })
}

/// Checks the tool's own keys, and names them as the model writes them.
fn check_keys(keys: &Keys, aliases: Option<&Aliases>, arguments: &Value) -> Result<(), String> {
    let written = |keys: Vec<&String>| {
        quoted_list(keys.into_iter().map(|key| aliases.map_or(&**key, |it| it.written(key))))
    };
    if let Some(known) = &keys.known {
        let set: BTreeSet<&String> = known.iter().collect();
        if let Some((key, _)) = arguments.members().iter().find(|(key, _)| !set.contains(key)) {
            let known = if known.is_empty() { "none".into() } else { written(known.iter().collect()) };
            return Err(format!("`{}` is unknown: the parameters are {known}", shortened(key)));
        }
    }
    let missing: Vec<&String> = keys.required.iter().filter(|key| !arguments.has(key)).collect();
    match missing.len() {
        0 => Ok(()),
        1 => Err(format!("{} is missing", written(missing))),
        _ => Err(format!("{} are missing", written(missing))),
    }
}
