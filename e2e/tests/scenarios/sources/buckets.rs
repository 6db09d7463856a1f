//! Buckets at each provider, with listings of several pages.

use weir_e2e::bucket::{Azurite, GoogleStorage};
use weir_e2e::net::{Certificates, Gate, Response};

use super::*;

/// Three pages of two.
const KEYS: [&str; 5] = ["a.yaml", "b.yaml", "c/d.yaml", "c/e.yaml", "f.yaml"];

/// Flux's, for `KEYS` as `put` stores them.
fn revision(put: impl Fn(&str) -> Result<String>) -> Result<String> {
    let lines = KEYS.map(|key| Ok(format!("{key} {}\n", put(key)?)));
    Ok(digest(
        lines.into_iter().collect::<Result<String>>()?.as_bytes(),
    ))
}

/// A listing that ends early must not pass for a bucket with fewer files, which would be pruned.
fn needs_every_page(
    world: &World,
    bucket: &str,
    front: &Front,
    cursor: &'static str,
) -> Result<()> {
    assert_eq!(files(&world.get(bucket)?)?, KEYS);
    front.take_requests();
    world.reconcile(bucket)?;
    let requests = front.take_requests();
    let later_pages = requests.iter().filter(|line| line.contains(cursor));
    assert_eq!(later_pages.count(), 2, "{requests:?}");

    front.intercept(move |request| {
        request
            .target
            .contains(cursor)
            .then(|| Response::new(403, ""))
    });
    world.request(bucket)?;
    world.fails(bucket, "BucketOperationFailed", "403")?;
    assert_eq!(files(&world.get(bucket)?)?, KEYS);
    Ok(())
}

#[test]
fn s3_is_listed_to_its_last_page() -> Result<()> {
    let (world, minio) = (World::new()?, Minio::start()?);
    minio.create("files")?;
    // A signature would cover the size of a page.
    minio.publish("files")?;
    let revision = revision(|key| minio.put("files", key, key))?;
    let front = Front::http(minio.address(), Gate::Open)?;
    front.rewrite(|target| target.replace("list-type=2", "list-type=2&max-keys=2"));
    let spec = format!(
        "endpoint: '{}', bucketName: files, insecure: true",
        front.address()
    );
    world.apply(&source("Bucket", "files", &spec))?;
    world.reports("bucket/files", "Succeeded", &revision)?;
    needs_every_page(&world, "bucket/files", &front, "continuation-token=")
}

#[test]
fn azure_takes_a_key_or_a_signature() -> Result<()> {
    let (world, azurite) = (World::new()?, Azurite::start()?);
    azurite.create("files")?;
    let revision = revision(|key| azurite.put("files", key, key))?;
    let front = Front::http(azurite.address(), Gate::Open)?;
    front.rewrite(|target| target.replace("maxresults=1000", "maxresults=2"));
    let paged = format!("http://{}/{}", front.address(), Azurite::ACCOUNT);
    let with = |name, endpoint: &str, key, value: &str| {
        let spec = format!(
            "provider: azure, endpoint: '{endpoint}', bucketName: files, secretRef: {{name: {name}}}"
        );
        secret_with(name, &[(key, value)]) + &source("Bucket", name, &spec)
    };
    let manifests = [
        with("key", &azurite.url(), "accountKey", &Azurite::key()),
        with("sas", &paged, "sasKey", &Azurite::sas("rl")),
        with("guessed", &azurite.url(), "accountKey", "Z3Vlc3NlZA=="),
        with("unlisted", &azurite.url(), "sasKey", &Azurite::sas("r")),
        with("misnamed", &azurite.url(), "accesskey", &Azurite::key()),
        with("managed", &azurite.url(), "clientId", "0000"),
    ];
    world.apply(&manifests.concat())?;
    for source in ["bucket/key", "bucket/sas"] {
        assert_eq!(
            files(&world.reports(source, "Succeeded", &revision)?)?,
            KEYS
        );
    }
    for (source, reason, cause) in [
        ("bucket/guessed", "BucketOperationFailed", "403"),
        ("bucket/unlisted", "BucketOperationFailed", "403"),
        ("bucket/misnamed", "AuthenticationFailed", "'accountKey'"),
        (
            "bucket/managed",
            "AuthenticationFailed",
            "not Azure Blob Storage over HTTPS",
        ),
    ] {
        world.fails(source, reason, cause)?;
        assert!(artifact(&world.get(source)?).is_null());
    }
    needs_every_page(&world, "bucket/sas", &front, "marker=")?;
    let told = world.log() + &world.run("get events,buckets -o yaml")?;
    assert!(!told.contains("sig=") && !told.contains(&Azurite::key()));
    Ok(())
}

#[test]
fn google_takes_the_key_of_a_service_account() -> Result<()> {
    let (mut world, certificates) = (World::new()?, Certificates::generate()?);
    let google = GoogleStorage::start(&certificates)?;
    world.weir = None;
    world.weir = Some(world.weir_with("weir", |command| {
        command.env("STORAGE_EMULATOR_HOST", google.url());
    })?);
    let revision = revision(|key| Ok(google.put(key, key)))?;
    let with = |name, key: &str| {
        let spec = format!(
            "provider: gcp, endpoint: ignored, bucketName: {}, secretRef: {{name: {name}}}, \
            certSecretRef: {{name: ca}}",
            GoogleStorage::BUCKET
        );
        secret_with(name, &[("serviceaccount", key)]) + &source("Bucket", name, &spec)
    };
    let key = &google.secret()["serviceaccount"];
    let manifests = [
        secret_with("ca", &[("ca.crt", &certificates.authority)]),
        with("reader", key),
    ];
    world.apply(&manifests.concat())?;
    world.reports("bucket/reader", "Succeeded", &revision)?;
    needs_every_page(&world, "bucket/reader", &google.front, "pageToken=")?;

    google.front.intercept(|_| None);
    google.revoke_token();
    let manifests = [
        with("stranger", &key.replace("reader@", "stranger@")),
        with(
            "federated",
            &key.replace("service_account", "external_account"),
        ),
    ];
    world.apply(&manifests.concat())?;
    world.fails("bucket/stranger", "AuthenticationFailed", "invalid_grant")?;
    world.fails(
        "bucket/federated",
        "AuthenticationFailed",
        "'service_account'",
    )?;
    world
        .reports("bucket/reader", "Succeeded", &revision)
        .map(drop)
}
