//! The tickets, in memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mcp_transport_tokio::server::{Context, Failure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::users::{caller, is_staff};

#[derive(Clone, Serialize, JsonSchema)]
pub struct Ticket {
    pub id: u32,
    pub owner: String,
    pub subject: String,
    pub urgency: Urgency,
    pub assignee: Option<String>,
    pub messages: Vec<String>,
    pub is_open: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Urgency {
    /// It can wait
    Low,
    /// I cannot work
    High,
}

#[derive(Default)]
pub struct Store(Mutex<Tickets>);

#[derive(Default)]
pub struct Tickets {
    by_id: BTreeMap<u32, Ticket>,
    last_id: u32,
}

/// The tickets, which the outermost router holds for all.
pub fn tickets(cx: &Context) -> Result<MutexGuard<'_, Tickets>, Failure> {
    Ok(cx.state::<Arc<Store>>()?.0.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Tickets {
    pub fn open(&mut self, cx: &Context, subject: String, urgency: Urgency) -> Result<Ticket, Failure> {
        let (id, owner) = (self.last_id + 1, caller(cx)?.id().to_owned());
        let ticket =
            Ticket { id, owner, subject, urgency, assignee: None, messages: Vec::new(), is_open: true };
        self.last_id = id;
        self.by_id.insert(id, ticket.clone());
        Ok(ticket)
    }

    /// Customers see their own tickets, and staff see all.
    pub fn visible(&mut self, cx: &Context) -> impl Iterator<Item = &mut Ticket> {
        let is_own = |ticket: &Ticket| cx.principal().is_some_and(|caller| caller.id() == ticket.owner);
        self.by_id.values_mut().filter(move |ticket| is_staff(cx) || is_own(ticket))
    }

    pub fn get(&mut self, cx: &Context, id: u32) -> Result<&mut Ticket, Failure> {
        self.visible(cx)
            .find(|ticket| ticket.id == id)
            .ok_or_else(|| format!("there is no ticket {id}").into())
    }

    /// Deletes the closed tickets, and says how many there were.
    pub fn purge(&mut self) -> usize {
        let before = self.by_id.len();
        self.by_id.retain(|_, ticket| ticket.is_open);
        before - self.by_id.len()
    }
}
