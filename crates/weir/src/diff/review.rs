//! Puts a diff in the order that a reviewer needs.

use std::collections::HashMap;

use super::change::{Change, Section, Verb};

/// Deletes come first, then immutable fields, and mere notes last. What repeats across clusters is told once.
pub(super) fn arrange(sections: Vec<Section>) -> Vec<Section> {
    let (mut arranged, mut by_title) = (Vec::<Section>::new(), HashMap::<_, Vec<usize>>::new());
    for mut section in sections {
        section
            .changes
            .sort_by_key(|it| (rank(it), it.wave.unwrap_or_default()));
        let namesakes = by_title.entry(section.title.clone()).or_default();
        let twin = namesakes.iter().find(|index| {
            let it = &arranged[**index];
            (&it.changes, &it.notes, &it.errors)
                == (&section.changes, &section.notes, &section.errors)
        });
        match twin {
            Some(index) => arranged[*index].clusters.extend(section.clusters),
            None => {
                namesakes.push(arranged.len());
                arranged.push(section);
            }
        }
    }
    arranged.sort_by_key(|it| {
        (
            it.errors.is_empty(),
            it.changes.first().map_or(u8::MAX, rank),
        )
    });
    arranged
}

fn rank(change: &Change) -> u8 {
    match change.verb {
        Verb::Pruned | Verb::Held => 0,
        _ if change.is_immutable => 1,
        _ => 2,
    }
}
