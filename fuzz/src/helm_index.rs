//! The input is an index of a Helm repository.

#[path = "../../crates/weir-source/src/helm_repo/parse/mod.rs"]
mod parse;

pub(crate) fn run(input: &[u8]) {
    let read = |bytes: &[u8]| parse::parse(bytes, || Ok(Vec::new()));
    let Ok((charts, json)) = read(input) else {
        return;
    };
    // Aliases cannot make the artifact much larger than the index.
    assert!(json.len() <= 12 * parse::memory_for(input.len()));
    serde_json::from_slice::<serde_json::Value>(&json).expect("the artifact is JSON");
    let (again, _) = read(&json).expect("the artifact is an index");
    assert!(again.values().all(|chart| chart.invalid == 0));
    assert_eq!(facts(&charts), facts(&again));
}

fn facts(charts: &parse::Charts) -> std::collections::BTreeMap<&str, Vec<String>> {
    let describe = |its: &parse::Listed| {
        format!(
            "{:?}",
            (&its.name, &its.version, &its.url, its.digest, its.created)
        )
    };
    charts
        .iter()
        .map(|(name, chart)| (&**name, chart.versions.iter().map(describe).collect()))
        .collect()
}
