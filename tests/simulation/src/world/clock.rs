//! The passing of time, and all that drivers and applications do meanwhile.

use std::time::Duration;

use mcp_proto::Instant;
use mcp_proto::client::auth::{AuthAction, AuthAnswer};
use mcp_proto::client::{Event, HttpAction, ProcessAction};
use mcp_proto::model::{InputRequest, Notification, SamplingResult};

use super::{User, World};
use crate::duct::Duct;
use crate::plan::Fault;
use crate::wire::Wire;

impl World<'_> {
    pub(super) fn wait(&mut self, time: Duration) {
        let until = self.now + time;
        for _ in 0..10_000 {
            self.settle();
            if self.now == until {
                return;
            }
            let wake = self.next_wake();
            assert!(wake.is_none_or(|wake| wake > self.now), "a timer spins");
            self.advance(wake.map_or(until, |wake| wake.min(until)));
        }
        panic!("timers never rest");
    }

    fn next_wake(&self) -> Option<Instant> {
        let users = self.users.iter().flat_map(|user| {
            let thought = user.thoughts.iter().map(|&(at, ..)| at).min();
            [user.client.poll_timeout(), user.duct.as_ref().and_then(Duct::wake), thought]
        });
        let alarm = self.ledger.book().alarms.iter().map(|&(at, _)| at).min();
        // The timer's ticks matter only to a server that has calls, or reports on tasks.
        let is_busy = !self.host.jobs.is_empty() || self.host.services.iter().any(|it| !it.is_idle());
        let tick = is_busy.then(|| self.now + Duration::from_secs(1));
        users.chain(self.wires.iter().map(Wire::wake)).chain([alarm, tick]).flatten().min()
    }

    fn advance(&mut self, now: Instant) {
        self.now = now;
        let mut book = self.ledger.book();
        book.now = now;
        book.alarms.extract_if(.., |(at, _)| *at <= now).for_each(|(_, waker)| waker.wake());
        drop(book);
        self.host.keep_house(now);
        for who in 0..2 {
            if self.users[who].client.poll_timeout().is_some_and(|at| at <= now) {
                self.users[who].client.handle_timeout(now);
                self.hear(who);
            }
        }
    }

    /// Does all that can be done without time passing.
    fn settle(&mut self) {
        let now = self.now;
        for _ in 0..1000 {
            let mut has_moved = self.host.run_jobs();
            for index in 0..self.wires.len() {
                let (wire, gate) = (&mut self.wires[index], self.authority.as_mut());
                has_moved |= wire.serve(now, &mut self.host, gate, &mut self.dice);
                let who = wire.who;
                while self.wires[index].deliver(now, &mut self.users[who].client) {
                    has_moved = true;
                    self.hear(who);
                }
            }
            self.wires.retain(|wire| !wire.is_over());
            for who in 0..2 {
                let User { client, duct, thoughts, .. } = &mut self.users[who];
                let mut has_news = false;
                if let Some(duct) = duct {
                    has_moved |= duct.serve(now, &mut self.host, &mut self.dice);
                    has_news = duct.deliver(now, client);
                }
                duct.take_if(|duct| duct.is_over());
                for (_, input, mark) in thoughts.extract_if(.., |(at, ..)| *at <= now) {
                    client.answer(now, input, Ok(SamplingResult::new(mark.to_string(), ["text"]).into()));
                    has_news = true;
                }
                if has_news {
                    has_moved = true;
                    self.hear(who);
                }
            }
            if !has_moved {
                return;
            }
        }
        panic!("the peers never rest");
    }

    /// Does a client's duties and reads its events, as a driver and an application would.
    pub(super) fn hear(&mut self, who: usize) {
        let (now, User { client, duct, store, thoughts, changes_heard, .. }) =
            (self.now, &mut self.users[who]);
        let mut next_fault = || self.faults.next().copied().unwrap_or(Fault::None);
        loop {
            if let Some(action) = client.poll_http() {
                match action {
                    HttpAction::Start(id, mut request) => {
                        request.add_proof_signature(b"unchecked");
                        self.wires.push(Wire::new(now, who, id, request, next_fault()))
                    }
                    HttpAction::Abort(id) => self
                        .wires
                        .iter_mut()
                        .filter(|wire| (wire.who, wire.id) == (who, id))
                        .for_each(Wire::abort),
                }
            } else if let Some(action) = client.poll_auth() {
                match action {
                    AuthAction::Read(step) | AuthAction::Lock(step) => {
                        client.handle_auth(
                            now,
                            step,
                            Ok(AuthAnswer::stored(store.clone(), now - Instant::ZERO, [0; 32])),
                        );
                    }
                    AuthAction::Save(step, credentials) => {
                        *store = credentials;
                        client.handle_auth(now, step, Ok(AuthAnswer::saved()));
                    }
                    AuthAction::Identify(step, _) => {
                        client.handle_auth(now, step, Ok(AuthAnswer::identified("a.b.c")))
                    }
                    _ => {}
                }
            } else if let Some(action) = client.poll_process() {
                match action {
                    ProcessAction::Start => *duct = Some(Duct::new(now, &self.host)),
                    ProcessAction::CloseInput => duct.iter_mut().for_each(|duct| duct.close_input(now)),
                    ProcessAction::Terminate | ProcessAction::Kill => {
                        duct.iter_mut().for_each(|duct| duct.cut(now))
                    }
                }
            } else if let Some(bytes) = client.poll_transmit() {
                duct.iter_mut().for_each(|duct| duct.write(now, bytes.clone(), next_fault(), &mut self.dice));
            } else {
                break;
            }
        }
        while let Some(event) = client.poll_event() {
            let mut book = self.ledger.book();
            match event {
                Event::Finished(id, result) => book.finish(who, id, result),
                Event::Progress(id, progress) => {
                    assert_eq!(
                        progress.total(),
                        Some(book.mark_of(who, id) as f64),
                        "a call got another's progress"
                    );
                }
                Event::InputRequested(input, InputRequest::Sampling(question)) => {
                    let mark = question.max_tokens().unwrap() as usize;
                    assert_eq!(book.entries[mark].who, who, "a client got another's question");
                    let thinking = book.entries[mark].call.map_or(0, |call| call.thinking);
                    thoughts.push((now + Duration::from_millis(thinking), input, mark));
                }
                Event::Notification(Notification::ToolsChanged(_)) => *changes_heard += 1,
                _ => {}
            }
        }
    }
}
