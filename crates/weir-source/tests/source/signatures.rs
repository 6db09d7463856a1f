//! Commits and tags that Git signed with GnuPG and with OpenSSH.

use anyhow::Result;
use weir_e2e::git::SshKey;
use weir_e2e::gnupg::GnuPg;
use weir_e2e::process;
use weir_source::VerifyMode::{Head, Tag, TagAndHead};
use weir_source::{Error, VerifyMode};

use crate::{Bed, assert_fails, data};

/// Makes a commit and the tag `v1` on it, both signed by `key`.
fn sign(bed: &Bed, gpg: &GnuPg, format: &str, key: &str) -> Result<String> {
    let settings = [
        format!("gpg.format={format}"),
        format!("user.signingKey={key}"),
    ];
    for arguments in [
        "commit --allow-empty --gpg-sign --message Signed",
        "tag v1 --force --sign --message Signed",
    ] {
        let mut git = bed.repo.command()?;
        git.env("GNUPGHOME", gpg.home())
            .args(["-c", &settings[0], "-c", &settings[1]]);
        process::run(git.args(arguments.split(' ')))?;
    }
    bed.repo.git(&["push", "--force", "--tags"])?;
    bed.repo.force_push()
}

fn verify(bed: &Bed, mode: VerifyMode, keys: &[(&str, &str)]) -> Result<String, Error> {
    let checkout = bed.fetch_with(|source| source.reference.tag = Some("v1".into()))?;
    checkout.verify(mode, &data(keys.iter().copied()))
}

fn export(gpg: &GnuPg, id: &str) -> Result<String> {
    gpg.run(&["--armor", "--export", id])
}

#[test]
fn openpgp_signatures_in_each_mode() -> Result<()> {
    let (bed, gpg) = (Bed::new()?, GnuPg::new()?);
    let stranger = export(&gpg, &gpg.generate("stranger", "ed25519", &[])?)?;
    for (algorithm, subkey) in [("rsa2048", false), ("ed25519", true)] {
        let id = gpg.generate(algorithm, algorithm, &[])?;
        if subkey {
            gpg.run(&["--quick-add-key", &id, "nistp256/ecdsa", "sign"])?;
        }
        let commit = sign(&bed, &gpg, "openpgp", &id)?;
        let ring = (stranger.clone() + &export(&gpg, &id)?).replace('\n', "\r\n");
        let keys = [("broken", "text"), ("team", &*ring)];
        let (tag, key) = (bed.repo.git(&["rev-parse", "v1"])?, &id[24..]);
        let tag = format!("\n\t- tag 'v1@{tag}' with key '{key}'");
        let head = format!("\n\t- commit '{commit}' with key '{key}'");
        for (mode, lines) in [
            (Head, head.clone()),
            (Tag, tag.clone()),
            (TagAndHead, tag + &head),
        ] {
            assert_eq!(
                verify(&bed, mode, &keys)?,
                format!("verified signature of{lines}")
            );
        }
    }
    assert_fails!(
        verify(&bed, Head, &[("a.asc", &stranger)]),
        CommitSignature,
        "none of the given keys"
    );
    assert_fails!(
        verify(&bed, Tag, &[("a.asc", &stranger)]),
        TagSignature,
        "none of the given keys"
    );
    assert_fails!(
        verify(&bed, Head, &[]),
        CommitSignature,
        "no readable OpenPGP public key"
    );
    Ok(())
}

#[test]
fn an_expired_or_revoked_key_is_refused() -> Result<()> {
    let (bed, gpg) = (Bed::new()?, GnuPg::new()?);
    let long_ago = |day| format!("--faked-system-time=2020010{day}T000000!");
    let id = gpg.generate("signer", "ed25519", &[&long_ago(1)])?;
    let expired = export(&gpg, &id)?;
    gpg.run(&["--quick-set-expire", &id, "1y"])?;
    sign(&bed, &gpg, "openpgp", &id)?;
    let extended = export(&gpg, &id)?;
    assert_fails!(
        verify(&bed, Head, &[("old", &expired)]),
        CommitSignature,
        "has expired"
    );
    verify(&bed, Head, &[("new", &extended), ("old", &expired)])?;

    let revocation = gpg.home().join(format!("openpgp-revocs.d/{id}.rev"));
    std::fs::write(
        &revocation,
        std::fs::read_to_string(&revocation)?.replace(":-----", "-----"),
    )?;
    gpg.run(&["--import", &revocation.to_string_lossy()])?;
    let keys = [("new", &*extended), ("revoked", &*export(&gpg, &id)?)];
    assert_fails!(verify(&bed, Head, &keys), CommitSignature, "is revoked");
    Ok(())
}

#[test]
fn ssh_signatures_cover_the_whole_commit() -> Result<()> {
    let (bed, gpg) = (Bed::new()?, GnuPg::new()?);
    let stranger = SshKey::generate(&["-t", "ed25519"])?.public;
    for options in [
        ["-t", "ed25519", "-b", "256"],
        ["-t", "ecdsa", "-b", "256"],
        ["-t", "rsa", "-b", "2048"],
    ] {
        let key = SshKey::generate(&options)?;
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, &key.private)?;
        let commit = sign(&bed, &gpg, "ssh", &file.path().to_string_lossy())?;
        let listed = format!(
            "# team\n{stranger}\n{} someone@example.com\r\n",
            key.public.trim()
        );
        let keys = [("team.sshpub", &*listed)];
        let message = verify(&bed, TagAndHead, &keys)?;
        assert!(
            message.contains(&format!("commit '{commit}' with key 'SHA256:")),
            "{message}"
        );
        assert_fails!(
            verify(&bed, Head, &[("a.sshpub", &stranger)]),
            CommitSignature,
            "none of the given keys"
        );
        assert_fails!(
            verify(&bed, Head, &[("team.pub", &listed)]),
            CommitSignature,
            "no readable SSH public key"
        );

        let altered = bed
            .repo
            .git(&["cat-file", "commit", "HEAD"])?
            .replace("Signed", "Altered")
            + "\n";
        let store = ["hash-object", "-w", "-t", "commit", "--stdin"];
        let altered = process::run_with_input(bed.repo.command()?.args(store), altered.as_bytes())?;
        bed.repo.tag_with("v1", &[altered.trim()])?;
        assert_fails!(
            verify(&bed, Head, &keys),
            CommitSignature,
            "none of the given keys"
        );
    }
    Ok(())
}

#[test]
fn unsigned_objects_get_flux_reasons() -> Result<()> {
    let bed = Bed::new()?;
    bed.repo.commit("Unsigned")?;
    for options in [&[][..], &["--message", "Annotated"]] {
        bed.repo.tag_with("v1", options)?;
        assert_fails!(verify(&bed, Tag, &[]), UnsignedTag, "is not signed");
    }
    assert_fails!(verify(&bed, Head, &[]), CommitSignature, "it is not signed");
    let on_branch = bed.fetch()?.verify(TagAndHead, &Default::default());
    assert_fails!(
        on_branch,
        InvalidVerificationMode,
        "tag reference is not specified"
    );
    Ok(())
}
