//! The real Vault, with files that the real `sops` wrote.

use weir_e2e::cloud::Vault;
use weir_e2e::net::{Front, Gate, Response};

use super::*;
use crate::page::Page;

const WITH_LIST: &str = "--sops-vault-configmap=vault";
const LOGIN: &str = "POST /v1/auth/kubernetes/login 200";
const DECRYPT: &str = "POST /v1/transit/decrypt/sops 200";

#[test]
fn vault_opens_documents_for_an_account_or_a_token() -> Result<()> {
    offline::run(|| {
        let (vault, mut bed) = (Vault::start()?, Bed::new(&[])?);
        bed.export([
            ("VAULT_ADDR", &*vault.url()),
            ("VAULT_TOKEN", Vault::ROOT_TOKEN),
        ]);
        bed.run("create namespace flux-system")?;
        bed.start(&[WITH_LIST], &[])?;
        follows_the_recipe(&bed, &vault)?;
        signs_in_again_and_outlasts_a_seal(&bed, &vault)?;
        takes_a_secrets_token(&bed, &vault)?;
        a_secrets_token_stays_with_its_first_server(&mut bed, &vault)?;
        a_secrets_token_goes_to_a_spare_server_of_its_first_build(&mut bed, &vault)?;
        a_standby_hands_over_to_its_leader(&bed, &vault)?;
        own_token_stays_with_weir_and_its_server(&mut bed, &vault)?;
        weir_signs_in_as_its_own_account(&mut bed, &vault)?;
        let shown = bed.run("get ks,events -o yaml")? + &bed.log();
        for secret in ["hvs.", "eyJhbGci", Vault::ROOT_TOKEN, HIDDEN] {
            assert!(!shown.contains(secret), "{shown}");
        }
        Ok(())
    })
}

fn key(vault: &Vault) -> String {
    format!("--hc-vault-transit {}/v1/transit/keys/sops", vault.url())
}

/// weir's requests since the last call. Vault's own clients use `PUT`.
fn requests(vault: &Vault) -> Vec<String> {
    let mut requests = vault.front.take_requests();
    requests.retain(|it| it.starts_with("POST") && !it.contains("/sys/"));
    requests
}

fn follows_the_recipe(bed: &Bed, vault: &Vault) -> Result<()> {
    let (host, reviewer) = bed.cluster().endpoint();
    let authority = std::fs::read_to_string(bed.cluster().authority())?;
    vault.write("sys/auth/kubernetes", &json!({"type": "kubernetes"}))?;
    let config = json!({"kubernetes_host": host, "kubernetes_ca_cert": authority, "token_reviewer_jwt": reviewer});
    vault.write("auth/kubernetes/config", &config)?;
    bed.kustomize("app", "")?;
    bed.write("app/secret.yaml", &plain_secret("app"))?;
    Page::open("how-to/cloud.md")?.run("Vault", &bed.terminal)?;
    bed.applied("app", &bed.push(&[])?)?;
    bed.assert_decrypted("app")?;
    let revision = bed.push(&[("app/more.yaml", &config_map("more", "1"))])?;
    bed.applied("app", &revision)?;
    assert_eq!(requests(vault), [LOGIN, DECRYPT]);

    // That key is known, but only to the account that had it unwrapped.
    bed.apply(
        &(account("other", &json!({})) + &decrypting("other", "app", "serviceAccountName: other")),
    )?;
    bed.refuses(
        "ks/other",
        &[
            "as ServiceAccount '$NS/other'",
            "login to the role '$NS_other'",
        ],
    )?;
    bed.run("delete ks/other").map(drop)
}

fn signs_in_again_and_outlasts_a_seal(bed: &Bed, vault: &Vault) -> Result<()> {
    vault.write(
        "sys/leases/revoke-prefix/auth/kubernetes",
        &json!({"sync": true}),
    )?;
    bed.encrypt("app", &key(vault))?;
    requests(vault);
    bed.applied("app", &bed.push(&[])?)?;
    assert_eq!(
        requests(vault),
        ["POST /v1/transit/decrypt/sops 403", LOGIN, DECRYPT]
    );

    bed.encrypt("app", &key(vault))?;
    bed.repo.remove("app/more.yaml")?;
    let sealed = Response::new(503, r#"{"errors": ["Vault is sealed"]}"#);
    vault.front.intercept(move |_| Some(sealed.clone()));
    let revision = bed.push(&[])?;
    bed.refuses(
        "ks/app",
        &["a key service is unavailable", "Vault is sealed"],
    )?;
    assert_eq!(bed.config_maps()?, "more=1");
    vault.front.intercept(|_| None);
    bed.applied("app", &revision)?;
    assert_eq!(bed.config_maps()?, "");
    Ok(())
}

fn takes_a_secrets_token(bed: &Bed, vault: &Vault) -> Result<()> {
    const TOKEN: &str = "sops.vault-token";
    let token = |policy| {
        let answer = vault.write("auth/token/create", &json!({"policies": [policy]}))?;
        anyhow::Ok(format!("{}\n", text(&answer["auth"]["client_token"])))
    };
    let (right, weak) = (token("sops")?, token("default")?);
    let mut manifests = String::from_iter([
        secret_with("right", &[(TOKEN, &right)]),
        secret_with("weak", &[(TOKEN, &weak)]),
        secret_with(
            "pinned",
            &[
                (TOKEN, &right),
                ("sops.vault-address", "https://other.example"),
            ],
        ),
    ]);
    for name in ["right", "weak", "pinned"] {
        manifests += &decrypting(
            name,
            name,
            &format!("secretRef: {{name: {name}}}, {AS_DEPLOYER}"),
        );
        bed.write(
            &format!("{name}/secret.yaml"),
            &bed.file_in("app")?.replace("name: app", "name: copy"),
        )?;
    }
    bed.push(&[])?;
    bed.apply(&manifests)?;
    bed.applied("right", "main@")?;
    bed.assert_decrypted("copy")?;
    bed.refuses(
        "ks/weak",
        &[
            "as the Secret's token",
            "permission denied",
            "'update' on 'transit/decrypt/sops'",
        ],
    )?;
    bed.refuses("ks/pinned", &["not in the Secret's 'sops.vault-address'"])?;
    bed.run("delete ks/right ks/weak ks/pinned").map(drop)
}

fn a_secrets_token_stays_with_its_first_server(bed: &mut Bed, vault: &Vault) -> Result<()> {
    let stranger = Front::http(vault.front.address(), Gate::Open)?;
    let address = format!("http://{}", stranger.address());
    let moved = bed.file_in("right")?.replace(&vault.url(), &address);
    bed.push(&[("strange/secret.yaml", &moved)])?;

    // A Secret that is made anew is tied anew, though nothing in the build has changed.
    bed.apply(&decrypting("right", "right", "secretRef: {name: right}"))?;
    bed.applied("right", "main@")?;
    let secret = bed.run("get secret/right -o json")?;
    bed.kubectl.run_on("replace --force", &secret)?;
    bed.reconcile("ks/right")?;
    bed.run("delete ks/right")?;

    bed.start(&[WITH_LIST], &[])?;
    bed.apply(&decrypting(
        "strange",
        "strange",
        "secretRef: {name: right}",
    ))?;
    let refusal = format!("only where it was first used, to {};", vault.url());
    bed.refuses("ks/strange", &[&refusal])?;
    bed.repo.git(&["remote", "add", "served", bed.repo.url()])?;
    let diff = || bed.terminal.run("weir diff -n shop 2>&1 || true");
    let shown = diff()?;
    assert!(shown.contains(&refusal), "{shown}");

    // As before a controller has used the token.
    bed.run("delete secrets --field-selector=type=weir.gitops/deposit.v1")?;
    let shown = diff()?;
    assert!(shown.contains("goes only to VAULT_ADDR"), "{shown}");
    assert_eq!(stranger.take_requests(), [""; 0]);
    bed.run("delete ks/strange").map(drop)
}

fn a_secrets_token_goes_to_a_spare_server_of_its_first_build(
    bed: &mut Bed,
    vault: &Vault,
) -> Result<()> {
    let spare = Front::http(vault.front.address(), Gate::Open)?;
    let first = Front::http(vault.front.address(), Gate::Open)?;
    let keys = [&first, &spare].map(|it| format!("http://{}/v1/transit/keys/sops", it.address()));
    bed.encrypt("pair", &format!("--hc-vault-transit {}", keys.join(",")))?;
    bed.push(&[])?;
    bed.apply(&secret_with(
        "both",
        &[("sops.vault-token", Vault::ROOT_TOKEN)],
    ))?;
    bed.apply(&decrypting("pair", "pair", "secretRef: {name: both}"))?;
    bed.applied("pair", "main@")?;

    first.intercept(|_| Some(Response::new(503, "")));
    spare.take_requests();
    bed.start(&[WITH_LIST], &[])?;
    assert_eq!(
        condition(&bed.reconcile("ks/pair")?, "Ready")["status"],
        "True"
    );
    assert_eq!(spare.take_requests(), [DECRYPT]);
    bed.run("delete ks/pair").map(drop)
}

fn a_standby_hands_over_to_its_leader(bed: &Bed, vault: &Vault) -> Result<()> {
    let (standby, leader) = (Front::http(vault.front.address(), Gate::Open)?, vault.url());
    standby.intercept(move |request| {
        Some(Response::new(307, "").with_header("location", &format!("{leader}{}", request.target)))
    });
    let address = format!("http://{}", standby.address());
    let file = bed.file_in("right")?.replace(&vault.url(), &address);
    bed.push(&[("standby/secret.yaml", &file)])?;
    let named = json!({"stringData": {"sops.vault-address": format!("{},{address}", vault.url())}});
    bed.run(&format!("patch secret/right -p {named}"))?;
    bed.apply(&decrypting(
        "standby",
        "standby",
        "secretRef: {name: right}",
    ))?;
    bed.applied("standby", "main@")?;
    assert_eq!(
        standby.take_requests(),
        ["POST /v1/transit/decrypt/sops 307"]
    );
    bed.run("delete ks/standby").map(drop)
}

fn own_token_stays_with_weir_and_its_server(bed: &mut Bed, vault: &Vault) -> Result<()> {
    let stranger = Front::http(vault.front.address(), Gate::Open)?;
    let moved =
        (bed.file_in("right")?).replace(&vault.url(), &format!("http://{}", stranger.address()));
    bed.encrypt("own", &key(vault))?;
    bed.start(
        &[],
        &[
            ("VAULT_ADDR", &vault.url()),
            ("VAULT_TOKEN", Vault::ROOT_TOKEN),
        ],
    )?;
    bed.push(&[("moved/secret.yaml", &moved)])?;
    bed.apply(&(decrypting("own", "own", "") + &decrypting("moved", "moved", "")))?;
    bed.applied("own", "main@")?;
    bed.refuses("ks/moved", &["its token goes only to VAULT_ADDR"])?;
    bed.refuses(
        "ks/app",
        &[
            "as ServiceAccount '$NS/deployer'",
            "no login for that server",
        ],
    )?;

    let shown = bed.terminal.run("weir diff -n shop 2>&1 || true")?;
    assert!(
        shown.contains("as your own login: its token goes only to VAULT_ADDR"),
        "{shown}"
    );
    assert!(!shown.contains(&vault.url()), "{shown}");

    bed.start(&[WITH_LIST], &[("SOPS_HC_VAULT_ALLOWLIST", &vault.url())])?;
    bed.apply(&decrypting("moved", "moved", "secretRef: {name: right}"))?;
    bed.refuses("ks/moved", &["not in SOPS_HC_VAULT_ALLOWLIST"])?;
    assert_eq!(stranger.take_requests(), [""; 0]);
    bed.run("delete ks/moved").map(drop)
}

fn weir_signs_in_as_its_own_account(bed: &mut Bed, vault: &Vault) -> Result<()> {
    bed.run(
        "create clusterrolebinding weir --clusterrole=cluster-admin --serviceaccount=$NS:deployer",
    )?;
    let (kubeconfig, token) = (
        bed.dir.path().join("as-deployer"),
        bed.run("create token deployer")?,
    );
    std::fs::write(&kubeconfig, bed.cluster().kubeconfig_with(token.trim())?)?;
    bed.encrypt("own", &key(vault))?;
    bed.start(
        &[WITH_LIST, &format!("--kubeconfig={}", kubeconfig.display())],
        &[],
    )?;
    bed.applied("own", &bed.push(&[])?)?;

    // An account may name another role.
    let role = json!({
        "bound_service_account_names": "other",
        "bound_service_account_namespaces": bed.ns,
        "audience": vault.url(),
        "token_policies": "sops",
    });
    vault.write("auth/kubernetes/role/readers", &role)?;
    let other = account(
        "other",
        &json!({"transit-engine.auth.fluxcd.io/role": "readers"}),
    );
    bed.apply(&(other + &decrypting("own", "own", "serviceAccountName: other")))?;
    bed.applied("own", "main@").map(drop)
}
