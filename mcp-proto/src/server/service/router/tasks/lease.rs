//! Tasks on replicas. Each run of a handler has a lease, which is stored with the task and renewed while it runs.
//!
//! Nobody looks for lost tasks. Whoever is asked about one whose lease has run out asks its replica, which may only
//! have been cut off from the store. If that is silent too, the task fails, or runs again in that caller's name. Each
//! step is a write that compares versions, so of two replicas only one succeeds.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use core::future::poll_fn;
use core::pin::pin;
use core::task::Poll;
use core::time::Duration;

use super::run::{apply_response, internal};
use crate::Object;
use crate::model::names::method;
use crate::server::service::replica::{Replica, is_outage, kind, message};
use crate::server::service::tasks::{Running, Stop, TaskPermit, TaskRun, timestamp};
use crate::server::{Context, Failure, StoredTask, Tasks};

/// How often a run looks whether it has a new status message to store, or its lease is due.
const INTERVAL: Duration = Duration::from_millis(500);

/// Bounds how many replicas a task can crash.
const MAX_RESTARTS: u64 = 2;

impl StoredTask {
    fn may_run_again(&self, cx: &Context) -> bool {
        let name: String = self.call.read("name").unwrap_or_default();
        let tool = cx.run.service.0.router.added_tool(&name);
        let is_idempotent =
            tool.is_some_and(|tool| tool.annotations().is_some_and(|it| it.idempotent == Some(true)));
        is_idempotent && self.restarts() < MAX_RESTARTS
    }
}

impl TaskPermit {
    /// Gives the task's lease to this run.
    pub(super) fn take_lease(&self, cx: &Context, tasks: &Tasks, stored: &mut StoredTask) {
        if let Some(replica) = cx.run.service.replica() {
            stored.set_lease(&replica.tag(self.key), cx.unix_time().saturating_add(tasks.leases.duration));
        }
    }
}

impl TaskRun {
    /// Renews the lease and stores the status message, until the run ends.
    pub(super) fn keep_lease(&self, cx: &Context) {
        let Some(replica) = cx.run.service.replica() else { return };
        let (cx, running, run) = (cx.clone(), Arc::clone(&self.permit.running), replica.tag(self.permit.key));
        running.latest.with(|latest| *latest = Some(self.stored.clone()));
        replica.spawn(|replica| async move {
            while running.is_wanted_after(replica.sleep_until(replica.now() + INTERVAL)).await {
                let _tried_again_next_time = renew(&cx, &running, &run).await;
            }
        });
    }

    /// Makes the change if the task is still this run's. It waits out an outage, as the outcome is nowhere else.
    pub(super) async fn change_if_leased(
        &self,
        replica: &Replica,
        cx: &Context,
        edit: impl Fn(&mut StoredTask) -> Result<bool, Failure>,
    ) -> Result<Option<StoredTask>, Failure> {
        let (running, run) = (&self.permit.running, replica.tag(self.permit.key));
        if matches!(running.stop_reason(), Some(Stop::Shutdown)) && self.stored.may_run_again(cx) {
            return Ok(None);
        }
        loop {
            let latest = running.latest.with(|latest| latest.clone()).unwrap_or_else(|| self.stored.clone());
            match cx
                .tasks()?
                .change(&cx.run.service, latest, |stored| Ok(stored.is_leased_to(&run) && edit(stored)?))
                .await
            {
                Err(failure) if is_outage(&failure) => {}
                saved => return saved,
            }
            if !running.is_wanted_after(replica.sleep(Duration::ZERO)).await {
                return Ok(None);
            }
        }
    }
}

impl Running {
    /// Whether the run is still wanted after `wait`. It ends early if not.
    async fn is_wanted_after(&self, wait: impl Future<Output = ()>) -> bool {
        let mut wait = pin!(wait);
        poll_fn(|task| match self.is_wanted(Some(task.waker())) {
            true => wait.as_mut().poll(task).map(|()| true),
            false => Poll::Ready(false),
        })
        .await
    }
}

/// Stops the run if its task has been cancelled, given to another, or lost.
async fn renew(cx: &Context, running: &Running, run: &str) -> Result<(), Failure> {
    let (tasks, now, message) = (cx.tasks()?, cx.unix_time(), running.message());
    let Some(mut stored) = running.latest.with(|latest| latest.clone()) else { return Ok(()) };
    let left = stored.lease().map(|lease| lease.until.saturating_sub(now)).unwrap_or_default();
    if message != stored.task.status_message {
        (stored.task.status_message, stored.task.last_updated_at) = (message, timestamp(now));
    } else if left > tasks.leases.duration / 3 * 2 {
        return Ok(());
    }
    stored.version = stored.version.saturating_add(1);
    stored.set_lease(run, now.saturating_add(tasks.leases.duration));
    let latest =
        if tasks.store.swap(&stored).await? { Some(stored) } else { tasks.store.get(&running.id).await? };
    match latest.filter(|latest| latest.is_leased_to(run)) {
        Some(latest) => running.latest.with(|known| *known = Some(latest)),
        None => running.stop(Stop::Unwanted),
    }
    Ok(())
}

/// Ends or restarts the task if its replica is gone. Gives `None` if it has changed in another way meanwhile.
pub(super) async fn recover(cx: &Context, stored: StoredTask) -> Result<Option<StoredTask>, Failure> {
    let lapsed = stored.lease().filter(|lease| lease.until <= cx.unix_time());
    let (Some(replica), Some(lapsed)) = (cx.run.service.replica(), lapsed) else { return Ok(Some(stored)) };
    let reply =
        replica.ask(&lapsed.run, message(kind::IS_RUNNING).with("run", &*lapsed.run), Duration::ZERO).await?;
    let says = |name| reply.as_ref().is_some_and(|reply| reply.read(name) == Some(true));
    if says("isRunning") {
        return Ok(Some(stored));
    }
    let tasks = cx.tasks()?;
    let may_run = says("neverBegan") || stored.may_run_again(cx);
    if may_run {
        // A listener asks in the same way, but no run can follow its response.
        if cx.run.request.method() != method::GET_TASK {
            return Ok(Some(stored));
        }
        // Once the store has the new lease, nobody but this request will run the task.
        cx.run.task.commit();
    }
    let permit = may_run.then(|| TaskPermit::acquire(&cx.run.service, tasks, &stored)).transpose()?;
    let recover = |stored: &mut StoredTask| {
        if stored.lease().as_ref() != Some(&lapsed) {
            return Ok(false);
        }
        let Some(permit) = &permit else {
            let runs = stored.restarts().saturating_add(1);
            let why =
                format!("the replica that ran the task has stopped, so it may be partly done (runs: {runs})");
            return Ok(apply_response(stored, Err(internal(why)), 0));
        };
        stored.extra.insert("restarts", stored.restarts().saturating_add((!says("neverBegan")).into()));
        stored.task.status_message = None;
        permit.take_lease(cx, tasks, stored);
        Ok(true)
    };
    let changed = tasks.change(&cx.run.service, stored, recover).await?;
    if let Some((stored, permit)) = changed.clone().zip(permit) {
        permit.run_after_response(&cx.run.task, stored);
    }
    Ok(changed)
}

/// Tells the replica that runs a task that it has been cancelled. If that is lost, the next renewal finds out.
pub(super) fn stop_run(cx: &Context, cancelled: &StoredTask) {
    let run = cancelled.extra.read::<Object>("lease").and_then(|lease| lease.read::<String>("run"));
    if let Some((replica, run)) =
        cx.run.service.replica().zip(run).filter(|(replica, run)| !replica.owns(run))
    {
        replica.publish_soon(&run, message(kind::STOP_RUN).with("run", &*run));
    }
}
