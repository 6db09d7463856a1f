//! Labels and annotations.

use weir_yaml::Kind;

use super::Pass;
use crate::config::Pairs;
use crate::error::{Result, require_kind};
use crate::fields::{self, FieldSpec, set_field};

pub(crate) fn run(pass: &mut Pass<'_>, pairs: &Pairs, fields: &[FieldSpec]) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    let at = pass.at;
    pass.resources.iter_mut().try_for_each(|resource| {
        fields::edit_all(
            fields,
            &mut resource.node,
            Some((Kind::Map, at)),
            &mut |map| {
                pairs
                    .iter()
                    .for_each(|(key, value)| set_field(map, key, value, at));
                require_kind(map, Kind::Map)
            },
        )
    })
}
