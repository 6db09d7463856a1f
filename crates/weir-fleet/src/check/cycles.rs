//! Finds the cycles of a graph, at a cost that grows with its size.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use weir_object::find_cycle;

/// The keys that are left once all that no edge leads to are taken away, again and again.
fn behind_cycles<'a, K: Ord + Hash>(
    edges: impl Iterator<Item = (&'a K, &'a K)>,
) -> BTreeSet<&'a K> {
    let (mut targets, mut incoming) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, usize>::new());
    for (from, to) in edges {
        targets.entry(from).or_default().push(to);
        *incoming.entry(to).or_default() += 1;
    }
    let mut free: Vec<_> = targets.keys().copied().collect();
    free.retain(|key| !incoming.contains_key(key));
    while let Some(key) = free.pop() {
        for target in targets.remove(key).unwrap_or_default() {
            if *incoming
                .entry(target)
                .and_modify(|count| *count -= 1)
                .or_default()
                == 0
            {
                incoming.remove(target);
                free.push(target);
            }
        }
    }
    incoming.into_keys().collect()
}

/// Each cycle, by the first of its members, which tells of it.
pub(super) fn cycles<K: Ord + Hash>(edges: &HashMap<K, Vec<K>>) -> HashMap<&K, Vec<&K>> {
    let pairs = || (edges.iter()).flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
    // A search from each link of a long chain would cost its square.
    let mut suspects = &behind_cycles(pairs()) & &behind_cycles(pairs().map(|(a, b)| (b, a)));
    let mut cycles = HashMap::new();
    while let Some(key) = suspects.pop_first() {
        let cycle = find_cycle(&key, |from| {
            let wanted = edges.get(*from).into_iter().flatten();
            wanted
                .filter(|on| *on == key || suspects.contains(on))
                .collect()
        });
        cycles.extend(cycle.map(|cycle| (key, cycle)));
    }
    cycles
}
