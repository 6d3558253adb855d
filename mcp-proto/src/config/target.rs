//! Reads where an entry's server is: the program to start, or the URL.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::fields::{Fields, TYPE, URL, same_word};
use super::reader::{Reader, within};
use super::variables::Piece;
use super::{ServerConfig, Variable, Variables, command_line, invalid, network};
use crate::base::secrets::is_secret_name;
use crate::client::{Command, Endpoint, Target, Transport};
use crate::tool_session::template;
use crate::{Error, Json, Object};

const ENV: [&str; 2] = ["environment", "env"];

/// What an entry's type says.
#[derive(Clone, Copy)]
enum Kind {
    Local,
    Remote(Option<Transport>),
}

pub(super) fn read(name: &str, members: &Object, variables: &Variables) -> Result<ServerConfig, Error> {
    let members = flattened(members);
    let mut reader = Reader { fields: Fields(&members), variables, notes: Vec::new() };
    let kind = reader.kind()?;
    let target: Target = match (reader.fields.has(&["command"]), reader.fields.text(&URL)?) {
        (false, None) => return Err(invalid("it has neither a `command` nor a `url`")),
        (false, Some(url)) => reader.endpoint(&url)?.into(),
        (true, Some(url)) if matches!(kind, Some(Kind::Remote(_))) => reader.endpoint(&url)?.into(),
        (true, _) => reader.command()?.into(),
    };
    let unused: &[&'static str] = match (&target, kind) {
        (Target::Process(_), Some(Kind::Remote(_))) => &["type", "transport", "transportType", "headers"],
        (Target::Process(_), _) => &["url", "httpUrl", "serverUrl", "baseUrl", "headers"],
        (Target::Http(_), _) => &["command", "env", "environment", "envFile", "authProviderType"],
    };
    let is_set = |value: &Json| !["{}", "[]", "false"].contains(&value.as_text());
    for key in
        unused.iter().chain(&["sandboxEnabled"]).filter(|key| reader.fields.get(&[key]).is_some_and(is_set))
    {
        reader.notes.push(format!("`{key}` is not applied"));
    }
    if !variables.bare_names && reader.has_bare_name() {
        reader
            .notes
            .push("a value that looks like `$NAME` is sent as it is; write a variable as `${NAME}`".into());
    }
    let mut server = ServerConfig::new(name, target);
    #[cfg(feature = "auth")]
    if matches!(server.target(), Target::Http(_)) {
        server.oauth = super::oauth::read(&mut reader);
    }
    #[cfg(not(feature = "auth"))]
    reader.notes.extend(reader.fields.has(&["oauth"]).then(|| "`oauth` is not applied".into()));
    server.notes = reader.notes;
    if let Some(Kind::Remote(transport)) = kind {
        server.transport = transport;
    }
    Ok(server)
}

/// Lifts the members of an object in `transport`, or in Zed's older `command`, into the entry.
fn flattened(members: &Object) -> Object {
    let mut flat = Vec::new();
    let mut lifted = Vec::new();
    for (key, value) in members.iter() {
        match value.to_object().filter(|_| key == "transport" || key == "command") {
            Some(inner) => lifted.extend(inner.iter().map(|(name, value)| {
                (String::from(if name == "path" && key == "command" { key } else { name }), value.clone())
            })),
            None => flat.push((String::from(key), value.clone())),
        }
    }
    flat.into_iter().chain(lifted).collect()
}

impl Reader<'_> {
    fn kind(&self) -> Result<Option<Kind>, Error> {
        let Some(name) = self.fields.text(&TYPE)? else {
            return Ok(self
                .fields
                .has(&["httpUrl"])
                .then_some(Kind::Remote(Some(Transport::StreamableHttp))));
        };
        let is = |words: &[&str]| words.iter().any(|word| same_word(word, &name));
        match name.parse() {
            Ok(transport) => Ok(Some(Kind::Remote(Some(transport)))),
            Err(_) if is(&["stdio", "local"]) => Ok(Some(Kind::Local)),
            Err(_) if is(&["remote", "url", "https", "streamable"]) => Ok(Some(Kind::Remote(None))),
            Err(_) if is(&["ws", "wss", "websocket"]) => Err(invalid(format!(
                "the WebSocket transport ({name:?}) is not supported; use stdio, http or sse"
            ))),
            Err(_) => Err(invalid(format!("the type {name:?} is unknown; use stdio, http or sse"))),
        }
    }

    fn has_bare_name(&self) -> bool {
        let is_name =
            |name: &str| name.len() > 1 && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let is_bare = |value: &str| {
            value.rsplit(' ').next().and_then(|word| word.strip_prefix('$')).is_some_and(is_name)
        };
        let pairs = [self.fields.pairs(&ENV, '='), self.fields.pairs(&["headers"], ':')];
        pairs.iter().flatten().flatten().any(|(_, value)| is_bare(value))
    }

    /// The transport is left for the client to find, as files often name the wrong one.
    fn endpoint(&mut self, template: &str) -> Result<Endpoint, Error> {
        let (mut url, mut secrets) = (String::new(), Vec::new());
        let filled = self.variables.pieces(template, 0, &mut |piece| {
            match piece {
                Piece::Text(text) => url += text,
                Piece::Value(written, value, after) => {
                    let fault = |why| invalid(format!("the value of {written} cannot stand there: {why}"));
                    let escaped = template::escape(&value, &url, after).map_err(fault)?;
                    url += &escaped;
                    secrets.extend([value, escaped].into_iter().filter(|_| is_secret_name(written)));
                }
            }
            Ok(())
        });
        filled.map_err(|error| within("url", error))?;
        if let Some(scheme) =
            ["ws", "wss", "unix", "pipe"].iter().find(|scheme| url.starts_with(&format!("{scheme}://")))
        {
            return Err(invalid(format!(
                "{scheme}:// is not supported; the URL must start with http:// or https://"
            )));
        }
        let mut endpoint = Endpoint::new(&url);
        for secret in &secrets {
            endpoint.secrets.add(secret);
        }
        for (name, value) in self.headers()?.iter().filter(|(_, value)| !value.trim().is_empty()) {
            endpoint = endpoint.with_header(name, value);
        }
        if let Some(reference) = self.fields.text(&["messageUrl"])? {
            endpoint = endpoint.with_message_url(&self.fill("messageUrl", &reference)?);
        }
        let endpoint = network::read(self, endpoint)?;
        endpoint.url()?;
        Ok(endpoint)
    }

    fn headers(&mut self) -> Result<Vec<(String, String)>, Error> {
        let mut headers = Vec::new();
        if let Some(key) = self.fields.text(&["api_key", "authorization_token"])? {
            headers.push(("authorization".into(), format!("Bearer {}", self.fill("api_key", &key)?.trim())));
        }
        for (name, value) in self.fields.pairs(&["headers"], ':')? {
            headers.push((self.fill("headers", &name)?, self.fill("headers", &value)?));
        }
        let Some(helper) = self.fields.text(&["headersHelper"])? else { return Ok(headers) };
        match self.variables.get(Variable::HeadersHelper(&helper)) {
            Some(output) => {
                let output = Json::parse(output).map_err(|error| within("headersHelper", error))?;
                headers.extend(
                    Fields(&Object::new().with("headersHelper", output)).pairs(&["headersHelper"], ':')?,
                );
            }
            None => self.notes.push("`headersHelper` was not run".into()),
        }
        Ok(headers)
    }

    fn command(&mut self) -> Result<Command, Error> {
        self.notes.extend(network::unapplied(self.fields));
        let env = self.env()?;
        // A variable that only the entry's `env` sets is for the program to fill in, as `mcp-remote` does.
        let for_args = self.variables.clone().leaving(env.iter().map(|(name, _)| name.clone()).collect());
        let mut words = self.words()?.into_iter();
        let program = self.fill_path("command", &words.next().unwrap_or_default())?;
        if program.trim().is_empty() {
            return Err(invalid("`command` is empty"));
        }
        let args = words.map(|word| for_args.fill_path(&word).map_err(|error| within("args", error)));
        let mut command = Command::new(program).args(args.collect::<Result<Vec<_>, _>>()?);
        if let Some(directory) = self.fields.text(&["cwd"])? {
            command = command.current_dir(self.fill_path("cwd", &directory)?);
        }
        Ok(env.into_iter().fold(command, |command, (name, value)| command.env(name, value)))
    }

    /// The program and its arguments.
    fn words(&mut self) -> Result<Vec<String>, Error> {
        let split = |place, line: &str| command_line::split(line).map_err(|error| within(place, error));
        let args = match self.fields.get(&["args"]).and_then(Json::to_str) {
            Some(line) => split("args", &line)?,
            None => self.fields.list(&["args"])?.unwrap_or_default(),
        };
        let mut words = match self.fields.get(&["command"]).and_then(Json::to_array) {
            Some(_) => self.fields.list(&["command"])?.unwrap_or_default(),
            None => match self.fields.text(&["command"])?.unwrap_or_default() {
                path if command_line::is_one_path(&path, !args.is_empty()) => Vec::from([path]),
                line => {
                    let words = if line.contains([' ', '\t', '"']) {
                        split("command", &line)?
                    } else {
                        Vec::from([line])
                    };
                    if words.len() > 1 && words[0].contains(['/', '\\']) {
                        self.notes.push(
                            "`command` was split at its spaces; put quotes around a path that has some"
                                .into(),
                        );
                    }
                    words
                }
            },
        };
        words.extend(args);
        if let [shell, flag, _, ..] = words.as_slice()
            && !cfg!(windows)
            && shell.eq_ignore_ascii_case("cmd")
            && flag.eq_ignore_ascii_case("/c")
        {
            self.notes.push("`cmd /c` is for Windows, and was left out".into());
            words = if words.len() == 3 { split("args", &words[2])? } else { words.split_off(2) };
        }
        Ok(words)
    }

    fn env(&mut self) -> Result<Vec<(String, String)>, Error> {
        let mut env = Vec::new();
        if let Some(path) = self.fields.text(&["envFile"])? {
            match self.variables.get(Variable::File(&self.fill_path("envFile", &path)?)) {
                Some(text) => env.extend(text.trim_start_matches('\u{feff}').lines().filter_map(env_line)),
                None => self.notes.push("`envFile` was not read".into()),
            }
        }
        for (name, value) in self.fields.pairs(&ENV, '=')? {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(invalid("a name in `env` is empty or holds `=`"));
            }
            env.push((name, self.fill("env", &value)?));
        }
        Ok(env)
    }
}

/// One `NAME=value` line of an `envFile`.
fn env_line(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once('=').filter(|(name, _)| !name.contains('#'))?;
    let value = value.trim();
    let quoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.rsplit_once(quote));
    let (value, _comment) = quoted.or(value.split_once(" #")).unwrap_or((value, ""));
    let value = if quoted.is_some() { value } else { value.trim_end() };
    Some((name.split_whitespace().next_back()?.into(), value.into()))
}
