//! Decides when a server's process is started, asked to stop and killed.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::time::Duration;

use crate::client::engine::{Engine, TransportKind};
use crate::{Error, Instant};

const RESTART_WINDOW: Duration = Duration::from_secs(60);
/// How long a killed process may take to be reported gone.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// What a driver must do to the server's process. There is one process at a time.
///
/// When it has ended, or could not be started, call
/// [`Client::handle_disconnect`](crate::client::Client::handle_disconnect).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a driver must not ignore an action")]
pub enum ProcessAction {
    /// Start the process.
    Start,
    /// Close its stdin.
    CloseInput,
    /// Ask its process group to end, as SIGTERM does.
    Terminate,
    /// End its process group, as SIGKILL does.
    Kill,
}

#[derive(Default)]
pub(super) struct Process {
    state: State,
    actions: VecDeque<ProcessAction>,
    /// What is to be done and when, latest first. `None` gives up on hearing of the exit.
    schedule: Vec<(Instant, Option<ProcessAction>)>,
    recent_starts: VecDeque<Instant>,
    /// Whether the schedule is that of closing the client.
    is_closing: bool,
    last_exit: Option<Error>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Gone,
    Running,
    /// Its exit is expected, and fails no call.
    Stopping,
}

impl Process {
    pub(super) fn is_running(&self) -> bool {
        self.state == State::Running
    }

    pub(super) fn is_gone(&self) -> bool {
        self.state == State::Gone
    }

    /// Past the limit, gives the reason why the last process ended.
    pub(super) fn start(&mut self, engine: &mut Engine) -> Result<(), Option<Error>> {
        self.recent_starts.retain(|&start| engine.now - start < RESTART_WINDOW);
        if self.recent_starts.len() > engine.config.limits.restarts {
            return Err(self.last_exit.clone());
        }
        // A dial is cheap, and a server that is back should be reached at once.
        if engine.transport == TransportKind::Process {
            self.recent_starts.push_back(engine.now);
        }
        engine.stderr_tail = Default::default();
        self.state = State::Running;
        self.actions.push_back(ProcessAction::Start);
        Ok(())
    }

    pub(super) fn handle_exit(&mut self, engine: &mut Engine, cause: Error) {
        self.schedule.clear();
        self.actions.clear();
        if core::mem::take(&mut self.state) != State::Running {
            return;
        }
        let error = engine.stderr_tail.explain(cause);
        self.last_exit = Some(error.clone());
        engine.lose_connection(error);
    }

    pub(super) fn kill(&mut self, now: Instant) {
        if self.is_running() {
            self.state = State::Stopping;
            self.actions.push_back(ProcessAction::Kill);
            self.schedule = Vec::from([(now + KILL_TIMEOUT, None)]);
        }
    }

    /// Leaves the process time to exit by itself, then to obey a signal, and then to be reaped
    /// (2026-07-28 basic/transports/stdio, "Shutdown").
    pub(super) fn stop_by(&mut self, now: Instant, deadline: Instant) {
        if self.is_gone() {
            return;
        }
        let step = ((deadline - now) / 5).min(Duration::from_secs(1));
        let (terminate, kill) = (Some(ProcessAction::Terminate), Some(ProcessAction::Kill));
        let schedule = [(deadline, None), (now + step * 4, kill), (now + step * 2, terminate)];
        if !core::mem::replace(&mut self.is_closing, true) {
            self.schedule = schedule.into();
        }
        // Steps that were taken have left the end of the list, and are not taken again.
        for ((planned, _), (at, _)) in self.schedule.iter_mut().zip(schedule) {
            *planned = at.min(*planned);
        }
    }

    pub(super) fn close_input(&mut self) {
        if self.is_running() {
            self.state = State::Stopping;
            self.actions.push_back(ProcessAction::CloseInput);
        }
    }

    pub(super) fn poll_action(&mut self) -> Option<ProcessAction> {
        self.actions.pop_front()
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.schedule.last().map(|&(at, _)| at)
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        while let Some((_, action)) = self.schedule.pop_if(|(at, _)| *at <= now) {
            self.close_input();
            match action {
                Some(action) => self.actions.push_back(action),
                None => self.state = State::Gone,
            }
        }
    }
}
