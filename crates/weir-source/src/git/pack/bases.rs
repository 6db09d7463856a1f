//! The objects that deltas were last applied to. Similar files form long chains of deltas, and
//! without these each read would work through its whole chain.

use std::collections::HashMap;
use std::sync::Mutex;

use bytes::Bytes;
use git2::ObjectType;

use crate::lock;

/// For all sources together, so that it needs no part of the budget.
const MOST_BYTES: usize = 16 << 20;
const LARGEST: usize = 1 << 20;
const ENTRY_BYTES: usize = 160;

/// A pack's serial number, and an offset in it.
type Position = (u64, u64);

#[derive(Default)]
pub(crate) struct Bases(Mutex<State>);

#[derive(Default)]
struct State {
    objects: HashMap<Position, (ObjectType, Bytes)>,
    bytes: usize,
}

impl Bases {
    pub(super) fn get(&self, position: Position) -> Option<(ObjectType, Bytes)> {
        lock(&self.0).objects.get(&position).cloned()
    }

    /// A full cache starts afresh, which costs each chain in use one more pass.
    pub(super) fn put(&self, position: Position, kind: ObjectType, content: &Bytes) {
        if content.len() > LARGEST {
            return;
        }
        let (mut state, bytes) = (lock(&self.0), content.len() + ENTRY_BYTES);
        if state.bytes + bytes > MOST_BYTES {
            *state = State::default();
        }
        let earlier = state.objects.insert(position, (kind, content.clone()));
        state.bytes += earlier.map_or(bytes, |_| 0);
    }

    /// Lets go of what came from a pack that is gone.
    pub(super) fn forget(&self, pack: u64) {
        let state = &mut *lock(&self.0);
        for (_, (_, content)) in state.objects.extract_if(|(of, _), _| *of == pack) {
            state.bytes -= content.len() + ENTRY_BYTES;
        }
    }
}
