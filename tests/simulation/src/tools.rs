//! The tools. Each does what the ledger says of its call, and notes there that it ran.

use std::future::poll_fn;
use std::mem;
use std::task::Poll;
use std::time::Duration;

use mcp_proto::Object;
use mcp_proto::model::{Progress, SamplingRequest};
use mcp_proto::server::{AnyReply, Context, Failure, LiveRouter, Next, RateLimit, Router, Timeout};

use crate::ledger::Ledger;
use crate::plan::{AsTask, Call};

/// A plain handler. It takes no time, as nothing can wait on the virtual clock without yielding.
pub fn plain(arguments: Object, cx: Context) -> Result<String, Failure> {
    cx.state::<Ledger>()?.book().check_thread("a plain handler", true);
    Ok(begin(&arguments, &cx)?.0.to_string())
}

pub async fn work(arguments: Object, cx: Context) -> Result<String, Failure> {
    let ledger: &Ledger = cx.state()?;
    ledger.book().check_thread("an async handler", false);
    let (mark, call) = begin(&arguments, &cx)?;
    if call.work > 0 {
        for half in 0..2 {
            ledger.sleep(Duration::from_millis(call.work) / 2).await;
            cx.progress(Progress::new(half.into()).with_total(mark as f64));
            if call.releases && half == 0 {
                cx.release_connection();
            }
        }
    }
    Ok(mark.to_string())
}

/// The same tools in a live router, behind middleware that waits before and after each and changes nothing.
pub fn behind_layers(tools: Router) -> Router {
    let live = LiveRouter::new();
    live.insert("tools", tools.with_middleware(pause_around)).unwrap();
    Router::from(live)
        .with_middleware(RateLimit::new(10_000, Duration::from_secs(1)))
        .with_middleware(Timeout::new(Duration::from_secs(3600)))
}

async fn pause_around(cx: Context, next: Next) -> Result<AnyReply, Failure> {
    let pause = || {
        let mut has_paused = false;
        poll_fn(move |task| {
            if mem::replace(&mut has_paused, true) {
                return Poll::Ready(());
            }
            task.waker().wake_by_ref();
            Poll::Pending
        })
    };
    pause().await;
    let outcome = next.run(cx).await;
    pause().await;
    outcome
}

/// Gets the call's input and becomes a task, in the order that the plan says. Gives the call and its mark.
fn begin(arguments: &Object, cx: &Context) -> Result<(usize, Call), Failure> {
    let ledger: &Ledger = cx.state()?;
    let mark: usize = arguments.get("mark").ok_or("no mark")?.decode()?;
    let (who, call) = {
        let entry = &ledger.book().entries[mark];
        (entry.who, entry.call.ok_or("no tool call")?)
    };
    if cx.principal().is_some_and(|principal| principal.id() != who.to_string()) {
        ledger.book().complaint = Some(format!("call {mark} ran as another caller"));
    }
    if call.as_task == AsTask::BeforeInput {
        cx.prefer_task()?;
    }
    for (round, key) in ["first", "second"].into_iter().enumerate().take(call.rounds) {
        let answer = cx.sample(key, SamplingRequest::new([], mark as u64));
        let answer = answer.inspect_err(|_| ledger.book().entries[mark].runs[round] += 1)?;
        if answer.model() != mark.to_string() {
            ledger.book().complaint = Some(format!("call {mark} got the answer for call {}", answer.model()));
        }
    }
    if call.as_task == AsTask::AfterInput {
        cx.prefer_task()?;
    }
    let entry = &mut ledger.book().entries[mark];
    entry.runs[call.rounds] += 1;
    entry.ran_as_task |= cx.task_id().is_some();
    Ok((mark, call))
}
