//! The state of a client's present channel, and of the process at its other end.

use std::task::Waker;

use mcp_proto::client::ProcessAction;

use super::State;
use crate::shared::transport::{ProcessHandle, Signal};
use crate::sync::catch_panic;
use crate::{Error, errors};

#[derive(Default)]
pub(crate) struct ChannelState {
    /// Grows when a channel opens or ends, so that input from an earlier one is ignored.
    pub(crate) generation: u64,
    pub(crate) is_output_closed: bool,
    pub(crate) writer: Option<Waker>,
    process: Option<ProcessHandle>,
    /// The last signal for a process that was still being launched.
    early_signal: Option<Signal>,
}

impl State {
    pub(crate) fn is_connected(&self, generation: u64) -> bool {
        self.channel.generation == generation && !self.is_closed()
    }

    pub(crate) fn disconnect(&mut self, cause: Error) {
        self.end_channel();
        self.machine.handle_disconnect(self.now, cause);
    }

    /// Takes the process that was launched for a channel. It is killed if that channel has ended meanwhile.
    pub(crate) fn attach_process(&mut self, generation: u64, process: ProcessHandle) {
        if !self.is_connected(generation) {
            return self.effects.run_later(move |_| _ = catch_panic(|| process(Signal::Kill)));
        }
        self.channel.process = Some(process);
        if let Some(signal) = self.channel.early_signal.take() {
            self.signal(signal);
        }
    }

    pub(super) fn on_process(&mut self, action: ProcessAction) {
        let Some(connector) = self.plug_ins.as_ref().and_then(|plug_ins| plug_ins.connector.clone()) else {
            return;
        };
        match action {
            ProcessAction::Start => {
                self.end_channel();
                self.channel.is_output_closed = false;
                let generation = self.channel.generation;
                self.effects.run_later(move |client| connector.open(client, generation));
            }
            ProcessAction::CloseInput => self.channel.is_output_closed = true,
            ProcessAction::Terminate | ProcessAction::Kill if !connector.starts_process() => {
                self.disconnect(errors::broken("the client hung up"));
            }
            ProcessAction::Terminate => self.signal(Signal::Terminate),
            ProcessAction::Kill => self.signal(Signal::Kill),
        }
    }

    /// Kills the present channel's process, and makes its `Channel` handles do nothing from now on.
    pub(super) fn end_channel(&mut self) {
        self.signal(Signal::Kill);
        if let Some(process) = self.channel.process.take() {
            self.effects.drop_later(process);
        }
        self.channel.early_signal = None;
        self.channel.generation += 1;
        self.channel.is_output_closed = true;
        self.effects.wake(&mut self.channel.writer);
        for waker in self.end_wakers.drain(..) {
            self.effects.wake(&mut Some(waker));
        }
    }

    fn signal(&mut self, signal: Signal) {
        match self.channel.process.clone() {
            Some(process) => self.effects.run_later(move |_| _ = catch_panic(|| process(signal))),
            None => self.channel.early_signal = Some(signal),
        }
    }
}
