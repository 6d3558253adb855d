//! The tools. Each does what the ledger says of its call, and notes there that it ran.

use std::time::Duration;

use mcp_proto::Object;
use mcp_proto::model::{Progress, SamplingRequest};
use mcp_proto::server::{Context, Failure};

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
