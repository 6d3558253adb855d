//! One MCP tool as an OpenAI function.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use mcp_proto::model::Tool;
use mcp_proto::{Error, ErrorKind, Json, Object};

use crate::name::function_name;
use crate::report::{Change, ChangeKind};
use crate::schema::plain::{self, Keys};
use crate::schema::{Refusal, Work};
use crate::strict::{self, Shapes};
use crate::value::{Value, object};
use crate::words::{names, shortened};
use crate::{Api, Options};

/// A tool in the form that OpenAI's APIs take, and the way back from a model's arguments to the tool's.
///
/// ```
/// use mcp_openai::{Api, Function, Options};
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
    mode: Mode,
    changes: Vec<Change>,
}

#[derive(Clone, Debug)]
enum Mode {
    Plain(Keys),
    Strict(Shapes),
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
        let (parameters, mode) = parameters(tool, options, &mut changes).map_err(|Refusal(reason)| {
            Error::new(
                ErrorKind::Limit,
                format!("cannot convert the tool {:?}: {reason}", shortened(tool.name())),
            )
        })?;
        Ok(Self { name: valid_name, description, parameters: parameters.to_json(), mode, changes })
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
        matches!(self.mode, Mode::Strict(_))
    }

    /// The report: every way in which the function differs from the tool.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The entry for a request's `tools`.
    pub fn definition(&self, api: Api) -> Json {
        let tool = Object::new().with("type", "function");
        let mut function = if api == Api::Chat { Object::new() } else { tool.clone() };
        function.insert("name", self.name());
        if let Some(description) = self.description() {
            function.insert("description", description);
        }
        function.insert("parameters", self.parameters.clone());
        function.insert("strict", self.is_strict());
        match api {
            Api::Chat => tool.with("function", function).into(),
            Api::Responses => function.into(),
        }
    }

    /// Turns the arguments that a model wrote into those that the tool expects. The error is meant for the model.
    ///
    /// Strict mode checks keys, types and enums throughout. Plain mode checks the outermost keys. Bounds and
    /// patterns are left to the server. Empty text counts as `{}`.
    pub fn decode(&self, arguments: &str) -> Result<Json, Error> {
        let text = if matches!(arguments.trim(), "" | "null") { "{}" } else { arguments };
        let decoded = match Value::parse(text) {
            Ok(value) if value.is_object() => match &self.mode {
                Mode::Plain(keys) => check_keys(keys, &value).map(|()| value),
                Mode::Strict(shapes) => shapes.decode(&value),
            },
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

    /// The reverse of [`decode`](Self::decode): what a model would write for these arguments of the tool. Use it
    /// to put examples or earlier calls into a conversation.
    pub fn encode(&self, arguments: &Json) -> Result<String, Error> {
        let value = Value::read(arguments)?;
        let encoded = match &self.mode {
            Mode::Plain(_) => Ok(value),
            Mode::Strict(shapes) => shapes.encode(&value),
        };
        encoded.map(|value| value.to_string()).map_err(|problem| {
            Error::new(ErrorKind::Invalid, format!("cannot encode arguments for `{}`: {problem}", self.name))
        })
    }

    pub(crate) fn note(&mut self, change: Change) {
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

fn parameters(tool: &Tool, options: &Options, changes: &mut Vec<Change>) -> Result<(Value, Mode), Refusal> {
    let mut schema = Value::read(tool.input_schema()).map_err(|error| Refusal(error.to_string()))?;
    if !schema.is_object() {
        // Some servers serialize the schema twice.
        let inner = schema.as_str().and_then(|text| Value::parse(text).ok()).filter(Value::is_object);
        schema = inner.unwrap_or(object! {});
        changes.push(Change::new(ChangeKind::Repaired, "#", "the input schema was no JSON object"));
    }
    if options.strict {
        let mut work = Work::new(&schema);
        match strict::convert(&schema, options, &mut work) {
            Ok((parameters, shapes)) => {
                changes.extend(work.into_changes());
                return Ok((parameters, Mode::Strict(shapes)));
            }
            Err(Refusal(reason)) => {
                changes.push(Change::new(
                    ChangeKind::NotStrict,
                    "#",
                    format!("not strict, because {reason}"),
                ));
            }
        }
    }
    let mut work = Work::new(&schema);
    let (parameters, keys) = plain::convert(&schema, &options.clone().with_strict(false), &mut work)?;
    changes.extend(work.into_changes());
    Ok((parameters, Mode::Plain(keys)))
}

fn check_keys(keys: &Keys, arguments: &Value) -> Result<(), String> {
    if let Some(known) = &keys.known {
        let set: BTreeSet<&String> = known.iter().collect();
        if let Some((key, _)) = arguments.members().iter().find(|(key, _)| !set.contains(key)) {
            let known =
                if known.is_empty() { "none".into() } else { names(known.iter().map(String::as_str)) };
            return Err(format!("`{}` is unknown: the parameters are {known}", shortened(key)));
        }
    }
    let missing: Vec<&str> =
        keys.required.iter().map(String::as_str).filter(|key| !arguments.has(key)).collect();
    match missing.len() {
        0 => Ok(()),
        1 => Err(format!("{} is missing", names(missing))),
        _ => Err(format!("{} are missing", names(missing))),
    }
}
