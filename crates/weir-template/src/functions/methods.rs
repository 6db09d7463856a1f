//! The methods of `.Values`, `.Files`, `.Capabilities`, times and versions.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::tz::TimeZone;
use jiff::{Span, Zoned};
use weir_object::semver::Version;

use super::Param::{self, Any, Int, Str, Time};
use super::{Call, Function, dates, encodings, fixed, room_for_items};
use crate::codec::yaml;
use crate::error::{Result, invalid};
use crate::go::regex::translate_glob;
use crate::go::time::{self, SECOND};
use crate::go::{fmt, path, strings};
use crate::meter;
use crate::value::{IntKind, KUBE_VERSION, ListKind, Map, MapKind, Shape, Text, Value};

/// A method comes before a key of the same name.
#[inline]
pub(crate) fn find_method(receiver: &Value, name: &[u8]) -> Option<&'static Function> {
    let table = match (receiver, receiver.shape()) {
        _ if !name.first()?.is_ascii_uppercase() => return None,
        (
            Value::Map(Map {
                kind: MapKind::Values,
                ..
            }),
            _,
        ) => VALUES,
        (
            Value::Map(Map {
                kind: MapKind::Files,
                ..
            }),
            _,
        ) => FILES,
        (Value::List(list), _) if list.kind == ListKind::ApiVersions => API_VERSIONS,
        (Value::Int(_, IntKind::Duration), _) => DURATION,
        (Value::Int(_, IntKind::Month | IntKind::Weekday), _) => &DURATION[..1],
        (_, Some(Shape::Record(record))) if record.type_name == KUBE_VERSION => KUBERNETES,
        (_, Some(Shape::Record(record))) if record.type_name.starts_with('*') => CAPABILITIES,
        (_, Some(Shape::Time(_))) => TIME,
        (_, Some(Shape::Version { .. })) => VERSION,
        _ => return None,
    };
    table.iter().find(|method| method.names.as_bytes() == name)
}

const VALUES: &[Function] = &[
    fixed("AsMap", &[], |it| {
        Ok(if it.map(0).is_empty() {
            Map::default()
        } else {
            it.map(0).as_kind(MapKind::Any)
        }
        .into())
    }),
    fixed(
        "YAML",
        &[],
        |it| Ok((yaml::write(it.any(0))? + "\n").into()),
    ),
    fixed("Table", &[Str], |it| match at_path(it) {
        Some(Value::Map(table)) => Ok(table.as_kind(MapKind::Values).into()),
        _ => Err(invalid("no table is at this path")),
    }),
    fixed("PathValue", &[Str], |it| {
        at_path(it)
            .filter(|value| !matches!(value, Value::Map(_)))
            .ok_or_else(|| invalid("no value is at this path"))
    }),
];

fn at_path(call: Call<'_>) -> Option<Value> {
    strings::split(call.text(1), b".", usize::MAX).try_fold(call.any(0).clone(), |value, key| {
        match value {
            Value::Map(map) => map.get(key),
            _ => None,
        }
    })
}

const FILES: &[Function] = &[
    fixed("Get", &[Str], |it| Ok(file(it).unwrap_or_default().into())),
    fixed("GetBytes", &[Str], |it| {
        Ok(Value::Bytes(file(it).unwrap_or_default()))
    }),
    fixed("Lines", &[Str], |it| match file(it) {
        None => Ok(Value::strings([""; 0])),
        Some(text) if text.is_empty() => Err(invalid("the file is empty")),
        Some(text) => {
            room_for_items(2 * memchr::memchr_iter(b'\n', &text).count())?;
            Ok(Value::strings(strings::split(
                text.strip_suffix(b"\n").unwrap_or(&text),
                b"\n",
                usize::MAX,
            )))
        }
    }),
    fixed("Glob", &[Str], |it| {
        let regex = translate_glob(&it.str(1))
            .map_or(Ok(None), |pattern| it.context.regexes.get(pattern))?;
        meter::spend(4 * it.map(0).len())?;
        // To Helm, a pattern that is wrong matches all.
        let matches = |(name, _): &(Text, Value)| {
            regex
                .as_ref()
                .is_none_or(|regex| regex.is_match(&name.to_str()))
        };
        Ok(
            Map::from_iter(it.map(0).snapshot().into_iter().filter(matches))
                .as_kind(MapKind::Files)
                .into(),
        )
    }),
    fixed("AsConfig", &[], |it| by_base_name(it, Value::Text)),
    fixed("AsSecrets", &[], |it| {
        by_base_name(it, |data| BASE64_STANDARD.encode(data).into())
    }),
];

fn file(call: Call<'_>) -> Option<Text> {
    fmt::to_text(&call.map(0).get(call.text(1))?).ok()
}

fn by_base_name(call: Call<'_>, show: fn(Text) -> Value) -> Result<Value> {
    let map = Map::default();
    for (name, data) in call.map(0).snapshot() {
        meter::visit(0, 0)?;
        map.insert(path::base(&name.to_str()), show(fmt::to_text(&data)?));
    }
    encodings::or_empty(yaml::write(&map.into()))
}

const API_VERSIONS: &[Function] = &[fixed("Has", &[Str], |it| {
    let is_served = (it.items(0)?.iter())
        .any(|version| matches!(version, Value::Text(text) if text == it.text(1)));
    it.context.host.note_api(&it.str(1), is_served);
    Ok(is_served.into())
})];

const CAPABILITIES: &[Function] = &[fixed("Copy", &[], |it| Ok(it.any(0).clone()))];

const KUBERNETES: &[Function] = &[
    fixed("GitVersion", &[], |it| field(it, 0)),
    fixed("String", &[], |it| field(it, 1)),
];

fn field(call: Call<'_>, index: usize) -> Result<Value> {
    match call.any(0).shape() {
        Some(Shape::Record(record)) => Ok(record.fields[index].value.clone()),
        _ => Ok(Value::Nil),
    }
}

const STRING: Function = fixed("String", &[], |it| Ok(fmt::to_text(it.any(0))?.into()));

const DURATION: &[Function] = &[
    STRING,
    fixed("Hours", &[], |it| {
        Ok((nanoseconds(it, 0)? as f64 / 3600e9).into())
    }),
    fixed("Minutes", &[], |it| {
        Ok((nanoseconds(it, 0)? as f64 / 60e9).into())
    }),
    fixed("Seconds", &[], |it| {
        Ok((nanoseconds(it, 0)? as f64 / 1e9).into())
    }),
    fixed("Milliseconds", &[], |it| {
        Ok(Value::int64(nanoseconds(it, 0)? / 1_000_000))
    }),
    fixed("Microseconds", &[], |it| {
        Ok(Value::int64(nanoseconds(it, 0)? / 1000))
    }),
    fixed("Nanoseconds", &[], |it| {
        Ok(Value::int64(nanoseconds(it, 0)?))
    }),
];

fn nanoseconds(call: Call<'_>, index: usize) -> Result<i64> {
    match call.any(index) {
        Value::Int(count, IntKind::Duration | IntKind::Int) => Ok(*count),
        other => Err(other.is_not("a duration")),
    }
}

const TIME: &[Function] = &[
    STRING,
    fixed("Format", &[Str], |it| {
        dates::format_as_is(&dates::moment(it, 0)?, &it.str(1))
    }),
    fixed("Year", &[], |it| {
        part(it, IntKind::Int, |time| time.year().into())
    }),
    fixed("Month", &[], |it| {
        part(it, IntKind::Month, |time| time.month().into())
    }),
    fixed("Day", &[], |it| {
        part(it, IntKind::Int, |time| time.day().into())
    }),
    fixed("YearDay", &[], |it| {
        part(it, IntKind::Int, |time| time.day_of_year().into())
    }),
    fixed("Weekday", &[], |it| {
        part(it, IntKind::Weekday, |time| {
            time.weekday().to_sunday_zero_offset().into()
        })
    }),
    fixed("Hour", &[], |it| {
        part(it, IntKind::Int, |time| time.hour().into())
    }),
    fixed("Minute", &[], |it| {
        part(it, IntKind::Int, |time| time.minute().into())
    }),
    fixed("Second", &[], |it| {
        part(it, IntKind::Int, |time| time.second().into())
    }),
    fixed("Nanosecond", &[], |it| {
        part(it, IntKind::Int, |time| time.subsec_nanosecond().into())
    }),
    fixed("Unix", &[], |it| {
        part(it, IntKind::Int64, dates::unix_seconds)
    }),
    fixed("UnixMilli", &[], |it| {
        part(it, IntKind::Int64, |time| time.timestamp().as_millisecond())
    }),
    fixed("UnixMicro", &[], |it| {
        part(it, IntKind::Int64, |time| time.timestamp().as_microsecond())
    }),
    fixed("UnixNano", &[], |it| {
        part(it, IntKind::Int64, |time| {
            time.timestamp().as_nanosecond() as i64
        })
    }),
    fixed("UTC", &[], in_utc),
    fixed("Local", &[], in_utc),
    fixed("IsZero", &[], |it| {
        Ok((dates::moment(it, 0)? == time::zero()).into())
    }),
    fixed("Before", &[Time], |it| Ok((since(it)? < 0).into())),
    fixed("After", &[Time], |it| Ok((since(it)? > 0).into())),
    fixed("Equal", &[Time], |it| Ok((since(it)? == 0).into())),
    fixed("Compare", &[Time], |it| Ok(Value::int(since(it)?.signum()))),
    fixed("Sub", &[Time], |it| {
        Ok(Value::Int(since(it)?, IntKind::Duration))
    }),
    fixed("Add", &[Any], |it| {
        dates::add(&dates::moment(it, 0)?, nanoseconds(it, 1)?)
    }),
    fixed("Truncate", &[Any], |it| round(it, false)),
    fixed("Round", &[Any], |it| round(it, true)),
    fixed("AddDate", &[Int, Int, Int], |it| {
        // Go lets a day that the month lacks run over into the next.
        let moment = dates::moment(it, 0)?;
        let months = Span::new()
            .try_years(it.int(1))
            .and_then(|years| moment.first_of_month()?.checked_add(years));
        let months = months.and_then(|start| start.checked_add(Span::new().try_months(it.int(2))?));
        let days = it.int(3).saturating_add(i64::from(moment.day()) - 1);
        let moved = months.and_then(|start| start.checked_add(Span::new().try_days(days)?));
        Ok(Shape::Time(moved.map_err(|_| invalid("the time is out of range"))?).into())
    }),
];

fn part(call: Call<'_>, kind: IntKind, get: fn(&Zoned) -> i64) -> Result<Value> {
    Ok(Value::Int(get(&dates::moment(call, 0)?), kind))
}

fn in_utc(call: Call<'_>) -> Result<Value> {
    Ok(Shape::Time(dates::moment(call, 0)?.with_time_zone(TimeZone::UTC)).into())
}

fn since(call: Call<'_>) -> Result<i64> {
    Ok(dates::between(
        &dates::moment(call, 1)?,
        &dates::moment(call, 0)?,
    ))
}

/// To a multiple of a duration since the zero time.
fn round(call: Call<'_>, to_nearest: bool) -> Result<Value> {
    let (moment, unit) = (dates::moment(call, 0)?, nanoseconds(call, 1)?.max(1));
    let seconds = i128::from(dates::unix_seconds(&moment) - dates::unix_seconds(&time::zero()));
    let excess = (seconds * i128::from(SECOND) + i128::from(moment.subsec_nanosecond()))
        .rem_euclid(unit.into()) as i64;
    dates::add(
        &moment,
        if to_nearest && excess >= unit - excess {
            unit - excess
        } else {
            -excess
        },
    )
}

const OTHER: &[Param] = &[Param::Version];

const VERSION: &[Function] = &[
    STRING,
    fixed("Original", &[], |it| Ok(version(it, 0)?.1.into())),
    fixed("Major", &[], |it| {
        Ok(Value::Int(
            version(it, 0)?.0.major() as i64,
            IntKind::Uint64,
        ))
    }),
    fixed("Minor", &[], |it| {
        Ok(Value::Int(
            version(it, 0)?.0.minor() as i64,
            IntKind::Uint64,
        ))
    }),
    fixed("Patch", &[], |it| {
        Ok(Value::Int(
            version(it, 0)?.0.patch() as i64,
            IntKind::Uint64,
        ))
    }),
    fixed("Prerelease", &[], |it| {
        Ok(version(it, 0)?.0.pre_release().into())
    }),
    fixed("Metadata", &[], |it| {
        Ok(version(it, 0)?.0.metadata().into())
    }),
    fixed("Compare", OTHER, |it| Ok(Value::int(compare(it)? as i64))),
    fixed("Equal", OTHER, |it| Ok(compare(it)?.is_eq().into())),
    fixed("LessThan", OTHER, |it| Ok(compare(it)?.is_lt().into())),
    fixed("LessThanEqual", OTHER, |it| Ok(compare(it)?.is_le().into())),
    fixed("GreaterThan", OTHER, |it| Ok(compare(it)?.is_gt().into())),
    fixed("GreaterThanEqual", OTHER, |it| {
        Ok(compare(it)?.is_ge().into())
    }),
    fixed("IncMajor", &[], |it| {
        changed(it, |old| ([old.major().wrapping_add(1), 0, 0], "", ""))
    }),
    fixed("IncMinor", &[], |it| {
        changed(it, |old| {
            ([old.major(), old.minor().wrapping_add(1), 0], "", "")
        })
    }),
    fixed("IncPatch", &[], |it| {
        changed(it, |old| {
            (
                [
                    old.major(),
                    old.minor(),
                    old.patch()
                        .wrapping_add(old.pre_release().is_empty().into()),
                ],
                "",
                "",
            )
        })
    }),
    fixed("SetPrerelease", &[Str], |it| {
        let given = it.str(1);
        changed(it, |old| {
            (
                [old.major(), old.minor(), old.patch()],
                &given,
                old.metadata(),
            )
        })
    }),
    fixed("SetMetadata", &[Str], |it| {
        let given = it.str(1);
        changed(it, |old| {
            (
                [old.major(), old.minor(), old.patch()],
                old.pre_release(),
                &given,
            )
        })
    }),
];

/// The version, and its text as it was given.
fn version(call: Call<'_>, index: usize) -> Result<(&Version, &str)> {
    match call.any(index).shape() {
        Some(Shape::Version {
            version, original, ..
        }) => Ok((version, original)),
        _ => Err(call.any(index).is_not("a version")),
    }
}

fn compare(call: Call<'_>) -> Result<std::cmp::Ordering> {
    Ok(version(call, 0)?.0.cmp(version(call, 1)?.0))
}

/// `change` gives the numbers, the pre-release and the metadata.
fn changed<'a>(
    call: Call<'a>,
    change: impl Fn(&'a Version) -> ([u64; 3], &'a str, &'a str),
) -> Result<Value> {
    let (old, written) = version(call, 0)?;
    let ([major, minor, patch], pre_release, metadata) = change(old);
    let mut original = format!(
        "{}{major}.{minor}.{patch}",
        if written.starts_with('v') { "v" } else { "" }
    );
    for (sign, words) in [("-", pre_release), ("+", metadata)]
        .into_iter()
        .filter(|(_, words)| !words.is_empty())
    {
        original = original + sign + words;
    }
    let version = Version::parse(&original).map_err(|_| invalid("the result is not a version"))?;
    Ok(Shape::Version {
        version,
        original,
        is_pointer: false,
    }
    .into())
}
