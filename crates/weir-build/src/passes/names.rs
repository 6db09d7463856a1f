//! `namePrefix` and `nameSuffix`.

use weir_yaml::Kind;

use super::pass::Pass;
use crate::fault::Result;
use crate::fields::{FieldSpec, set_string};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Affix {
    Prefix,
    Suffix,
}

pub(crate) fn run(
    pass: &mut Pass<'_>,
    affix: Affix,
    text: &str,
    fields: &[FieldSpec],
) -> Result<()> {
    let (at, types, meter) = (pass.at, pass.types, &pass.files.meter);
    let (before, after) = if affix == Affix::Prefix {
        (text, "")
    } else {
        ("", text)
    };
    for resource in pass
        .resources
        .iter_mut()
        .filter(|resource| !resource.is_patch_only())
    {
        let original = resource.original_id(types);
        // The API server derives the first two names from others, and the third is `namespace`'s.
        if matches!(
            (original.group, original.kind),
            ("apiregistration.k8s.io", "APIService")
                | (_, "CustomResourceDefinition" | "Namespace")
        ) {
            continue;
        }
        let own: Vec<_> = fields
            .iter()
            .filter(|field| field.kinds.include(&original))
            .collect();
        for field in own {
            if field.path == "metadata/name" && !text.is_empty() {
                resource.remember_name(types, meter)?;
                let past = &mut resource.past;
                let applied = if affix == Affix::Prefix {
                    &mut past.prefixes
                } else {
                    &mut past.suffixes
                };
                applied.push(text.into());
            }
            resource
                .folding
                .show(&mut resource.node, std::slice::from_ref(field), None);
            field.edit(
                &mut resource.node,
                Some((Kind::Scalar, at)),
                meter,
                &mut |name| set_string(name, [before, name.text(), after].concat(), at),
            )?;
        }
    }
    Ok(())
}
