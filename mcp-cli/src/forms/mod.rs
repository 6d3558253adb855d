//! Answers a server's forms: from `--answer`, and where that is not enough, on the terminal.

mod terminal;

use std::io::{self, IsTerminal};
use std::sync::{Mutex, OnceLock};

use mcp_transport_blocking::model::{ElicitAction, ElicitRequest, ElicitResult};
use mcp_transport_blocking::{InputContext, Json, Object};
use serde_json::Value;

use crate::failure::Failure;
use crate::fields::{Field, Schema, list};
use crate::output::{note, shorten};
use crate::signals;
use crate::values::Values;

pub struct Forms {
    values: Values,
    action: Option<ElicitAction>,
    /// The terminal, if there is one. It shows one form at a time.
    terminal: Option<Mutex<()>>,
    /// Why a form was cancelled, if the user did not ask for that.
    cancel_reason: OnceLock<String>,
}

impl Forms {
    /// `None` means that nobody could answer. The server is then not offered forms, and may do without them.
    pub fn new(answers: &[String]) -> Result<Option<Self>, Failure> {
        let (actions, values): (Vec<_>, Vec<_>) =
            answers.iter().partition(|word| matches!(word.as_str(), "accept" | "decline" | "cancel"));
        let action = match (&actions[..], values.is_empty()) {
            ([], _) => None,
            ([word], is_alone) if is_alone || *word == "accept" => Some(word.as_str().into()),
            _ => return Err(Failure::Usage("--answer decline and --answer cancel go with no other".into())),
        };
        let has_terminal =
            io::stdin().is_terminal() && io::stderr().is_terminal() && !signals::is_in_background();
        let terminal = has_terminal.then(Mutex::default);
        let forms = Self { values: Values::read(values)?, action, terminal, cancel_reason: OnceLock::new() };
        Ok((forms.terminal.is_some() || !answers.is_empty()).then_some(forms))
    }

    pub fn cancel_reason(&self) -> Option<&str> {
        self.cancel_reason.get().map(String::as_str)
    }

    pub fn answer(&self, form: &ElicitRequest, context: &InputContext) -> ElicitResult {
        self.try_answer(form, context).unwrap_or_else(|why| {
            self.cancel_reason
                .get_or_init(|| format!("the server asks {:?}: {why}", shorten(form.message(), 300)));
            ElicitResult::new(ElicitAction::Cancel)
        })
    }

    fn try_answer(&self, form: &ElicitRequest, context: &InputContext) -> Result<ElicitResult, String> {
        let report = |verb| note(&format!("{verb} the form {:?}", shorten(form.message(), 300)));
        if let Some(refusal) = self.action.clone().filter(|action| *action != ElicitAction::Accept) {
            report(if refusal == ElicitAction::Decline { "declined" } else { "cancelled" });
            return Ok(ElicitResult::new(refusal));
        }
        let schema = form.requested_schema().map(Schema::new).unwrap_or_default();
        let fields = schema.fields();
        let given = self.values.only(|name| fields.iter().any(|field| field.name == name)).typed(&schema)?;
        for field in &fields {
            let fault = given.get(&field.name).and_then(|value| fault(value, &field.schema));
            fault.map_or(Ok(()), |why| Err(format!("{} {why}", shorten(&field.name, 100))))?;
        }
        let is_missing = |it: &&Field| {
            it.is_required && given.get(&it.name).is_none() && it.schema.default_value().is_none()
        };
        let missing: Vec<_> =
            fields.iter().filter(is_missing).map(|it| format!("--answer {}=VALUE", it.name)).collect();
        // Values that were meant for another form are no consent to this one.
        if missing.is_empty() && (self.action.is_some() || !given.is_empty()) {
            report("answered");
            return Ok(form.accept(given));
        }
        match self.terminal.as_ref().map(Mutex::lock) {
            Some(_guard) => Ok(terminal::ask(form, &fields, given, context)),
            None if missing.is_empty() => Err("there is no terminal, so add --answer accept".into()),
            None => Err(format!("there is no terminal, so add {}", shorten(&missing.join(" "), 500))),
        }
    }
}

/// How a value breaks a field's choices or bounds (2025-11-25 client/elicitation, "Requested Schema").
fn fault(value: &Json, schema: &Schema) -> Option<String> {
    let value: Value = value.decode().ok()?;
    let is_outside = |value: &Value, schema: &Schema| {
        schema.has_only_choices() && schema.choices().iter().all(|(choice, _)| *choice != value)
    };
    let items = schema.items();
    if is_outside(&value, schema) || list(&value).iter().any(|item| is_outside(item, &items)) {
        return Some(format!("takes {}", shorten(&schema.type_in_words(), 200)));
    }
    let (size, least, most, unit) = match &value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum", ""),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength", " characters"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " items"),
        _ => return None,
    };
    let bound = |keyword| schema.keyword(keyword).and_then(Value::as_f64);
    let below =
        bound(least).filter(|least| size < *least).map(|least| format!("takes at least {least}{unit}"));
    below
        .or_else(|| bound(most).filter(|most| size > *most).map(|most| format!("takes at most {most}{unit}")))
}

/// The value that a field has so far.
fn current(field: &Field, given: &Object) -> Option<Json> {
    given.get(&field.name).cloned().or_else(|| field.schema.default_value())
}
