//! The findings, which several threads add to.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mcp_transport_blocking::{Json, Object};

use crate::failure::Failure;
use crate::output::{self, note, shorten};

/// The limit is for each severity, so that many warnings cannot hide an error.
const MAX_FINDINGS: usize = 1000;

#[derive(Clone, Default)]
pub struct Report(Arc<Mutex<Findings>>);

#[derive(Default)]
struct Findings {
    errors: Vec<Finding>,
    warnings: Vec<Finding>,
}

#[derive(PartialEq)]
struct Finding {
    subject: String,
    message: String,
}

impl Report {
    /// Something that a client or a model's vendor refuses.
    pub fn error(&self, subject: &str, message: &str) {
        add(&mut self.findings().errors, subject, message);
    }

    /// Something that works, but not as its author meant.
    pub fn warning(&self, subject: &str, message: &str) {
        add(&mut self.findings().warnings, subject, message);
    }

    /// What was found before a failure is printed too, as it is often the cause.
    pub fn print(&self, outcome: Result<(), Failure>, json: bool) -> Result<(), Failure> {
        let Findings { errors, warnings } = std::mem::take(&mut *self.findings());
        let all = errors.iter().map(|it| ("error", it)).chain(warnings.iter().map(|it| ("warning", it)));
        if json {
            let row = |(severity, it): (&str, &Finding)| {
                let row = Object::new().with("severity", severity).with("subject", &*it.subject);
                Json::from(row.with("message", &*it.message))
            };
            output::json(all.map(row).collect::<Vec<_>>())?;
        } else {
            for (severity, Finding { subject, message }) in all {
                output::text(&format!("{severity}: {subject}: {message}"))?;
            }
        }
        outcome?;
        let summary =
            format!("found {} and {}", count(errors.len(), "error"), count(warnings.len(), "warning"));
        if !errors.is_empty() {
            return Err(Failure::Check(summary));
        }
        note(&summary);
        Ok(())
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn add(findings: &mut Vec<Finding>, subject: &str, message: &str) {
    if findings.len() < MAX_FINDINGS {
        let finding = Finding { subject: shorten(subject, 200), message: shorten(message, 500) };
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
}

fn count(number: usize, noun: &str) -> String {
    match number {
        1 => format!("1 {noun}"),
        MAX_FINDINGS => format!("{number} or more {noun}s"),
        _ => format!("{number} {noun}s"),
    }
}
