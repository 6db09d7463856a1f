//! `weir merge` on real files, and as the real Git's merge driver.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;
use weir_e2e::tools;

const WEIR: &str = env!("CARGO_BIN_EXE_weir");

fn sample(name: &str) -> PathBuf {
    tools::project_root()
        .join("config/samples/merge")
        .join(name)
}

fn files(root: &Path) -> Vec<(PathBuf, String)> {
    let entries = walkdir::WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let read = |path: &Path| {
        (
            path.strip_prefix(root).unwrap().into(),
            fs::read_to_string(path).unwrap(),
        )
    };
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| read(entry.path()))
        .collect()
}

/// A scratch folder, in which commands run.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with_recipe() -> Self {
        let desk = Self::new();
        for (path, text) in files(&sample("")) {
            desk.write(path.to_str().unwrap(), &text);
        }
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Checks the exit code, and gives standard output and standard error.
    fn run(&self, command: &mut Command, args: &str, code: i32) -> (String, String) {
        let Output {
            status,
            stdout,
            stderr,
        } = command
            .args(args.split(' '))
            .current_dir(self.0.path())
            .output()
            .unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(status.code(), Some(code), "{args}: {stdout}{stderr}");
        (stdout, stderr)
    }

    fn merge(&self, args: &str, code: i32) -> (String, String) {
        self.run(Command::new(WEIR).arg("merge"), args, code)
    }

    fn git(&self, args: &str, code: i32) -> (String, String) {
        let mut git = tools::command("git").unwrap();
        git.env_clear()
            .env("PATH", Path::new(WEIR).parent().unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.env("GIT_CONFIG_GLOBAL", sample("gitconfig"));
        self.run(
            git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]),
            args,
            code,
        )
    }
}

#[test]
fn the_recipe_gives_its_result() {
    let desk = Desk::with_recipe();
    assert_eq!(desk.merge("original updated local", 0), Default::default());
    assert_eq!(files(&desk.path("local")), files(&sample("merged")));
    assert_eq!(
        desk.merge("--dry-run original updated local", 0),
        Default::default()
    );
}

#[test]
fn a_dry_run_prints_a_diff_that_git_can_apply() {
    let desk = Desk::with_recipe();
    let (diff, _) = desk.merge("--dry-run original updated local", 0);
    assert_eq!(files(&desk.path("local")), files(&sample("local")));
    desk.write("change.diff", &diff);
    desk.git("apply -p0 change.diff", 0);
    assert_eq!(files(&desk.path("local")), files(&sample("merged")));
}

#[test]
fn a_conflict_writes_nothing_until_it_is_settled() {
    let desk = Desk::with_recipe();
    desk.write(
        "local/app.yaml",
        &desk.read("local/app.yaml").replace("1.4.0", "1.4.1"),
    );
    let before = files(&desk.path("local"));
    let (_, report) = desk.merge("original updated local", 1);
    let manual = fs::read_to_string(tools::project_root().join("docs/how-to/merge.md")).unwrap();
    assert!(
        manual.contains(&report.split_inclusive('\n').take(4).collect::<String>()),
        "{report}"
    );
    assert_eq!(files(&desk.path("local")), before);
    desk.merge("--prefer upstream original updated local", 0);
    assert_eq!(files(&desk.path("local")), files(&sample("merged")));
}

#[test]
fn a_file_is_replaced_whole_through_its_link_and_keeps_its_permissions() {
    let desk = Desk::new();
    [("o", "a:\n"), ("u", "a: null\n"), ("real", "a:\nb: 1\n")]
        .into_iter()
        .for_each(|(name, text)| desk.write(name, text));
    fs::set_permissions(desk.path("real"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real", desk.path("l")).unwrap();
    let inode = || fs::metadata(desk.path("real")).unwrap().ino();
    let before = inode();
    desk.merge("o u l", 0);
    assert_eq!(inode(), before, "a file with no change is not touched");
    desk.merge("--preserve-nulls o u l", 0);
    assert_ne!(inode(), before);
    assert_eq!(desk.read("real"), "a: null\nb: 1\n");
    assert_eq!(
        fs::metadata(desk.path("real")).unwrap().mode() & 0o777,
        0o640
    );
    assert_eq!(files(desk.0.path()).len(), 3);
}

#[test]
fn nothing_is_written_through_a_linked_folder() {
    let desk = Desk::with_recipe();
    desk.write("updated/shared/new.txt", "new");
    symlink("../merged", desk.path("local/shared")).unwrap();
    let (_, message) = desk.merge("original updated local", 1);
    assert!(message.contains("local/shared is in the way"), "{message}");
    assert_eq!(files(&desk.path("local")), files(&sample("local")));
}

#[test]
fn crds_come_from_a_folder() {
    let desk = Desk::new();
    let shop = |tags| {
        format!(
            "{{apiVersion: example.com/v1, kind: Shop, metadata: {{name: s}}, tags: [{tags}]}}\n"
        )
    };
    [("o", "a"), ("u", "a, u"), ("l", "a, l")]
        .into_iter()
        .for_each(|(name, tags)| desk.write(name, &shop(tags)));
    desk.write(
        "crds/shop.yaml",
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: example.com, names: {kind: Shop}, \
         versions: [{name: v1, schema: {openAPIV3Schema: {properties: {tags: {x-kubernetes-list-type: set}}}}}]}}",
    );
    desk.merge("o u l", 1);
    assert!(
        desk.merge("--crds o o u l", 1)
            .1
            .contains("o holds no CustomResourceDefinition")
    );
    desk.merge("--crds crds o u l", 0);
    assert_eq!(desk.read("l"), shop("a, l, u"));
}

#[test]
fn wrong_calls_and_bad_files_are_named() {
    let desk = Desk::with_recipe();
    assert!(
        desk.merge("original updated/app.yaml local", 2)
            .1
            .contains("three files or three folders")
    );
    assert!(
        desk.merge("original absent local", 2)
            .1
            .contains("absent does not exist")
    );
    desk.write("updated/app.yaml", "a: 1\nb: [\n");
    assert!(
        desk.merge("original updated local", 1)
            .1
            .contains("updated/app.yaml:2: invalid YAML")
    );
}

#[test]
fn a_dry_run_shows_no_secret_value() {
    let desk = Desk::new();
    for (side, version) in [("o", 1), ("u", 2), ("l", 1)] {
        let secret = format!(
            "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\nstringData:\n  token: hunter{version}\n  \
             file: |\n    hunter:{version}\n---\nkind: ConfigMap\nmetadata: {{name: b}}\ndata: {{size: {version}}}\n"
        );
        desk.write(&format!("{side}/all.yaml"), &secret);
        desk.write(
            &format!("{side}/a.env"),
            &format!("TOKEN=hunter{version}\n"),
        );
    }
    let (diff, _) = desk.merge("--dry-run o u l", 0);
    assert!(!diff.contains("hunter"), "{diff}");
    for part in [
        "-  token: ***\n+  token: ***\n",
        "+TOKEN=***\n",
        "+data: {size: 2}\n",
    ] {
        assert!(diff.contains(part), "{diff}");
    }
}

#[test]
fn git_merges_by_field_and_stops_at_a_true_conflict() {
    let desk = Desk::new();
    let commit = |text: &str| {
        desk.write("app.yaml", text);
        desk.git("add .", 0);
        desk.git("commit -m edit", 0);
    };
    desk.git("init -b main", 0);
    desk.write(
        ".gitattributes",
        &fs::read_to_string(sample("gitattributes")).unwrap(),
    );
    commit("a: 1\nb: 1\n");
    desk.git("switch -c upstream", 0);
    commit("a: 2\nb: 1\n");
    desk.git("switch main", 0);
    commit("a: 1\nb: 3 # mine\n");
    desk.git("merge --no-edit upstream", 0);
    assert_eq!(desk.read("app.yaml"), "a: 2\nb: 3 # mine\n");

    desk.git("switch upstream", 0);
    commit("a: 4\nb: 4\n");
    desk.git("switch main", 0);
    assert!(
        desk.git("merge --no-edit upstream", 1)
            .1
            .contains("conflict at b")
    );
    assert_eq!(desk.git("status --short", 0).0, "UU app.yaml\n");
    let conflicted = desk.read("app.yaml");
    assert!(
        conflicted.contains("<<<<<<< ours") && conflicted.contains("a: 4"),
        "{conflicted}"
    );
    desk.git("checkout --ours app.yaml", 0);
    desk.write("o", &desk.git("show :1:app.yaml", 0).0);
    desk.write("u", &desk.git("show :3:app.yaml", 0).0);
    desk.merge("--prefer local o u app.yaml", 0);
    assert_eq!(desk.read("app.yaml"), "a: 4\nb: 3 # mine\n");
}
