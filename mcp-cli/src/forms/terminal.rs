//! A form on the terminal. It names the server, can be refused, and is reviewed before it is sent (2025-11-25
//! client/elicitation, "User Interaction Model").

use std::io;

use mcp_transport_blocking::model::{ElicitAction, ElicitRequest, ElicitResult};
use mcp_transport_blocking::{InputContext, Json, Object};

use crate::fields::Field;
use crate::output::{note, prompt, shorten};
use crate::values;

pub fn ask(form: &ElicitRequest, fields: &[Field], given: Object, context: &InputContext) -> ElicitResult {
    try_ask(form, fields, given, context).unwrap_or_else(|| ElicitResult::new(ElicitAction::Cancel))
}

/// `None` means that the person cancelled, or that the input ended.
fn try_ask(
    form: &ElicitRequest,
    fields: &[Field],
    mut given: Object,
    context: &InputContext,
) -> Option<ElicitResult> {
    if context.is_withdrawn() {
        return None;
    }
    let server = context.server().map(|server| shorten(server.implementation().name(), 60));
    note(&format!("the server {:?} asks: {}", server.unwrap_or_default(), form.message()));
    let mut is_filled = fields.is_empty();
    loop {
        let question = match (is_filled, fields.is_empty()) {
            (_, true) => "Accept? [y]es, [n]o, [c]ancel: ",
            (false, _) => "Fill in the form? [y]es, [n]o, [c]ancel: ",
            (true, _) => "Send it? [y]es, [e]dit, [n]o, [c]ancel: ",
        };
        match &*read_line(question, context)?.trim().to_ascii_lowercase() {
            "y" | "yes" if is_filled => return Some(form.accept(given)),
            "y" | "yes" | "e" | "edit" => {
                fields.iter().try_for_each(|field| fill(field, &mut given, context))?;
                note(&format!("your answer: {}", Json::from(given.clone())));
                is_filled = true;
            }
            "n" | "no" => return Some(ElicitResult::new(ElicitAction::Decline)),
            "c" | "cancel" => return None,
            _ => {}
        }
    }
}

/// Asks until the answer fits. An empty one keeps the field as it is.
fn fill(field: &Field, given: &mut Object, context: &InputContext) -> Option<()> {
    let (name, schema) = (shorten(&field.name, 100), &field.schema);
    let (kinds, items) = (schema.kinds(), schema.items());
    let is_array = kinds == ["array"];
    let need = if field.is_required { "" } else { ", optional" };
    let commas = if is_array { ", between commas" } else { "" };
    let (kind, about) = (shorten(&schema.type_in_words(), 500), shorten(schema.description(), 500));
    note(format!("- {name} ({kind}{commas}{need}) {about}").trim_end());
    for (value, title) in schema.choices().into_iter().chain(items.choices()) {
        if let Some(title) = title {
            note(&format!("    {value}: {}", shorten(title, 100)));
        }
    }
    let current = super::current(field, given);
    let shown = current.as_ref().map(|value| format!("[{}] ", shorten(value.as_text(), 100)));
    let value = loop {
        let line = read_line(&format!("  {}> ", shown.as_deref().unwrap_or_default()), context)?;
        let texts = match &*line {
            "" if current.is_some() || !field.is_required => break current,
            "" => {
                note("  this field is required");
                continue;
            }
            "y" | "yes" if kinds == ["boolean"] => vec!["true"],
            "n" | "no" if kinds == ["boolean"] => vec!["false"],
            line if is_array && !line.starts_with('[') => line.split(',').map(str::trim).collect(),
            line => vec![line],
        };
        match values::typed(&texts, schema).and_then(|it| super::fault(&it, schema).map_or(Ok(it), Err)) {
            Ok(value) => break Some(value),
            Err(why) => note(&format!("  this field {why}")),
        }
    };
    if let Some(value) = value {
        given.insert(field.name.clone(), value);
    }
    Some(())
}

fn read_line(question: &str, context: &InputContext) -> Option<String> {
    prompt(question);
    let line = io::stdin().lines().next()?.ok()?;
    if context.is_withdrawn() {
        note("the server no longer waits for this answer");
        return None;
    }
    Some(line)
}
