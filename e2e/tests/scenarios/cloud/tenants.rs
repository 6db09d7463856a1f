//! A tenant asks for the very things that weir's own identity has just been given.

use std::collections::BTreeMap;

use weir_e2e::cloud::STRANGER;
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::net::{Certificates, ClientCertificate, Front, Gate, Response};

use super::*;

#[test]
fn a_tenant_never_gets_weirs_own_identity() -> Result<()> {
    offline::run(|| {
        let (mut bed, charts) = (Bed::new(&ALL)?, HelmRepo::start()?);
        let chart = charts.package("web", "1.0.0", &[])?;
        bed.registry.push_chart("charts", &chart)?;
        bed.registry.push_chart("fleet/apps/charts", &chart)?;
        for cloud in ALL {
            bed.encrypt(cloud.provider, cloud.key)?;
            bed.publish(cloud, cloud.provider)?;
        }
        bed.push(&[])?;
        bed.clouds.iam.grant(&["node"]);
        bed.run("create clusterrolebinding admins --clusterrole=cluster-admin --group=system:serviceaccounts")?;
        let shared = format!("--share-identity-with={}", bed.ns);
        bed.start(&["--default-service-account=default", &shared], &[])?;

        for object in apply_all(&bed)? {
            bed.until(&object, |live| condition(live, "Ready")["status"] == "True")?;
        }
        own_tokens_go_only_where_they_belong(&bed)?;

        bed.enter("tenant")?;
        bed.until("serviceaccount/default", |_| true)?;
        bed.clouds.iam.take_log();
        for object in apply_all(&bed)? {
            bed.refuses(&object, &["ServiceAccount 'tenant/default'"])?;
        }
        nothing_falls_back(&bed)?;
        let mut log = bed.clouds.iam.take_log();
        // The first namespace's Kustomizations still watch their clusters.
        log.retain(|line| line != "node: apply");
        assert!(
            log.iter().all(|line| line.starts_with("tenant/default: ")),
            "{log:?}"
        );

        an_account_may_send_its_own_token(&mut bed)?;
        bed.assert_nothing_leaked()
    })
}

/// One object for each use of each cloud, none of which names an account.
fn apply_all(bed: &Bed) -> Result<Vec<String>> {
    let (mut manifests, mut objects) = (String::new(), Vec::new());
    for cloud in ALL {
        let (name, registry) = (cloud.provider, cloud.registry);
        let repository = format!("type: oci, provider: {name}, url: 'oci://{registry}/charts'");
        let chart = format!("chart: web, sourceRef: {{kind: HelmRepository, name: {name}}}");
        manifests.extend([
            cloud.oci(name, ""),
            cloud.bucket(name, ""),
            cloud.git(name, ""),
            cloud.remote(&format!("far-{name}"), ""),
            decrypting(name, name, ""),
            source("HelmRepository", name, &repository),
            source("HelmChart", name, &chart),
        ]);
        let kinds = ["ocirepo/", "bucket/", "hc/", "ks/", "ks/far-"].into_iter();
        let kinds = kinds.chain(cloud.git.map(|_| "gitrepo/"));
        objects.extend(kinds.map(|kind| format!("{kind}{name}")));
    }
    bed.apply(&manifests)?;
    Ok(objects)
}

fn own_tokens_go_only_where_they_belong(bed: &Bed) -> Result<()> {
    // The same hosts, behind another proxy and under another authority.
    let other = Clouds::start()?;
    let variables = BTreeMap::from_iter(other.variables());
    let authority = std::fs::read_to_string(&variables["SSL_CERT_FILE"])?;
    let manifests = [
        secret_with("proxy", &[("address", &variables["HTTPS_PROXY"])]),
        secret_with("ca", &[("ca.crt", &authority)]),
        GOOGLE.oci(
            "proxied",
            "proxySecretRef: {name: proxy}, certSecretRef: {name: ca}",
        ),
    ];
    bed.apply(&manifests.concat())?;
    bed.refuses("ocirepo/proxied", &["certificate"])?;

    let address = format!("address: 'https://{STRANGER}', ca.crt: {authority:?}");
    for cloud in ALL {
        let name = format!("astray-{}", cloud.provider);
        bed.apply(&cloud.remote(&name, &address))?;
        bed.refuses(
            &format!("ks/{name}"),
            &["gets no token of weir's own identity"],
        )?;
    }
    assert!(!bed.clouds.iam.take_log().concat().contains("stranger"));
    // Only the cloud's own authority vouches for the real server.
    bed.apply(&GOOGLE.remote("misled", &format!("ca.crt: {authority:?}")))?;
    bed.applied("misled", "main@")?;
    bed.run("delete ocirepo/proxied ks/astray-aws ks/astray-azure ks/astray-gcp ks/misled")?;
    Ok(())
}

fn nothing_falls_back(bed: &Bed) -> Result<()> {
    let federation = r#"{"type": "external_account", "credential_source": {"file": "token"}}"#;
    let keys = [
        ("sops.aws-kms", ""),
        ("sops.azure-kv", "clientId: node"),
        ("sops.gcp-kms", federation),
    ];
    let elsewhere = r#"{"auths": {"other.example": {"username": "a", "password": "b"}}}"#;
    let role = json!({"eks.amazonaws.com/role-arn": "arn:aws:iam::123456789012:role/node"});
    let mut manifests = String::from_iter([
        secret_with("keys", &keys),
        secret_with("elsewhere", &[(".dockerconfigjson", elsewhere)]),
        secret_with("client", &[("clientId", "node")]),
        secret_with("federation", &[("serviceaccount", federation)]),
        account("claimant", &role),
        AWS.oci("unmatched", "secretRef: {name: elsewhere}"),
        AWS.oci("claimed", "serviceAccountName: claimant"),
        AZURE.bucket("managed", "secretRef: {name: client}"),
        AZURE.git("absent", "serviceAccountName: absent"),
        GOOGLE.bucket("federation", "secretRef: {name: federation}"),
    ]);
    for name in ALL.map(|cloud| cloud.provider) {
        manifests += &decrypting(&format!("entry-{name}"), name, "secretRef: {name: keys}");
    }
    bed.apply(&manifests)?;
    for (object, cause) in [
        ("ocirepo/unmatched", "authentication required"),
        ("ocirepo/claimed", "in the role's trust policy"),
        ("bucket/managed", "an identity of weir's node"),
        ("gitrepo/absent", "'tenant/absent': not found"),
        ("bucket/federation", "the type 'service_account'"),
        ("ks/entry-aws", "'sops.aws-kms' of the decryption Secret"),
        ("ks/entry-azure", "an identity of weir's node"),
        ("ks/entry-gcp", "the type 'service_account'"),
    ] {
        bed.refuses(object, &[cause])?;
    }
    Ok(())
}

/// To a cluster or a registry that trusts this cluster's accounts. weir's own token is never sent.
fn an_account_may_send_its_own_token(bed: &mut Bed) -> Result<()> {
    bed.run("delete ks,ocirepo,bucket,hc --all --wait=false")?;
    bed.start(&[], &[])?;
    let authority = std::fs::read_to_string(bed.cluster().authority())?;
    let (address, audiences) = (bed.cluster().endpoint().0, "other\nhttps://127.0.0.1");
    let generic = format!(
        "provider: generic, address: '{address}', ca.crt: {authority:?}, audiences: {audiences:?}"
    );
    let revision = bed.push(&[("remote/a.yaml", &config_map("near", "1"))])?;
    let named = remote("named", &format!("{generic}, serviceAccountName: default"));
    bed.apply(&(named + &remote("unnamed", &generic)))?;
    bed.refuses("ks/unnamed", &["it needs a 'serviceAccountName'"])?;
    bed.applied("named", &revision)?;
    a_release_takes_the_same_way(bed)?;
    a_leaver_keeps_its_way_to_its_cluster(bed, &generic)?;
    bed.run("delete clusterrolebinding admins")?;
    bed.push(&[("remote/a.yaml", &config_map("near", "2"))])?;
    bed.refuses("ks/named", &["system:serviceaccount:tenant:default"])?;

    let (certificates, registry) = (Certificates::generate()?, bed.registry.address());
    let front = Front::https(
        registry,
        Gate::Open,
        &certificates,
        ClientCertificate::Ignored,
    )?;
    let (iam, host) = (bed.clouds.iam.clone(), front.address().to_string());
    let spec =
        format!("url: 'oci://{host}/app', serviceAccountName: puller, certSecretRef: {{name: ca}}");
    front.intercept(move |request| {
        let token = request
            .header("authorization")
            .trim_start_matches("Bearer ");
        let is_known = iam.account(token, &host) == Some(("tenant".into(), "puller".into()));
        (!is_known).then(|| Response::new(401, ""))
    });
    let annotations = json!({"credential.auth.fluxcd.io/provider": "kubernetes", "credential.auth.fluxcd.io/type": "jwt"});
    let authority = secret_with("ca", &[("ca.crt", &certificates.authority)]);
    bed.apply(
        &(authority + &account("puller", &annotations) + &source("OCIRepository", "own", &spec)),
    )?;
    bed.reports("ocirepo/own", "Succeeded", "").map(drop)
}

fn a_leaver_keeps_its_way_to_its_cluster(bed: &Bed, generic: &str) -> Result<()> {
    let child = remote("child", &format!("{generic}, serviceAccountName: child"));
    let child = child
        .replace("prune: false", "prune: true")
        .replace("path: remote", "path: child");
    bed.kustomize("parent", "targetNamespace: $NS")?;
    let revision = bed.push(&[
        ("parent/all.yaml", &(child + &account("child", &json!({})))),
        ("child/a.yaml", &config_map("of-child", "1")),
    ])?;
    bed.applied("child", &revision)?;
    bed.push(&[("parent/all.yaml", "")])?;
    for object in [
        "configmap/of-child",
        "ks/child",
        "serviceaccount/child",
        "configmap/child",
    ] {
        bed.until(object, Value::is_null)?;
    }
    Ok(())
}

fn a_release_takes_the_same_way(bed: &Bed) -> Result<()> {
    bed.push(&[
        (
            "chart/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}",
        ),
        ("chart/templates/a.yaml", &config_map("of-release", "1")),
    ])?;
    let release = |name| {
        let chart =
            json!({"chart": "chart", "sourceRef": {"kind": "GitRepository", "name": "repo"}});
        let spec = json!({"interval": "1h", "chart": {"spec": chart}, "kubeConfig": {"configMapRef": {"name": name}}});
        format!(
            "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}}}\nspec: {spec}\n"
        )
    };
    bed.apply(&(release("named") + &release("unnamed")))?;
    bed.reports("hr/named", "InstallSucceeded", "")?;
    bed.refuses("hr/unnamed", &["it needs a 'serviceAccountName'"])
}
