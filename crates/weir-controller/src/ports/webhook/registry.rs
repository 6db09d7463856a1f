//! Which repositories a registry's event says were pushed to.

use serde_json::Value;

/// Their paths, in lower case. The tag is of no use: that of a signature also calls for a fetch.
///
/// Only pushes count. Registries report pulls too, and weir's own would start the next.
pub(super) fn pushed_repositories(event: &Value) -> Vec<String> {
    let text = |pointer| event.pointer(pointer).and_then(Value::as_str);
    let is = |pointer, wanted: &[&str]| text(pointer).is_some_and(|found| wanted.contains(&found));

    // Distribution sends a list of what Azure sends singly.
    let all = event["events"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([event]);
    let is_blob = |event: &Value| event["target"]["mediaType"] == "application/octet-stream";
    let pushes = all.filter(|event| event["action"] == "push" && !is_blob(event));
    let targets = pushes.filter_map(|event| event["target"]["repository"].as_str());
    let others = [
        text("/event_data/repository/repo_full_name").filter(|_| is("/type", &["PUSH_ARTIFACT"])),
        text("/data/repository/repo_full_name")
            .filter(|_| is("/type", &["harbor.artifact.pushed"])),
        // Docker Hub, and Quay.
        text("/repository/repo_name").filter(|_| event["push_data"].is_object()),
        text("/repository").filter(|_| event["updated_tags"].is_array()),
    ];
    // GitHub has both names, and Gitea the first.
    let packages = [&event["package"], &event["registry_package"]].into_iter();
    let packages = packages.filter(|_| is("/action", &["published", "updated", "created"]));
    let packages = packages.filter_map(|package| {
        let (owner, name) = (
            package["owner"]["login"].as_str()?,
            package["name"].as_str()?,
        );
        Some(format!("{owner}/{name}").to_lowercase())
    });
    let named = targets.chain(others.into_iter().flatten());
    named.map(str::to_lowercase).chain(packages).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::pushed_repositories;

    #[test]
    fn each_registry_names_its_repository_in_its_own_way() {
        let harbor = json!({"repository": {"name": "app", "repo_full_name": "team/app"}});
        let package = json!({"name": "app", "owner": {"login": "Team"}});
        let target = json!({"repository": "team/app", "tag": "1"});
        for event in [
            json!({"events": [{"action": "pull", "target": {"repository": "other"}}, {"action": "push", "target": target}]}),
            json!({"action": "push", "target": target}),
            json!({"type": "PUSH_ARTIFACT", "event_data": harbor}),
            json!({"type": "harbor.artifact.pushed", "data": harbor}),
            json!({"push_data": {"tag": "1"}, "repository": {"repo_name": "team/app"}}),
            json!({"repository": "team/app", "updated_tags": ["1"]}),
            json!({"action": "published", "registry_package": package}),
            json!({"action": "created", "package": package, "repository": null}),
        ] {
            assert_eq!(pushed_repositories(&event), ["team/app"], "{event}");
        }
        for event in [
            json!({"action": "push", "target": {"repository": "team/app", "mediaType": "application/octet-stream"}}),
            json!({"type": "PULL_ARTIFACT", "event_data": harbor}),
            json!({"action": "deleted", "package": package}),
            json!({"ref": "refs/heads/main", "repository": {"full_name": "team/app"}}),
            json!([]),
        ] {
            assert_eq!(pushed_repositories(&event), [""; 0], "{event}");
        }
    }
}
