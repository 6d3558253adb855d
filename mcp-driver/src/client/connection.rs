//! Opening and ending channels: a server's process, or a connection that is dialed.

use std::sync::Arc;
use std::task::Waker;

use mcp_proto::client::ProcessAction;

use super::shared::SharedClient;
use super::state::State;
use crate::process::Process;
use crate::sync::{catch_async_panic, catch_panic};
use crate::{BoxFuture, Channel, Command, Error, ErrorKind, Launcher, errors};

pub(super) type Dialer = Arc<dyn Fn(Channel) -> BoxFuture<Result<(), Error>> + Send + Sync>;

/// What opens a client's channels.
#[derive(Clone)]
pub(super) enum Connector {
    Launch(Option<Arc<dyn Launcher>>, Command),
    Dial(Dialer),
}

#[derive(Default)]
pub(crate) struct ChannelState {
    /// Grows when a channel opens or ends, so that what an earlier one still says is ignored.
    pub(crate) generation: u64,
    pub(crate) is_output_closed: bool,
    pub(crate) writer: Option<Waker>,
    process: Option<Arc<dyn Process>>,
    /// The last signal for a process that was still being launched.
    early_signal: Option<fn(&dyn Process)>,
}

impl State {
    pub(crate) fn is_connected(&self, generation: u64) -> bool {
        self.channel.generation == generation && !self.is_closed()
    }

    pub(crate) fn disconnect(&mut self, cause: Error) {
        self.end_channel();
        self.machine.handle_disconnect(self.now, cause);
    }

    pub(super) fn on_process(&mut self, action: ProcessAction) {
        let Some(connector) = self.plug_ins.as_ref().and_then(|plug_ins| plug_ins.connector.clone()) else {
            return;
        };
        match (action, connector) {
            (ProcessAction::Start, connector) => {
                self.end_channel();
                self.channel.is_output_closed = false;
                let generation = self.channel.generation;
                self.effects.run_later(move |client| connector.open(client, generation));
            }
            (ProcessAction::CloseInput, _) => self.channel.is_output_closed = true,
            (ProcessAction::Terminate | ProcessAction::Kill, Connector::Dial(_)) => {
                self.disconnect(errors::broken("the client hung up"));
            }
            (ProcessAction::Terminate, _) => self.signal(|process| process.terminate()),
            (ProcessAction::Kill, _) => self.signal(|process| process.kill()),
        }
    }

    /// Makes the present channel a thing of the past, and leaves no process behind.
    pub(super) fn end_channel(&mut self) {
        self.signal(|process| process.kill());
        if let Some(process) = self.channel.process.take() {
            self.effects.drop_later(process);
        }
        self.channel.early_signal = None;
        self.channel.generation += 1;
        self.channel.is_output_closed = true;
        self.effects.wake(&mut self.channel.writer);
        for waker in self.awaiting_end.drain(..) {
            self.effects.wake(&mut Some(waker));
        }
    }

    fn signal(&mut self, signal: fn(&dyn Process)) {
        match self.channel.process.clone() {
            Some(process) => self.effects.run_later(move |_| _ = catch_panic(|| signal(&*process))),
            None => self.channel.early_signal = Some(signal),
        }
    }
}

impl Connector {
    fn open(self, client: &SharedClient, generation: u64) {
        let channel = Channel::new(client.clone(), generation);
        let opened = match self {
            Self::Launch(Some(launcher), command) => {
                catch_panic(|| launcher.launch(&command, channel.clone()))
                    .unwrap_or_else(|| Err(errors::spawn(&command, "the launcher panicked")))
                    .map(|process| keep_process(client, generation, process.into()))
            }
            Self::Launch(None, _) => Err(Error::new(
                ErrorKind::Spawn,
                "starting a server needs a launcher, which the drivers have with their feature `process`",
            )),
            Self::Dial(dialer) => client.runtime().spawn(Box::pin(run_dialed(dialer, channel.clone()))),
        };
        if let Err(error) = opened {
            channel.handle_disconnect(error);
        }
    }
}

fn keep_process(client: &SharedClient, generation: u64, process: Arc<dyn Process>) {
    client.update(|state| {
        if !state.is_connected(generation) {
            return state.effects.run_later(move |_| _ = catch_panic(|| process.kill()));
        }
        state.channel.process = Some(process);
        if let Some(signal) = state.channel.early_signal.take() {
            state.signal(signal);
        }
    });
}

async fn run_dialed(dialer: Dialer, channel: Channel) {
    let connection = catch_async_panic(async { dialer(channel.clone()).await });
    let cause = match channel.while_open(connection).await {
        Some(Some(Ok(()))) => errors::ended(),
        Some(Some(Err(error))) => error,
        Some(None) => errors::broken("its transport panicked"),
        None => return,
    };
    channel.handle_disconnect(cause);
}
