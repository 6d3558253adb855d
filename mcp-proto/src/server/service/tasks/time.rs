//! Times as a task shows them.

use alloc::format;
use alloc::string::String;
use core::time::Duration;

/// The end of the year 9999, past which RFC 3339 has no form.
const LAST_SECOND: u64 = 253_402_300_799;

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// The time in UTC, in the form of RFC 3339, section 5.6.
pub(crate) fn timestamp(unix_time: Duration) -> String {
    let seconds = unix_time.as_secs().min(LAST_SECOND);
    let (mut year, mut month, mut days) = (1970, 1, seconds / 86_400);
    while let Some(rest) = days.checked_sub(days_in(year, month)) {
        (year, month, days) = (year + month / 12, month % 12 + 1, rest);
    }
    let (day, hour, minute, second) = (days + 1, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{:03}Z", unix_time.subsec_millis())
}

fn days_in(year: u32, month: u32) -> u64 {
    match month {
        2 if year.is_multiple_of(400) || year.is_multiple_of(4) && !year.is_multiple_of(100) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}
