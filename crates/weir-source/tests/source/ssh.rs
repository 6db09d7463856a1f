//! Keys and host keys, against OpenSSH.

use anyhow::{Context, Result};
use weir_e2e::git::{GitServer, SshKey};
use weir_e2e::net::{Pki, Proxy};
use weir_e2e::{process, tools};

use crate::{Bed, assert_fails, data};

fn bed() -> Result<Bed> {
    let bed = Bed::on(GitServer::ssh()?)?;
    bed.repo.commit("First")?;
    Ok(bed)
}

#[test]
fn each_kind_of_key_logs_in() -> Result<()> {
    let bed = bed()?;
    let kinds = [
        "-t ecdsa -b 256",
        "-t ecdsa -b 384 -m PKCS8",
        "-t ecdsa -b 521 -m PEM",
        "-t rsa -b 2048",
        "-t rsa -b 2048 -m PEM",
        "-t rsa -b 2048 -m PEM -N passphrase",
        "-t ecdsa -m PKCS8 -N passphrase",
        "-t ed25519 -a 1 -N passphrase",
    ];
    for kind in kinds {
        let key = SshKey::generate(&Vec::from_iter(kind.split(' ')))?;
        bed.server.authorize(&key)?;
        let with = |password| bed.fetch_as(&[("identity", &key.private), ("password", password)]);
        with("passphrase").map_err(|error| anyhow::anyhow!("{kind}: {error}"))?;
        if kind.contains("-N") {
            assert_fails!(with(""), InvalidCredentials, "no 'password' field");
            assert_fails!(with("wrong"), InvalidCredentials, "does not decrypt");
        }
    }
    Ok(())
}

#[test]
fn the_secret_that_the_flux_command_makes_logs_in() -> Result<()> {
    let bed = bed()?;
    for algorithm in ["ecdsa", "ed25519", "rsa"] {
        let mut flux = tools::command("flux")?;
        flux.args([
            "create",
            "secret",
            "git",
            "app",
            "--export",
            "--url",
            bed.repo.url(),
        ]);
        let manifest = process::run(flux.args(["--ssh-key-algorithm", algorithm]))?;
        let secret: serde_json::Value = serde_yaml::from_str(&manifest)?;
        let entry = |key: &str| secret["stringData"][key].as_str().unwrap_or_default();
        let key = SshKey {
            private: entry("identity").into(),
            public: entry("identity.pub").into(),
        };
        bed.server.authorize(&key)?;
        bed.fetch_as(&[
            ("identity", &key.private),
            ("known_hosts", entry("known_hosts")),
        ])?;
    }
    Ok(())
}

#[test]
fn a_bad_secret_or_path_is_named() -> Result<()> {
    let bed = bed()?;
    let stranger = SshKey::generate(&["-t", "ed25519"])?;
    bed.fetch()?;
    assert_fails!(
        bed.fetch_as(&[("identity", &stranger.private)]),
        Refused,
        "accepted no SSH key for user 'git'"
    );
    assert_fails!(
        bed.fetch_as(&[("identity", &stranger.public)]),
        InvalidCredentials,
        "not an SSH private key"
    );
    for key in ["identity", "known_hosts"] {
        assert_fails!(bed.fetch_as(&[(key, "")]), InvalidCredentials, key);
    }
    let absent = bed.fetch_with(|source| source.url = bed.server.url("absent"));
    assert_fails!(absent, Refused, "does not appear to be a git repository");

    let windows = |key: &str| format!("\u{feff}{}", bed.server.secret()[key].replace('\n', "\r\n"));
    bed.fetch_as(&[
        ("identity", &windows("identity")),
        ("known_hosts", &windows("known_hosts")),
    ])?;
    bed.fetch_with(|source| source.url = source.url.replace("git@", ""))?;
    let quoted = bed.server.repo("it's $HOME")?;
    let commit = quoted.commit("Quoted")?;
    assert_eq!(
        bed.fetch_with(|source| source.url = quoted.url().into())?
            .commit(),
        commit
    );
    Ok(())
}

#[test]
fn known_hosts_chooses_and_checks_the_host_key() -> Result<()> {
    let bed = bed()?;
    let all = bed.server.secret()["known_hosts"].clone();
    let with = |known_hosts: &str| bed.fetch_as(&[("known_hosts", known_hosts)]);
    for line in all.lines() {
        with(line)?;
    }
    let (host, key) = all
        .lines()
        .next()
        .and_then(|line| line.split_once(' '))
        .unwrap();
    let port = bed.server.port();
    with(&format!(
        "# note\n\nbroken line\nother,{host} {key} comment"
    ))?;
    with(&format!("[127.0.?.*]:{port} {key}"))?;

    let file = bed.root.path().join("known_hosts");
    std::fs::write(&file, &all)?;
    process::run(tools::command("ssh-keygen")?.arg("-Hf").arg(&file))?;
    let hashed = std::fs::read_to_string(file)?;
    assert!(hashed.starts_with("|1|"));
    with(&hashed)?;

    let other = SshKey::generate(&["-t", "ed25519"])?.public;
    assert_fails!(
        with(&format!("{host} {other}")),
        Refused,
        "host key mismatch"
    );
    assert_fails!(
        with(&format!("{host} {key}\n@revoked * {key}")),
        Refused,
        "revokes"
    );
    for hosts in [
        "127.0.0.1",
        "[127.0.0.1]:1",
        &format!("*,!{host}"),
        &format!("#{host}"),
    ] {
        assert_fails!(
            with(&format!("{hosts} {key}")),
            Refused,
            &format!("has no key for {host}")
        );
    }
    let unoffered = SshKey::generate(&["-t", "ecdsa", "-b", "384"])?.public;
    assert_fails!(
        with(&format!("{host} {unoffered}")),
        Refused,
        "no host key of a type"
    );
    Ok(())
}

#[test]
fn ssh_goes_through_socks_only() -> Result<()> {
    let bed = bed()?;
    let through = |secret| bed.fetch_with(|source| source.proxy_secret = Some(data(secret)));
    let socks = Proxy::socks5()?;
    through(socks.secret())?;
    assert_eq!(socks.connections(), 1);
    let mut wrong = socks.secret();
    wrong.insert("password".into(), "wrong".into());
    assert_fails!(through(wrong), Unreachable, "proxy");
    assert_fails!(
        through(Proxy::http()?.secret()),
        InvalidCredentials,
        "socks5://"
    );
    Ok(())
}

#[test]
fn a_server_with_one_choice_of_algorithms_is_reached() -> Result<()> {
    let bed = bed()?;
    let rsa = SshKey::generate(&["-t", "rsa", "-b", "2048"])?;
    bed.server.authorize(&rsa)?;
    for settings in [
        "KexAlgorithms ecdh-sha2-nistp256\nCiphers aes128-gcm@openssh.com",
        "KexAlgorithms ecdh-sha2-nistp384",
        "KexAlgorithms ecdh-sha2-nistp521",
        "KexAlgorithms diffie-hellman-group14-sha1\nHostKeyAlgorithms ssh-rsa\n\
         PubkeyAcceptedAlgorithms ssh-rsa\nCiphers aes128-ctr\nMACs hmac-sha1",
    ] {
        bed.server.configure_sshd(settings)?;
        let fetched = bed.fetch_as(&[("identity", &rsa.private)]);
        fetched.with_context(|| settings.to_owned())?;
    }
    Ok(())
}

#[test]
fn a_group_of_2048_bits_is_taken_and_the_strongest_exchange_is_preferred() -> Result<()> {
    let (bed, pki) = (bed()?, Pki::new()?);
    pki.openssl("genpkey -genparam -algorithm DH -pkeyopt group:modp_2048 -out group")?;
    let fields = pki.openssl("asn1parse -in group")?;
    let prime = fields.split([':', '\n']).find(|field| field.len() == 512);
    let moduli = format!("20200101000000 2 6 100 2047 2 {}\n", prime.unwrap());
    std::fs::write(pki.path("moduli"), moduli)?;
    bed.server.configure_sshd(&format!(
        "KexAlgorithms diffie-hellman-group14-sha1,diffie-hellman-group-exchange-sha256\n\
         ModuliFile {}\nLogLevel DEBUG2",
        pki.path("moduli").display()
    ))?;
    bed.fetch()?;
    let log = bed.server.sshd_log()?;
    assert!(
        log.contains("algorithm: diffie-hellman-group-exchange-sha256"),
        "{log}"
    );
    assert!(log.contains("/2048"), "{log}");
    Ok(())
}

#[test]
fn an_authority_in_known_hosts_vouches_for_a_host() -> Result<()> {
    let (bed, folder) = (bed()?, tempfile::tempdir()?);
    let keygen = |arguments: &str| {
        let mut keygen = tools::command("ssh-keygen")?;
        process::run(keygen.current_dir(&folder).args(arguments.split(' ')))
    };
    // The two spaces after `-N` hold the empty passphrase.
    for (name, kind) in [
        ("ca", "ed25519"),
        ("other", "ecdsa"),
        ("host", "ecdsa"),
        ("rsa", "rsa -b 2048"),
    ] {
        keygen(&format!("-q -N  -f {name} -t {kind}"))?;
    }
    let public = |name| std::fs::read_to_string(folder.path().join(format!("{name}.pub")));
    let serve = |host: &str, options: &str| {
        keygen(&format!("-q -I test {options} {host}.pub"))?;
        let key = folder.path().join(host).display().to_string();
        (bed.server).configure_sshd(&format!("HostKey {key}\nHostCertificate {key}-cert.pub\n"))
    };
    let pattern = format!("[127.0.0.*]:{}", bed.server.port());
    let trusted = format!(
        "@cert-authority {pattern} {}@cert-authority * {}",
        public("ca")?,
        public("rsa")?
    );
    let with = |known_hosts: &str| bed.fetch_as(&[("known_hosts", known_hosts)]);

    assert_fails!(with(&trusted), Refused, "nor a certificate");
    for (options, cause) in [
        ("-s other -h -n 127.0.0.1", "no @cert-authority for it"),
        ("-s ca -h -n git.example", "does not name '127.0.0.1'"),
        ("-s ca -h -n 127.0.0.1 -V 20200101:20200102", "has expired"),
    ] {
        serve("host", options)?;
        assert_fails!(with(&trusted), Refused, cause);
    }
    with(&format!("{trusted}{pattern} {}", public("host")?))?;
    for (host, authority) in [("rsa", "ca"), ("host", "rsa"), ("host", "ca")] {
        serve(host, &format!("-s {authority} -h -n git.example,127.0.0.1"))?;
        with(&trusted)?;
    }
    for revoked in ["ca", "host"] {
        let known_hosts = format!("{trusted}@revoked * {}", public(revoked)?);
        assert_fails!(with(&known_hosts), Refused, "revokes");
    }
    let elsewhere = format!("@cert-authority git.example {}", public("ca")?);
    assert_fails!(with(&elsewhere), Refused, "has no key for");
    Ok(())
}
