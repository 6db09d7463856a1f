//! A part of an index.

/// Numbers and booleans stay as they are written, so that the version `1.10` is not `1.1`.
#[derive(Clone)]
pub(super) enum Value {
    Null,
    Text(String),
    List(Vec<Value>),
    /// Of equal keys, the last counts.
    Map(Vec<(String, Value)>),
}

/// A value with its key, or in a list that has room to grow.
const NODE_BYTES: usize = 64;

impl Value {
    /// Go reads the names of fields in any case.
    pub(super) fn get(&self, name: &str) -> &Self {
        let mut fields = self.fields().iter();
        let found = fields.rfind(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map_or(&Self::Null, |(_, value)| value)
    }

    /// Empty, for any other kind of value. So are the next two.
    pub(super) fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            _ => "",
        }
    }

    pub(super) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    pub(super) fn fields(&self) -> &[(String, Self)] {
        match self {
            Self::Map(fields) => fields,
            _ => &[],
        }
    }

    /// The memory that it takes, and the levels that it has.
    pub(super) fn measure(&self) -> (usize, usize) {
        let items = self.items().iter().map(|item| (0, item));
        let fields = self.fields().iter().map(|(key, value)| (key.len(), value));
        let own = (NODE_BYTES + self.text().len(), 1);
        items
            .chain(fields)
            .fold(own, |(bytes, depth), (key, child)| {
                let (child_bytes, child_depth) = child.measure();
                (bytes + key + child_bytes, depth.max(child_depth + 1))
            })
    }

    /// Puts the fields that `<<` names before its own, and those of its first source last.
    pub(super) fn merged(self) -> Self {
        match self {
            Self::Map(fields) if fields.iter().any(|(key, _)| key == "<<") => {
                let (sources, own): (Vec<_>, Vec<_>) =
                    fields.into_iter().partition(|(key, _)| key == "<<");
                let sources = sources
                    .iter()
                    .flat_map(|(_, source)| source.items().iter().rev().chain([source]));
                Self::Map(sources.flat_map(Self::fields).cloned().chain(own).collect())
            }
            other => other,
        }
    }
}
