//! Keys, certificates and hashes are random, so other programs must accept them.

use weir_chart::{RenderOptions, Values};

use crate::support::{Tree, app};

fn openssl(files: &Tree, arguments: &str) -> String {
    let (folder, mut command) = (
        files.on_disk(),
        weir_e2e::tools::command("openssl").unwrap(),
    );
    let output = command
        .current_dir(folder.path())
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{arguments}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The fields of a manifest, as files.
fn files(output: &str) -> Tree {
    let values = Values::parse(output.as_bytes()).unwrap();
    values
        .as_json()
        .iter()
        .fold(Tree::default(), |tree, (name, text)| {
            tree.with(name, text.as_str().unwrap())
        })
}

/// What a certificate says, less what is random.
fn fields(files: &Tree, name: &str) -> String {
    let text = openssl(
        files,
        &format!(
            "x509 -in {name} -noout -text -certopt no_serial,no_validity,no_pubkey,no_sigdump"
        ),
    );
    text.lines()
        .filter(|line| line.matches(':').count() < 15)
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn certificates_verify_and_say_what_helms_say() {
    let names = r#"(list "10.0.0.1" "::1") (list "a.example" "*.b.example") 30"#;
    for (authority, leaf) in [
        (
            r#"genCA "ca" 365"#.to_owned(),
            format!(r#"genSignedCert "é" {names} $ca"#),
        ),
        (
            r#"genCAWithKey "ca" 36500 (genPrivateKey "ecdsa")"#.to_owned(),
            format!(r#"genSignedCertWithKey "" {names} $ca (genPrivateKey "ed25519")"#),
        ),
        (
            r#"genCAWithKey "ca" 1 (genPrivateKey "ed25519")"#.to_owned(),
            r#"genSignedCertWithKey "b" nil nil 1 $ca (genPrivateKey "ecdsa")"#.to_owned(),
        ),
    ] {
        let tree = app(&[(
            "templates/a.yaml",
            &format!(
                r#"{{{{ $made := {authority} }}}}{{{{ $ca := buildCustomCert (b64enc $made.Cert) (b64enc $made.Key) }}}}{{{{ $leaf := {leaf} }}}}
{{{{ $own := genSelfSignedCertWithKey "own" {names} $leaf.Key }}}}
{{{{ dict "ca" $ca.Cert "ca-key" $ca.Key "leaf" $leaf.Cert "key" $leaf.Key "own" $own.Cert | toYaml }}}}"#
            ),
        )]);
        let ours = files(&tree.printed(&RenderOptions::default()).unwrap());
        let theirs = files(&tree.printed_anew_by_helm());
        assert_eq!(openssl(&ours, "verify -CAfile ca leaf"), "leaf: OK\n");
        assert_eq!(
            openssl(&ours, "pkey -in key -pubout"),
            openssl(&ours, "x509 -in leaf -noout -pubkey")
        );
        for name in ["ca", "leaf", "own"] {
            assert_eq!(fields(&ours, name), fields(&theirs, name));
        }
        // An authority that Helm once made, and `lookup` finds again, signs here too.
        let again = r#"{{ $ca := buildCustomCert (.Files.Get "ca" | b64enc) (.Files.Get "ca-key" | b64enc) }}
leaf: {{ (genSignedCertWithKey "c" nil nil 1 $ca (genPrivateKey "ecdsa")).Cert | quote }}"#;
        let tree = app(&[("templates/a.yaml", again)])
            .with("app/ca", &theirs.0["ca"])
            .with("app/ca-key", &theirs.0["ca-key"]);
        let signed =
            files(&tree.printed(&RenderOptions::default()).unwrap()).with("ca", &theirs.0["ca"]);
        assert_eq!(openssl(&signed, "verify -CAfile ca leaf"), "leaf: OK\n");
    }
}

#[test]
fn helm_decrypts_what_is_encrypted_here_and_a_hash_verifies() {
    let template = r#"{{ dict "sealed" (encryptAES "k" "sixteen bytes ok") "entry" (htpasswd "user" "pass") | toYaml }}"#;
    let made = files(
        &app(&[("templates/a.yaml", template)])
            .printed(&RenderOptions::default())
            .unwrap(),
    );
    let opener = app(&[(
        "templates/a.yaml",
        r#"a: {{ .Files.Get "sealed" | decryptAES "k" }}"#,
    )]);
    assert!(
        opener
            .with("app/sealed", &made.0["sealed"])
            .printed_anew_by_helm()
            .ends_with("a: sixteen bytes ok\n")
    );
    let hash = str::from_utf8(&made.0["entry"])
        .unwrap()
        .strip_prefix("user:")
        .unwrap();
    assert!(
        hash.starts_with("$2a$10$") && bcrypt::verify("pass", hash).unwrap(),
        "{hash}"
    );
}
