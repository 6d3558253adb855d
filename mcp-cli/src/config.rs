//! `--config FILE`: reading it, and finding SERVER in it.

use std::path::{self, Path};

use clap::ValueEnum;
use mcp_transport_blocking::Error;
use mcp_transport_blocking::config::{ConfigFile, Dialect, Entry, ServerConfig, Variable, Variables};

use crate::arguments::Options;
use crate::failure::Failure;
use crate::output::note;

/// Editors keep a workspace's config in a folder of their own inside it.
const EDITOR_FOLDERS: [&str; 5] = [".vscode", ".cursor", ".roo", ".gemini", ".zed"];

#[derive(Clone, Copy, ValueEnum)]
pub enum Product {
    /// Timeouts are in seconds; also for Roo Code
    Cline,
    /// Timeouts are in milliseconds, and $NAME is a variable
    Gemini,
    /// No programs, and no variables from the environment
    Ragflow,
}

/// A config file and the variables that go with it.
pub struct Loaded {
    pub file: ConfigFile,
    variables: Variables,
}

impl Loaded {
    pub fn read(path: &Path, product: Option<Product>) -> Result<Self, Failure> {
        let wrong =
            |why: &dyn std::fmt::Display| Failure::Usage(format!("cannot read {}: {why}", path.display()));
        let file =
            ConfigFile::parse(std::fs::read(path).map_err(|why| wrong(&why))?).map_err(|why| wrong(&why))?;
        let path = path::absolute(path).map_err(|why| wrong(&why))?;
        let folder = path.parent().filter(|folder| EDITOR_FOLDERS.iter().any(|name| folder.ends_with(name)));
        let is_in = |name| folder.is_some_and(|folder| folder.ends_with(name));
        let file = match product {
            Some(Product::Cline) => file.with_dialect(Dialect::Cline),
            Some(Product::Gemini) => file.with_dialect(Dialect::Gemini),
            Some(Product::Ragflow) => file.with_dialect(Dialect::Ragflow),
            None if is_in(".gemini") => file.with_dialect(Dialect::Gemini),
            None if is_in(".roo") || path.ends_with("cline_mcp_settings.json") => {
                file.with_dialect(Dialect::Cline)
            }
            None => file,
        };
        let workspace = folder.and_then(Path::parent).map(Path::to_owned);
        let variables = Variables::from_env().with(move |variable| match variable {
            Variable::Editor("workspaceFolder" | "workspaceRoot") => {
                Some(workspace.as_ref()?.to_str()?.into())
            }
            Variable::Editor("workspaceFolderBasename") => {
                Some(workspace.as_ref()?.file_name()?.to_str()?.into())
            }
            _ => None,
        });
        Ok(Self { file, variables })
    }

    /// Resolves an entry, and shows what was guessed.
    pub fn server(&self, entry: &Entry) -> Result<ServerConfig, Error> {
        let server = entry.resolve(&self.variables)?;
        server.notes().iter().for_each(|words| note(&format!("note: {}: {words}", server.name())));
        Ok(server)
    }
}

/// The entry that SERVER names, if there is a config and SERVER is not plainly a URL or a command line.
pub fn find(name: &str, options: &Options) -> Result<Option<ServerConfig>, Failure> {
    let Some(path) = &options.config else { return Ok(None) };
    let config = Loaded::read(path, options.dialect)?;
    let entry = match config.file.entry(name) {
        Err(_) if name.contains(['/', '\\', ' ']) => return Ok(None),
        // A mistyped name must not start a program of that name.
        entry => entry?,
    };
    if !entry.is_enabled() {
        let place = format!("line {} of {}", entry.line(), path.display());
        return Err(Failure::Usage(format!("the server {name:?} is disabled; switch it on at {place}")));
    }
    Ok(Some(config.server(entry)?))
}
