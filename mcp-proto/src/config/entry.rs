//! One entry of a file: its name, its place and what it says beside where the server is.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::fields::{Fields, scalar};
use super::text::Position;
use super::{Dialect, ServerConfig, Variables, invalid, ragflow, target};
use crate::client::server_config::ToolFilter;
use crate::{Error, Json, Object};

/// A server as a file describes it, with its variables not yet filled in.
#[derive(Clone)]
pub struct Entry {
    pub(super) key: String,
    name: String,
    position: Position,
    pub(super) members: Result<Object, Error>,
    pub(super) dialect: Option<Dialect>,
}

impl Entry {
    pub(super) fn new(key: String, position: Position, value: &Json) -> Self {
        let members = match value.to_str() {
            Some(url) if url.contains("://") => Ok(Object::new().with("url", value.clone())),
            _ => value.to_object().ok_or_else(|| invalid("it must be an object with a `command` or a `url`")),
        };
        // Cherry Studio's keys are random ids.
        let fields = members.as_ref().ok().map(Fields).filter(|fields| fields.has(&["isActive", "baseUrl"]));
        let name = fields.and_then(|fields| fields.text(&["name"]).ok()?).unwrap_or_else(|| key.clone());
        Self { key, name, position, members, dialect: None }
    }

    /// The server's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The line on which the entry starts, counted from 1.
    pub fn line(&self) -> usize {
        self.position.line
    }

    /// The column at which the entry starts, in characters and counted from 1.
    pub fn column(&self) -> usize {
        self.position.column
    }

    /// False if `disabled` is true, or `enabled` or `isActive` is false.
    pub fn is_enabled(&self) -> bool {
        // A switch that cannot be read is reported by `resolve`.
        self.members.as_ref().ok().and_then(|members| is_enabled(Fields(members)).ok()).unwrap_or(true)
    }

    /// The entry's members as they are written, those unknown to this library among them.
    pub fn members(&self) -> Option<&Object> {
        self.members.as_ref().ok()
    }

    /// Whether the two have one name and say the same, wherever they stand and however they are laid out.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (self.members(), other.members()) else { return false };
        (&self.name, self.dialect) == (&other.name, other.dialect)
            && Json::from(own.clone()).means_the_same(&others.clone().into())
    }

    /// Fills in the variables and checks the entry, even one that is switched off. An error starts with the
    /// entry's name and position.
    pub fn resolve(&self, variables: &Variables) -> Result<ServerConfig, Error> {
        self.server(variables).map_err(|error| {
            error.reworded(|problem| format!("server {:?} at {}: {problem}", self.name, self.position))
        })
    }

    fn server(&self, variables: &Variables) -> Result<ServerConfig, Error> {
        let members = self.members.as_ref().map_err(Error::clone)?;
        let fields = Fields(members);
        is_enabled(fields)?;
        let mut server = if self.dialect == Some(Dialect::Ragflow) || ragflow::is_exported(members) {
            ragflow::read(&self.name, fields)?
        } else if self.dialect == Some(Dialect::Gemini) {
            target::read(&self.name, members, &variables.clone().with_bare_names(true))?
        } else {
            target::read(&self.name, members, variables)?
        };
        server.timeout = self.timeout(fields, &mut server.notes)?;
        server.filter = tool_filter(fields)?;
        Ok(server)
    }

    fn timeout(&self, fields: Fields<'_>, notes: &mut Vec<String>) -> Result<Option<Duration>, Error> {
        let wrong = || invalid("`timeout` must be a positive number");
        let Some(value) = fields.get(&["timeout"]) else { return Ok(None) };
        let number: f64 = scalar(value).and_then(|text| text.trim().parse().ok()).ok_or_else(wrong)?;
        if number == 0.0 {
            return Ok(None);
        }
        let in_seconds = match self.dialect {
            Some(dialect) => dialect != Dialect::Gemini,
            None => {
                // Cline allows up to an hour, and has keys of its own.
                let like_cline =
                    fields.has(&["autoApprove", "alwaysAllow", "transportType"]) && number <= 3600.0;
                let in_seconds = like_cline || (number < 1000.0 && !fields.has(&["httpUrl", "trust"]));
                let unit = if in_seconds { "seconds" } else { "milliseconds" };
                notes.push(format!("`timeout` has no unit, and was taken as {number} {unit}"));
                in_seconds
            }
        };
        Duration::try_from_secs_f64(if in_seconds { number } else { number / 1000.0 })
            .map(Some)
            .map_err(|_| wrong())
    }
}

fn is_enabled(fields: Fields<'_>) -> Result<bool, Error> {
    let switches =
        [fields.flag("disabled")?.map(|off| !off), fields.flag("enabled")?, fields.flag("isActive")?];
    Ok(!switches.contains(&Some(false)))
}

fn tool_filter(fields: Fields<'_>) -> Result<ToolFilter, Error> {
    let mut only = fields.list(&["includeTools", "enabledTools"])?;
    let mut except = fields.list(&["excludeTools", "disabledTools"])?.unwrap_or_default();
    // `tools` is Copilot's list of names, or RAGFlow's object of definitions.
    let tools = fields.get(&["tools"]);
    if let Some(tools) = tools.and_then(Json::to_object) {
        let is_off = |tool: &Json| {
            tool.to_object().is_some_and(|tool| matches!(Fields(&tool).flag("enabled"), Ok(Some(false))))
        };
        except.extend(tools.iter().filter(|(_, tool)| is_off(tool)).map(|(name, _)| name.into()));
    } else if only.is_none() && tools.is_some_and(|tools| tools.to_str().as_deref() != Some("*")) {
        only = fields.list(&["tools"])?;
    }
    Ok(ToolFilter { only: only.filter(|names| !names.iter().any(|name| name == "*")), except })
}

/// The members may be secret, and do not show.
impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("name", &self.name)
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}
