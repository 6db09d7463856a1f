//! A patch or an entry of `images` that many Kustomizations are given need not match in each of them.

use std::collections::HashSet;

use weir_build::{Place, Read, Warning};
use weir_yaml::Node;

use crate::built::Built;
use crate::outcome::Outcome;
use crate::values::items;
use crate::walk::Member;

/// Each list of a spec, with the field that says what an entry is for.
const SPEC_LISTS: [(&str, &str); 2] = [("patches", "target"), ("images", "name")];

/// Where a patch was written. Those of a spec may share a line, so their target counts too.
type Written = (Place, Option<serde_json::Value>);

/// The patches that match nothing in one member, and something in another.
pub(super) struct SharedPatches(HashSet<Written>);

impl SharedPatches {
    pub(super) fn new(members: &[Member]) -> Self {
        let builds = members.iter().filter_map(|member| match &member.outcome {
            Outcome::Built(built) => Some((member, &**built)),
            _ => None,
        });
        let missed: HashSet<_> = (builds.clone())
            .flat_map(|(member, built)| misses(member, built))
            .collect();
        let mut matched = HashSet::new();
        for (member, built) in builds.filter(|_| !missed.is_empty()) {
            let own: HashSet<_> = misses(member, built).collect();
            let in_spec = SPEC_LISTS.into_iter().flat_map(|(list, _)| {
                (0..spec_list(member, list).len()).map(move |index| {
                    let file = format!("spec.{list}[{index}]").into();
                    written(member, built, &Place { file, line: 0 })
                })
            });
            let files: HashSet<_> = (built.build.reads.iter())
                .filter_map(|read| match read {
                    Read::File(path) => Some(built.context.source.origin(path)),
                    _ => None,
                })
                .collect();
            let in_files = (missed.iter())
                .filter(|(place, target)| target.is_none() && files.contains(&*place.file));
            matched.extend(
                in_spec
                    .chain(in_files.cloned())
                    .filter(|it| !own.contains(it)),
            );
        }
        Self(matched)
    }

    pub(super) fn excuse(&self, member: &Member, built: &Built, warning: &Warning) -> bool {
        unmatched(warning).is_some_and(|place| self.0.contains(&written(member, built, place)))
    }
}

fn unmatched(warning: &Warning) -> Option<&Place> {
    (warning.place.as_ref()).filter(|_| warning.kind.is_unmatched())
}

fn misses<'a>(member: &'a Member, built: &'a Built) -> impl Iterator<Item = Written> + 'a {
    let places = built.build.warnings.iter().filter_map(unmatched);
    places.map(|place| written(member, built, place))
}

fn spec_list<'m>(member: &'m Member, list: &str) -> &'m [Node] {
    (member.declaration.as_ref()).map_or(&[], |it| items(it.node(), &["spec", list]))
}

fn written(member: &Member, built: &Built, place: &Place) -> Written {
    let target = SPEC_LISTS.into_iter().find_map(|(list, selector)| {
        let index = place.file.strip_prefix(&format!("spec.{list}["))?;
        let index: usize = index.strip_suffix(']')?.parse().ok()?;
        spec_list(member, list).get(index)?.get(selector)
    });
    (built.context.translate(place), target.map(Node::to_json))
}
