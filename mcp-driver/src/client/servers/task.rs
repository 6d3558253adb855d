//! The task that owns a set's members.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use mcp_proto::client::catalogue::Wait;

use super::mailbox::{Command, Mailbox, ReplySender};
use super::member::{Factory, Member, MemberTimer};
use super::source::{FileRead, FileSource, Plan, Plans};
use super::{Catalogue, List, ServersConfig};
use crate::client::timer::Alarm;
use crate::{ClientBuilder, Error, Instant, Runtime};

/// How long a refresh waits for the file. The resolver of its variables may be asking a person.
const FILE_TIMEOUT: Duration = Duration::from_secs(2);

struct Task {
    mailbox: Arc<Mailbox>,
    factory: Factory,
    eager_lists: Vec<List>,
    from_code: Plans,
    from_file: Plans,
    file: Option<File>,
    members: BTreeMap<String, Member>,
    /// The timers of clients that have left the set and not yet closed.
    retired: Vec<MemberTimer>,
    refreshes: Vec<Refresh>,
    catalogue: Catalogue,
    has_changed: bool,
    is_closing: bool,
    alarm: Alarm,
}

struct File {
    /// Missing while it is being read.
    source: Option<Box<FileSource>>,
    interval: Duration,
    read_at: Instant,
    reads_begun: u64,
    reads_ended: u64,
}

/// A command whose sender waits for a catalogue.
struct Refresh {
    server: Option<String>,
    lists: Vec<List>,
    stage: Stage,
    reply: ReplySender,
}

enum Stage {
    /// It waits until this many reads of the file have ended, or until that moment.
    File(u64, Option<Instant>),
    /// Each wait is for the member with that name.
    Lists(Vec<(String, Wait)>),
}

pub(super) fn start(
    builder: ClientBuilder,
    runtime: Arc<dyn Runtime>,
    config: ServersConfig,
) -> Result<Arc<Mailbox>, Error> {
    let mailbox = Arc::new(Mailbox::default());
    let file = FileSource::new(&config).map(|source| File {
        source: Some(source),
        interval: config.reload_interval,
        read_at: Instant::ZERO,
        reads_begun: 0,
        reads_ended: 0,
    });
    let plans = config.servers.into_iter().map(Plan::of_server);
    let mut task = Task {
        mailbox: mailbox.clone(),
        factory: Factory { builder, runtime: runtime.clone(), timing: config.timing },
        eager_lists: config.eager_lists,
        from_code: plans.map(|plan| (plan.name.clone(), plan)).collect(),
        from_file: Plans::new(),
        file,
        members: BTreeMap::new(),
        retired: Vec::new(),
        refreshes: Vec::new(),
        catalogue: Catalogue::default(),
        has_changed: true,
        is_closing: false,
        alarm: Alarm::default(),
    };
    if task.file.is_none() {
        task.apply_plans(runtime.now());
    }
    runtime.spawn(Box::pin(poll_fn(move |cx| task.poll(cx))))?;
    Ok(mailbox)
}

impl Task {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let now = self.factory.runtime.now();
        for command in self.mailbox.take_commands(cx) {
            self.handle(now, command);
        }
        self.read_file_if_due(now);
        self.begin_waits(now);
        for member in self.members.values_mut() {
            self.has_changed |= member.poll(now);
        }
        self.publish();
        self.end_waits(now);
        self.retired.retain_mut(|timer| {
            timer.poll(now);
            timer.next.is_some()
        });
        if self.is_closing && self.retired.is_empty() {
            return Poll::Ready(());
        }
        if let Some(at) = self.next(now)
            && self.alarm.poll(&*self.factory.runtime, at, cx).is_ready()
        {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn handle(&mut self, now: Instant, command: Command) {
        let reply = match command {
            _ if self.is_closing => return,
            Command::Close => return self.close(),
            Command::FileRead(reading) => return self.on_read(now, reading),
            Command::Report(name, list, error) => {
                if let Some(member) = self.members.get_mut(&name) {
                    member.update_tracker(now, |tracker| tracker.handle_call_error(now, list, &error));
                }
                return;
            }
            Command::Refresh(server, lists, reply) => {
                let reads = self.file.as_ref().map_or(0, |file| file.reads_begun + 1);
                // Without lists it is a reload, which has nothing else to go on with.
                let until = (!lists.is_empty()).then(|| now + FILE_TIMEOUT);
                return self.refreshes.push(Refresh {
                    server,
                    lists,
                    stage: Stage::File(reads, until),
                    reply,
                });
            }
            Command::Insert(plan, reply) => {
                self.from_code.insert(plan.name.clone(), plan);
                reply
            }
            Command::Remove(name, reply) => {
                self.from_code.remove(&name);
                reply
            }
            Command::Restart(name, reply) => {
                if let Some(member) = self.members.get(&name) {
                    self.replace_member(now, member.plan.clone());
                }
                reply
            }
        };
        self.apply_plans(now);
        self.refreshes.push(Refresh {
            server: None,
            lists: Vec::new(),
            stage: Stage::Lists(Vec::new()),
            reply,
        });
    }

    fn publish(&mut self) {
        if !mem::take(&mut self.has_changed) {
            return;
        }
        let members = || self.members.iter().map(|(name, member)| (name.clone(), member));
        self.catalogue.number += 1;
        self.catalogue.servers = Arc::new(members().map(|(name, it)| (name, it.listing.clone())).collect());
        self.mailbox
            .publish(self.catalogue.clone(), members().map(|(name, it)| (name, it.client())).collect());
    }

    /// When to poll again unless woken.
    fn next(&self, now: Instant) -> Option<Instant> {
        let members = self.members.values().filter_map(Member::next);
        let retired = self.retired.iter().filter_map(|timer| timer.next);
        let file = self.file.as_ref().filter(|file| file.source.is_some()).map(|file| file.read_at);
        let refreshes = self.refreshes.iter().filter_map(|refresh| match &refresh.stage {
            Stage::File(_, until) => *until,
            Stage::Lists(waits) => {
                waits.iter().filter_map(|wait| waits_until(&self.members, now, wait)).min()
            }
        });
        members.chain(retired).chain(file).chain(refreshes).min()
    }

    fn close(&mut self) {
        (self.is_closing, self.file) = (true, None);
        self.refreshes.clear();
        self.retired.extend(mem::take(&mut self.members).into_values().filter_map(Member::retire));
        self.retired.iter().for_each(MemberTimer::close);
    }
}

/// Entries.
impl Task {
    fn read_file_if_due(&mut self, now: Instant) {
        let Some(file) = &mut self.file else { return };
        let is_awaited =
            |refresh: &Refresh| matches!(refresh.stage, Stage::File(reads, _) if reads > file.reads_begun);
        let is_due = file.read_at <= now || self.refreshes.iter().any(is_awaited);
        let Some(source) = file.source.take_if(|_| is_due) else { return };
        file.reads_begun += 1;
        let mailbox = self.mailbox.clone();
        source.start_reading(&*self.factory.runtime, move |read| mailbox.send(Command::FileRead(read)));
    }

    fn on_read(&mut self, now: Instant, FileRead { source, outcome }: FileRead) {
        let Some(file) = &mut self.file else { return };
        (file.source, file.read_at, file.reads_ended) = (Some(source), now + file.interval, file.reads_begun);
        let error = outcome.as_ref().err().cloned();
        if error.as_ref().map(Error::to_string) != self.catalogue.file_error().map(Error::to_string) {
            (self.catalogue.file_error, self.has_changed) = (error, true);
        }
        if let Ok(Some(plans)) = outcome {
            self.from_file = plans;
            self.apply_plans(now);
        }
    }

    /// Replaces only the members whose plans have changed.
    fn apply_plans(&mut self, now: Instant) {
        let mut plans = self.from_file.clone();
        plans.extend(self.from_code.clone());
        let gone: Vec<String> =
            self.members.keys().filter(|name| !plans.contains_key(*name)).cloned().collect();
        for name in gone {
            self.retired.extend(self.members.remove(&name).and_then(Member::retire));
            self.has_changed = true;
        }
        for (name, plan) in plans {
            if self.members.get(&name).is_none_or(|member| !Arc::ptr_eq(&member.plan, &plan)) {
                self.replace_member(now, plan);
            }
        }
    }

    fn replace_member(&mut self, now: Instant, plan: Arc<Plan>) {
        let name = plan.name.clone();
        let mut member = self.factory.member(plan, &self.mailbox.clone().into());
        if let Some(old) = self.members.remove(&name) {
            member.take_over(now, &old);
            self.retired.extend(old.retire());
        }
        for &list in &self.eager_lists {
            member.update_tracker(now, |tracker| tracker.need(now, list));
        }
        // A wait counts the attempts of one tracker, so those for the old one begin again.
        for Refresh { lists, stage, .. } in &mut self.refreshes {
            if let Stage::Lists(waits) = stage
                && waits.extract_if(.., |(awaited, _)| *awaited == name).count() > 0
            {
                let again =
                    lists.iter().filter_map(|&list| member.update_tracker(now, |it| it.need(now, list))?);
                waits.extend(again.map(|wait| (name.clone(), wait)));
            }
        }
        self.members.insert(name, member);
        self.has_changed = true;
    }
}

/// Refreshes.
impl Task {
    /// Tells the trackers what is needed, for each refresh that no longer waits for the file.
    fn begin_waits(&mut self, now: Instant) {
        let reads_ended = self.file.as_ref().map_or(0, |file| file.reads_ended);
        for Refresh { server, lists, stage, .. } in &mut self.refreshes {
            let Stage::File(reads, until) = *stage else { continue };
            if reads_ended < reads && until.is_none_or(|until| now < until) {
                continue;
            }
            let mut waits = Vec::new();
            for (name, member) in &mut self.members {
                for &list in lists.iter().filter(|_| server.as_ref().is_none_or(|server| server == name)) {
                    let wait = member.update_tracker(now, |tracker| tracker.need(now, list)).flatten();
                    waits.extend(wait.map(|wait| (name.clone(), wait)));
                }
            }
            *stage = Stage::Lists(waits);
        }
    }

    fn end_waits(&mut self, now: Instant) {
        let is_over = |refresh: &mut Refresh| {
            let Stage::Lists(waits) = &mut refresh.stage else { return false };
            waits.retain(|wait| waits_until(&self.members, now, wait).is_some());
            waits.is_empty()
        };
        for refresh in self.refreshes.extract_if(.., is_over) {
            refresh.reply.send(&self.catalogue);
        }
    }
}

fn waits_until(
    members: &BTreeMap<String, Member>,
    now: Instant,
    (name, wait): &(String, Wait),
) -> Option<Instant> {
    members.get(name)?.tracker()?.waits_until(now, *wait)
}

/// The task has ended, or its runtime has dropped it. Dropping the members' timers closes their clients.
impl Drop for Task {
    fn drop(&mut self) {
        self.mailbox.end();
    }
}
