//! A seeded walk of commits and kills, which must end equal to Git with every lasting UID kept.
//!
//! `WEIR_WALKS=N` makes that many walks, in place of a few.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::Value;

use crate::holds::OWNER;
use crate::world::*;

const WALKS: u64 = 3;
const STEPS: usize = 25;
const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ailment {
    Typo,
    Dependency,
    RefusedManifest,
}

#[derive(Clone, Debug, Default)]
struct Child {
    objects: BTreeSet<String>,
    ailment: Option<Ailment>,
}

type Fleet = BTreeMap<&'static str, Child>;

fn objects(fleet: &Fleet) -> BTreeMap<&str, &str> {
    let owned = fleet
        .iter()
        .map(|(name, child)| child.objects.iter().map(|object| (&**object, *name)));
    owned.flatten().collect()
}

/// The next commit, and what it does.
fn step(random: &mut Rng, history: &[Fleet]) -> (Fleet, &'static str) {
    let mut fleet = history[history.len() - 1].clone();
    let from = random
        .choice(fleet.keys().copied().collect::<Vec<_>>())
        .unwrap();
    let to = random
        .choice(
            NAMES
                .into_iter()
                .filter(|name| *name != from)
                .collect::<Vec<_>>(),
        )
        .unwrap();
    let object = random.choice(fleet[from].objects.clone());
    let ailment = [Ailment::Typo, Ailment::Dependency, Ailment::RefusedManifest]
        .get(random.usize(..5))
        .copied();
    let what = match (random.u8(..10), object) {
        (0..=1, _) if history.len() > 1 => return (history[history.len() - 2].clone(), "revert"),
        (2..=3, _) if !fleet.contains_key(to) => {
            let objects = fleet.remove(from).unwrap().objects;
            fleet.insert(to, Child { objects, ailment });
            "rename"
        }
        (2..=6, Some(object)) => {
            fleet.get_mut(from).unwrap().objects.remove(&object);
            let child = fleet.entry(to).or_default();
            child.objects.insert(object);
            child.ailment = ailment;
            "move"
        }
        (7, Some(object)) => {
            fleet.get_mut(from).unwrap().objects.remove(&object);
            "drop"
        }
        (8, _) if fleet.len() > 2 => {
            fleet.remove(from);
            "remove"
        }
        _ => {
            let child = fleet.get_mut(from).unwrap();
            child.objects.insert(format!("added{}", history.len()));
            child.ailment = None;
            "add and mend"
        }
    };
    (fleet, what)
}

fn commit(world: &World, fleet: &Fleet) -> Result<String> {
    world.repo.git(&["rm", "-r", "--ignore-unmatch", "."])?;
    for (name, child) in fleet {
        let spec = match child.ailment {
            Some(Ailment::Dependency) => "dependsOn: [{name: absent}]",
            _ => "",
        };
        world.write(&format!("root/{name}.yaml"), &kustomization(name, spec))?;
        let mut manifests: String = child
            .objects
            .iter()
            .map(|name| config_map(name, "1"))
            .collect();
        match child.ailment {
            Some(Ailment::Typo) => manifests += "---\n{",
            Some(Ailment::RefusedManifest) => manifests += &config_map("Not_Valid", "1"),
            _ => {}
        }
        world.write(&format!("{name}/all.yaml"), &manifests)?;
    }
    world.push(&[("README", &unique().to_string())])
}

fn live(world: &World, kind: &str) -> Result<BTreeMap<String, Value>> {
    let list = world.get(kind)?;
    let named = |one: &Value| (text(&one["metadata"]["name"]).to_owned(), one.clone());
    Ok(list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(named)
        .collect())
}

fn ensure_equal(world: &World, fleet: &Fleet, revision: &str) -> Result<()> {
    let mut owners = live(world, "ks")?;
    let root = owners.remove("root").context("no root")?;
    ensure!(inventory(&root).len() == fleet.len(), "{}", root["status"]);
    ensure!(
        owners.keys().eq(fleet.keys()),
        "there are {:#}",
        serde_json::json!(owners)
    );
    for (name, child) in fleet {
        let (owner, wanted) = (&owners[*name], child.objects.iter());
        let wanted =
            BTreeSet::from_iter(wanted.map(|name| world.fill(&format!("$NS_{name}__ConfigMap"))));
        let is_settled = owner["status"]["lastAppliedRevision"] == revision
            && condition(owner, "PruneHeld").is_null()
            && inventory(owner)
                .into_iter()
                .map(str::to_owned)
                .collect::<BTreeSet<_>>()
                == wanted;
        ensure!(is_settled, "{name} is at {}", owner["status"]);
    }
    let maps = live(world, "configmaps")?;
    let found = BTreeMap::from_iter(
        maps.iter()
            .map(|(name, map)| (&**name, text(&map["metadata"]["labels"][OWNER]))),
    );
    ensure!(
        found == objects(fleet),
        "the cluster has {found:?}, and Git {:?}",
        objects(fleet)
    );
    Ok(())
}

fn walk(seed: u64) -> Result<()> {
    let (mut world, mut random) = (World::new()?, Rng::with_seed(seed));
    let child = |name: &'static str| {
        let objects = (0..4).map(|number| format!("{name}{number}")).collect();
        (
            name,
            Child {
                objects,
                ailment: None,
            },
        )
    };
    let mut history = vec![Fleet::from(["a", "b", "c"].map(child))];
    world.kustomize("root", "")?;
    let first = commit(&world, &history[0])?;
    eventually(|| ensure_equal(&world, &history[0], &first))?;
    let mut lasting = live(&world, "configmaps")?;

    for _ in 0..STEPS {
        let (fleet, what) = step(&mut random, &history);
        eprintln!("{what}: {fleet:?}");
        lasting.retain(|name, _| objects(&fleet).contains_key(&**name));
        commit(&world, &fleet)?;
        history.push(fleet);
        // From no time at all to enough for every run to end.
        std::thread::sleep(Duration::from_millis(random.u64(..30).pow(2)));
        if random.u8(..5) == 0 {
            eprintln!("{}\nkilled", world.log());
            world.start_weir(&[])?;
        }
    }
    let mut last = history.pop().unwrap();
    last.values_mut().for_each(|child| child.ailment = None);
    let revision = commit(&world, &last)?;
    eventually(|| ensure_equal(&world, &last, &revision))?;
    let now = live(&world, "configmaps")?;
    for (name, map) in lasting {
        ensure!(
            now[&name]["metadata"]["uid"] == map["metadata"]["uid"],
            "{name} lost its UID"
        );
    }
    Ok(())
}

#[test]
fn any_walk_of_commits_ends_equal_to_git_with_every_lasting_uid_kept() -> Result<()> {
    let walks = std::env::var("WEIR_WALKS").map_or(Ok(WALKS), |count| count.parse())?;
    (0..walks).try_for_each(|seed| walk(seed).context(format!("the walk with seed {seed}")))
}
