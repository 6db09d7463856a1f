//! Labels and annotations.

use weir_yaml::{Kind, Location};

use super::pass::Pass;
use crate::config::Pairs;
use crate::fault::{Result, require_kind};
use crate::fields::{self, FieldSpec, new_string, set_field};
use crate::meter::Meter;
use crate::resource::Resource;

pub(crate) fn run(pass: &mut Pass<'_>, pairs: &Pairs, fields: &[FieldSpec]) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    let (at, meter) = (pass.at, &pass.files.meter);
    pass.resources
        .iter_mut()
        .filter(|resource| !resource.is_patch_only())
        .try_for_each(|resource| add(resource, pairs, fields, at, meter))
}

fn add(
    resource: &mut Resource,
    pairs: &Pairs,
    fields: &[FieldSpec],
    at: Location,
    meter: &Meter,
) -> Result<()> {
    let Resource {
        node,
        twins,
        folding,
        ..
    } = resource;
    for key in pairs.keys() {
        folding.show(node, fields, Some(key));
    }
    let marked = |text: &String| {
        let mut value = new_string(text).located(at);
        value.twin = twins.new_mark();
        (value, 0)
    };
    // Each value, and the number of places that it is new in.
    let mut values: Vec<_> = pairs.values().map(marked).collect();
    fields::edit_all(fields, node, Some((Kind::Map, at)), meter, &mut |map| {
        for (key, (value, places)) in pairs.keys().zip(&mut values) {
            meter.check()?;
            if map.get(key).is_some() {
                set_field(map, key, value.text(), at);
            } else {
                map.insert(key, value.clone());
                *places += 1;
            }
        }
        require_kind(map, Kind::Map)
    })?;
    twins.spread(node);
    values
        .into_iter()
        .filter(|(_, places)| *places > 1)
        .for_each(|(value, _)| twins.follow(value));
    Ok(())
}
