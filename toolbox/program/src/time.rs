//! The clock, time zones and `strftime`.

use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ZonedDateTime};

/// The zone in `TZ`, or UTC.
pub fn zone() -> TimeZone {
    let Ok(name) = std::env::var("TZ") else { return TimeZone::UTC };
    let named = TimeZoneDatabase::bundled().get(name.trim_start_matches(':'));
    named.or_else(|_| TimeZone::posix(&name)).unwrap_or(TimeZone::UTC)
}

pub fn now_ns() -> i64 {
    Timestamp::now().as_nanosecond() as i64
}

/// The local time of a file's time stamp.
pub fn local(nanoseconds: i64) -> ZonedDateTime {
    Timestamp::from_nanosecond(nanoseconds.into()).unwrap_or_default().to_zoned_datetime(zone())
}

pub fn format(time: &ZonedDateTime, format: &str) -> String {
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    BrokenDownTime::from(time).to_string_with_config(&config, format).unwrap_or_else(|_| format.to_owned())
}

/// As `stat` and `diff` show a time stamp.
pub fn full(nanoseconds: i64) -> String {
    format(&local(nanoseconds), "%Y-%m-%d %H:%M:%S.%N %z")
}
