//! Signatures that the real `cosign` stores, read through a source's own access.

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::net::{Front, Gate, Response};
use weir_e2e::process;
use weir_source::oci::{Credentials, Login, Policy, Source, Verdict, VerificationError};

use super::{Bed, FLUX_LAYER};
use crate::data;

fn policy(bed: &Bed, key: &str) -> Result<Policy> {
    Ok(Policy {
        secret: Some(data([("cosign.pub", bed.registry.public_key(key)?)])),
        ..Policy::default()
    })
}

#[test]
fn either_format_is_verified_with_the_login_of_the_source() -> Result<()> {
    let bed = Bed::new(Gate::Bearer)?;
    let login = Login::Password {
        username: Front::USERNAME.into(),
        password: Front::PASSWORD.into(),
    };
    let source = Source {
        credentials: Credentials::Login(login),
        ..bed.source()
    };
    let (registry, anonymous) = (
        bed.cache.registry("app", &source)?,
        bed.cache.registry("other", &bed.source())?,
    );
    let (right, wrong) = (policy(&bed, "right")?, policy(&bed, "wrong")?);
    for as_bundle in [true, false] {
        let digest = bed
            .registry
            .push("team/app:latest", &[("a", &as_bundle.to_string())])?;
        assert_eq!(
            registry.verify(&digest, &right),
            Err(VerificationError::Unsigned("cosign"))
        );
        bed.registry
            .sign(&format!("team/app@{digest}"), "right", as_bundle)?;
        assert!(matches!(
            registry.verify(&digest, &right)?,
            Verdict::Verified { .. }
        ));
        assert!(matches!(
            registry.verify(&digest, &wrong),
            Err(VerificationError::Refused(_))
        ));
        assert!(matches!(
            anonymous.verify(&digest, &right),
            Err(VerificationError::Unavailable(_))
        ));
    }
    Ok(())
}

#[test]
fn a_bundle_is_found_on_any_page_of_the_referrers() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let digest = bed.registry.push("team/app:latest", &[("a", "")])?;
    bed.registry
        .sign(&format!("team/app@{digest}"), "key", true)?;
    let tag = digest.replace(':', "-");
    let reference = format!("{}/team/app:{tag}", bed.registry.address());
    let index = process::run(bed.registry.client("crane")?.args(["manifest", &reference]))?;
    let index: Value = serde_json::from_str(&index)?;
    // The tag that stands in for the API no longer leads there.
    bed.put(&tag, &[(FLUX_LAYER, b"")])?;
    let (registry, policy) = (
        bed.cache.registry("app", &bed.source())?,
        policy(&bed, "key")?,
    );
    assert_eq!(
        registry.verify(&digest, &policy),
        Err(VerificationError::Unsigned("cosign"))
    );

    bed.front.intercept(move |request| {
        let page = match request
            .target
            .split_once("/referrers/")?
            .1
            .ends_with("?page=2")
        {
            true => Response::new(200, index.to_string()),
            false => Response::new(200, json!({"manifests": []}).to_string())
                .with_header("link", r#"<?page=2>; rel="next""#),
        };
        Some(page.with_header("content-type", "application/vnd.oci.image.index.v1+json"))
    });
    assert!(matches!(
        registry.verify(&digest, &policy)?,
        Verdict::Verified { .. }
    ));
    Ok(())
}
