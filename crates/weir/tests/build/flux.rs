use weir_e2e::oracle;

use crate::{CONFIG_MAP, folder, weir};

const WORKLOAD: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {count: '${number}'}
spec:
  replicas: ${number}
  template:
    spec:
      containers:
      - {name: app, image: 'app:1', envFrom: [{configMapRef: {name: a}}]}
---
apiVersion: v1
kind: Namespace
metadata:
  name: left-alone
  annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled, text: '${number} $$'}
";

fn kustomization(spec: &str) -> String {
    format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: app, namespace: flux-system}}\n\
         spec:\n  interval: 1m\n  prune: true\n  path: ./app\n  sourceRef: {{kind: GitRepository, name: repo}}\n{spec}"
    )
}

/// Builds `app` with both programs. Both must print the same, which is returned, or both fail.
fn agreed(files: &[(&str, &str)], spec: &str, flags: &[&str]) -> Option<String> {
    let resource = kustomization(spec);
    let files = [files, &[("ks.yaml", &resource)]].concat();
    let root = folder(&files);
    let (code, ours, errors) = weir(
        root.path(),
        &[&["app", "--kustomization-file", "ks.yaml"], flags].concat(),
    );
    let build = "build kustomization app --dry-run --path app --kustomization-file ks.yaml";
    let arguments = Vec::from_iter(build.split(' ').chain(flags.iter().copied()));
    let files = files
        .iter()
        .map(|(path, text)| (path.to_string(), text.as_bytes().to_vec()));
    let theirs = oracle::recall("flux", &files.collect(), &arguments).unwrap();
    assert_eq!(
        (code == 0).then_some(&ours),
        theirs.as_ref().ok(),
        "{errors} {theirs:?}"
    );
    theirs.ok()
}

#[test]
fn the_overlay_agrees_with_flux_on_a_plain_folder_and_on_a_kustomization() {
    let spec = "  targetNamespace: prod
  namePrefix: a-
  nameSuffix: -z
  images: [{name: app, newName: mirror/app, newTag: '2'}]
  components: [../part, ../absent]
  ignoreMissingComponents: true
  commonMetadata: {labels: {team: '${number}'}, annotations: {note: 'on'}}
  postBuild: {substitute: {number: '3'}}
  patches:
  - target: {kind: ConfigMap}
    patch: '[{\"op\": \"add\", \"path\": \"/data\", \"value\": {\"a\": \"b\"}}]'
  - patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {paused: true}}'
";
    let component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nsecretGenerator: [{name: s, literals: [a=b]}]";
    let mut files = vec![
        ("app/web.yaml", WORKLOAD),
        ("app/sub/a.yml", CONFIG_MAP),
        ("part/kustomization.yaml", component),
    ];
    assert!(agreed(&files, spec, &[]).is_some());
    for top in [
        "resources: [web.yaml, sub/a.yml]\nnamePrefix: lost-\nmisspelt: 1",
        "bases: [web.yaml, sub/a.yml]",
    ] {
        files.push(("app/kustomization.yaml", top));
        assert!(agreed(&files, spec, &[]).is_some());
    }
}

fn substituted(expressions: &[&str], flags: &[&str]) -> Option<String> {
    let manifest = format!("{CONFIG_MAP}values: {}", serde_json::json!(expressions));
    let spec = "  postBuild: {substitute: {v: a.b/c.D.a, empty: '', flag: 'yes', lines: \"x\\nz\", again: '${v}', two: '2'}}";
    agreed(&[("app/a.yaml", &manifest)], spec, flags)
}

#[test]
fn expressions_agree_with_flux() {
    let expressions = r"${v} $v $$ $${v} $$${v} ${again} ${lines} ${flag} ${empty} ${unset} ${two}
        ${unset:=d} ${empty:-d} ${v=d} ${unset:+d} ${unset:?d} ${unset:=${v}-x} ${unset:=} ${unset:=$$}
        ${v^} ${v^^} ${v,} ${v,,} ${#v} ${v:2} ${v:2:3} ${v:99} ${v:x} ${v:${two}:${two}}
        ${v#*.} ${v##*.} ${v%.*} ${v%%.*} ${v#[a-c]?} ${v#[^a]} ${v%[a]} ${v#*} ${v#[}
        ${v/a/X} ${v//a/X} ${v/#a/X} ${v/%a/X} ${v//./} ${v/#a/} ${v/\//-} ${v//${two}/${v}}";
    assert!(substituted(&expressions.split_whitespace().collect::<Vec<_>>(), &[]).is_some());
    for malformed in ["${v-d}", "${a.b}", "${}", "${v", "${v/a}", "${v:}", "${v#}"] {
        assert_eq!(substituted(&[malformed], &[]), None, "{malformed}");
    }
    assert_eq!(substituted(&["${unset}"], &["--strict-substitute"]), None);
}

#[test]
fn the_file_may_hold_several_and_gives_the_path_below_root() {
    let several = format!(
        "{}---\n{}",
        kustomization("").replace("name: app", "name: other"),
        kustomization("  namePrefix: b-\n")
    );
    let root = folder(&[
        ("ks.yaml", &several),
        ("bad.yaml", &kustomization("  images: 3\n")),
        ("app/a.yaml", CONFIG_MAP),
    ]);
    std::os::unix::fs::symlink("a.yaml", root.path().join("app/link.yaml")).unwrap();
    let run = |more: &[&str]| {
        weir(
            root.path(),
            &[&["--root", ".", "--kustomization-file"], more].concat(),
        )
    };
    assert!(run(&["ks.yaml"]).2.contains("choose one with --name"));
    assert!(run(&["ks.yaml", "--name", "app"]).1.contains("name: b-a"));
    assert!(run(&["bad.yaml"]).2.starts_with("error: bad.yaml:9: "));
}

#[test]
fn encrypted_secrets_are_masked_as_flux_masks_them() {
    let secret = |name: &str, rest: &str| {
        format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\n{rest}\n")
    };
    let sops = "sops: {mac: 'ENC[AES256_GCM,data:x]'}";
    let manifests = [
        secret(
            "a",
            &format!("data: {{a: 'ENC[x]'}}\nstringData: {{b: 'ENC[x]'}}\n{sops}"),
        ),
        secret(
            "b",
            &format!(
                "type: kubernetes.io/dockerconfigjson\ndata: {{.dockerconfigjson: 'ENC[x]'}}\n{sops}"
            ),
        ),
        secret(
            "c",
            "data: {file: c29wc19tYWM9RU5DW3hd, plain: YQ==}\nstringData: {file: 'sops_mac=ENC[x]', plain: a}",
        ),
    ];
    assert!(
        !agreed(&[("app/a.yaml", &manifests.concat())], "", &[])
            .unwrap()
            .contains("ENC[")
    );
}

#[test]
fn what_is_ignored_is_left_out_as_flux_leaves_it_out() {
    let [b, c] = ["b", "c"]
        .map(|name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"));
    let mut files = vec![
        ("app/a.yaml", CONFIG_MAP),
        ("app/b.yaml", &b),
        ("app/drafts/c.yaml", &c),
        ("app/.sops.yaml", "creation_rules: []"),
    ];
    let count = |files: &[_]| agreed(files, "", &[]).unwrap().matches("kind: ").count();
    // Only the controller leaves it out where there is no `.sourceignore`.
    let root = folder(&[&files[..], &[("ks.yaml", &kustomization(""))]].concat());
    let (_, built, _) = weir(root.path(), &["app", "--kustomization-file", "ks.yaml"]);
    assert_eq!(built.matches("kind: ").count(), 3);
    std::fs::write(root.path().join(".sourceignore"), "/app").unwrap();
    let (_, _, warnings) = weir(
        root.path(),
        &["--root", ".", "--kustomization-file", "ks.yaml"],
    );
    assert!(warnings.contains("leave this folder out"), "{warnings}");
    files.push(("app/.sourceignore", "b.yaml\ndrafts/\n"));
    assert_eq!(count(&files), 1);
    files.push(("app/kustomization.yaml", "resources: [a.yaml, b.yaml]"));
    assert_eq!(count(&files), 1);
}
