//! Truth, comparison, types, and the functions that reach outside a template.

use std::cmp::Ordering;

use weir_object::semver::{Range, Version};

use super::Param::{Any, Bool, Str};
use super::{Action, Call, Function, fixed, variadic};
use crate::error::{Cause, Result, invalid};
use crate::host::Query;
use crate::meter;
use crate::value::{Map, Shape, Value};

/// A request to the cluster, in steps.
const LOOKUP_STEPS: usize = 10_000;

pub(super) const TABLE: &[Function] = &[
    Function {
        names: "and",
        params: &[Any, Any],
        is_variadic: true,
        action: Action::StopsAt(false),
    },
    Function {
        names: "or",
        params: &[Any, Any],
        is_variadic: true,
        action: Action::StopsAt(true),
    },
    Function {
        names: "include",
        params: &[Str, Any],
        is_variadic: false,
        action: Action::Include,
    },
    Function {
        names: "tpl",
        params: &[Str, Any],
        is_variadic: false,
        action: Action::Tpl,
    },
    fixed("not empty", &[Any], |it| Ok((!it.any(0).is_true()).into())),
    variadic("all", &[Any], |it| {
        Ok(it.values.iter().all(Value::is_true).into())
    }),
    variadic("any", &[Any], |it| {
        Ok(it.values.iter().any(Value::is_true).into())
    }),
    variadic("coalesce", &[Any], |it| {
        Ok(it
            .values
            .iter()
            .find(|it| it.is_true())
            .cloned()
            .unwrap_or_default())
    }),
    variadic("default", &[Any, Any], |it| {
        Ok(it
            .values
            .get(1)
            .filter(|it| it.is_true())
            .unwrap_or(it.any(0))
            .clone())
    }),
    fixed("ternary", &[Any, Any, Bool], |it| {
        Ok(it.any(usize::from(!it.any(2).is_true())).clone())
    }),
    variadic("eq", &[Any, Any, Any], |it| {
        for other in it.from(1) {
            if equals(it.any(0), other)? {
                return Ok(true.into());
            }
        }
        Ok(false.into())
    }),
    fixed("ne", &[Any, Any], |it| {
        Ok((!equals(it.any(0), it.any(1))?).into())
    }),
    fixed("lt", &[Any, Any], |it| {
        Ok((order(it)? == Some(Ordering::Less)).into())
    }),
    fixed("le", &[Any, Any], |it| {
        Ok(order(it)?.is_some_and(Ordering::is_le).into())
    }),
    fixed("gt", &[Any, Any], |it| {
        Ok(order(it)?.is_none_or(Ordering::is_gt).into())
    }),
    fixed("ge", &[Any, Any], |it| {
        Ok(order(it)?.is_none_or(Ordering::is_ge).into())
    }),
    fixed("deepEqual", &[Any, Any], |it| {
        Ok(it.any(0).deep_equals(it.any(1), 0)?.into())
    }),
    fixed("deepCopy mustDeepCopy", &[Any], |it| match it.any(0) {
        Value::Nil => Err(Value::Nil.is_not("a value to copy")),
        value => Ok(value.deep_copy()?),
    }),
    fixed("typeOf", &[Any], |it| Ok(it.any(0).type_name().into())),
    fixed("typeIs", &[Str, Any], |it| {
        Ok((it.str(0) == it.any(1).type_name()).into())
    }),
    fixed("typeIsLike", &[Str, Any], |it| {
        let name = it.any(1).type_name();
        Ok((it.str(0) == name || it.str(0) == name.trim_start_matches('*')).into())
    }),
    fixed("kindOf", &[Any], |it| Ok(it.any(0).kind_name().into())),
    fixed("kindIs", &[Str, Any], |it| {
        Ok((it.str(0) == it.any(1).kind_name()).into())
    }),
    fixed("semver", &[Str], |it| {
        Ok(Shape::Version {
            version: version(it, 0)?,
            original: it.str(0).into(),
            is_pointer: true,
        }
        .into())
    }),
    fixed("semverCompare", &[Str, Str], |it| {
        meter::spend(16)?;
        let range = Range::parse(&it.str(0))
            .map_err(|_| invalid("the range is not one such as `>=1.2.0 <2.0.0`"))?;
        Ok(range.contains(&version(it, 1)?).into())
    }),
    fixed("fail", &[Str], refuse),
    fixed("required", &[Str, Any], |it| match it.any(1) {
        Value::Nil => refuse(it),
        Value::Text(text) if text.is_empty() => refuse(it),
        value => Ok(value.clone()),
    }),
    variadic("call", &[Any, Any], |it| {
        Err(it.any(0).is_not("a function"))
    }),
    fixed("lookup", &[Str, Str, Str, Str], lookup),
    // A chart must not learn of the network around the controller.
    fixed("getHostByName", &[Str], |_| Ok("".into())),
    fixed("hello", &[], |_| Ok("Hello!".into())),
];

fn refuse(call: Call<'_>) -> Result<Value> {
    Err(Cause::Refused(call.str(0).into_owned()).into())
}

fn version(call: Call<'_>, index: usize) -> Result<Version> {
    Version::parse(&call.str(index)).map_err(|_| invalid("the version is not one such as `1.2.3`"))
}

fn lookup(call: Call<'_>) -> Result<Value> {
    meter::spend(LOOKUP_STEPS)?;
    meter::lap()?;
    let [api_version, kind, namespace, name] = &[0, 1, 2, 3].map(|index| call.str(index));
    let found = call
        .context
        .host
        .lookup(Query {
            api_version,
            kind,
            namespace,
            name,
        })
        .map_err(invalid)?;
    Ok(found.map_or_else(|| Map::default().into(), |object| Value::from_json(&object)))
}

fn mismatch(first: &Value, second: &Value) -> crate::error::Fault {
    let [first, second] = [first, second].map(Value::describe);
    invalid(format!("cannot compare {first} with {second}"))
}

fn equals(first: &Value, second: &Value) -> Result<bool> {
    let is_nil = |value: &Value| match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        _ => value.is_nil(),
    };
    match (first, second) {
        (Value::Int(a, _), Value::Int(b, _)) => Ok(a == b),
        (Value::Nil, _) | (_, Value::Nil) => Ok(is_nil(first) && is_nil(second)),
        _ if first.kind_name() != second.kind_name() => Err(mismatch(first, second)),
        _ if is_nil(first) || is_nil(second) => Ok(is_nil(first) && is_nil(second)),
        (Value::List(_) | Value::Bytes(_) | Value::Map(_), _) => Err(mismatch(first, second)),
        (Value::Object(a), Value::Object(b)) if first.kind_name() == "ptr" => {
            Ok(std::rc::Rc::ptr_eq(a, b))
        }
        _ => first.deep_equals(second, 0),
    }
}

fn order(call: Call<'_>) -> Result<Option<Ordering>> {
    match (call.any(0), call.any(1)) {
        (Value::Int(a, _), Value::Int(b, _)) => Ok(a.partial_cmp(b)),
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(b)),
        (Value::Text(a), Value::Text(b)) => {
            Ok(meter::spend(a.len() / 256).map(|()| a.partial_cmp(b))?)
        }
        (first, second) => Err(mismatch(first, second)),
    }
}
