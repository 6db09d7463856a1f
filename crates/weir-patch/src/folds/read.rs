//! Reads a collection as if nothing were folded out of it.

use weir_yaml::Node;

use super::sieve::Sieve;
use super::store::Folds;

impl Folds {
    /// The value of `name` in `map`. It may have members folded out of it in turn.
    pub fn entry<'n>(&'n self, map: &'n Node, name: &str) -> Option<&'n Node> {
        map.get(name).or_else(|| {
            let hash = Some(self.hash(name)).filter(|hash| self.may_hold(*hash))?;
            let mut members = self.runs_in(map).flat_map(|run| &run.members);
            let found = members.find(|stored| {
                stored.hash() == hash
                    && (stored.member.name.as_ref()).is_some_and(|own| own.text() == name)
            });
            Some(&found?.member.value)
        })
    }

    /// The item of `list` that `step` of a JSON pointer names.
    pub(crate) fn item<'n>(&'n self, list: &'n Node, step: &str) -> Option<&'n Node> {
        let (place, within) = self.locate(list, step, 0)?;
        let shown = list.items().get(place)?;
        let folded = self.run_of(shown).map(|run| &run.members[within]);
        Some(folded.map_or(shown, |stored| &stored.member.value))
    }

    /// The items of `list` in order, but for the folded ones that `sieve` rules out.
    pub(crate) fn items<'n>(&'n self, list: &'n Node, sieve: Sieve) -> Vec<&'n Node> {
        let mut items = Vec::new();
        for shown in list.items() {
            match self.run_of(shown) {
                Some(run) => {
                    let passing = run.members.iter().filter(|it| sieve.passes(it.sieve));
                    items.extend(passing.map(|stored| &stored.member.value));
                }
                None => items.push(shown),
            }
        }
        items
    }
}
