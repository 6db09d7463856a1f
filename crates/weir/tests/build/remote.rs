use weir_e2e::git::{Auth, GitServer};
use weir_e2e::net::FileServer;
use weir_e2e::{process, tools};

use crate::{CONFIG_MAP, folder, weir};

#[test]
fn remote_bases_and_files_build_as_in_kustomize() {
    let (git, files) = (
        GitServer::http(Auth::None).unwrap(),
        FileServer::start().unwrap(),
    );
    let repo = git.repo("bases").unwrap();
    repo.write("app/a.yaml", CONFIG_MAP).unwrap();
    let [commit, ..] = ["one", "two", "three"].map(|version| {
        repo.write(
            "app/kustomization.yaml",
            format!("resources: [a.yaml]\nnamePrefix: {version}-"),
        )
        .unwrap();
        let commit = repo.commit(version).unwrap();
        repo.tag(version).unwrap();
        commit
    });
    let (url, file) = (repo.url(), files.put("a/b/c.yaml", CONFIG_MAP).unwrap());
    let listed = format!(
        "buildMetadata: [originAnnotations]\nresources:\n- {url}//app?ref={commit}\n- {url}//app?ref=two\n- {url}//app\n- {file}"
    );
    let root = folder(&[("kustomization.yaml", &listed)]);

    let mut kustomize = tools::command("kustomize").unwrap();
    let mut path = vec![tools::path("git").unwrap().parent().unwrap().to_owned()];
    path.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    kustomize
        .env("PATH", std::env::join_paths(path).unwrap())
        .arg("build")
        .arg(root.path());
    assert_eq!(
        weir(root.path(), &[]),
        (0, process::run(&mut kustomize).unwrap(), String::new())
    );
    assert!(
        weir(root.path(), &[&format!("{url}//app?ref=one")])
            .1
            .contains("name: one-a")
    );

    let requests = (git.listings(), files.requests());
    let (code, _, errors) = weir(root.path(), &["--no-remote-bases"]);
    assert!(
        code == 1
            && errors.contains("kustomization.yaml:3: ")
            && errors.contains("--no-remote-bases"),
        "{errors}"
    );
    assert_eq!((git.listings(), files.requests()), requests);
}

#[test]
fn a_missing_ref_or_file_is_named() {
    let (git, files) = (
        GitServer::http(Auth::None).unwrap(),
        FileServer::start().unwrap(),
    );
    let repo = git.repo("bases").unwrap();
    repo.write("a.yaml", CONFIG_MAP)
        .unwrap()
        .commit("one")
        .unwrap();
    for (entry, cause) in [
        (format!("{}//app?ref=v9", repo.url()), "v9"),
        (files.url("a/b/gone.yaml"), "404"),
    ] {
        let root = folder(&[("kustomization.yaml", &format!("resources:\n- {entry}"))]);
        let (code, _, errors) = weir(root.path(), &[]);
        assert!(
            code == 1
                && errors.starts_with("error: kustomization.yaml:2: ")
                && errors.contains(cause),
            "{errors}"
        );
    }
}
