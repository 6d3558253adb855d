//! The two ways in which a client opens its own channels: by launching a process, and by dialing.

use std::sync::Arc;

use crate::process::Process;
use crate::shared::SharedClient;
use crate::shared::transport::{Connector, ProcessHandle, Signal};
use crate::sync::{catch_async_panic, catch_panic};
use crate::{BoxFuture, Channel, Command, Error, ErrorKind, Launcher, errors};

pub(super) struct ProcessConnector {
    pub(super) launcher: Option<Arc<dyn Launcher>>,
    pub(super) command: Command,
}

impl Connector for ProcessConnector {
    fn open(self: Arc<Self>, client: &SharedClient, generation: u64) {
        let channel = Channel::new(client.clone(), generation);
        match self.launch(&channel) {
            Ok(process) => {
                let process = into_handle(process);
                client.update(|state| state.attach_process(generation, process));
            }
            Err(error) => channel.handle_disconnect(error),
        }
    }

    fn starts_process(&self) -> bool {
        true
    }
}

impl ProcessConnector {
    fn launch(&self, channel: &Channel) -> Result<Box<dyn Process>, Error> {
        let Some(launcher) = &self.launcher else {
            return Err(Error::new(
                ErrorKind::Spawn,
                "starting a server needs a launcher, which the drivers have with their feature `process`",
            ));
        };
        catch_panic(|| launcher.launch(&self.command, channel.clone()))
            .unwrap_or_else(|| Err(errors::spawn(&self.command, "the launcher panicked")))
    }
}

fn into_handle(process: Box<dyn Process>) -> ProcessHandle {
    Arc::new(move |signal| match signal {
        Signal::Terminate => process.terminate(),
        Signal::Kill => process.kill(),
    })
}

pub(super) struct DialConnector {
    pub(super) dial: Box<dyn Fn(Channel) -> BoxFuture<Result<(), Error>> + Send + Sync>,
}

impl Connector for DialConnector {
    fn open(self: Arc<Self>, client: &SharedClient, generation: u64) {
        let channel = Channel::new(client.clone(), generation);
        if let Err(error) = client.runtime().spawn(Box::pin(self.run(channel.clone()))) {
            channel.handle_disconnect(error);
        }
    }

    fn starts_process(&self) -> bool {
        false
    }
}

impl DialConnector {
    async fn run(self: Arc<Self>, channel: Channel) {
        let connection = catch_async_panic(async { (self.dial)(channel.clone()).await });
        let cause = match channel.while_open(connection).await {
            Some(Some(Ok(()))) => errors::ended(),
            Some(Some(Err(error))) => error,
            Some(None) => errors::broken("its transport panicked"),
            None => return,
        };
        channel.handle_disconnect(cause);
    }
}
