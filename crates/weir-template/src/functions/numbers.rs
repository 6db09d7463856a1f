//! Arithmetic. Sprig takes nearly anything for a number, and 0 for what it cannot read.

use num_bigint::{BigInt, Sign};

use super::Param::{Any, Float, Int, Str};
use super::{Call, Function, fixed, room_for_items, variadic};
use crate::error::{Result, invalid};
use crate::go::{fmt, number};
use crate::meter;
use crate::value::{IntKind, List, ListKind, Value};

/// The places that a quotient keeps.
const QUOTIENT_PLACES: i32 = 16;

pub(super) const TABLE: &[Function] = &[
    fixed("int", &[Any], |it| Ok(Value::int(it.int(0)))),
    fixed("int64", &[Any], |it| Ok(Value::int64(it.int(0)))),
    fixed("float64", &[Any], |it| Ok(to_float(it.any(0)).into())),
    fixed("atoi", &[Str], |it| {
        Ok(Value::int(saturating(&it.str(0), 10)))
    }),
    fixed("toDecimal", &[Any], |it| {
        Ok(Value::int64(
            i64::from_str_radix(&fmt::to_text(it.any(0))?.to_str(), 8).unwrap_or(0),
        ))
    }),
    fixed("add1", &[Any], |it| {
        Ok(Value::int64(it.int(0).wrapping_add(1)))
    }),
    variadic("add", &[Any], |it| fold_ints(it, i64::wrapping_add)),
    fixed("sub", &[Any, Any], |it| fold_ints(it, i64::wrapping_sub)),
    variadic("mul", &[Any, Any], |it| fold_ints(it, i64::wrapping_mul)),
    fixed("div", &[Any, Any], |it| divide(it, i64::wrapping_div)),
    fixed("mod", &[Any, Any], |it| divide(it, i64::wrapping_rem)),
    variadic("max biggest", &[Any, Any], |it| fold_ints(it, i64::max)),
    variadic("min", &[Any, Any], |it| fold_ints(it, i64::min)),
    variadic("maxf", &[Any, Any], |it| fold_floats(it, f64::max)),
    variadic("minf", &[Any, Any], |it| fold_floats(it, f64::min)),
    fixed("add1f", &[Any], |it| {
        fold_decimals(&[it.any(0).clone(), Value::int(1)], Decimal::plus)
    }),
    variadic("addf", &[Any], |it| fold_decimals(it.values, Decimal::plus)),
    variadic("subf", &[Any, Any], |it| {
        fold_decimals(it.values, |a, b| {
            a.plus(Decimal {
                digits: -b.digits,
                ..b
            })
        })
    }),
    variadic("mulf", &[Any, Any], |it| {
        fold_decimals(it.values, Decimal::times)
    }),
    variadic("divf", &[Any, Any], |it| {
        fold_decimals(it.values, Decimal::over)
    }),
    fixed("floor", &[Any], |it| Ok(to_float(it.any(0)).floor().into())),
    fixed("ceil", &[Any], |it| Ok(to_float(it.any(0)).ceil().into())),
    variadic("round", &[Any, Int, Float], |it| {
        let scale = 10f64.powi(it.int(1).clamp(-999, 999) as i32);
        let (scaled, threshold) = (
            scale * to_float(it.any(0)),
            it.values.get(2).map_or(0.5, to_float),
        );
        Ok((if scaled.fract() >= threshold {
            scaled.ceil()
        } else {
            scaled.floor()
        } / scale)
            .into())
    }),
    fixed("until", &[Int], |it| ints(0, it.int(0), it.int(0).signum())),
    fixed("untilStep", &[Int, Int, Int], |it| {
        ints(it.int(0), it.int(1), it.int(2))
    }),
    variadic("seq", &[Int], seq),
];

pub(super) fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(_, IntKind::Duration) => 0,
        Value::Int(number, _) => *number,
        Value::Float(number) => number::truncate(*number),
        Value::Bool(flag) => (*flag).into(),
        Value::Text(text) if text.len() <= 1024 => {
            let text = text.to_str();
            let whole = text
                .strip_suffix('0')
                .and_then(|rest| rest.trim_end_matches('0').strip_suffix('.'));
            number::parse_int(whole.unwrap_or(&text))
                .and_then(|it| it.try_into().ok())
                .unwrap_or(0)
        }
        _ => 0,
    }
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Text(text) if text.len() <= 1024 => {
            number::parse_float(&text.to_str()).unwrap_or(0.0)
        }
        _ => to_int(value) as f64,
    }
}

/// A number that is too large becomes the largest, and anything else that is wrong 0.
pub(super) fn saturating(text: &str, radix: u32) -> i64 {
    i64::from_str_radix(text, radix).unwrap_or_else(|error| match error.kind() {
        std::num::IntErrorKind::PosOverflow => i64::MAX,
        std::num::IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn fold_ints(call: Call<'_>, combine: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Value::int64(
        call.values.iter().map(to_int).reduce(combine).unwrap_or(0),
    ))
}

fn divide(call: Call<'_>, combine: fn(i64, i64) -> i64) -> Result<Value> {
    if call.int(1) == 0 {
        Err(invalid("division by zero"))
    } else {
        fold_ints(call, combine)
    }
}

fn fold_floats(call: Call<'_>, combine: fn(f64, f64) -> f64) -> Result<Value> {
    let unless_nan = |a: f64, b: f64| {
        if a.is_nan() || b.is_nan() {
            f64::NAN
        } else {
            combine(a, b)
        }
    };
    Ok(call
        .values
        .iter()
        .map(to_float)
        .reduce(unless_nan)
        .unwrap_or(0.0)
        .into())
}

fn count(start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64>> {
    let has_items = step != 0 && (stop < start) == (step < 0);
    let length = if has_items {
        stop.abs_diff(start).div_ceil(step.unsigned_abs())
    } else {
        0
    };
    room_for_items(length as usize)?;
    Ok((0..length as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn ints(start: i64, stop: i64, step: i64) -> Result<Value> {
    Ok(List::new(
        ListKind::Ints,
        count(start, stop, step)?.map(Value::int).collect(),
    )
    .into())
}

fn seq(call: Call<'_>) -> Result<Value> {
    let (start, step, last) = match call.values.len() {
        1 => (1, None, call.int(0)),
        2 => (call.int(0), None, call.int(1)),
        3 => (call.int(0), Some(call.int(1)), call.int(2)),
        _ => return Ok("".into()),
    };
    let direction = if last < start { -1 } else { 1 };
    let mut out = String::new();
    for number in count(
        start,
        last.wrapping_add(direction),
        step.unwrap_or(direction),
    )? {
        meter::visit(0, out.len())?;
        out = out + &number.to_string() + " ";
    }
    Ok(out.trim_end().into())
}

/// `digits` times ten to the `exponent`. Sprig counts in these, so that 0.1 and 0.2 make 0.3.
struct Decimal {
    digits: BigInt,
    exponent: i32,
}

fn fold_decimals(
    values: &[Value],
    combine: fn(Decimal, Decimal) -> Result<Decimal>,
) -> Result<Value> {
    let mut decimals = values.iter().map(|value| Decimal::of(to_float(value)));
    let first = decimals.next().unwrap_or_else(|| Decimal::of(0.0))?;
    let result = decimals.try_fold(first, |so_far, next| {
        let size =
            so_far.digits.bits() as usize / 64 + so_far.exponent.unsigned_abs() as usize / 16;
        meter::spend(32 + size * size)?;
        combine(so_far, next?)
    })?;
    Ok(Value::Float(
        format!("{}e{}", result.digits, result.exponent)
            .parse()
            .unwrap_or(0.0),
    ))
}

impl Decimal {
    fn of(number: f64) -> Result<Self> {
        let text = crate::go::float::exponential(number);
        let parsed = text.split_once('e').and_then(|(mantissa, exponent)| {
            let places = mantissa
                .split_once('.')
                .map_or(0, |(_, fraction)| fraction.len() as i32);
            Some(Self {
                digits: mantissa.replace('.', "").parse().ok()?,
                exponent: exponent.parse::<i32>().ok()? - places,
            })
        });
        parsed.ok_or_else(|| invalid("the number is not finite"))
    }

    /// The digits for an exponent that is no higher than this number's.
    fn digits_at(&self, exponent: i32) -> BigInt {
        &self.digits * BigInt::from(10).pow((self.exponent - exponent).unsigned_abs())
    }

    fn plus(self, other: Self) -> Result<Self> {
        let exponent = self.exponent.min(other.exponent);
        Ok(Self {
            digits: self.digits_at(exponent) + other.digits_at(exponent),
            exponent,
        })
    }

    fn times(self, other: Self) -> Result<Self> {
        Ok(Self {
            digits: self.digits * other.digits,
            exponent: self.exponent + other.exponent,
        })
    }

    /// Rounds half away from zero.
    fn over(mut self, other: Self) -> Result<Self> {
        if other.digits.sign() == Sign::NoSign {
            return Err(invalid("division by zero"));
        }
        self.exponent += QUOTIENT_PLACES;
        let exponent = self.exponent.min(other.exponent);
        let (dividend, divisor) = (self.digits_at(exponent), other.digits_at(exponent));
        let size = (dividend.magnitude() * 2u8 + divisor.magnitude()) / (divisor.magnitude() * 2u8);
        Ok(Self {
            digits: BigInt::from_biguint(dividend.sign() * divisor.sign(), size),
            exponent: -QUOTIENT_PLACES,
        })
    }
}
