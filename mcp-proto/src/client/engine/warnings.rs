//! Bounds the number and the size of warnings. Most are caused by the server, and end up in a log.

use alloc::format;
use alloc::string::String;
use core::mem;
use core::time::Duration;

use super::Engine;
use crate::client::Event;
use crate::{Error, ErrorKind, Instant};

const PERIOD: Duration = Duration::from_secs(60);
const WARNINGS_A_PERIOD: u64 = 32;
const CHARACTER_LIMIT: usize = 1000;

/// The warnings of the current period, which begins with the first of them.
#[derive(Default)]
pub(super) struct WarningCount {
    period_end: Instant,
    count: u64,
}

impl Engine {
    pub(in crate::client) fn warn(&mut self, error: Error) {
        if self.warnings.period_end <= self.now {
            let fresh = WarningCount { period_end: self.now + PERIOD, count: 0 };
            let dropped = mem::replace(&mut self.warnings, fresh).count.saturating_sub(WARNINGS_A_PERIOD);
            if dropped > 0 {
                self.warn_of_limit(format!("{dropped} earlier warnings were dropped"));
            }
        }
        self.warnings.count += 1;
        if self.warnings.count <= WARNINGS_A_PERIOD {
            // Masking comes first, or a secret could be cut in two and no longer be found.
            self.emit(Event::Warning(self.secrets.mask_error(error).reworded(one_short_line)));
        } else if self.warnings.count == WARNINGS_A_PERIOD + 1 {
            let message = format!("the limit of {WARNINGS_A_PERIOD} warnings a minute is reached");
            self.warn_of_limit(message);
        }
    }

    fn warn_of_limit(&mut self, message: String) {
        self.emit(Event::Warning(Error::new(ErrorKind::Limit, message)));
    }
}

/// A line break in a server's words would forge a line of the log.
fn one_short_line(message: &str) -> String {
    let mut characters = message.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = characters.by_ref().take(CHARACTER_LIMIT).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    line
}
