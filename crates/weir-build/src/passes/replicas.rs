use weir_yaml::{Kind, Node, Tag};

use super::pass::Pass;
use crate::config::Replica;
use crate::fault::{Cause, Result, require_kind};
use crate::fields::FieldSpec;

pub(crate) fn run(pass: &mut Pass<'_>, replica: &Replica, fields: &[FieldSpec]) -> Result<()> {
    let (at, types, meter) = (pass.at, pass.types, &pass.files.meter);
    let mut found = false;
    for field in fields {
        let named = pass
            .resources
            .filter(Some(&replica.name), types, |resource| {
                resource
                    .all_ids(types)
                    .any(|id| id.name == replica.name && field.kinds.include(&id))
            });
        found |= !named.is_empty();
        for slot in named {
            pass.resources.patch(slot, types, meter, |resource| {
                resource
                    .folding
                    .show(&mut resource.node, std::slice::from_ref(field), None);
                field.edit(
                    &mut resource.node,
                    Some((Kind::Scalar, at)),
                    meter,
                    &mut |count| {
                        require_kind(count, Kind::Scalar)?;
                        *count = Node::scalar(replica.count.to_string(), Tag::Int)
                            .written_like(count)
                            .located(at);
                        Ok(())
                    },
                )
            })?;
        }
    }
    if found {
        return Ok(());
    }
    let kinds: Vec<_> = fields
        .iter()
        .map(|field| field.kinds.kind.as_str())
        .collect();
    Err(Cause::NoMatch {
        what: "the replica count",
        wanted: format!("{} named `{}`", kinds.join(" or "), replica.name),
    }
    .at(at))
}
