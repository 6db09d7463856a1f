//! The functions on lists that come with CEL's optional values, and that the library lacks.

use std::sync::Arc;

use cel::extractors::This;
use cel::objects::OptionalValue;
use cel::{Context, ExecutionError, Value};

type List = Arc<Vec<Value>>;

pub(super) fn add_to(context: &mut Context<'_, '_>) {
    let _ = context.add_function("first", |This(list): This<List>| optional(list.first()));
    let _ = context.add_function("last", |This(list): This<List>| optional(list.last()));
    let _ = context.add_function("unwrapOpt", |This(list): This<List>| present(list));
    let _ = context.add_function("optional.unwrap", present);
}

fn optional(item: Option<&Value>) -> Result<Value, ExecutionError> {
    let optional = item
        .cloned()
        .map_or_else(OptionalValue::none, OptionalValue::of);
    Ok(Value::Opaque(Arc::new(optional)))
}

fn present(list: List) -> Result<Value, ExecutionError> {
    let mut values = Vec::new();
    for item in list.iter() {
        values.extend(<&OptionalValue>::try_from(item)?.value().cloned());
    }
    Ok(values.into())
}
