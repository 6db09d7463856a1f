//! The test bed's Git servers, as the real `git` sees them.

use anyhow::Result;
use weir_e2e::git::{Auth, GitServer, Repo};
use weir_e2e::net::{ClientCertificate, Proxy};

/// Clones with the server's own Secret and these settings, and returns the commit.
fn clone(server: &GitServer, repo: &Repo, settings: &[&str]) -> Result<String> {
    let dir = tempfile::tempdir()?;
    for (name, value) in server.secret() {
        let file = tempfile::NamedTempFile::new_in(&dir)?;
        std::fs::write(&file, value)?;
        file.persist(dir.path().join(name))?;
    }
    let root = dir.path().display().to_string();
    let settings = settings.iter().map(|s| s.replace("SECRET", &root));
    let mut git = repo.command()?;
    git.args(settings.flat_map(|setting| ["-c".to_owned(), setting]));
    let target = format!("{root}/clone");
    weir_e2e::process::run(git.args(["clone", repo.url(), &target]))?;
    repo.git(&["-C", &target, "rev-parse", "HEAD"])
}

#[test]
fn http_checks_the_credential_counts_and_restarts() -> Result<()> {
    let mut server = GitServer::http(Auth::Bearer("token"))?;
    let repo = server.repo("app")?;
    let commit = repo.write("a/b.txt", "b")?.commit("First")?;
    let token = ["http.extraHeader=Authorization: Bearer token"];
    assert!(clone(&server, &repo, &[]).is_err());
    assert_eq!(clone(&server, &repo, &token)?, commit);
    assert_eq!((server.listings(), server.fetches()), (1, 1));

    server.stop();
    let commit = repo.remove("a")?.amend("Second")?;
    assert!(clone(&server, &repo, &token).is_err());
    server.restart()?;
    assert_eq!(clone(&server, &repo, &token)?, commit);
    Ok(())
}

#[test]
fn https_asks_for_a_certificate_through_either_proxy() -> Result<()> {
    let server = GitServer::https(Auth::None, ClientCertificate::Required)?;
    let repo = server.repo("app")?;
    let commit = repo.commit("First")?;
    let authority = "http.sslCAInfo=SECRET/ca.crt";
    assert!(clone(&server, &repo, &[authority]).is_err());
    for proxy in [Proxy::http()?, Proxy::socks5()?] {
        let address =
            proxy.secret()["address"].replace("//", "//proxy-user:proxy%20p%40ss%2Fword@");
        let settings = [
            authority,
            "http.sslCert=SECRET/tls.crt",
            "http.sslKey=SECRET/tls.key",
            "http.proxyAuthMethod=basic",
            &format!("http.proxy={address}"),
        ];
        assert_eq!(clone(&server, &repo, &settings)?, commit);
        assert!(proxy.connections() > 0);
    }
    Ok(())
}

#[test]
fn ssh_admits_only_an_authorized_key() -> Result<()> {
    let server = GitServer::ssh()?;
    let repo = server.repo("team/app")?;
    let commit = repo.commit("First")?;
    let ssh = "core.sshCommand=ssh -F none -o BatchMode=yes -o IdentitiesOnly=yes \
               -o UserKnownHostsFile=SECRET/known_hosts -i SECRET";
    assert!(clone(&server, &repo, &[&format!("{ssh}/absent")]).is_err());
    assert_eq!(
        clone(&server, &repo, &[&format!("{ssh}/identity")])?,
        commit
    );
    assert_eq!((server.listings(), server.fetches()), (1, 1));
    Ok(())
}
