//! Which keys open a document.

use anyhow::Result;
use weir_e2e::gnupg::GnuPg;
use weir_e2e::{process, tools};
use weir_sops::{Error, Format, Keys, Problem};

use crate::{Sops, secret};

const PLAIN: &str = "password: hunter2\n";

fn open(encrypted: &str, entries: &[(&str, &str)]) -> Result<(), Error> {
    let plain =
        Keys::from_secret(&secret(entries))?.decrypt_file(encrypted.as_bytes(), Format::Yaml)?;
    assert_eq!(plain.as_deref(), Some(PLAIN.as_bytes()));
    Ok(())
}

#[test]
fn age_keys_of_both_kinds() -> Result<()> {
    let stranger = Sops::new()?.identity;
    for sops in [Sops::new()?, Sops::with_key(&["-pq"])?] {
        let encrypted = sops.encrypt("a.yaml", PLAIN, &[])?;
        open(
            &encrypted,
            &[("a.agekey", &stranger), ("b.agekey", &sops.identity)],
        )?;
        let both = format!("\u{feff}{stranger}\n{}", sops.identity).replace('\n', " \r\n");
        open(
            &encrypted,
            &[("identity.agekey", &both), ("sops.vault-token", "unused")],
        )?;

        let error = open(
            &encrypted,
            &[("a.agekey", &stranger), ("keys.txt", &sops.identity)],
        )
        .unwrap_err();
        assert_eq!(
            error.problem,
            Problem::NoMatchingKey(format!("age {:.64}", sops.recipient))
        );
    }
    let broken = stranger.replace("KEY-1", "KEY-1Q");
    for name in ["a.agekey", "a.asc"] {
        let message = Keys::from_secret(&secret(&[(name, &broken)]))
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(name) && !message.contains("KEY-1Q"),
            "{message}"
        );
    }
    Ok(())
}

#[test]
fn openpgp_keys_as_gnupg_makes_them() -> Result<()> {
    let (sops, gpg) = (Sops::new()?, GnuPg::new()?);
    let mut earlier = String::new();
    for (primary, subkey, passphrase) in [
        ("rsa2048", "rsa2048", ""),
        ("ed25519", "cv25519", ""),
        ("nistp256", "nistp256", "locked"),
    ] {
        let unlock = ["--passphrase", passphrase];
        let id = gpg.generate(primary, primary, &unlock)?;
        gpg.run(&[&unlock[..], &["--quick-add-key", &id, subkey, "encr"]].concat())?;
        let private =
            gpg.run(&[&unlock[..], &["--armor", "--export-secret-keys", &id]].concat())?;
        let public = gpg.run(&["--armor", "--export", &id])?;

        let mut encrypt = sops.command("a.yaml", PLAIN, &["--encrypt", "--pgp", &id])?;
        encrypt
            .env("GNUPGHOME", gpg.home())
            .env("SOPS_GPG_EXEC", tools::path("gpg")?);
        let encrypted = process::run(&mut encrypt)?;
        let error = open(&encrypted, &[("public.asc", &public)]).unwrap_err();
        assert_eq!(error.problem, Problem::NoMatchingKey(format!("pgp {id}")));

        earlier += &private;
        let outcome = open(&encrypted, &[("sops.asc", &earlier)]);
        if passphrase.is_empty() {
            outcome?;
            let age_only = Keys::age_from_secret(&secret(&[("sops.asc", &private)]))?;
            assert!(
                age_only
                    .decrypt_file(encrypted.as_bytes(), Format::Yaml)
                    .is_err()
            );
        } else {
            assert!(
                outcome
                    .unwrap_err()
                    .to_string()
                    .ends_with("must have no passphrase")
            );
        }
    }
    Ok(())
}

#[test]
fn key_groups_need_their_threshold() -> Result<()> {
    let holders = [Sops::new()?, Sops::new()?, Sops::new()?];
    let groups = holders
        .each_ref()
        .map(|holder| format!("{{age: [{}]}}", holder.recipient));
    let [a, b, c] = [0, 1, 2].map(|n| {
        (
            ["a.agekey", "b.agekey", "c.agekey"][n],
            &*holders[n].identity,
        )
    });
    let encrypt = |threshold: usize, name: &str, content: &str| {
        let rule = format!(
            "creation_rules: [{{shamir_threshold: {threshold}, key_groups: [{}]}}]",
            groups.join(",")
        );
        std::fs::write(holders[0].dir.path().join("config"), rule)?;
        process::run(&mut holders[0].command(name, content, &["--encrypt"])?)
    };
    let two_of_three = encrypt(2, "a.yaml", PLAIN)?;
    for entries in [&[a, b][..], &[a, c], &[b, c], &[a, b, c]] {
        open(&two_of_three, entries)?;
    }
    assert_eq!(
        open(&two_of_three, &[b]).unwrap_err().problem,
        Problem::TooFewGroups {
            needed: 2,
            opened: 1
        }
    );

    let all = encrypt(0, "a.env", "A=1\n")?;
    let with = |entries: &[_]| {
        Keys::from_secret(&secret(entries))?.decrypt_file(all.as_bytes(), Format::Dotenv)
    };
    assert_eq!(with(&[a, b, c])?, Some(b"A=1\n".into()));
    assert_eq!(
        with(&[a, c]).unwrap_err().problem,
        Problem::TooFewGroups {
            needed: 3,
            opened: 2
        }
    );
    Ok(())
}

/// A server of keys that refuses, and says what it was told of the key.
struct Refusing;

impl weir_sops::KeyService for Refusing {
    fn unwrap(&self, key: &weir_sops::Wrapped) -> Result<Option<Vec<u8>>, weir_sops::KeyError> {
        let context = Vec::from_iter(key.entries("context"));
        match key.field("arn") {
            Some(arn) => Err(weir_sops::KeyError::Refused(format!("{arn} {context:?}"))),
            None => Ok(None),
        }
    }
}

#[test]
fn a_key_service_is_asked_only_when_it_is_needed() -> Result<()> {
    let (own, other) = (Sops::new()?, Sops::new()?);
    let kms = "sops:\n    kms: [{enc: wrapped, arn: key, context: {enc: a, b: ''}}]\n";
    let document = own.encrypt("a.yaml", PLAIN, &[])?.replace("sops:\n", kms);
    let open = |keys: Keys| keys.decrypt_file(document.as_bytes(), Format::Yaml);
    open(own.keys()?.with(Refusing))?;
    let causes =
        r#"key [("b", ""), ("enc", "a")]; no key in the decryption Secret opens it either"#;
    let refused = open(other.keys()?.with(Refusing)).unwrap_err().problem;
    assert_eq!(refused, Problem::Refused(causes.into()));
    assert!(
        open(other.keys()?)
            .unwrap_err()
            .to_string()
            .ends_with(", kms key")
    );
    Ok(())
}

/// A server of keys that does not answer.
struct Down;

impl weir_sops::KeyService for Down {
    fn unwrap(&self, _: &weir_sops::Wrapped) -> Result<Option<Vec<u8>>, weir_sops::KeyError> {
        Err(weir_sops::KeyError::Unavailable("no answer".into()))
    }
}

#[test]
fn an_outage_is_told_from_a_wrong_key_and_matters_only_if_no_key_fits() -> Result<()> {
    let (own, other) = (Sops::new()?, Sops::new()?);
    let document = own.encrypt("a.yaml", "a: b\n", &[])?;
    let open = |keys: Keys| keys.decrypt_file(document.as_bytes(), Format::Yaml);
    assert_eq!(open(own.keys()?.with(Down))?, Some("a: b\n".into()));
    let wrong = open(other.keys()?).unwrap_err().problem;
    assert!(matches!(wrong, Problem::NoMatchingKey(_)), "{wrong}");
    let down = open(other.keys()?.with(Down)).unwrap_err().problem;
    assert_eq!(down, Problem::Unavailable("no answer".into()));
    Ok(())
}
