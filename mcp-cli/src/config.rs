//! `--config FILE`: reading it, and finding SERVER in it.

use std::path::{self, Path, PathBuf};

use mcp_transport_blocking::Error;
use mcp_transport_blocking::config::{ConfigFile, Dialect, Entry, ServerConfig, Variable, Variables};
use mcp_transport_blocking::servers::ServersConfig;

use crate::failure::Failure;
use crate::options::{Options, Product};
use crate::output::note;

/// Editors keep a workspace's config in a folder of their own inside it.
const EDITOR_FOLDERS: [&str; 5] = [".vscode", ".cursor", ".roo", ".gemini", ".zed"];

/// A config file and the variables that go with it.
pub struct LoadedConfig {
    pub file: ConfigFile,
    pub path: PathBuf,
    variables: Variables,
    dialect: Option<Dialect>,
}

impl LoadedConfig {
    pub fn read(path: &Path, product: Option<Product>) -> Result<Self, Failure> {
        let wrong =
            |why: &dyn std::fmt::Display| Failure::Usage(format!("cannot read {}: {why}", path.display()));
        let file =
            ConfigFile::parse(std::fs::read(path).map_err(|why| wrong(&why))?).map_err(|why| wrong(&why))?;
        let path = path::absolute(path).map_err(|why| wrong(&why))?;
        let folder = path.parent().filter(|folder| EDITOR_FOLDERS.iter().any(|name| folder.ends_with(name)));
        let is_in = |name| folder.is_some_and(|folder| folder.ends_with(name));
        let dialect = match product {
            Some(Product::Cline) => Some(Dialect::Cline),
            Some(Product::Gemini) => Some(Dialect::Gemini),
            Some(Product::Ragflow) => Some(Dialect::Ragflow),
            None if is_in(".gemini") => Some(Dialect::Gemini),
            None if is_in(".roo") || path.ends_with("cline_mcp_settings.json") => Some(Dialect::Cline),
            None => None,
        };
        let file = match dialect {
            Some(dialect) => file.with_dialect(dialect),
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
            // The user has named this config file, whose entries may start any program as well.
            Variable::IdentityFile(path) => Some(path.into()),
            _ => None,
        });
        Ok(Self { file, path, variables, dialect })
    }

    /// The file of a command that uses all its entries, which refuses the options that are meant for one server.
    pub fn for_all_servers(options: &Options) -> Result<Self, Failure> {
        let usage = |why: &str| Failure::Usage(why.into());
        let path =
            options.config.as_ref().ok_or_else(|| usage("say which file to read with --config FILE"))?;
        if !options.headers.is_empty() {
            return Err(usage("-H would go to every server; put the header into its entry"));
        }
        if options.message_url.is_some() {
            return Err(usage("--message-url would go to every server; put `messageUrl` into its entry"));
        }
        let config = Self::read(path, options.dialect)?;
        // A wrong option is the command line's fault, and not each entry's.
        options.network.check_for_all_servers()?;
        Ok(config)
    }

    /// A set of servers that follows the file.
    pub fn into_servers(self) -> ServersConfig {
        let servers = ServersConfig::new().with_file(self.path, self.variables);
        match self.dialect {
            Some(dialect) => servers.with_dialect(dialect),
            None => servers,
        }
    }

    /// Resolves an entry, and shows what was guessed.
    pub fn server(&self, entry: &Entry) -> Result<ServerConfig, Error> {
        let server = entry.resolve(&self.variables)?;
        for words in server.notes() {
            note(&format!("note: {}: {words}", server.name()));
        }
        Ok(server)
    }
}

/// The entry that SERVER names, if there is a config and SERVER is not plainly a URL or a command line.
pub fn find(name: &str, options: &Options) -> Result<Option<ServerConfig>, Failure> {
    let Some(path) = &options.config else { return Ok(None) };
    let config = LoadedConfig::read(path, options.dialect)?;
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
