//! `mcpctl tools`: all of them in a table, or one with its arguments.

use std::collections::BTreeSet;

use mcp_transport_blocking::Json;
use mcp_transport_blocking::model::Tool;

use super::content::signature;
use super::{Outcome, formats};
use crate::failure::Failure;
use crate::fields::Schema;
use crate::output::{self, shorten};
use crate::session::Server;

/// The members of objects are shown this deep and up to this many rows, as references may form cycles.
const MAX_DEPTH: usize = 3;
const MAX_ROWS: usize = 500;

pub fn run(server: &Server<'_>, name: Option<&str>, flags: formats::Flags) -> Outcome {
    name.map_or(Ok(()), |name| server.require_tool(name))?;
    server.run(|client| {
        let mut tools = client.list_tools()?;
        tools.retain(|tool| server.allows_tool(tool.name()) && name.is_none_or(|name| name == tool.name()));
        match (name, tools.first(), server.options.json) {
            (Some(name), None, _) => Err(Failure::Other(format!(
                "the server lists no tool {name:?}; `mcpctl tools SERVER` shows all"
            ))),
            _ if flags.api().is_some() => formats::print(tools, flags),
            (Some(_), Some(tool), true) => output::json(tool.clone()),
            (Some(_), Some(tool), false) => show(tool),
            (None, _, true) => output::json(Json::encode(&tools)?),
            (None, _, false) => list(&tools),
        }
    })
}

pub fn list(tools: &[Tool]) -> Outcome {
    let rows = tools
        .iter()
        .map(|tool| [tool.name().into(), parameters(tool), tool.description().unwrap_or_default().into()]);
    output::list(["NAME", "ARGUMENTS", "DESCRIPTION"], rows, "tools")
}

fn parameters(tool: &Tool) -> String {
    let schema = tool.input_schema().to_object().unwrap_or_default();
    let required: BTreeSet<String> =
        schema.get("required").and_then(|names| names.decode().ok()).unwrap_or_default();
    let properties = schema.get("properties").and_then(Json::to_object).unwrap_or_default();
    signature(properties.iter().map(|(name, _)| (name, required.contains(name))))
}

fn show(tool: &Tool) -> Outcome {
    let hints = tool.annotations().cloned().unwrap_or_default();
    let claims = [
        (hints.read_only(), "read-only"),
        (hints.destructive(), "destructive"),
        (hints.idempotent(), "idempotent"),
        (hints.open_world(), "open-world"),
    ];
    let claims = claims.into_iter().filter(|(is_so, _)| *is_so == Some(true)).map(|(_, word)| word);
    let about = tool.title().or(hints.title()).into_iter().chain(claims).collect::<Vec<_>>().join(", ");
    let about = if about.is_empty() { about } else { format!(" ({about})") };
    output::text(&shorten(&format!("{}{about}", tool.name()), usize::MAX))?;
    tool.description().map_or(Ok(()), |words| output::text(&format!("\n{}", words.trim())))?;
    if !table("ARGUMENT", tool.input_schema())? {
        output::text("\nIt takes no arguments.")?;
    }
    tool.output_schema().map_or(Ok(()), |schema| table("RESULT", schema).map(drop))
}

/// Says whether there was anything to print.
fn table(heading: &str, schema: &Json) -> Result<bool, Failure> {
    let mut rows = Vec::new();
    add_rows(&mut rows, "", &Schema::new(schema), 1);
    if let Some(row) = rows.get_mut(MAX_ROWS) {
        *row = ["…", "", "", "--json shows the rest"].map(String::from);
    }
    if !rows.is_empty() {
        output::text("")?;
        let cells = rows.iter().map(|row| row.each_ref().map(String::as_str));
        output::table([[heading, "TYPE", "DEFAULT", "DESCRIPTION"]].into_iter().chain(cells))?;
    }
    Ok(!rows.is_empty())
}

fn add_rows(rows: &mut Vec<[String; 4]>, prefix: &str, schema: &Schema, depth: usize) {
    for field in schema.fields() {
        if rows.len() > MAX_ROWS {
            return;
        }
        let (name, schema) = (format!("{prefix}{}", shorten(&field.name, 200)), &field.schema);
        let default = match schema.default_value() {
            _ if field.is_required => "required".into(),
            default => default.map(|value| shorten(value.as_text(), 60)).unwrap_or_default(),
        };
        rows.push([
            name.clone(),
            shorten(&schema.type_in_words(), 300),
            default,
            shorten(schema.description(), 2000),
        ]);
        if depth < MAX_DEPTH {
            add_rows(rows, &format!("{name}."), schema, depth + 1);
            add_rows(rows, &format!("{name}[]."), &schema.items(), depth + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use mcp_transport_blocking::{Object, json};

    use super::*;

    /// A search of the list for each name would take minutes here.
    #[test]
    fn marks_the_optional_one_among_many_required_parameters() {
        let names: Vec<String> = (0..200_000).map(|number| format!("p{number}")).collect();
        let properties: Object = names.iter().map(|name| (name.clone(), true)).collect();
        let schema = Object::new().with("properties", properties).with("required", json!(names[1..]));
        let signature = parameters(&Tool::new("t").with_input_schema(schema));
        assert!(signature.starts_with("p0?, p1, ") && signature.matches('?').count() == 1);
    }
}
