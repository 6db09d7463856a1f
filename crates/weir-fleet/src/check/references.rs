//! Objects that the repository names and lacks, though it has one of nearly that name.

use std::collections::{BTreeSet, HashMap};

use weir_object::Identity;
use weir_object::spelling::nearest;
use weir_yaml::Node;

use super::finding::{Finding, Severity};
use super::mentions::{Mention, mentions, select};
use crate::key::{FLUX_SYSTEM, Key};
use crate::outcome::Outcome;
use crate::rule::Rule;
use crate::walk::Member;

/// What the operators that fleets often have make of their resources: a kind, the path of a name, and that one's kind.
const PRODUCTS: [(&str, &str, &str); 8] = [
    (
        "ArtifactGenerator",
        "spec.artifacts.*.name",
        "ExternalArtifact",
    ),
    ("Certificate", "spec.secretName", "Secret"),
    ("ExternalSecret", "metadata.name", "Secret"),
    ("ExternalSecret", "spec.target.name", "Secret"),
    ("SealedSecret", "metadata.name", "Secret"),
    ("OnePasswordItem", "metadata.name", "Secret"),
    ("ObjectBucketClaim", "metadata.name", "Secret"),
    ("ObjectBucketClaim", "metadata.name", "ConfigMap"),
];

/// Names by their kind, and by a key that has no name.
#[derive(Default)]
struct Names(HashMap<(String, Key), BTreeSet<String>>);

fn shelf(kind: &str, key: &Key) -> (String, Key) {
    let namespace = if kind == "Namespace" {
        Some(FLUX_SYSTEM)
    } else {
        None
    };
    (kind.to_owned(), key.beside(namespace, ""))
}

/// The name that a generator was given.
fn without_hash(name: &str) -> Option<&str> {
    let (stem, hash) = name.rsplit_once('-')?;
    (hash.len() == 10 && hash.chars().all(|it| "2456789bcdfghkmt".contains(it))).then_some(stem)
}

impl Names {
    fn add(&mut self, cluster: &str, object: &Node) {
        let (id, key) = (Identity::of(object), Key::of(cluster, object));
        let mut add = |kind, name: &str| {
            self.0
                .entry(shelf(kind, &key))
                .or_default()
                .insert(name.to_owned())
        };
        add(id.kind, id.name);
        // A reference that is misspelt gets no suffix.
        if let Some(stem) =
            without_hash(id.name).filter(|_| ["ConfigMap", "Secret"].contains(&id.kind))
        {
            add(id.kind, stem);
        }
        for (_, path, kind) in PRODUCTS.iter().filter(|it| it.0 == id.kind) {
            for name in select(object, path) {
                add(kind, name.text());
            }
        }
        if object
            .lookup(&["spec", "install", "createNamespace"])
            .is_some_and(|it| it.text() == "true")
        {
            for name in select(object, "spec.targetNamespace") {
                add("Namespace", name.text());
            }
        }
    }

    /// Whether it is the source that `flux bootstrap` makes, sought in another namespace.
    fn is_astray(&self, kind: &str, key: &Key) -> bool {
        (kind, &*key.name) == ("GitRepository", FLUX_SYSTEM)
            && !["", FLUX_SYSTEM].contains(&&*key.namespace)
            && !key.namespace.contains("${")
            && (self.0.get(&shelf(kind, key))).is_none_or(|it| !it.contains(FLUX_SYSTEM))
    }

    /// The name that `key` is a slip for, unless it exists.
    fn meant(&self, kind: &str, key: &Key) -> Option<&str> {
        let given: &[&str] = match kind {
            "GitRepository" => &[FLUX_SYSTEM],
            "Namespace" => &[FLUX_SYSTEM, "kube-system", "default"],
            "ServiceAccount" => &["default"],
            _ => &[],
        };
        let declared = self.0.get(&shelf(kind, key));
        if given.contains(&&*key.name)
            || declared.is_some_and(|it| it.contains(&key.name))
            || key.name.contains("${")
        {
            return None;
        }
        // `db-2` is no slip for `db-1`, nor `team-b` for `team-a`.
        let stem = |name: &str| {
            let words = name.split('-').filter(|word| word.len() > 2);
            Vec::from_iter(words)
                .join("-")
                .replace(|c: char| c.is_ascii_digit(), "")
        };
        let is_sibling = |name: &str| stem(name) == stem(&key.name);
        let known = declared
            .into_iter()
            .flatten()
            .map(String::as_str)
            .chain(given.iter().copied());
        nearest(
            &key.name,
            known.filter(|name| name.len().abs_diff(key.name.len()) <= 2 && !is_sibling(name)),
        )
    }
}

/// What `releases` render is known, but is not searched for slips, which are not the user's.
pub(super) fn misspelt(members: &[Member], releases: &[Member]) -> Vec<Finding> {
    let mut names = Names::default();
    for member in members.iter().chain(releases) {
        let cluster = member.target();
        member
            .objects()
            .for_each(|it| names.add(&cluster, it.node()));
    }
    let by_key =
        HashMap::<_, _>::from_iter(members.iter().filter_map(|it| Some((it.key.as_ref()?, it))));
    let (mut findings, mut guesses) = (Vec::new(), HashMap::new());
    for member in members {
        let cluster = member.target();
        for object in member.objects() {
            let (own, all) = (Key::of(&cluster, object.node()), mentions(object.node()));
            let child = by_key
                .get(&own)
                .filter(|_| object.object().identity().kind == "Kustomization");
            for &Mention {
                kind,
                namespace,
                name,
                is_applied,
            } in &all
            {
                let mut key = own.beside(Some(namespace), name.text());
                let mut warn = |message: String| {
                    let (owner, place) =
                        (child.copied().unwrap_or(member), object.place_of(name.at));
                    findings.push(owner.finding(
                        Severity::Warning,
                        Rule::Reference,
                        place,
                        message,
                    ));
                };
                if !is_applied && names.is_astray(kind, &key) {
                    warn(format!(
                        "{kind}/{key} is not declared; did you mean the one in `{FLUX_SYSTEM}`? Set the reference's `namespace`"
                    ));
                }
                match child {
                    Some(child) if is_applied => key.cluster = child.target(),
                    // Its source was found, by `--source` if not by its name.
                    Some(child)
                        if kind == "GitRepository"
                            && !matches!(child.outcome, Outcome::Skipped(_)) =>
                    {
                        continue;
                    }
                    _ => {}
                }
                let guess = guesses.entry((shelf(kind, &key), key.name.clone()));
                let meant = *guess.or_insert_with(|| names.meant(kind, &key));
                let is_listed = |meant: &&str| {
                    all.iter()
                        .any(|it| it.kind == kind && it.name.text() == meant)
                };
                if let Some(meant) = meant.filter(|it| !is_listed(it)) {
                    let named = if kind == "Namespace" {
                        key.name
                    } else {
                        key.to_string()
                    };
                    warn(format!(
                        "{kind}/{named} is not declared; did you mean `{meant}`?"
                    ));
                }
            }
        }
    }
    findings
}
