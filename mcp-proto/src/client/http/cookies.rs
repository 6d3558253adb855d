//! The cookies of the server's origin (RFC 6265), by which a balancer keeps a session on its replica.
//!
//! They go back to that origin only, whatever their `Domain` says, and last no longer than the client.

use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use crate::Instant;
use crate::codec::{Headers, Url, is_loopback};

const MAX_COOKIES: usize = 50;
/// The bytes of all of them. Common servers refuse a header of 8 KiB.
const MAX_SIZE: usize = 7 << 10;
/// Stands in for the `Date` of a response that has none. The core has no calendar.
const EARLIEST_DATE: &str = "1 Jan 2026 00:00:00";

/// The oldest first.
#[derive(Default)]
pub(super) struct Cookies(Vec<Cookie>);

struct Cookie {
    name: String,
    value: String,
    path: String,
    expires: Option<Instant>,
}

impl Cookies {
    /// Takes a `Set-Cookie` of a response from `url` that has this `Date` (section 5.3).
    pub(super) fn store(&mut self, now: Instant, url: &Url, header: &[u8], date: Option<&[u8]>) {
        let date = date.and_then(|date| str::from_utf8(date).ok());
        let cookie = str::from_utf8(header).ok().and_then(|header| Cookie::parse(now, url, header, date));
        let Some(cookie) = cookie.filter(|cookie| cookie.size() <= MAX_SIZE) else { return };
        self.0.retain(|old| (&old.name, &old.path) != (&cookie.name, &cookie.path));
        self.0.push(cookie);
        self.0.retain(|cookie| cookie.is_live(now));
        while self.0.len() > MAX_COOKIES || self.0.iter().map(Cookie::size).sum::<usize>() > MAX_SIZE {
            self.0.remove(0);
        }
    }

    /// Adds those for `url` to the `Cookie` header (section 5.4). One that the application has set goes before ours.
    pub(super) fn add_to(&self, now: Instant, url: &Url, headers: &mut Headers) {
        if self.0.is_empty() {
            return;
        }
        let own = headers.get("cookie").unwrap_or_default();
        let is_own =
            |name| own.split(';').filter_map(|pair| pair.split_once('=')).any(|pair| pair.0.trim() == name);
        let mut due: Vec<_> = self
            .0
            .iter()
            .filter(|it| it.is_live(now) && it.covers(url.path()) && !is_own(&it.name))
            .collect();
        due.sort_by_key(|cookie| core::cmp::Reverse(cookie.path.len()));
        let mut header = String::from(own);
        for cookie in &due {
            header.extend([if header.is_empty() { "" } else { "; " }, &cookie.name, "=", &cookie.value]);
        }
        if !due.is_empty() {
            headers.remove("cookie");
            headers.push("cookie", header);
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|cookie| cookie.value.trim_matches('"'))
    }
}

impl Cookie {
    /// Section 5.2. `None` for one that is malformed, or could never be sent.
    fn parse(now: Instant, url: &Url, header: &str, date: Option<&str>) -> Option<Self> {
        let mut parts = header.split(';');
        let (name, value) = parts.next()?.split_once('=').map(|(name, value)| (name.trim(), value.trim()))?;
        if name.is_empty() || name.chars().chain(value.chars()).any(char::is_control) {
            return None;
        }
        // Section 5.1.4: by default the path is the folder of the request's.
        let mut path =
            url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|it| !it.is_empty()).unwrap_or("/");
        let (mut max_age, mut expires) = (None, None);
        for part in parts {
            let (key, value) = part.split_once('=').unwrap_or((part, ""));
            match (&*key.trim().to_ascii_lowercase(), value.trim()) {
                ("path", value) if value.starts_with('/') => path = value,
                ("max-age", value) => max_age = value.parse().ok().or(max_age),
                ("expires", value) => expires = seconds_of(value).or(expires),
                ("secure", _) if !url.is_https() && !is_loopback(url.host()) => return None,
                _ => {}
            }
        }
        let lifetime =
            max_age.or_else(|| Some(expires? - date.and_then(seconds_of).or(seconds_of(EARLIEST_DATE))?));
        let expires = lifetime.map(|seconds: i64| now + Duration::from_secs(seconds.try_into().unwrap_or(0)));
        Some(Self { name: name.into(), value: value.into(), path: path.into(), expires })
    }

    fn size(&self) -> usize {
        self.name.len() + self.value.len() + self.path.len() + "=; ".len()
    }

    fn is_live(&self, now: Instant) -> bool {
        self.expires.is_none_or(|at| now < at)
    }

    /// Section 5.1.4.
    fn covers(&self, path: &str) -> bool {
        path.strip_prefix(&self.path)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/'))
    }
}

/// A date such as `Thu, 01-Jan-70 00:00:01 GMT` (section 5.1.1), in seconds from a fixed day.
fn seconds_of(date: &str) -> Option<i64> {
    const MONTHS: [&str; 12] =
        ["mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec", "jan", "feb"];
    let words = || date.split(|c: char| !c.is_ascii_alphanumeric() && c != ':');
    let number = |word: &str| word.parse::<u16>().ok().map(i64::from);
    let time = words().find(|word| word.matches(':').count() == 2)?;
    let time = time.split(':').try_fold(0, |sum, part| Some(sum * 60 + number(part)?))?;
    let month = words()
        .find_map(|word| {
            (0..).zip(MONTHS).find(|it| word.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(it.1)))
        })?
        .0;
    let mut numbers = words().filter_map(number);
    let (day, year) = (numbers.next()?, numbers.next()?);
    let year = year
        + match year {
            0..70 => 2000,
            70..100 => 1900,
            _ => 0,
        };
    // With years that begin in March, the leap day comes last and the months follow one formula.
    let year = year - i64::from(month >= 10);
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    Some(days * 86_400 + time)
}
