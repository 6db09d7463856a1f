//! A graph in the order in which it needs attention.

use crate::filter::Filter;
use crate::graph::{Cause, Graph};
use crate::id::Id;
use crate::standing::Standing;

/// What a [`Filter`] leaves of a graph.
#[derive(Debug, PartialEq)]
pub struct Overview<'a> {
    /// What is broken or holds others up, if it or one of those is chosen.
    pub causes: Vec<&'a Cause>,
    /// Those that hold a change or a prune.
    pub held: Vec<&'a Id>,
    /// Those that are busy, and hold nothing up.
    pub progressing: Vec<&'a Id>,
    /// Those that are suspended.
    pub suspended: Vec<&'a Id>,
    /// All that are chosen, the most pressing first.
    pub all: Vec<&'a Id>,
}

impl<'a> Overview<'a> {
    /// A cause is kept for the sake of a chosen resource that it holds up.
    pub fn new(graph: &'a Graph, filter: &Filter) -> Self {
        let chosen = graph.resources.iter();
        let mut chosen = Vec::from_iter(chosen.filter(|(id, it)| filter.admits(id, it)));
        let is_shown = |cause: &&Cause| {
            let standing = graph.resources[&cause.id].standing();
            let mut concerned = [&cause.id].into_iter().chain(&cause.waiting);
            (standing <= Standing::Waiting || !cause.waiting.is_empty())
                && concerned.any(|id| filter.admits(id, &graph.resources[id]))
        };
        let causes = Vec::from_iter(graph.causes.iter().filter(is_shown));
        let having = |standing| {
            let found = chosen.iter().filter(|(_, it)| it.has(standing));
            Vec::from_iter(found.map(|(id, _)| *id))
        };
        let (held, suspended) = (having(Standing::Held), having(Standing::Suspended));
        let mut progressing = having(Standing::Progressing);
        progressing.retain(|id| causes.iter().all(|cause| cause.id != **id));
        chosen.sort_by_cached_key(|(_, it)| it.standing());
        Self {
            causes,
            held,
            progressing,
            suspended,
            all: chosen.into_iter().map(|(id, _)| id).collect(),
        }
    }
}
