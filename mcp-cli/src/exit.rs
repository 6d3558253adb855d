//! How the program ends after a failure: the message on stderr, and the exit status.

use std::fmt;
use std::process::ExitCode;

use mcp_transport_blocking::{Delivery, ErrorKind, Json, Object};

use crate::failure::{Failure, is_interruption};
use crate::{hints, network, output};

/// Prints the failure on stderr: in words, or as one line of JSON.
pub fn report(failure: &Failure, network: Option<&network::Flags>, json: bool) -> ExitCode {
    let hint = hints::hint(failure, network);
    if json {
        let mut object = to_json(failure);
        if let Some(hint) = hint {
            object.insert("hint", hint);
        }
        // In JSON, a line break can only be space between values.
        output::note(&Json::from(object).as_text().replace(['\r', '\n'], ""));
    } else {
        if let Some(hint) = hint {
            output::note(&format!("hint: {hint}"));
        }
        output::note(&format!("error: {failure}"));
    }
    let is_usage = match failure {
        Failure::Call(error) => error.kind() == ErrorKind::Invalid,
        other => matches!(other, Failure::Usage(_)),
    };
    ExitCode::from(if is_usage { 2 } else { 1 })
}

fn to_json(failure: &Failure) -> Object {
    let (kind, delivery) = match failure {
        Failure::NoForms(cause) => return to_json(cause),
        Failure::Usage(_) => ("usage".into(), Delivery::NotSent),
        Failure::Call(error) if is_interruption(error) => ("interrupted".into(), error.delivery()),
        Failure::Call(error) => (snake_case(error.kind()), error.delivery()),
        Failure::Interrupted { delivery, .. } => ("interrupted".into(), *delivery),
        Failure::Tool { .. } => ("tool".into(), Delivery::MaybeRan),
        Failure::Form(_) => ("form".into(), Delivery::MaybeRan),
        Failure::Check(_) => ("check".into(), Delivery::NotSent),
        Failure::Output(_) => ("output".into(), Delivery::MaybeRan),
        Failure::Other(_) => ("other".into(), Delivery::MaybeRan),
    };
    let mut object = Object::new()
        .with("kind", kind)
        .with("delivery", snake_case(delivery))
        .with("message", failure.to_string());
    if let Failure::Call(error) = failure {
        if let Some(status) = error.status() {
            object.insert("status", u32::from(status));
        }
        if let Some(rpc) = error.rpc() {
            object.insert("code", rpc.code().get());
            if let Some(data) = rpc.data() {
                object.insert("data", data.clone());
            }
        }
    }
    object
}

/// `MaybeRan` becomes `maybe_ran`.
fn snake_case(variant: impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        name.extend((letter.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}
