//! Short keys under which objects are looked up. A collision only finds too much.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use weir_apply::{Container, ObjectRef};

pub(crate) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The keys under which an object is found: its id, its namespace and its kind.
pub(crate) fn keys_of(object: &ObjectRef) -> [u64; 3] {
    let [namespace, kind] = Container::around(object).map(hash);
    [hash(object.inventory_id()), namespace, kind]
}
