//! Times and durations. The local zone is UTC, so that nothing depends on the host.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};

use super::Param::{Any, Str, Time};
use super::{Call, Function, fixed, numbers};
use crate::error::{Fault, Result, invalid};
use crate::go::time::{self, SECOND};
use crate::meter;
use crate::value::{IntKind, Shape, Value};

const DAY_LAYOUT: &str = "2006-01-02";

pub(super) const TABLE: &[Function] = &[
    fixed("now", &[], |it| Ok(Shape::Time(now(it)?).into())),
    fixed("date", &[Str, Any], |it| {
        format(&moment(it, 1)?, &it.str(0), "UTC")
    }),
    fixed("dateInZone date_in_zone", &[Str, Any, Str], |it| {
        format(&moment(it, 1)?, &it.str(0), &it.str(2))
    }),
    fixed("htmlDate", &[Any], |it| {
        format(&moment(it, 0)?, DAY_LAYOUT, "UTC")
    }),
    fixed("htmlDateInZone", &[Any, Str], |it| {
        format(&moment(it, 0)?, DAY_LAYOUT, &it.str(1))
    }),
    fixed("dateModify date_modify", &[Str, Time], |it| {
        add(
            &moment(it, 1)?,
            time::parse_duration(&it.str(0)).unwrap_or(0),
        )
    }),
    fixed("mustDateModify must_date_modify", &[Str, Time], |it| {
        add(
            &moment(it, 1)?,
            time::parse_duration(&it.str(0))
                .ok_or_else(|| invalid("the text is not a duration"))?,
        )
    }),
    fixed("toDate", &[Str, Str], |it| {
        Ok(Shape::Time(parse(it)?.unwrap_or_else(time::zero)).into())
    }),
    fixed("mustToDate", &[Str, Str], |it| {
        Ok(
            Shape::Time(parse(it)?.ok_or_else(|| invalid("the text does not fit the layout"))?)
                .into(),
        )
    }),
    fixed("unixEpoch", &[Time], |it| {
        Ok(unix_seconds(&moment(it, 0)?).to_string().into())
    }),
    fixed("ago", &[Any], |it| {
        let passed = between(&moment(it, 0)?, &now(it)?);
        Ok(time::format_duration(
            passed.saturating_add(passed.signum() * SECOND / 2) / SECOND * SECOND,
        )
        .into())
    }),
    fixed("duration", &[Any], |it| {
        let seconds = match it.any(0) {
            Value::Text(text) => numbers::saturating(&text.to_str(), 10),
            Value::Int(seconds, IntKind::Int64) => *seconds,
            _ => 0,
        };
        Ok(time::format_duration(seconds.wrapping_mul(SECOND)).into())
    }),
    fixed("durationRound", &[Any], duration_round),
];

fn out_of_range(_: jiff::Error) -> Fault {
    invalid("the time is out of range")
}

pub(super) fn now(call: Call<'_>) -> Result<Zoned> {
    Ok(Timestamp::try_from(call.context.host.now())
        .map_err(out_of_range)?
        .to_zoned(TimeZone::UTC))
}

/// A time, or seconds since 1970. Sprig takes anything else for now.
pub(super) fn moment(call: Call<'_>, index: usize) -> Result<Zoned> {
    match (call.any(index), call.any(index).shape()) {
        (_, Some(Shape::Time(moment))) => Ok(moment.clone()),
        (Value::Int(seconds, IntKind::Int | IntKind::Int64), _) => {
            Ok(Timestamp::from_second(*seconds)
                .map_err(out_of_range)?
                .to_zoned(TimeZone::UTC))
        }
        _ => now(call),
    }
}

pub(super) fn unix_seconds(moment: &Zoned) -> i64 {
    moment.timestamp().as_nanosecond().div_euclid(SECOND.into()) as i64
}

/// In nanoseconds, up to the most that Go's durations hold.
pub(super) fn between(earlier: &Zoned, later: &Zoned) -> i64 {
    later
        .duration_since(earlier)
        .as_nanos()
        .clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

pub(super) fn add(moment: &Zoned, nanoseconds: i64) -> Result<Value> {
    Ok(Shape::Time(
        moment
            .checked_add(SignedDuration::from_nanos(nanoseconds))
            .map_err(out_of_range)?,
    )
    .into())
}

pub(super) fn format_as_is(moment: &Zoned, layout: &str) -> Result<Value> {
    meter::spend(4 * layout.len())?;
    Ok(time::format(moment, layout).into())
}

fn format(moment: &Zoned, layout: &str, zone: &str) -> Result<Value> {
    meter::spend(200)?;
    format_as_is(&moment.with_time_zone(time::zone(zone)), layout)
}

fn parse(call: Call<'_>) -> Result<Option<Zoned>> {
    meter::spend(4 * call.text(0).len())?;
    Ok(time::parse(&call.str(0), &call.str(1)))
}

fn duration_round(call: Call<'_>) -> Result<Value> {
    let size = match (call.any(0), call.any(0).shape()) {
        (Value::Text(text), _) => time::parse_duration(&text.to_str()).unwrap_or(0),
        (Value::Int(nanoseconds, IntKind::Int64), _) => *nanoseconds,
        (_, Some(Shape::Time(moment))) => between(moment, &now(call)?),
        _ => 0,
    };
    let units = [
        (365 * 86_400, "y"),
        (30 * 86_400, "mo"),
        (86_400, "d"),
        (3600, "h"),
        (60, "m"),
        (1, "s"),
    ];
    let mut units = units
        .into_iter()
        .map(|(seconds, name)| (seconds * SECOND as u64, name));
    let unit = units.find(|(unit, _)| size.unsigned_abs() > *unit);
    Ok(unit
        .map_or("0s".to_owned(), |(unit, name)| {
            format!("{}{name}", size.unsigned_abs() / unit)
        })
        .into())
}
