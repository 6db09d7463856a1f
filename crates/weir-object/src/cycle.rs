//! Cycles among objects that depend on one another.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// The shortest way from `start` back to itself, with `start` at both ends.
pub fn find_cycle<K: Clone + Eq + Hash>(
    start: &K,
    dependencies_of: impl Fn(&K) -> Vec<K>,
) -> Option<Vec<K>> {
    let mut reached_from = HashMap::<K, K>::new();
    let mut queue = VecDeque::from([start.clone()]);
    while let Some(dependent) = queue.pop_front() {
        for dependency in dependencies_of(&dependent) {
            if dependency == *start {
                let backwards =
                    std::iter::successors(Some(&dependent), |key| reached_from.get(key));
                let mut cycle: Vec<K> = std::iter::once(start).chain(backwards).cloned().collect();
                cycle.reverse();
                return Some(cycle);
            }
            reached_from
                .entry(dependency)
                .or_insert_with_key(|dependency| {
                    queue.push_back(dependency.clone());
                    dependent.clone()
                });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_member_of_a_cycle_finds_it() {
        let edges = [(0, 1), (1, 2), (2, 3), (3, 1), (2, 4), (5, 5)];
        let cycle = |start| {
            super::find_cycle(&start, |from| {
                edges
                    .iter()
                    .filter(|edge| edge.0 == *from)
                    .map(|edge| edge.1)
                    .collect()
            })
        };
        assert_eq!(
            [0, 2, 4, 5].map(cycle),
            [None, Some(vec![2, 3, 1, 2]), None, Some(vec![5, 5])]
        );
    }
}
