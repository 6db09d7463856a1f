//! Elastic Container Registry.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use weir_auth::{Token, fault};

use super::{Operation, address};
use crate::text::{field, life_until};
use crate::{Identity, Result, call};

const PUBLIC: [&str; 2] = ["public.ecr.aws", "ecr-public.aws.com"];

/// The region of the registry at `host`, if that is one.
pub(crate) fn region(host: &str) -> Option<&str> {
    if PUBLIC.contains(&host) {
        return Some("us-east-1");
    }
    let dual_stack = host
        .strip_suffix(".on.aws")
        .map(|it| Vec::from_iter(it.split('.')));
    let (account, region) = match (dual_stack.as_deref(), &address::labels(host)[..]) {
        (Some(&[account, "dkr-ecr" | "dkr-ecr-fips", region]), _)
        | (_, &[account, "dkr", "ecr" | "ecr-fips", region]) => (account, region),
        _ => return None,
    };
    (account.bytes().all(|c| c.is_ascii_digit()) && address::is_region(region)).then_some(region)
}

/// That of the user `AWS`.
pub(crate) async fn password(identity: &Identity, host: &str) -> Result<Token> {
    let (service, target, data, permission) = match PUBLIC.contains(&host) {
        true => (
            "ecr-public",
            "SpencerFrontendService.GetAuthorizationToken",
            "/authorizationData",
            "ecr-public:GetAuthorizationToken and sts:GetServiceBearerToken",
        ),
        false => (
            "ecr",
            "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken",
            "/authorizationData/0",
            "ecr:GetAuthorizationToken",
        ),
    };
    let operation = Operation {
        service,
        region: region(host).unwrap_or_default(),
        target,
        role: None,
    };
    let answer = operation.call(identity, &json!({})).await?.json();
    let answer = answer.map_err(call::needs(permission))?;
    let data = answer.pointer(data).cloned().unwrap_or_default();
    let login = BASE64_STANDARD.decode(field(&data, "/authorizationToken")?);
    let login = String::from_utf8(login.unwrap_or_default()).unwrap_or_default();
    let password = login.strip_prefix("AWS:");
    let password = password.ok_or_else(|| fault!(InvalidData, "the answer holds no login"))?;
    Ok(Token::new(password.into(), life_until(&data["expiresAt"])))
}
