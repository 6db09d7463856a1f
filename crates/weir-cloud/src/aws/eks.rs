//! Elastic Kubernetes Service.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use weir_auth::{Token, fault};

use super::{Unsigned, address, keys, query, signed, sts};
use crate::identity::Purpose;
use crate::text::{below, field};
use crate::{Identity, Result, Server, call};

/// A cluster takes a signature for fifteen minutes, whatever it says itself.
const USE: Duration = Duration::from_mins(12);

/// The region and the name.
fn parse(arn: &str) -> Result<(&str, &str)> {
    let is_name = |name: &&str| {
        name.bytes()
            .all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
    };
    let parts = address::parse_arn(arn, "eks");
    let parts =
        parts.and_then(|(region, it)| Some((region, it.strip_prefix("cluster/").filter(is_name)?)));
    parts.ok_or_else(|| {
        fault!(
            InvalidData,
            "'cluster' must be like arn:aws:eks:<region>:<account>:cluster/<name>"
        )
    })
}

pub(crate) async fn servers(identity: &Identity, arn: &str) -> Result<Vec<Server>> {
    let (region, name) = parse(arn)?;
    let url = below(
        &address::endpoint(identity, "eks", region)?,
        ["clusters", name],
    )?;
    let request = Unsigned::get(&url, "eks", region);
    let keys = || keys(identity, region, None);
    let answer = call::ask_with(keys, |keys| signed(identity, keys, &request)).await?;
    let answer = answer.json().map_err(call::needs("eks:DescribeCluster"))?;
    // The request has only the name, which another account's cluster may have too.
    let found = field(&answer, "/cluster/arn")?;
    if found != arn {
        return Err(fault!(NotFound, "its account has only '{found:.200}'"));
    }
    let authority = field(&answer, "/cluster/certificateAuthority/data")?;
    Ok(vec![Server::new(
        &field(&answer, "/cluster/endpoint")?,
        Some(&authority),
    )?])
}

/// A signed question for STS, which the cluster asks to learn who signed it.
pub(crate) async fn token(identity: &Identity, arn: &str) -> Result<Token> {
    let (region, name) = parse(arn)?;
    let sign = async {
        let mut url = sts::endpoint(identity, region)?;
        url.set_query(Some(&query([
            ("Action", "GetCallerIdentity"),
            sts::VERSION,
        ])));
        let request = Unsigned {
            headers: &[("x-k8s-aws-id", name)],
            ..Unsigned::get(&url, "sts", region)
        };
        let keys = keys(identity, region, None).await?;
        let url = keys.value().presign(&request, "60", Timestamp::now());
        let token = format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url.as_str()));
        Ok(keys.derive(token).for_at_most(USE))
    };
    identity
        .cached(Purpose::Eks { arn: arn.into() }, sign)
        .await
}
