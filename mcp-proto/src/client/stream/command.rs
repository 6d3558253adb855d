use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::base::secrets::{Secrets, is_secret_name};

/// What programs need to start and to reach the network, on Unix and on Windows.
const INHERITED: &str = "HOME LANG LC_ALL LC_CTYPE LOGNAME PATH SHELL TERM TMPDIR TZ USER \
    SSL_CERT_DIR SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE \
    NODE_USE_SYSTEM_CA UV_NATIVE_TLS HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY NODE_USE_ENV_PROXY \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES \
    SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR";

/// A server's program. It runs without a shell, in a process group of its own.
///
/// It gets a minimal environment (`PATH`, `HOME`, the locale, the machine's proxies and trust roots) and what
/// [`env`](Self::env) adds, so that the application's secrets do not reach every server. A password in a proxy
/// variable does reach it, unless you set that variable to something else.
#[derive(Clone)]
pub struct Command {
    program: String,
    args: Vec<String>,
    env: Vec<(String, String)>,
    directory: Option<String>,
    inherits_all: bool,
}

impl Command {
    /// The program of this name on the `PATH`, or at this path.
    pub fn new(program: impl Into<String>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            directory: None,
            inherits_all: false,
        }
    }

    /// Splits a line into words by the quoting rules of a POSIX shell. Nothing is expanded.
    ///
    /// On Windows, a backslash outside quotes escapes only a space or a quote, so that paths keep theirs.
    #[cfg(feature = "command-line")]
    pub fn parse(line: &str) -> Result<Self, crate::Error> {
        let invalid = |why| crate::Error::new(crate::ErrorKind::Invalid, why);
        let words =
            if cfg!(windows) { shlex::split(&escape_path_separators(line)) } else { shlex::split(line) };
        let words = words.ok_or_else(|| invalid("the command line has a quote that is not closed"))?;
        let mut words = words.into_iter();
        Ok(Self::new(words.next().ok_or_else(|| invalid("the command line is empty"))?).args(words))
    }

    /// Adds an argument.
    #[must_use]
    pub fn arg(self, arg: impl Into<String>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Passes on the application's whole environment.
    #[must_use]
    pub fn inherit_env(self) -> Self {
        Self { inherits_all: true, ..self }
    }

    /// Sets the working directory.
    #[must_use]
    pub fn current_dir(self, directory: impl Into<String>) -> Self {
        Self { directory: Some(directory.into()), ..self }
    }

    /// The program.
    pub fn get_program(&self) -> &str {
        &self.program
    }

    /// The arguments.
    pub fn get_args(&self) -> &[String] {
        &self.args
    }

    /// The variables that were set, in order.
    pub fn get_envs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter().map(|(name, value)| (&**name, &**value))
    }

    /// The working directory.
    pub fn get_current_dir(&self) -> Option<&str> {
        self.directory.as_deref()
    }

    /// Whether the application's variable of this name is passed on.
    pub fn inherits(&self, name: &str) -> bool {
        self.inherits_all || INHERITED.split(' ').any(|inherited| inherited.eq_ignore_ascii_case(name))
    }

    /// The values of variables and flags whose names say that they are secret.
    pub(crate) fn secrets(&self) -> Secrets {
        let joined = self.args.iter().filter_map(|arg| arg.split_once('='));
        let apart = self.args.iter().zip(self.args.iter().skip(1)).map(|(flag, value)| (&**flag, &**value));
        let named = self.get_envs().chain(joined).chain(apart.filter(|(flag, _)| flag.starts_with('-')));
        let mut secrets = Secrets::default();
        for (_, value) in named.filter(|(name, _)| is_secret_name(name)) {
            secrets.add(value);
        }
        secrets
    }
}

/// Doubles each backslash that is outside quotes, and not before a space or a quote.
#[cfg(feature = "command-line")]
fn escape_path_separators(line: &str) -> String {
    let (mut escaped, mut open_quote) = (String::new(), None);
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        escaped.push(character);
        match (open_quote, character) {
            (None, '\\') => escaped.push(characters.next_if(|next| " \"'".contains(*next)).unwrap_or('\\')),
            (None, '"' | '\'') => open_quote = Some(character),
            (Some('"'), '\\') => escaped.extend(characters.next()),
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {}
        }
    }
    escaped
}

/// Arguments and variables may be secret, so only the program shows.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command").field("program", &self.program).finish_non_exhaustive()
    }
}
