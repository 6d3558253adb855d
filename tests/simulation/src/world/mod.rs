//! Two clients, a server and the network between them: the steps of a plan, and the checks after them.

mod clock;

use std::task::Poll;
use std::time::Duration;

use mcp_proto::client::auth::Credentials;
use mcp_proto::client::{Client, Command, Config, Endpoint, InputId, Request, Transport};
use mcp_proto::codec::http1::RequestHead;
use mcp_proto::model::{Capabilities, Feature, Notification, Subscription};
use mcp_proto::server::service::{HttpStep, Peer};
use mcp_proto::server::{Principal, Replies};
use mcp_proto::{Instant, Object};

use crate::authority::{self, Authority, ORIGIN};
use crate::duct::Duct;
use crate::host::{Bell, Host};
use crate::ledger::{Ledger, Tally};
use crate::plan::{AsTask, Call, Carrier, Dice, Fault, Plan, Setup, Step};
use crate::wire::Wire;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than any deadline or backoff, and than the minute in which restarts are counted.
const CALM: Duration = Duration::from_secs(61);

/// Plays a plan, and panics if a promise is broken.
pub fn play(plan: &Plan) -> Tally {
    let mut world = World::new(plan);
    for (pause, step) in &plan.steps {
        world.wait(Duration::from_millis(*pause));
        world.take(step);
    }
    world.wait(CALM);
    let has_finished = world.ledger.book().entries.iter().all(|entry| entry.outcome.is_some());
    assert!(has_finished, "a call outlived its deadline");

    world.stop_faults();
    world.wait(CALM);
    (0..2).for_each(|who| world.check_service(who));
    world.check_nothing_is_left();
    world.ledger.book().audit(plan.setup.version.is_none())
}

struct World<'a> {
    setup: &'a Setup,
    faults: std::slice::Iter<'a, Fault>,
    dice: Dice,
    now: Instant,
    ledger: Ledger,
    host: Host,
    authority: Option<Authority>,
    users: [User; 2],
    wires: Vec<Wire>,
}

/// A client and its application.
struct User {
    client: Client,
    duct: Option<Duct>,
    store: Credentials,
    /// Answers in the making: when each is ready, and the mark that it is about.
    thoughts: Vec<(Instant, InputId, usize)>,
    subscriptions: Vec<usize>,
    changes_heard: usize,
    /// Whether the server crashed while a subscription was in force.
    has_missed_changes: bool,
    has_left: bool,
}

impl User {
    fn new(who: usize, setup: &Setup, host: &Host) -> Self {
        let config = Config::new().with_timeout(TIMEOUT).with_connect_timeout(TIMEOUT);
        let config = config.with_task_notifications(setup.hears_of_tasks);
        let config = config.with_capabilities(Capabilities::default().with_sampling(Object::new()));
        let config = setup.version.iter().cloned().fold(config, Config::with_protocol_version);
        let client = match setup.carrier {
            Carrier::Stream => Client::over_stream(config),
            Carrier::Process => Client::over_process(config, &Command::new("server")),
            carrier => {
                let mut endpoint = Endpoint::new(&format!("{ORIGIN}/mcp"));
                if carrier == Carrier::LegacySse {
                    endpoint = endpoint.with_transport(Transport::Sse);
                }
                if setup.has_oauth {
                    endpoint = endpoint.with_oauth(authority::oauth(who));
                }
                Client::over_http(config, &endpoint).unwrap()
            }
        };
        let duct = (setup.carrier == Carrier::Stream).then(|| Duct::new(Instant::ZERO, host));
        let (store, thoughts, subscriptions) = (Credentials::new(), Vec::new(), Vec::new());
        Self {
            client,
            duct,
            store,
            thoughts,
            subscriptions,
            changes_heard: 0,
            has_missed_changes: false,
            has_left: false,
        }
    }
}

impl<'a> World<'a> {
    fn new(Plan { setup, faults, store_faults, seed, .. }: &'a Plan) -> Self {
        let ledger = Ledger::default();
        ledger.book().store_faults.extend(store_faults);
        let host = Host::new(setup, &ledger);
        Self {
            setup,
            faults: faults.iter(),
            dice: Dice(*seed),
            now: Instant::ZERO,
            authority: setup.has_oauth.then(Authority::default),
            users: [0, 1].map(|who| User::new(who, setup, &host)),
            wires: Vec::new(),
            ledger,
            host,
        }
    }

    fn take(&mut self, step: &Step) {
        match *step {
            Step::Call(who, call) => _ = self.call_tool(who, call),
            Step::List(who) => _ = self.call(who, Request::list_tools(), None, TIMEOUT),
            Step::Subscribe(who) => {
                let mark = self.call(who, Request::subscribe(Subscription::lists()), None, TIMEOUT);
                self.users[who].subscriptions.extend(mark);
            }
            Step::Cancel(who) => {
                let book = self.ledger.book();
                let open = book.entries.iter().find(|entry| entry.who == who && entry.outcome.is_none());
                open.into_iter().for_each(|entry| self.users[who].client.cancel(self.now, entry.id));
            }
            Step::Close(who) => {
                self.users[who].client.close(self.now, None);
                self.users[who].has_left = true;
            }
            Step::ExpireSession(who) => {
                let session = self.host.sessions.iter().rfind(|(owner, _)| *owner == who);
                if let Some((_, id)) = session {
                    self.delete_session(who, id);
                }
            }
            Step::ExpireTokens => self.authority.iter_mut().for_each(Authority::expire_tokens),
            Step::CutConnections => self.cut_connections(),
            Step::Restart { is_graceful, is_older } => {
                if is_graceful {
                    self.host.service().drain();
                } else {
                    self.cut_connections();
                    self.host.jobs.clear();
                    self.host.services.clear();
                    for who in 0..2 {
                        (self.users[who].has_missed_changes, self.users[who].changes_heard) =
                            (self.is_subscribed(who), 0);
                    }
                }
                self.host.is_older = is_older && self.setup.version.is_none();
                self.host.start(self.setup);
            }
        }
        self.hear(0);
        self.hear(1);
    }

    fn call_tool(&mut self, who: usize, call: Call) -> Option<usize> {
        let (mark, timeout) = (self.ledger.book().entries.len() as u64, Duration::from_millis(call.timeout));
        let mut request = Request::call_tool(
            if call.is_plain { "plain" } else { "work" },
            Object::new().with("mark", mark),
        )
        .with_progress()
        .with_timeout(timeout);
        if call.is_idempotent {
            request = request.idempotent();
        }
        match call.extends {
            true => self.call(who, request.with_max_timeout(timeout * 2), Some(call), timeout * 2),
            false => self.call(who, request, Some(call), timeout),
        }
    }

    /// Gives the call's mark, unless the client has ended.
    fn call<T>(
        &mut self,
        who: usize,
        request: Request<T>,
        call: Option<Call>,
        time: Duration,
    ) -> Option<usize> {
        let id = self.users[who].client.call(self.now, request).ok()?;
        let mut book = self.ledger.book();
        book.open(who, id, call, time);
        Some(book.entries.len() - 1)
    }

    fn is_subscribed(&self, who: usize) -> bool {
        let has_succeeded = |&mark: &usize| matches!(self.ledger.book().entries[mark].outcome, Some(Ok(())));
        self.users[who].subscriptions.iter().any(has_succeeded)
    }

    fn cut_connections(&mut self) {
        self.wires.iter_mut().for_each(|wire| wire.cut(self.now));
        self.users.iter_mut().flat_map(|user| &mut user.duct).for_each(|duct| duct.cut(self.now));
    }

    /// Gives the response's status.
    fn delete_session(&self, who: usize, id: &str) -> u16 {
        let head = RequestHead::new(
            "DELETE",
            "/mcp",
            [("host", &b"localhost"[..]), ("mcp-session-id", id.as_bytes())],
        );
        let peer = Peer::local().with_principal(Principal::new(who.to_string()));
        let mut exchange = self.host.service().http(self.now, head, peer);
        let Poll::Ready(HttpStep::Respond(response)) = exchange.poll(self.now, &mut Bell::rung().task())
        else {
            panic!("a DELETE was not answered at once");
        };
        response.into_parts().0.status()
    }

    fn stop_faults(&mut self) {
        self.faults = [].iter();
        self.ledger.book().store_faults.clear();
        self.wires.iter_mut().for_each(|wire| wire.stop_faults(self.now));
        self.users.iter_mut().flat_map(|user| &mut user.duct).for_each(Duct::stop_faults);
    }

    /// The very next call succeeds, with input where that can be asked for, and a subscription is live.
    fn check_service(&mut self, who: usize) {
        let (user, setup) = (&self.users[who], self.setup);
        let is_unused = self.ledger.book().entries.iter().all(|entry| entry.who != who);
        if user.has_left || is_unused || (setup.carrier == Carrier::Stream && user.duct.is_none()) {
            return;
        }
        let is_tidy = user.client.is_idle() || !user.subscriptions.is_empty();
        assert!(is_tidy, "the client keeps something of calls that have ended");
        let can_ask = match setup.carrier {
            Carrier::Http => setup.replies != Replies::Json,
            carrier => carrier != Carrier::HttpWithoutSessions,
        };
        let rounds = can_ask.into();
        let call = Call {
            timeout: 5000,
            extends: false,
            is_idempotent: false,
            rounds,
            thinking: 0,
            work: 0,
            releases: false,
            is_plain: false,
            as_task: AsTask::Never,
        };
        let mark = self.call_tool(who, call).expect("the client takes no more calls");
        self.hear(who);
        self.wait(Duration::from_secs(5));
        let outcome = self.ledger.book().entries[mark].outcome.clone();
        assert!(matches!(outcome, Some(Ok(()))), "service did not return: {outcome:?}");

        // A session whose GET stream was refused once does without it.
        let is_subscribed = self.is_subscribed(who);
        let user = &mut self.users[who];
        let is_stateless = user.client.server().unwrap().protocol_version().has(Feature::Stateless);
        let may_do_without =
            !is_stateless && matches!(setup.carrier, Carrier::Http | Carrier::HttpWithoutSessions);
        if !may_do_without && is_subscribed {
            assert!(user.changes_heard > 0 || !user.has_missed_changes, "a subscriber missed the restart");
            user.changes_heard = 0;
            self.host.notifier.notify(Notification::tools_changed());
            self.wait(Duration::from_secs(8));
            assert!(self.users[who].changes_heard > 0, "the subscription did not return");
        }
    }

    fn check_nothing_is_left(&mut self) {
        (0..2).for_each(|who| self.take(&Step::Close(who)));
        self.wait(Duration::from_secs(5));
        for User { client, .. } in &self.users {
            assert!(client.is_closed() && client.poll_timeout().is_none(), "closing did not end in time");
        }
        assert!(self.wires.is_empty(), "an exchange was left open");
        self.users.iter_mut().for_each(|user| user.duct = None);
        self.wait(Duration::ZERO);
        assert!(
            self.host.jobs.is_empty() && self.host.services.iter().all(|it| it.is_idle()),
            "a call was left running"
        );

        self.host.keep_house(self.now + Duration::from_secs(1800));
        assert!(
            self.host.sessions.iter().all(|(who, id)| self.delete_session(*who, id) == 404),
            "a session was left"
        );
        let timers: Vec<_> = self.host.services.drain(..).map(|service| service.timer()).collect();
        assert!(timers.iter().all(|it| it.handle_timeout(self.now).is_none()), "a server was left alive");
    }
}
