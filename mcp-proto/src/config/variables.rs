//! `${…}` in an entry, filled in once from the caller's resolver.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::invalid;
use crate::Error;
use crate::base::Shared;

const EDITOR_NAMES: [&str; 7] =
    ["workspaceFolder", "workspaceRoot", "workspaceFolderBasename", "userHome", "cwd", "pathSeparator", "/"];
/// How deep defaults may stand inside defaults.
const MAX_NESTING: u8 = 8;

/// Something that an entry wants to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Variable<'a> {
    /// An environment variable: `${NAME}`, `${NAME:-default}` or `${env:NAME}`.
    Env(&'a str),
    /// What VS Code would ask the user for: `${input:id}`.
    Input(&'a str),
    /// What an editor knows, such as `${workspaceFolder}`, `${userHome}` or `${config:name}`.
    Editor(&'a str),
    /// The contents of the file at this path: `${file:path}`, or `envFile`.
    File(&'a str),
    /// The output of the shell command in `headersHelper`, which is a JSON object of headers.
    HeadersHelper(&'a str),
    /// The path that the driver may open for this one in `caCert`, `clientCert`, `clientKey` or `unixSocket`.
    Path(&'a str),
    /// The path that the driver may read for this one in `identityFile`. The contents go to a host that the entry names.
    IdentityFile(&'a str),
}

type Resolver = dyn Fn(Variable<'_>) -> Option<String> + Send + Sync;

/// Where the values of variables come from. The default knows none.
#[derive(Clone, Default)]
pub struct Variables {
    /// The last is asked first.
    resolvers: Vec<Shared<Resolver>>,
    pub(super) bare_names: bool,
}

/// A part of a template, filled in.
pub(super) enum Piece<'t> {
    Text(&'t str),
    /// A reference as it is written, its value, and the text after it.
    Value(&'t str, String, &'t str),
}

struct Reference<'t> {
    variable: Variable<'t>,
    default: Option<&'t str>,
    length: usize,
}

impl Variables {
    /// Values from a function. A file is read, or a helper run, only if the function does so.
    pub fn new(resolver: impl Fn(Variable<'_>) -> Option<String> + Send + Sync + 'static) -> Self {
        Self::default().with(resolver)
    }

    /// Values from this process's environment, for a file that its user wrote.
    ///
    /// `${input:api-key}` is the variable `api-key` or `API_KEY`, and the workspace is the current directory.
    /// The driver may open an entry's certificates and socket. No other file is read, and no helper is run.
    #[cfg(feature = "std")]
    pub fn from_env() -> Self {
        use std::env::{current_dir, var};
        let in_capitals =
            |id: &str| id.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        Self::new(move |variable| match variable {
            Variable::Env(name) => var(name).ok(),
            Variable::Path(path) => Some(path.into()),
            Variable::Input(id) => var(id).or_else(|_| var(in_capitals(id))).ok(),
            Variable::Editor("userHome") => var("HOME").or_else(|_| var("USERPROFILE")).ok(),
            Variable::Editor("pathSeparator" | "/") => Some(std::path::MAIN_SEPARATOR.into()),
            Variable::Editor("workspaceFolder" | "workspaceRoot" | "cwd") => {
                Some(current_dir().ok()?.to_str()?.into())
            }
            Variable::Editor("workspaceFolderBasename") => {
                Some(current_dir().ok()?.file_name()?.to_str()?.into())
            }
            _ => None,
        })
    }

    /// Asks `resolver` first, and the earlier source for what that does not know.
    #[must_use]
    pub fn with(mut self, resolver: impl Fn(Variable<'_>) -> Option<String> + Send + Sync + 'static) -> Self {
        self.resolvers.push(Shared::from(Box::new(resolver) as Box<Resolver>));
        self
    }

    /// Whether `$NAME` without braces is a variable too. It is off by default, as passwords hold dollar signs.
    #[must_use]
    pub fn with_bare_names(self, bare_names: bool) -> Self {
        Self { bare_names, ..self }
    }

    /// Leaves these environment variables as they are written if no resolver knows them.
    pub(super) fn leaving(mut self, names: Vec<String>) -> Self {
        let leave = move |variable: Variable<'_>| match variable {
            Variable::Env(name) if names.iter().any(|left| left == name) => Some(format!("${{{name}}}")),
            _ => None,
        };
        self.resolvers.insert(0, Shared::from(Box::new(leave) as Box<Resolver>));
        self
    }

    pub(super) fn get(&self, variable: Variable<'_>) -> Option<String> {
        self.resolvers.iter().rev().find_map(|resolver| resolver(variable))
    }

    pub(super) fn fill(&self, template: &str) -> Result<String, Error> {
        let mut filled = String::new();
        self.pieces(template, 0, &mut |piece| {
            match piece {
                Piece::Text(text) => filled += text,
                Piece::Value(_, value, _) => filled += &value,
            }
            Ok(())
        })?;
        Ok(filled)
    }

    /// Fills in a path or an argument. No shell runs, so a leading `~` is expanded here, if the home directory is known.
    pub(super) fn fill_path(&self, template: &str) -> Result<String, Error> {
        let rest = template.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\']));
        match rest.and_then(|rest| Some((self.get(Variable::Editor("userHome"))?, rest))) {
            Some((home, rest)) => Ok(home + &self.fill(rest)?),
            None => self.fill(template),
        }
    }

    /// Hands out the pieces of a template in one pass, so that a value is never read as a template.
    pub(super) fn pieces<'t>(
        &self,
        mut template: &'t str,
        nesting: u8,
        take: &mut dyn FnMut(Piece<'t>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        while let Some(start) = template.find(['$', '{']) {
            let (before, from) = template.split_at(start);
            take(Piece::Text(before))?;
            let Some(Reference { variable, default, length }) = self.reference(from) else {
                // `$${` stands for `${`.
                let (text, rest) =
                    if from.starts_with("$${") { from[1..].split_at(2) } else { from.split_at(1) };
                take(Piece::Text(text))?;
                template = rest;
                continue;
            };
            let (written, rest) = from.split_at(length);
            match (self.get(variable).filter(|value| !value.is_empty() || default.is_none()), default) {
                (Some(value), _) if matches!(variable, Variable::File(_)) => {
                    take(Piece::Value(written, value.trim_end().into(), rest))?;
                }
                (Some(value), _) => take(Piece::Value(written, value, rest))?,
                (None, Some(default)) if nesting < MAX_NESTING => self.pieces(default, nesting + 1, take)?,
                (None, Some(_)) => {
                    return Err(invalid(format!("defaults are nested more than {MAX_NESTING} deep")));
                }
                (None, None) if matches!(variable, Variable::File(_)) => {
                    return Err(invalid(format!(
                        "{written} has no value: files are read only if the program opts in"
                    )));
                }
                (None, None) => return Err(invalid(format!("the variable {written} is not set"))),
            }
            template = rest;
        }
        take(Piece::Text(template))
    }

    /// The reference that `text` starts with. What only a shell would understand, such as `${1}`, is none.
    fn reference<'t>(&self, text: &'t str) -> Option<Reference<'t>> {
        // opencode writes its two kinds without the dollar sign.
        let opencode = text.starts_with("{env:") || text.starts_with("{file:");
        let Some(inner) = text.strip_prefix("${").or(text.strip_prefix('{').filter(|_| opencode)) else {
            let name = text.strip_prefix('$').filter(|_| self.bare_names)?;
            let name = name
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .next()
                .filter(|name| is_name(name))?;
            return Some(Reference { variable: Variable::Env(name), default: None, length: name.len() + 1 });
        };
        let end = closing_brace(inner)?;
        let length = text.len() - inner.len() + end + 1;
        let (name, default) =
            inner[..end].split_once(":-").map_or((&inner[..end], None), |(name, or)| (name, Some(or)));
        let variable = match name.trim().split_once(':') {
            None if EDITOR_NAMES.contains(&name.trim()) => Variable::Editor(name.trim()),
            None if is_name(name.trim()) => Variable::Env(name.trim()),
            Some(("env", name)) => Variable::Env(name.trim()),
            Some(("input", id)) => Variable::Input(id.trim()),
            Some(("file", path)) => Variable::File(path.trim()),
            Some(("config" | "command" | "workspaceFolder", _)) => Variable::Editor(name.trim()),
            None if name.starts_with("user_config.") => Variable::Editor(name),
            _ => return None,
        };
        Some(Reference { variable, default, length })
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Where the braces that were opened before `text` close. The search is bounded, to stay linear overall.
pub(super) fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    text.bytes().take(4096).position(|byte| {
        open += i32::from(byte == b'{') - i32::from(byte == b'}');
        open == 0
    })
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variables").field("bare_names", &self.bare_names).finish_non_exhaustive()
    }
}
