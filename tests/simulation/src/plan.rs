//! Everything that is chosen about one run. Times are in milliseconds.

use mcp_proto::Bytes;
use mcp_proto::model::Version;
use mcp_proto::server::Replies;
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Clone, Debug)]
pub struct Plan {
    pub setup: Setup,
    /// Each after a pause.
    pub steps: Vec<(u64, Step)>,
    /// One for each exchange or write, in the order in which they start.
    pub faults: Vec<Fault>,
    /// One for each use of the task store.
    pub store_faults: Vec<StoreFault>,
    /// Decides where bytes are cut.
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub carrier: Carrier,
    /// The revision that the clients pin.
    pub version: Option<Version>,
    pub replies: Replies,
    pub has_oauth: bool,
    /// The server's limit on calls in flight.
    pub capacity: usize,
    /// Whether the tools are in a live router, behind middleware.
    pub has_layers: bool,
    /// Whether the clients ask to hear of their tasks.
    pub hears_of_tasks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Carrier {
    Http,
    HttpWithoutSessions,
    LegacySse,
    /// The client has to find out that the server has nothing newer.
    LegacySseUnannounced,
    Process,
    Stream,
}

/// The number names one of two clients. Their wire ids collide, as those of real clients do.
#[derive(Clone, Debug)]
pub enum Step {
    Call(usize, Call),
    List(usize),
    Subscribe(usize),
    Cancel(usize),
    Close(usize),
    ExpireSession(usize),
    ExpireTokens,
    CutConnections,
    /// The new server may be one that knows nothing of the stateless revision.
    Restart {
        is_graceful: bool,
        is_older: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub timeout: u64,
    /// Whether progress may double the timeout.
    pub extends: bool,
    pub is_idempotent: bool,
    /// The rounds of input that the tool asks for, and how long each answer takes.
    pub rounds: usize,
    pub thinking: u64,
    /// How long the tool works then, and whether it lets go of its connection meanwhile.
    pub work: u64,
    pub releases: bool,
    pub is_plain: bool,
    pub as_task: AsTask,
}

/// When the tool asks to go on as a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AsTask {
    Never,
    BeforeInput,
    AfterInput,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoreFault {
    None,
    SlowRequest(u64),
    SlowReply(u64),
    LostRequest,
    /// The store does as it is asked, and reports a failure.
    LostReply,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    SlowRequest(u64),
    SlowReply(u64),
    NotSent,
    LostRequest,
    /// The connection ends after this many bytes. Without framing, that looks like a proper end.
    Cut {
        after: usize,
        looks_whole: bool,
    },
    /// The server gets the request, and nothing more is heard until the faults stop.
    Silence,
    /// A proxy answers in the server's place.
    Refused(u16),
    /// A proxy passes the request on and then gives up on it.
    Gateway(u16),
}

impl Carrier {
    pub fn is_http(self) -> bool {
        !matches!(self, Self::Process | Self::Stream)
    }

    pub fn is_legacy(self) -> bool {
        matches!(self, Self::LegacySse | Self::LegacySseUnannounced)
    }
}

/// Times around the machines' own: 100 ms, 250 ms, 1 s and 2 s.
fn time() -> impl Strategy<Value = u64> {
    select(&[0, 0, 0, 1, 5, 99, 101, 250, 600, 1000, 2100, 7000][..])
}

fn setup() -> impl Strategy<Value = Setup> {
    use Carrier::*;
    let carrier = select(
        &[Http, Http, Http, Http, HttpWithoutSessions, LegacySse, LegacySseUnannounced, Process, Stream][..],
    );
    let replies = select(&[Replies::Auto, Replies::Auto, Replies::Sse, Replies::Json][..]);
    (
        carrier,
        0..Version::KNOWN.len() + 2,
        replies,
        prop::bool::weighted(0.25),
        select(&[64, 64, 64, 2][..]),
        any::<[bool; 2]>(),
    )
        .prop_map(|(carrier, version, replies, has_oauth, capacity, [has_layers, hears_of_tasks])| {
            Setup {
                carrier,
                version: Version::KNOWN.get(version).filter(|_| version > 0 || !carrier.is_legacy()).cloned(),
                replies,
                has_oauth: has_oauth && carrier.is_http(),
                capacity,
                has_layers,
                hears_of_tasks,
            }
        })
}

fn step() -> impl Strategy<Value = Step> {
    let timeout = select(&[30_000, 30_000, 30_000, 3000, 1000, 100, 0][..]);
    let as_task = select(&[AsTask::Never, AsTask::Never, AsTask::BeforeInput, AsTask::AfterInput][..]);
    let is_plain = prop::bool::weighted(0.2);
    let call = (timeout, any::<[bool; 3]>(), select(&[0, 0, 1, 2][..]), time(), time(), is_plain, as_task)
        .prop_map(
            |(timeout, [extends, is_idempotent, releases], rounds, thinking, work, is_plain, as_task)| Call {
                timeout,
                extends,
                is_idempotent,
                rounds,
                thinking,
                work,
                releases,
                is_plain,
                as_task,
            },
        );
    let who = || select(&[0, 0, 1][..]);
    prop_oneof![
        14 => (who(), call).prop_map(|(who, call)| Step::Call(who, call)),
        1 => who().prop_map(Step::List),
        1 => who().prop_map(Step::Subscribe),
        2 => who().prop_map(Step::Cancel),
        1 => who().prop_map(Step::Close),
        2 => who().prop_map(Step::ExpireSession),
        1 => Just(Step::ExpireTokens),
        1 => Just(Step::CutConnections),
        2 => any::<[bool; 2]>().prop_map(|[is_graceful, is_older]| Step::Restart { is_graceful, is_older }),
    ]
}

fn fault() -> impl Strategy<Value = Fault> {
    prop_oneof![
        20 => Just(Fault::None),
        2 => time().prop_map(Fault::SlowRequest),
        3 => time().prop_map(Fault::SlowReply),
        1 => Just(Fault::NotSent),
        1 => Just(Fault::LostRequest),
        3 => (0..400_usize, any::<bool>()).prop_map(|(after, looks_whole)| Fault::Cut { after, looks_whole }),
        1 => Just(Fault::Silence),
        1 => select(&[400, 401, 403, 404, 429, 503][..]).prop_map(Fault::Refused),
        1 => select(&[500, 502, 504][..]).prop_map(Fault::Gateway),
    ]
}

fn store_fault() -> impl Strategy<Value = StoreFault> {
    prop_oneof![
        8 => Just(StoreFault::None),
        3 => time().prop_map(StoreFault::SlowRequest),
        3 => time().prop_map(StoreFault::SlowReply),
        1 => Just(StoreFault::LostRequest),
        1 => Just(StoreFault::LostReply),
    ]
}

pub fn plans() -> impl Strategy<Value = Plan> {
    use prop::collection::vec;
    (
        setup(),
        vec((time(), step()), 1..8),
        vec(fault(), 0..20),
        vec(store_fault(), 0..12),
        any::<u64>().no_shrink(),
    )
        .prop_map(|(setup, steps, faults, store_faults, seed)| Plan {
            setup,
            steps,
            faults,
            store_faults,
            seed,
        })
}

/// SplitMix64, for choices that are not worth shrinking.
pub struct Dice(pub u64);

impl Dice {
    pub fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    /// Cuts the bytes in two, anywhere.
    pub fn cut(&mut self, mut bytes: Bytes) -> [Bytes; 2] {
        [bytes.split_to(self.roll() as usize % (bytes.len() + 1)), bytes]
    }
}
