//! Where the controller finds an identity of its own.

use std::time::Duration;

use weir_e2e::bucket::Minio;
use weir_e2e::net::{Front, Gate};

use super::*;

#[test]
fn the_controller_signs_in_as_its_environment_says() -> Result<()> {
    offline::run(|| {
        let mut bed = Bed::new(&ALL)?;
        bed.write("app/secret.yaml", "{}")?;
        for cloud in ALL {
            bed.publish(cloud, "app")?;
            bed.apply(&cloud.oci(cloud.provider, ""))?;
        }
        by_projected_tokens(&mut bed)?;
        by_the_machine_and_anew_when_a_token_is_old(&mut bed)?;
        a_metadata_service_that_is_down_is_asked_again(&mut bed)?;
        by_a_profile_on_a_real_s3_service(&mut bed)?;
        bed.assert_nothing_leaked()
    })
}

/// Each registry is pulled from by the identity in its place, and by no other.
fn assert_pulls_as(bed: &mut Bed, variables: &[(&str, &str)], identities: [&str; 3]) -> Result<()> {
    bed.world.weir = None;
    bed.clouds.iam.grant(&identities);
    bed.start(&[], variables)?;
    for (cloud, who) in ALL.into_iter().zip(identities) {
        bed.clouds.iam.take_log();
        bed.assert_works(&format!("ocirepo/{}", cloud.provider))?;
        assert!(bed.count(&format!("{who}: pull")) > 0, "{}", cloud.provider);
    }
    Ok(())
}

fn save(bed: &Bed, name: &str, content: &str) -> Result<String> {
    let path = bed.dir.path().join(name);
    std::fs::write(&path, content)?;
    Ok(path.display().to_string())
}

fn by_projected_tokens(bed: &mut Bed) -> Result<()> {
    bed.apply(&account("weir", &json!({})))?;
    bed.clouds.iam.trust(&bed.ns, "weir");
    let project = |name, audience: &str| {
        let token = bed.run(&format!("create token weir --audience={audience}"))?;
        save(bed, name, &(token + "\n"))
    };
    let provider = "projects/1/locations/global/workloadIdentityPools/all/providers/home";
    let audience = format!("//iam.googleapis.com/{provider}");
    let federation = json!({
        "type": "external_account",
        "audience": audience,
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "credential_source": {"file": project("gcp", &audience)?},
        "service_account_impersonation_url": "https://iamcredentials.googleapis.com/v1/projects/-\
            /serviceAccounts/weir@fleet.iam.gserviceaccount.com:generateAccessToken",
    });
    let variables = [
        ("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/weir"),
        (
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            &project("aws", "sts.amazonaws.com")?,
        ),
        ("AZURE_TENANT_ID", TENANT),
        ("AZURE_CLIENT_ID", "weir"),
        (
            "AZURE_FEDERATED_TOKEN_FILE",
            &project("azure", "api://AzureADTokenExchange")?,
        ),
        (
            "GOOGLE_APPLICATION_CREDENTIALS",
            &save(bed, "federation.json", &federation.to_string())?,
        ),
    ];
    assert_pulls_as(bed, &variables, ["weir"; 3])?;

    // Outside GKE an account names its provider, and is itself the principal.
    let annotations = json!({"gcp.auth.fluxcd.io/workload-identity-provider": provider});
    bed.clouds.iam.grant(&[&bed.fill("$NS/direct")]);
    bed.apply(
        &(account("direct", &annotations) + &GOOGLE.oci("direct", "serviceAccountName: direct")),
    )?;
    bed.reports("ocirepo/direct", "Succeeded", "")?;
    bed.run("delete ocirepo/direct").map(drop)
}

fn by_the_machine_and_anew_when_a_token_is_old(bed: &mut Bed) -> Result<()> {
    let variables = [
        (
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            &*bed.clouds.pod_identity_agent(),
        ),
        (
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
            &save(bed, "proof", "proof\n")?,
        ),
    ];
    bed.clouds.iam.set_life(Some(1));
    assert_pulls_as(bed, &variables, ["pod", "node", "node"])?;
    // The mock would still take the old token, so only its age can cause a new one.
    std::thread::sleep(Duration::from_secs(1));
    bed.clouds.iam.set_life(None);
    bed.assert_works("ocirepo/gcp")?;
    assert!(bed.count("node: sign in") > 0);

    bed.clouds.iam.grant(&["kubelet"]);
    let client = secret_with("client", &[("clientId", "kubelet")]);
    bed.apply(&(client + &AZURE.bucket("managed", "secretRef: {name: client}")))?;
    bed.reports("bucket/managed", "Succeeded", "")?;
    bed.run("delete ocirepo,bucket --all").map(drop)
}

fn a_metadata_service_that_is_down_is_asked_again(bed: &mut Bed) -> Result<()> {
    bed.clouds.iam.grant(&["user", "node"]);
    for cloud in ALL {
        bed.encrypt(cloud.provider, cloud.key)?;
    }
    let (revision, names) = (bed.push(&[])?, ALL.map(|cloud| cloud.provider));
    bed.clouds.iam.set_down(Some("metadata"));
    bed.start(&[], &[])?;
    bed.apply(&names.map(|name| decrypting(name, name, "")).concat())?;
    for name in names {
        bed.refuses(&format!("ks/{name}"), &["a key service is unavailable"])?;
    }
    bed.clouds.iam.set_down(None);
    for name in names {
        bed.applied(name, &revision)?;
    }

    // Nor is it final that STS cannot reach the cluster's issuer.
    bed.clouds.iam.trust(&bed.ns, "deployer");
    bed.clouds.iam.grant(&["deployer"]);
    bed.clouds.iam.set_down(Some("issuer"));
    let deployer = account(
        "deployer",
        &json!({"eks.amazonaws.com/role-arn": AWS.alias}),
    );
    bed.apply(&(deployer + &decrypting("aws", "aws", AS_DEPLOYER)))?;
    bed.refuses("ks/aws", &["is unavailable", "InvalidIdentityToken"])?;
    bed.clouds.iam.set_down(None);
    bed.applied("aws", &revision).map(drop)
}

/// MinIO checks the signature of the request for a role, and then that of the role's session.
fn by_a_profile_on_a_real_s3_service(bed: &mut Bed) -> Result<()> {
    let minio = Minio::start()?;
    minio.create("files")?;
    minio.put("files", "a.yaml", "{}")?;
    let (keys, address, region) = (minio.secret(), minio.address(), Minio::REGION);
    let profiles = format!(
        "[default]\nrole_arn = arn:aws:iam::123456789012:role/any\nsource_profile = root\n\
         [root]\naws_access_key_id = {}\naws_secret_access_key = {}\n",
        keys["accesskey"], keys["secretkey"]
    );
    let variables = [
        (
            "AWS_SHARED_CREDENTIALS_FILE",
            &*save(bed, "credentials", &profiles)?,
        ),
        ("AWS_ENDPOINT_URL", &format!("http://{address}")),
    ];
    bed.start(&[], &variables)?;
    let spec = format!(
        "provider: aws, endpoint: '{address}', insecure: true, region: {region}, bucketName: files"
    );
    let elsewhere = format!("{spec}, sts: {{provider: aws, endpoint: 'https://stranger.example'}}");
    bed.apply(&(source("Bucket", "minio", &spec) + &source("Bucket", "elsewhere", &elsewhere)))?;
    bed.reports("bucket/minio", "Succeeded", "")?;
    let proxy = Front::http(minio.address(), Gate::Open)?;
    let proxied = source(
        "Bucket",
        "proxied",
        &format!("{spec}, proxySecretRef: {{name: proxy}}"),
    );
    let url = format!("http://{}", proxy.address());
    bed.apply(&(secret_with("proxy", &[("address", &url)]) + &proxied))?;
    bed.reports("bucket/proxied", "Succeeded", "")?;
    assert_eq!(proxy.take_requests(), [""; 0]);
    bed.fails(
        "bucket/elsewhere",
        "InvalidSTSConfiguration",
        "'sts.endpoint' must be like",
    )?;
    Ok(())
}
