//! Where entries come from: the application, or a file that may change.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use super::ServersConfig;
use super::config::Adjustment;
use crate::client::connect_all::MAX_SERVERS;
use crate::config::{ConfigFile, Dialect, Entry, ServerConfig, Variables};
use crate::sync::catch_panic;
use crate::{Error, ErrorKind, Runtime};

const MAX_FILE_SIZE: u64 = 64 << 20;

/// What a member is made from. A member stays for as long as its name has the very same plan.
pub(super) struct Plan {
    pub(super) name: String,
    /// `None` for an entry that is switched off.
    pub(super) server: Option<Result<Arc<ServerConfig>, Error>>,
    entry: Option<Entry>,
}

pub(super) type Plans = BTreeMap<String, Arc<Plan>>;

/// A config file, and what it said when it was last read.
pub(super) struct FileSource {
    path: PathBuf,
    variables: Variables,
    dialect: Option<Dialect>,
    adjustments: Vec<Adjustment>,
    /// The last contents, and what was wrong with them.
    last: Option<(Vec<u8>, Result<(), Error>)>,
    plans: Plans,
}

/// The outcome of reading the file. The source goes along, as it is read away from the set's task.
pub(super) struct FileRead {
    pub(super) source: Box<FileSource>,
    /// The plans, if the contents are new.
    pub(super) outcome: Result<Option<Plans>, Error>,
}

/// One read of the file. It reports an outcome even if it is never run.
struct ReadJob {
    source: Option<Box<FileSource>>,
    report: Box<dyn Fn(FileRead) + Send>,
}

impl Plan {
    pub(super) fn of_server(server: ServerConfig) -> Arc<Self> {
        Arc::new(Self { name: server.name().into(), server: Some(Ok(Arc::new(server))), entry: None })
    }
}

impl FileSource {
    pub(super) fn new(config: &ServersConfig) -> Option<Box<Self>> {
        let (path, variables) = config.file.clone()?;
        // The application may change its directory later.
        let path = std::path::absolute(&path).unwrap_or(path);
        let (dialect, adjustments) = (config.dialect, config.adjustments.clone());
        Some(Box::new(Self { path, variables, dialect, adjustments, last: None, plans: Plans::new() }))
    }

    /// Reading may block, in the file system or in the application's resolver of variables.
    pub(super) fn start_reading(
        self: Box<Self>,
        runtime: &dyn Runtime,
        report: impl Fn(FileRead) + Send + 'static,
    ) {
        let mut job = ReadJob { source: Some(self), report: Box::new(report) };
        let _reported = runtime.spawn_blocking(Box::new(move || job.finish(Self::read_plans)));
    }

    /// Contents are compared, as a file's time may be too coarse to tell two saves apart.
    fn read_plans(&mut self) -> Result<Option<Plans>, Error> {
        // A pipe can be read only once.
        if self.last.is_some() && self.path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) {
            return Ok(None);
        }
        let bytes = self.contents().map_err(|cause| Error::new(ErrorKind::Io, cause.to_string()))?;
        if let Some((_, outcome)) = self.last.as_ref().filter(|(last, _)| *last == bytes) {
            return outcome.clone().map(|()| None);
        }
        let outcome = self.parse(&bytes);
        self.last = Some((bytes, outcome.clone()));
        outcome.map(|()| Some(self.plans.clone()))
    }

    fn contents(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(&self.path)?.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_FILE_SIZE {
            return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_SIZE >> 20)));
        }
        Ok(bytes)
    }

    fn parse(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let mut file = ConfigFile::parse(bytes)?;
        if let Some(dialect) = self.dialect {
            file = file.with_dialect(dialect);
        }
        // Of two entries with one name, the later counts.
        let entries: BTreeMap<&str, &Entry> =
            file.entries().iter().map(|entry| (entry.name(), entry)).collect();
        if entries.values().filter(|entry| entry.is_enabled()).count() > MAX_SERVERS {
            let message = format!("it is over the limit of {MAX_SERVERS} enabled servers");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        self.plans = entries.into_iter().map(|(name, entry)| (name.into(), self.plan(entry))).collect();
        Ok(())
    }

    /// An entry that says the same as before keeps its plan, unless that was wrong: a variable may be set by now.
    fn plan(&self, entry: &Entry) -> Arc<Plan> {
        if let Some(plan) = self.plans.get(entry.name())
            && plan.entry.as_ref().is_some_and(|known| known.is_same_as(entry))
            && !matches!(plan.server, Some(Err(_)))
        {
            return plan.clone();
        }
        let resolve = || {
            let server = entry.resolve(&self.variables)?;
            Ok(Arc::new(self.adjustments.iter().fold(server, |server, adjust| adjust(server))))
        };
        let panicked = || Err(Error::new(ErrorKind::Invalid, "filling in the entry panicked"));
        let server = entry.is_enabled().then(|| catch_panic(resolve).unwrap_or_else(panicked));
        Arc::new(Plan { name: entry.name().into(), server, entry: Some(entry.clone()) })
    }
}

impl ReadJob {
    fn finish(&mut self, read: impl FnOnce(&mut FileSource) -> Result<Option<Plans>, Error>) {
        let Some(mut source) = self.source.take() else { return };
        let outcome = read(&mut source).map_err(|cause| {
            Error::new(cause.kind(), format!("cannot read {}", source.path.display())).with_source(cause)
        });
        (self.report)(FileRead { source, outcome });
    }
}

impl Drop for ReadJob {
    fn drop(&mut self) {
        self.finish(|_| Err(Error::new(ErrorKind::Io, "no thread could be started for it")));
    }
}
