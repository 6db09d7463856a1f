//! The clouds' key services: logins in a Secret, key groups, outages, and `weir diff`.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::observe::verdict_up_to;

const BY_SECRET: &str = "secretRef: {name: keys}";

#[test]
fn a_secret_or_a_persons_login_opens_every_service() -> Result<()> {
    offline::run(|| {
        let mut bed = Bed::new(&[&AWS])?;
        bed.clouds.iam.grant(&["user", "robot", "reader"]);
        bed.start(&[], &[])?;
        each_entry_opens_its_service(&bed)?;
        the_first_service_that_answers_is_enough(&bed)?;
        key_groups_outlast_one_outage(&bed)?;
        an_outage_is_retried_and_prunes_nothing(&bed)?;
        diff_uses_the_persons_login(&bed)?;
        a_trial_has_nothing_against_these_settings(&mut bed)?;
        bed.assert_nothing_leaked()
    })
}

fn each_entry_opens_its_service(bed: &Bed) -> Result<()> {
    let [id, secret] = bed.clouds.aws_keys("robot");
    let aws = format!("aws_access_key_id: {id}\r\naws_secret_access_key: {secret}\r\n");
    let azure = json!({"tenant": TENANT, "appId": "robot", "password": Iam::PASSWORD}).to_string();
    let google = bed.clouds.google_key("robot")?;
    let entries = [
        ("sops.aws-kms", &*aws),
        ("sops.azure-kv", &azure),
        ("sops.gcp-kms", &google),
    ];
    bed.apply(&secret_with("keys", &entries))?;
    let with_role = format!("{}+arn:aws:iam::123456789012:role/reader", AWS.key);
    let with_context = format!("{with_role} --encryption-context enc:a,Team:b");
    let files = [
        ("aws", AWS.key),
        ("azure", AZURE.key),
        ("gcp", GOOGLE.key),
        ("role", &with_context),
    ];
    for (name, flags) in files {
        bed.encrypt(name, flags)?;
    }
    // Two documents share the data key of their file, and a generator's input has another form.
    bed.write(
        "gcp/two.yaml",
        &["one", "two"].map(plain_secret).join("---\n"),
    )?;
    bed.write("role/vars.env", &format!("key={HIDDEN}\n"))?;
    let generator = "namespace: $NS\nresources: [secret.yaml]\n\
        secretGenerator: [{name: vars, envs: [vars.env], options: {disableNameSuffixHash: true}}]";
    bed.write("role/kustomization.yaml", generator)?;
    bed.terminal.run(&format!(
        "sops -e -i --encrypted-regex stringData {} gcp/two.yaml; sops -e -i {with_role} role/vars.env",
        GOOGLE.key
    ))?;
    bed.push(&[])?;
    bed.clouds.iam.take_log();
    for (name, _) in files {
        bed.apply(&decrypting(name, name, BY_SECRET))?;
        bed.applied(name, "main@")?;
    }
    for name in ["aws", "azure", "gcp", "role", "one", "two", "vars"] {
        bed.assert_decrypted(name)?;
    }
    let mut log = bed.clouds.iam.take_log();
    log.retain(|line| !line.contains("sign in"));
    log.sort();
    assert_eq!(
        log[..3],
        ["reader: decrypt", "reader: decrypt", "robot: assume reader"]
    );
    assert_eq!(log[3..], ["robot: decrypt"; 4]);

    // A document chooses the vault's address, and so must not choose who gets the token.
    let moved = (bed.file_in("azure")?).replace("fleet.vault.azure.net", "stranger.example");
    bed.push(&[("moved/secret.yaml", &moved)])?;
    bed.apply(&decrypting("moved", "moved", BY_SECRET))?;
    bed.refuses("ks/moved", &["stranger.example' is not Azure Key Vault"])?;
    assert_eq!(bed.clouds.iam.take_log(), [""; 0]);
    bed.run("delete ks/moved").map(drop)
}

fn the_first_service_that_answers_is_enough(bed: &Bed) -> Result<()> {
    bed.encrypt("any", &ALL.map(|cloud| cloud.key).join(" "))?;
    let [id, secret] = bed.clouds.aws_keys("robot");
    let aws = format!("aws_access_key_id: {id}\naws_secret_access_key: {secret}\n");
    bed.apply(&secret_with("aws-keys", &[("sops.aws-kms", &aws)]))?;
    bed.push(&[])?;
    bed.clouds.iam.take_log();
    bed.apply(&decrypting("any", "any", "secretRef: {name: aws-keys}"))?;
    bed.applied("any", "main@")?;
    assert_eq!(bed.clouds.iam.take_log(), ["robot: decrypt"]);
    bed.run("delete ks/any").map(drop)
}

fn key_groups_outlast_one_outage(bed: &Bed) -> Result<()> {
    let value = |cloud: &Cloud| cloud.key.split_once(' ').unwrap().1;
    let groups = json!([
        {"kms": [{"arn": value(&AWS)}]},
        {"gcp_kms": [{"resource_id": value(&GOOGLE)}]},
        {"azure_keyvault": [{"vaultUrl": "https://fleet.vault.azure.net", "key": "sops", "version": "1a"}]},
    ]);
    let rule =
        json!({"shamir_threshold": 2, "encrypted_regex": "stringData", "key_groups": groups});
    let config = json!({"creation_rules": [rule]});
    std::fs::write(bed.dir.path().join("groups.yaml"), config.to_string())?;
    bed.write("groups/secret.yaml", &plain_secret("groups"))?;
    (bed.terminal).run("sops --config ~/groups.yaml -e -i groups/secret.yaml")?;
    bed.clouds.iam.set_down(Some("kms.eu-west-1"));
    bed.push(&[])?;
    bed.apply(&decrypting("groups", "groups", BY_SECRET))?;
    bed.applied("groups", "main@")?;
    bed.clouds.iam.set_down(None);
    bed.assert_decrypted("groups")
}

fn an_outage_is_retried_and_prunes_nothing(bed: &Bed) -> Result<()> {
    bed.encrypt("gcp", GOOGLE.key)?;
    bed.repo.remove("gcp/two.yaml")?;
    bed.clouds.iam.set_down(Some("cloudkms"));
    let revision = bed.push(&[])?;
    let key = "Google Cloud KMS key 'projects/fleet/";
    bed.refuses("ks/gcp", &["a key service is unavailable", key, "503"])?;
    for name in ["gcp", "one", "two"] {
        bed.assert_decrypted(name)?;
    }
    // Its interval is an hour, and nothing asks for a run.
    bed.clouds.iam.set_down(None);
    bed.applied("gcp", &revision)?;
    assert!(bed.get("secret/one")?.is_null());

    let right = bed.file_in("gcp")?;
    let wrong = right.replace("cryptoKeys/sops", "cryptoKeys/other");
    bed.push(&[("gcp/secret.yaml", &wrong)])?;
    let message = bed.fails("ks/gcp", "BuildFailed", "INVALID_ARGUMENT")?;
    assert!(
        message.contains("cryptoKeys/other'") && !message.contains("unavailable"),
        "{message}"
    );
    let revision = bed.push(&[("gcp/secret.yaml", &right)])?;
    bed.applied("gcp", &revision).map(drop)
}

fn diff_uses_the_persons_login(bed: &Bed) -> Result<()> {
    bed.run("delete ks/role ks/groups")?;
    for name in ALL.map(|cloud| cloud.provider) {
        bed.apply(&decrypting(name, name, AS_DEPLOYER))?;
        bed.refuses(
            &format!("ks/{name}"),
            &["ServiceAccount '$NS/deployer': not found"],
        )?;
        bed.write(&format!("{name}/new.yaml"), &config_map(name, "1"))?;
    }
    bed.repo.git(&["remote", "add", "served", bed.repo.url()])?;
    let diff = |before: &str| {
        bed.clouds.iam.take_log();
        let shown = (bed.terminal).run(&format!(
            "{before}\nweir diff -n shop 2>&1 || echo status $?"
        ))?;
        assert_eq!(bed.clouds.iam.leak_in(&shown), None);
        assert!(!shown.contains(HIDDEN));
        let mut log = bed.clouds.iam.take_log();
        log.retain(|line| line.ends_with("decrypt"));
        log.sort();
        anyhow::Ok((shown, log))
    };
    let (shown, log) = diff("")?;
    assert!(
        shown.ends_with("status 1\n") && shown.contains("ConfigMap"),
        "{shown}"
    );
    assert_eq!(log, ["user: decrypt"; 3]);

    // A profile that assumes a role with a program's keys, and a login that only `az` has.
    let (home, [id, secret]) = (bed.dir.path(), bed.clouds.aws_keys("user"));
    let keys = json!({"Version": 1, "AccessKeyId": id, "SecretAccessKey": secret});
    let profiles = format!(
        "[profile ops]\nrole_arn = arn:aws:iam::123456789012:role/reader\nsource_profile = me\n\
         [profile me]\ncredential_process = echo '{keys}'\n\
         [profile sso]\nsso_session = work\n"
    );
    std::fs::create_dir_all(home.join(".aws"))?;
    std::fs::write(home.join(".aws/config"), profiles)?;
    let token = bed.clouds.iam.issue("reader", "https://vault.azure.net");
    let token = json!({"accessToken": token, "expires_on": 4_102_444_800_u64});
    for (program, arguments, output) in [
        (
            "az",
            "account get-access-token --output json --scope https://vault.azure.net/.default",
            token,
        ),
        (
            "aws",
            "configure export-credentials --format=process --profile=sso",
            keys,
        ),
    ] {
        let script = format!("#!/bin/sh\ntest \"$*\" = '{arguments}' && echo '{output}'\n");
        std::fs::write(home.join(program), script)?;
        std::fs::set_permissions(home.join(program), PermissionsExt::from_mode(0o755))?;
    }
    for (profile, second) in [("ops", "reader: decrypt"), ("sso", "user: decrypt")] {
        let logins = "unset AWS_ACCESS_KEY_ID AZURE_CLIENT_SECRET; export PATH=$HOME:$PATH";
        let (shown, log) = diff(&format!("{logins} AWS_PROFILE={profile}"))?;
        assert_eq!(log, ["reader: decrypt", second, "user: decrypt"], "{shown}");
    }

    bed.clouds.iam.grant(&[]);
    let (shown, _) = diff("")?;
    assert!(
        shown.contains("as your own login") && shown.contains("it needs kms:Decrypt"),
        "{shown}"
    );
    Ok(())
}

fn a_trial_has_nothing_against_these_settings(bed: &mut Bed) -> Result<()> {
    bed.clouds.iam.trust(&bed.ns, "deployer");
    bed.clouds.iam.grant(&["deployer"]);
    bed.world.weir = None;
    let annotations = json!({
        "eks.amazonaws.com/role-arn": AWS.alias,
        "azure.workload.identity/client-id": "deployer",
        "iam.gke.io/gcp-service-account": GOOGLE.alias,
    });
    bed.apply(&(account("deployer", &annotations) + &AWS.remote("prod", "")))?;
    let flags = "--observe --default-decryption-service-account=deployer \
        --default-kubeconfig-service-account=deployer --sops-vault-configmap=vault \
        --token-cache-max-size=100 --token-cache-max-duration=30m \
        --feature-gates=ObjectLevelWorkloadIdentity=true --kube-api-qps=1";
    bed.start(
        &Vec::from_iter(flags.split(' ')),
        &[("AZURE_TENANT_ID", TENANT)],
    )?;
    let mut verdict = verdict_up_to(bed, "--kube-api-qps")?;
    let total = verdict
        .iter()
        .find(|it| it.contains(" of 4 Kustomizations"));
    assert!(
        total.is_some_and(|it| it.contains("0 would fail, 0 not supported")),
        "{verdict:?}"
    );
    verdict.retain(|line| line.starts_with("Verdict on --") && !line.contains("--kube-api-qps"));
    assert_eq!(verdict, [""; 0]);
    Ok(())
}
