//! The laws of the merge, on random data in random layouts.

use std::hash::{DefaultHasher, Hash, Hasher};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use weir_merge::Prefer;

use crate::{merge, merge_with, prefer};

fn value() -> impl Strategy<Value = Value> {
    let words = [
        "x",
        "y z",
        "1",
        "",
        "it's",
        "a: b",
        "# no",
        "é, [ü]",
        "one\ntwo\n",
        "one\n# two",
        "kept\n\n",
    ];
    let scalar = prop_oneof![
        Just(Value::Null),
        (0..3).prop_map(Value::from),
        proptest::sample::select(words.to_vec()).prop_map(Value::from)
    ];
    scalar.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            1 => proptest::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            2 => proptest::collection::btree_map("[a-d]", inner, 0..4).prop_map(|map| json!(map)),
        ]
    })
}

/// A few Pods, whose names are drawn from so small a set that two draws overlap.
fn pods() -> impl Strategy<Value = Vec<Value>> {
    let containers = proptest::collection::btree_map("[a-d]", value(), 1..4)
        .prop_map(Vec::from_iter)
        .prop_shuffle();
    proptest::collection::btree_map("[p-r]", (containers, value()), 1..4).prop_map(|pods| {
        let pod = |(name, (containers, extra)): (String, (Vec<(String, Value)>, Value))| {
            let containers: Vec<_> = containers.into_iter().map(|(name, x)| json!({"name": name, "x": x})).collect();
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": containers}, "z": extra})
        };
        pods.into_iter().map(pod).collect()
    })
}

/// Writes YAML as a person might, with choices drawn from a seed.
struct Typist(u64);

impl Typist {
    fn pick(&mut self, choices: usize) -> usize {
        let mut hasher = DefaultHasher::new();
        self.0.hash(&mut hasher);
        self.0 = hasher.finish();
        self.0 as usize % choices
    }

    fn note(&mut self) -> String {
        if self.pick(5) == 0 {
            format!(" # note {}", self.pick(1 << 30))
        } else {
            String::new()
        }
    }

    fn members(&mut self, value: &Value, column: usize) -> String {
        let mut members: Vec<_> = match value {
            Value::Object(map) => map
                .iter()
                .map(|(key, value)| (format!("{key}:"), value))
                .collect(),
            _ => value
                .as_array()
                .unwrap()
                .iter()
                .map(|item| ("-".to_owned(), item))
                .collect(),
        };
        if value.is_object() && self.pick(3) == 0 {
            members.reverse();
        }
        let margin = " ".repeat(column);
        let member = |(lead, value): (String, &Value)| {
            let gap = match self.pick(8) {
                0 => format!("{margin}# above {}\n", self.pick(1 << 30)),
                _ => String::new(),
            };
            format!(
                "{gap}{margin}{lead}{}",
                self.value(value, column, lead == "-")
            )
        };
        members.into_iter().map(member).collect()
    }

    fn value(&mut self, value: &Value, column: usize, in_list: bool) -> String {
        let filled = value.as_array().is_some_and(|list| !list.is_empty())
            || value.as_object().is_some_and(|map| !map.is_empty());
        let margin = " ".repeat(column + 2);
        match (value, self.pick(6)) {
            (_, 0..3) if filled && in_list => {
                format!(" {}", self.members(value, column + 2).trim_start())
            }
            (Value::Array(_), 0..2) if filled => {
                format!("{}\n{}", self.note(), self.members(value, column))
            }
            (_, step @ 0..4) if filled => format!(
                "{}\n{}",
                self.note(),
                self.members(value, column + 1 + step)
            ),
            (_, 4) if filled => format!(
                " {}\n",
                serde_json::to_string_pretty(value)
                    .unwrap()
                    .replace('\n', &format!("\n{margin}"))
            ),
            (Value::Null, 0..3) => format!("{}\n", self.note()),
            (Value::String(text), 0..4) if text.contains('\n') => {
                let chomping = ["-", "", "+"][text.len() - text.trim_end().len()];
                let lines: String = text
                    .lines()
                    .map(|line| format!("{}\n", format!("{margin}{line}").trim_end()))
                    .collect();
                format!(" |{chomping}{}\n{lines}", self.note())
            }
            (Value::String(text), 0..3)
                if text.starts_with(char::is_alphabetic) && !text.contains(':') =>
            {
                format!(" {text}{}\n", self.note())
            }
            (Value::String(text), 3) => format!(" '{}'{}\n", text.replace('\'', "''"), self.note()),
            _ => format!(
                " {value}{}\n{}",
                self.note(),
                ["\n", "", "", ""][self.pick(4)]
            ),
        }
    }
}

fn write(objects: &[Value], seed: u64) -> String {
    let mut typist = Typist(seed);
    let documents: Vec<_> = objects
        .iter()
        .map(|object| typist.members(object, 0))
        .collect();
    let text = ["", "---\n", "# head\n---\n"][typist.pick(3)].to_owned() + &documents.join("---\n");
    let open = text.trim_end();
    let text = if typist.pick(4) == 0 && read(open) == read(&text) {
        open
    } else {
        &text
    };
    if typist.pick(4) == 0 {
        text.replace('\n', "\r\n")
    } else {
        text.into()
    }
}

fn read(text: &str) -> Vec<Value> {
    let nodes = weir_yaml::parse(text, &Default::default()).unwrap();
    let mut objects: Vec<_> = nodes.iter().map(weir_yaml::Node::to_json).collect();
    objects.sort_by_key(|object| object["metadata"]["name"].to_string());
    objects
}

/// The fields of some Pods that can be edited apart from each other.
fn fields(objects: &mut [Value]) -> Vec<&mut Value> {
    fn leaves<'v>(value: &'v mut Value, found: &mut Vec<&'v mut Value>) {
        match value {
            Value::Object(map) => map.values_mut().for_each(|value| leaves(value, found)),
            _ => found.push(value),
        }
    }
    let mut found = Vec::new();
    for (key, value) in objects
        .iter_mut()
        .flat_map(|object| object.as_object_mut().unwrap())
    {
        match key.as_str() {
            "z" => leaves(value, &mut found),
            "spec" => value["containers"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|container| leaves(&mut container["x"], &mut found)),
            _ => {}
        }
    }
    found
}

proptest! {
    #![proptest_config(Config { cases: 256, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_upstream_change_leaves_the_local_bytes(original in pods(), local in pods(), seeds: [u64; 2]) {
        let (original, local) = (write(&original, seeds[0]), write(&local, seeds[1]));
        prop_assert_eq!(merge(&original, &original, &local), local);
    }

    #[test]
    fn no_local_change_gives_the_upstream_objects(original in pods(), updated in pods(), seeds: [u64; 2]) {
        let original = write(&original, seeds[0]);
        prop_assert_eq!(read(&merge(&original, &write(&updated, seeds[1]), &original)), updated);
    }

    #[test]
    fn merging_twice_changes_nothing(sides in [pods(), pods(), pods()], seeds: [u64; 3], upstream: bool) {
        let [original, updated, local] = [0, 1, 2].map(|side| write(&sides[side], seeds[side]));
        let options = prefer(if upstream { Prefer::Upstream } else { Prefer::Local });
        // This merges twice, and compares.
        let merged = merge_with(&original, &updated, &local, &options);
        for comment in local.lines().filter_map(|line| line.find("# above").or(line.find("# note")).map(|at| &line[at..])) {
            prop_assert!(merged.contains(comment) || original.contains(comment), "{comment} is lost from\n{merged}");
        }
    }

    #[test]
    fn edits_to_different_fields_never_conflict(
        original in pods(),
        edits in proptest::collection::vec((0..3_usize, value()), 24),
        seeds: [u64; 3],
    ) {
        let edited = |sides: &[usize]| {
            let mut objects = original.clone();
            for (field, (_, value)) in fields(&mut objects).into_iter().zip(&edits).filter(|(_, (side, _))| sides.contains(side)) {
                *field = value.clone();
            }
            objects
        };
        let merged = merge(&write(&original, seeds[0]), &write(&edited(&[1]), seeds[1]), &write(&edited(&[2]), seeds[2]));
        prop_assert_eq!(read(&merged), edited(&[1, 2]));
    }
}
