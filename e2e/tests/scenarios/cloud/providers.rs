//! Each cloud's recipe, and all else that the same account can then do.

use anyhow::ensure;
use weir_e2e::cloud::STRANGER;

use super::*;
use crate::page::Page;

#[test]
fn aws_serves_an_account() -> Result<()> {
    offline::run(|| serves_an_account(&AWS))
}

#[test]
fn azure_serves_an_account() -> Result<()> {
    offline::run(|| serves_an_account(&AZURE))
}

#[test]
fn google_serves_an_account() -> Result<()> {
    offline::run(|| serves_an_account(&GOOGLE))
}

fn serves_an_account(cloud: &Cloud) -> Result<()> {
    let mut bed = Bed::new(&[cloud])?;
    bed.start(&[], &[])?;
    follows_the_recipe(&mut bed, cloud)?;
    unwraps_a_data_key_once(&bed)?;
    let sources = reaches_the_rest(&bed, cloud)?;
    renews_what_is_refused(&bed, cloud, &sources)?;
    keeps_its_tokens_from_strangers(&bed, cloud)?;
    says_what_is_missing(&bed, cloud)?;
    bed.assert_nothing_leaked()
}

fn follows_the_recipe(bed: &mut Bed, cloud: &Cloud) -> Result<()> {
    bed.clouds.iam.trust(&bed.ns, "deployer");
    bed.clouds.iam.grant(&["user", "deployer"]);
    bed.export([
        ("KEY_VERSION", "1a"),
        ("CLIENT_ID", "deployer"),
        ("TENANT_ID", TENANT),
    ]);
    bed.write("app/secret.yaml", &plain_secret("app"))?;
    Page::open("how-to/cloud.md")?.run(cloud.heading, &bed.terminal)?;
    let digest = bed.publish(cloud, "app")?;
    bed.request("ocirepo/app")?;
    bed.applied("app", &digest)?;
    bed.assert_decrypted("app")
}

/// For another Kustomization, and for another revision.
fn unwraps_a_data_key_once(bed: &Bed) -> Result<()> {
    bed.run("delete ks/app")?;
    bed.fetched("repo", &bed.push(&[])?)?;
    bed.apply(&decrypting("twin", "app", AS_DEPLOYER))?;
    bed.applied("twin", "main@")?;
    let revision = bed.push(&[("app/more.yaml", &config_map("more", "1"))])?;
    bed.applied("twin", &revision)?;
    assert_eq!(bed.count("deployer: decrypt"), 1);
    Ok(())
}

fn reaches_the_rest(bed: &Bed, cloud: &Cloud) -> Result<Vec<&'static str>> {
    let manifests =
        [Cloud::bucket, Cloud::git, Cloud::remote].map(|kind| kind(cloud, "cloud", AS_DEPLOYER));
    bed.apply(&manifests.concat())?;
    let mut sources = vec!["ocirepo/app", "bucket/cloud"];
    sources.extend(cloud.git.map(|_| "gitrepo/cloud"));
    for source in &sources {
        bed.reports(source, "Succeeded", "")?;
    }
    bed.applied("cloud", "main@")?;
    let log = bed.clouds.iam.take_log();
    assert!(log.contains(&"deployer: apply".into()), "{log:?}");
    assert!(
        log.iter().all(|line| line.contains("deployer: ")),
        "{log:?}"
    );

    for source in &sources {
        bed.assert_works(source)?;
    }
    let log = bed.clouds.iam.take_log();
    assert!(!log.iter().any(|line| line.contains("sign in")), "{log:?}");
    Ok(sources)
}

fn renews_what_is_refused(bed: &Bed, cloud: &Cloud, sources: &[&str]) -> Result<()> {
    bed.clouds.iam.revoke_tokens();
    bed.clouds.iam.take_log();
    // The API server remembers a token for some seconds.
    eventually(|| {
        bed.assert_works("ks/cloud")?;
        ensure!(
            bed.count("deployer: apply") > 0,
            "the cluster has seen no new token"
        );
        Ok(())
    })?;
    // Its watches would renew the tokens that the next steps revoke.
    bed.run("delete ks/cloud")?;
    for source in sources {
        bed.clouds.iam.revoke_tokens();
        bed.assert_works(source)?;
    }
    bed.encrypt("app", cloud.key)?;
    bed.clouds.iam.revoke_tokens();
    bed.applied("twin", &bed.push(&[])?)?;
    let warnings = bed.run("get events --field-selector=type=Warning,involvedObject.name!=app")?;
    assert_eq!(warnings, "");
    Ok(())
}

fn keeps_its_tokens_from_strangers(bed: &Bed, cloud: &Cloud) -> Result<()> {
    let stranger = Cloud {
        registry: STRANGER,
        bucket: match cloud.provider {
            "azure" => "https://stranger.example",
            _ => STRANGER,
        },
        git: Some("https://stranger.example/repo"),
        ..*cloud
    };
    let mut objects = vec![("ocirepo", stranger.oci("stranger", AS_DEPLOYER))];
    // Google has no Git service, and its buckets have no address of their own.
    if cloud.git.is_some() {
        objects.push((
            "bucket",
            stranger.bucket("stranger", &format!("region: eu-west-1, {AS_DEPLOYER}")),
        ));
        objects.push(("gitrepo", stranger.git("stranger", AS_DEPLOYER)));
    }
    for (kind, manifest) in objects {
        bed.apply(&manifest)?;
        bed.fails(
            &format!("{kind}/stranger"),
            "AuthenticationFailed",
            "so it gets no token",
        )?;
    }
    assert!(!bed.clouds.iam.take_log().concat().contains("stranger"));
    Ok(())
}

fn says_what_is_missing(bed: &Bed, cloud: &Cloud) -> Result<()> {
    bed.clouds.iam.grant(&["user"]);
    bed.encrypt("app", cloud.key)?;
    bed.push(&[])?;
    // Other audiences make it a cluster that is not yet looked up.
    bed.apply(&cloud.remote("anew", &format!("audiences: other, {AS_DEPLOYER}")))?;
    let who = format!("ServiceAccount '$NS/deployer' ({})", cloud.alias);
    let objects = ["ocirepo/app", "bucket/cloud", "ks/twin", "ks/anew"];
    for (object, right) in objects.into_iter().zip(cloud.rights) {
        bed.request(object)?;
        bed.refuses(object, &[&who, right])?;
    }
    bed.refuses("ks/twin", &["secret.yaml:", "/sops'"])?;
    bed.assert_decrypted("app")
}
