//! The URL of each view. All that a view shows follows from it, so it can be shared.

use std::fmt;

use url::form_urlencoded;
use weir_status::{Filter, Id, Standing};

/// The parameters of the filter.
pub(crate) const WORDS: &str = "q";
pub(crate) const NAMESPACE: &str = "namespace";
pub(crate) const KIND: &str = "kind";
pub(crate) const STATE: &str = "state";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Route {
    pub(crate) place: Place,
    query: Query,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    Overview,
    Graph,
    Resource(Id, Tab),
    Nowhere,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tab {
    Summary,
    Objects,
    Log,
    Fields,
    Changes,
    Values,
    History,
    Events,
    Approve,
    Resume,
}

const TABS: [(Tab, &str); 10] = [
    (Tab::Summary, ""),
    (Tab::Objects, "objects"),
    (Tab::Log, "log"),
    (Tab::Fields, "fields"),
    (Tab::Changes, "changes"),
    (Tab::Values, "values"),
    (Tab::History, "history"),
    (Tab::Events, "events"),
    (Tab::Approve, "approve"),
    (Tab::Resume, "resume"),
];

/// The parameters of a URL or a form, without the empty ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Query(Vec<(String, String)>);

impl Query {
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(encoded).into_owned();
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let found = self.0.iter().filter(move |(key, _)| key == name);
        found.map(|(_, value)| value.as_str())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }
}

impl Route {
    pub(crate) fn to(place: Place) -> Self {
        Self {
            place,
            query: Query::default(),
        }
    }

    pub(crate) fn of(id: &Id, tab: Tab) -> Self {
        Self::to(Place::Resource(id.clone(), tab))
    }

    pub(crate) fn parse(path: &str, query: Query) -> Self {
        let decode = |step: &str| {
            let mut pairs = form_urlencoded::parse(step.as_bytes());
            pairs
                .next()
                .map(|(it, _)| it.into_owned())
                .unwrap_or_default()
        };
        let steps = Vec::from_iter(path.trim_matches('/').split('/'));
        let place = match steps[..] {
            [""] => Place::Overview,
            ["graph"] => Place::Graph,
            ["resources", kind, namespace, name, ref rest @ ..] => {
                let id = Id {
                    kind: decode(kind),
                    namespace: decode(namespace),
                    name: decode(name),
                };
                let found = TABS.iter().find(|(_, it)| *it == rest.join("/"));
                found.map_or(Place::Nowhere, |(tab, _)| Place::Resource(id, *tab))
            }
            _ => Place::Nowhere,
        };
        Self { place, query }
    }

    pub(crate) fn query(&self) -> &Query {
        &self.query
    }

    /// With this in place of any other value. An empty one removes the parameter.
    pub(crate) fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.query.0.retain(|(key, _)| key != name);
        self.and(name, value)
    }

    /// With this after any other values.
    pub(crate) fn and(mut self, name: &str, value: impl ToString) -> Self {
        let value = Some(value.to_string()).filter(|it| !it.is_empty());
        self.query.0.extend(value.map(|it| (name.to_owned(), it)));
        self
    }

    /// Another place, with the same filter.
    pub(crate) fn filtered(&self, place: Place) -> Self {
        let names = [WORDS, NAMESPACE, KIND, STATE].into_iter();
        names.fold(Self::to(place), |route, name| {
            route.and(name, self.query.get(name).unwrap_or_default())
        })
    }

    pub(crate) fn filter(&self) -> Filter {
        let part = |name| self.query.get(name).unwrap_or_default().trim().to_owned();
        let mut standings = Standing::ALL.into_iter();
        Filter {
            words: part(WORDS),
            namespace: part(NAMESPACE),
            kind: part(KIND),
            standing: standings.find(|it| it.word().eq_ignore_ascii_case(&part(STATE))),
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Overview | Place::Nowhere => f.write_str("/")?,
            Place::Graph => f.write_str("/graph")?,
            Place::Resource(id, tab) => {
                f.write_str("/resources")?;
                let tab = TABS
                    .iter()
                    .filter(|(it, name)| it == tab && !name.is_empty());
                let steps = [&*id.kind, &id.namespace, &id.name].into_iter();
                for step in steps.chain(tab.map(|(_, name)| *name)) {
                    write!(
                        f,
                        "/{}",
                        String::from_iter(form_urlencoded::byte_serialize(step.as_bytes()))
                    )?;
                }
            }
        }
        if !self.query.0.is_empty() {
            let mut query = form_urlencoded::Serializer::new(String::new());
            write!(f, "?{}", query.extend_pairs(&self.query.0).finish())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_its_url() {
        let id = Id {
            kind: "Kustomization".into(),
            namespace: "a b+c".into(),
            name: "x/y?z=1&w#\"<é>".into(),
        };
        for (tab, _) in TABS {
            let route = Route::of(&id, tab).with("field", "a&b=c#d");
            let url = route.to_string();
            let (path, query) = url.split_once('?').unwrap();
            assert_eq!(Route::parse(path, Query::parse(query.as_bytes())), route);
        }
    }
}
