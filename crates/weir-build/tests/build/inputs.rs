//! What a build asks of its inputs: reads, remote bases and decryption.

use std::sync::{Arc, Mutex};

use serde_json::json;
use weir_build::{
    Checkout, Class, EncryptedFile, Entry, ErrorKind, InputError, Inputs, Options, OutsideSource,
    Overlay, Read, Repository,
};
use weir_yaml::Node;

use crate::{Tree, config_map, names};

/// A tree whose every remote is `remote`, and whose cipher is a leading `ENC:`.
#[derive(Default)]
struct World {
    local: Tree,
    remote: Tree,
    asked: Mutex<Vec<String>>,
}

impl Inputs for World {
    fn resolve(&self, path: &str) -> Result<Option<Entry>, InputError> {
        self.local.resolve(path)
    }

    fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>, InputError> {
        self.local.read(path, limit)
    }

    fn list(&self, path: &str) -> Result<Vec<Entry>, InputError> {
        self.local.list(path)
    }

    fn checkout(&self, repository: &Repository) -> Result<Checkout, InputError> {
        let reference = repository.reference.as_deref().unwrap_or("HEAD");
        self.asked
            .lock()
            .unwrap()
            .push(format!("{} {reference}", repository.url));
        Ok(Checkout {
            files: Arc::new(self.remote.clone()),
            revision: "1".into(),
        })
    }

    fn decrypt_file(&self, file: &EncryptedFile<'_>) -> Result<Option<Vec<u8>>, InputError> {
        self.asked
            .lock()
            .unwrap()
            .push(format!("{} {}", file.name, file.is_env));
        if file.bytes.starts_with(b"BAD") {
            Err("no key fits".into())
        } else {
            Ok(file.bytes.strip_prefix(b"ENC:").map(Vec::from))
        }
    }

    fn decrypt_object(&self, object: &Node) -> Result<Option<Node>, InputError> {
        let mut plain = object.clone();
        let Some(secret) = plain.remove("sops") else {
            return Ok(None);
        };
        plain.insert("plain", Node::string(secret.text().replace('%', "$")));
        Ok(Some(plain))
    }
}

fn world(local: &str, remote: &str) -> World {
    World {
        local: Tree::new(local),
        remote: Tree::new(remote),
        ..World::default()
    }
}

#[test]
fn reads_include_what_was_absent_and_nothing_unused() {
    let tree = Tree::new(&format!(
        "-- kustomization.yaml\nresources: [a.yaml]\n-- a.yaml\n{}\n-- unused.yaml",
        config_map("a")
    ));
    let paths = [
        "",
        "Kustomization",
        "a.yaml",
        "kustomization.yaml",
        "kustomization.yml",
    ]
    .map(|path| Read::Path(path.into()));
    let files = ["a.yaml", "kustomization.yaml"].map(|path| Read::File(path.into()));
    assert_eq!(
        tree.build().unwrap().reads,
        paths.into_iter().chain(files).collect()
    );
}

#[test]
fn fields_know_their_lines_and_objects_their_history() {
    let tree = Tree::new(&format!(
        "-- kustomization.yaml\nresources: [a.yaml]\nnamespace: b\nimages: [{{name: c}}]\n-- a.yaml\n\n{}",
        config_map("a")
    ));
    let build = weir_build::build(
        &tree,
        "",
        &Options {
            trace: true,
            ..Options::default()
        },
    )
    .unwrap();
    let object = &build.objects[0];
    let place = |key| {
        build
            .place(object.node.lookup(&["metadata", key]).unwrap().at)
            .unwrap()
            .to_string()
    };
    assert_eq!(
        [place("name"), place("namespace")],
        ["a.yaml:2", "kustomization.yaml:2"]
    );
    assert_eq!(
        format!("{:?}", object.history),
        "[resources, NamespaceTransformer]"
    );
}

#[test]
fn git_urls_in_the_forms_of_kustomize() {
    let remote = format!(
        "-- dir/kustomization.yaml\nresources: [a.yaml]\n-- dir/a.yaml\n{}",
        config_map("a")
    );
    for (written, expected) in [
        (
            "github.com/org/repo/dir?ref=v1",
            "https://github.com/org/repo v1",
        ),
        (
            "git::https://git.example/org/repo/dir?version=v%2F1",
            "https://git.example/org/repo v/1",
        ),
        (
            "https://git.example/a/b/c//dir?timeout=1m30s",
            "https://git.example/a/b/c HEAD",
        ),
        (
            "https://git.example/a/b/c.git/dir",
            "https://git.example/a/b/c.git HEAD",
        ),
        (
            "https://git.example/a/b/_git/c/dir",
            "https://git.example/a/b/_git/c HEAD",
        ),
        (
            "git@git.example:org/repo/dir",
            "git@git.example:org/repo HEAD",
        ),
        (
            "ssh://git@github.com/org/repo/dir",
            "git@github.com:org/repo HEAD",
        ),
        (
            "ssh://git@git.example:2222/org/repo//dir",
            "ssh://git@git.example:2222/org/repo HEAD",
        ),
        ("file:///srv/repo//dir", "file:///srv/repo HEAD"),
    ] {
        let world = world(
            &format!("-- kustomization.yaml\nresources:\n- {written}"),
            &remote,
        );
        assert_eq!(
            names(&weir_build::build(&world, "", &Options::default()).unwrap()),
            ["a"],
            "{written}"
        );
        assert_eq!(*world.asked.lock().unwrap(), [expected]);
    }
}

#[test]
fn a_remote_base_stays_in_its_directory_and_its_password_out_of_messages() {
    let local = "-- kustomization.yaml\nresources:\n- https://me:hunter2@git.example/a/b//dir";
    let world = world(
        local,
        "-- dir/kustomization.yaml\nresources: [../a.yaml]\n-- a.yaml",
    );
    let message = weir_build::build(&world, "", &Options::default())
        .unwrap_err()
        .to_string();
    assert!(message.starts_with("https://git.example/a/b//dir/kustomization.yaml:1: `https://git.example/a/b//a.yaml` is outside"));
    assert!(!message.contains("hunter2"));
}

#[test]
fn secret_inputs_and_patches_are_decrypted_before_use() {
    let world = world(
        "-- kustomization.yaml\nconfigMapGenerator: [{name: c, files: [file]}]\npatches: [{path: p.yaml, target: {name: c}}]\n\
         secretGenerator: [{name: s, envs: [env], files: [key.json=file]}]\n-- env\nENC:A=1\n-- file\nENC:x\n\
         -- p.yaml\nENC:- {op: add, path: /patched, value: true}",
        "",
    );
    let build =
        weir_build::build_flux(&world, "", &Overlay::default(), &Options::default()).unwrap();
    let [map, secret] = [0, 1].map(|index| build.objects[index].to_json());
    assert_eq!(
        (&map["data"], &map["patched"]),
        (&json!({"file": "ENC:x\n"}), &json!(true))
    );
    assert_eq!(secret["data"], json!({"A": "MQ==", "key.json": "eAo="}));
    assert_eq!(
        *world.asked.lock().unwrap(),
        ["env true", "key.json false", "p.yaml false"]
    );
    assert!(build.reads.contains(&Read::Decryption));
}

#[test]
fn objects_are_decrypted_before_substitution_and_no_message_quotes_plaintext() {
    let overlay =
        serde_json::from_value(json!({"postBuild": {"substitute": {"set": "b"}}})).unwrap();
    let build = |sops: &str, patch: &str| {
        let object = format!("{{apiVersion: v1, kind: A, metadata: {{name: a}}, sops: '{sops}'}}");
        let files = format!(
            "-- kustomization.yaml\nresources: [a.yaml]\npatches: [{{path: p.yaml}}]\n-- a.yaml\n{object}\n-- p.yaml\n{patch}"
        );
        weir_build::build_flux(&world(&files, ""), "", &overlay, &Options::default())
    };
    assert_eq!(
        build("a%{set}", "").unwrap().objects[0].to_json()["plain"],
        "ab"
    );
    assert_eq!(build("", "BAD").unwrap_err().class, Class::FileDecryption);
    let secret_patches = [
        "ENC:{kind: A, metadata: {name: hunter2}}",
        "ENC:{apiVersion: v1, kind: A, metadata: {name: a}, b: '${hunter2}'}",
    ];
    for error in secret_patches
        .map(|patch| build("", patch))
        .into_iter()
        .chain([build("%{hunter2}", "")])
    {
        let message = error.unwrap_err().condition_message();
        assert!(
            message.contains(".yaml:1: ") && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn an_error_tells_its_kind() {
    struct Confined(Tree);
    impl Inputs for Confined {
        fn resolve(&self, path: &str) -> Result<Option<Entry>, InputError> {
            match path.starts_with("..") {
                true => Err(OutsideSource("not here".into()).into()),
                false => self.0.resolve(path),
            }
        }

        fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>, InputError> {
            self.0.read(path, limit)
        }

        fn list(&self, path: &str) -> Result<Vec<Entry>, InputError> {
            self.0.list(path)
        }
    }
    for (entry, kind) in [
        ("a/b.yaml", ErrorKind::Missing("a/b.yaml".into())),
        ("../base", ErrorKind::OutsideSource),
        ("https://example.com/a.yaml", ErrorKind::Unreadable),
        ("kustomization.yaml", ErrorKind::Other),
    ] {
        let tree = Tree::new(&format!("-- kustomization.yaml\nresources: ['{entry}']"));
        let error = weir_build::build(&Confined(tree), "", &Options::default()).unwrap_err();
        assert_eq!(error.kind, kind, "{entry}");
    }
}
