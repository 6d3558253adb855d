//! Threads that each make one request at a time on a connection of their own, for futures on any executor.
//!
//! A request is never sent twice: if its connection breaks, nobody knows whether it has had its effect.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{mem, thread};

use mcp_proto::server::Failure;
use redis::{Connection, RedisResult, Value};

use crate::connector::Connector;
use crate::sync::lock;

/// A thread ends with its connection after this long, which is before a server or a NAT would drop that.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
const QUEUE_LIMIT: usize = 32_768;

type Work = Box<dyn FnOnce(&mut Connection) -> RedisResult<Value> + Send>;

pub(crate) struct Pool(Arc<Shared>);

struct Shared {
    connector: Arc<Connector>,
    thread_limit: usize,
    queue: Mutex<Queue>,
    has_work: Condvar,
}

#[derive(Default)]
struct Queue {
    /// A request whose future is dropped is not sent.
    requests: VecDeque<Weak<Mutex<Request>>>,
    threads: usize,
    idle: usize,
    is_closed: bool,
}

struct Request {
    work: Option<Work>,
    reply: Option<Result<Value, Failure>>,
    waker: Option<Waker>,
}

impl Pool {
    pub(crate) fn new(connector: Arc<Connector>, thread_limit: usize) -> Self {
        Self(Arc::new(Shared { connector, thread_limit, queue: Mutex::default(), has_work: Condvar::new() }))
    }

    pub(crate) fn connector(&self) -> Arc<Connector> {
        Arc::clone(&self.0.connector)
    }

    pub(crate) async fn run(
        &self,
        work: impl FnOnce(&mut Connection) -> RedisResult<Value> + Send + 'static,
    ) -> Result<Value, Failure> {
        let request = Arc::new(Mutex::new(Request { work: Some(Box::new(work)), reply: None, waker: None }));
        self.enqueue(Arc::downgrade(&request))?;
        poll_fn(|task| {
            // Cloning and dropping a waker run the executor's code, so both happen outside the lock.
            let mut waker = Some(task.waker().clone());
            let mut request = lock(&request);
            mem::swap(&mut request.waker, &mut waker);
            request.reply.take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    fn enqueue(&self, request: Weak<Mutex<Request>>) -> Result<(), Failure> {
        let mut queue = lock(&self.0.queue);
        if queue.requests.len() >= QUEUE_LIMIT {
            return Err(Failure::new("too many requests wait for it"));
        }
        if queue.idle <= queue.requests.len() && queue.threads < self.0.thread_limit {
            let shared = Arc::clone(&self.0);
            match thread::Builder::new().name("mcp-redis".into()).spawn(move || shared.serve()) {
                Ok(_) => queue.threads += 1,
                Err(_) if queue.threads > 0 => {}
                Err(_) => return Err(Failure::new("the system has no thread for a connection to it")),
            }
        }
        queue.requests.push_back(request);
        drop(queue);
        self.0.has_work.notify_one();
        Ok(())
    }
}

impl Shared {
    fn serve(&self) {
        // With the number of breaks that there had been when it was opened.
        let mut open: Option<(u64, Connection)> = None;
        while let Some(request) = self.next() {
            if request.strong_count() == 0 {
                continue;
            }
            let breaks = self.connector.breaks();
            let connection = open.take().filter(|(then, _)| *then == breaks);
            let connection =
                connection.map_or_else(|| self.connector.connect(), |(_, connection)| Ok(connection));
            // Connecting may have taken longer than its caller waits.
            let work = request.upgrade().and_then(|request| lock(&request).work.take());
            let reply = connection.and_then(|mut connection| {
                let reply = work.map_or(Ok(Value::Nil), |work| work(&mut connection));
                // After any other error, a late reply could be taken for the next request's.
                if reply.as_ref().err().is_none_or(|error| error.code().is_some()) {
                    open = Some((breaks, connection));
                }
                reply
            });
            let reply = reply
                .inspect(|_| self.connector.report_success())
                .map_err(|error| self.connector.report_failure(&error));
            let waker = request.upgrade().and_then(|request| {
                let mut request = lock(&request);
                request.reply = Some(reply);
                request.waker.take()
            });
            if let Some(waker) = waker {
                waker.wake();
            }
        }
    }

    /// `None` ends the thread.
    fn next(&self) -> Option<Weak<Mutex<Request>>> {
        let mut queue = lock(&self.queue);
        queue.idle += 1;
        let is_waiting = |queue: &mut Queue| queue.requests.is_empty() && !queue.is_closed;
        let waited = self.has_work.wait_timeout_while(queue, IDLE_TIMEOUT, is_waiting);
        let (mut queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let request = queue.requests.pop_front();
        queue.idle -= 1;
        queue.threads -= usize::from(request.is_none());
        request
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        lock(&self.0.queue).is_closed = true;
        self.0.has_work.notify_all();
    }
}
