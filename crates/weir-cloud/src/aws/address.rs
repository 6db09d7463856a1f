//! Amazon's regions, hosts and names of resources.
//!
//! Anyone can have a host below `amazonaws.com`, such as a bucket or a load balancer, so each
//! service's form is matched whole.

use url::Url;

use crate::text::{self, https_host};
use crate::{Identity, Result};

/// The regions outside the usual partition, by the start of their names.
const DOMAINS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
];

/// Words and then a number, as in `us-gov-west-1`.
pub(super) fn is_region(text: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase());
    text.rsplit_once('-').is_some_and(|(words, number)| {
        words.contains('-')
            && words.split('-').all(is_word)
            && (1..3).contains(&number.len())
            && number.bytes().all(|c| c.is_ascii_digit())
    })
}

fn domain(region: &str) -> &'static str {
    let special = DOMAINS.iter().find(|(start, _)| region.starts_with(start));
    special.map_or("amazonaws.com", |(_, domain)| domain)
}

/// The labels of a host that stand before its partition's domain.
pub(super) fn labels(host: &str) -> Vec<&str> {
    let domains = DOMAINS.iter().map(|(_, domain)| *domain);
    let mut domains = domains.chain(["amazonaws.com"]);
    let rest = domains.find_map(|domain| host.strip_suffix(domain)?.strip_suffix('.'));
    rest.map_or_else(Vec::new, |rest| rest.split('.').collect())
}

/// Where a service is, unless a variable of Amazon's SDKs says otherwise.
pub(super) fn endpoint(identity: &Identity, service: &str, region: &str) -> Result<Url> {
    let environment = identity.environment();
    let own = format!(
        "AWS_ENDPOINT_URL_{}",
        service.to_uppercase().replace('-', "_")
    );
    if let Some(url) = environment.url(&[&own, "AWS_ENDPOINT_URL"], "https")? {
        return Ok(url);
    }
    let name = match (service, environment.is_on("AWS_USE_FIPS_ENDPOINT")) {
        ("ecr-public", _) | ("ecr", false) => format!("api.{service}"),
        // These are the only endpoints that GovCloud has for the two, and they meet FIPS.
        ("sts" | "eks", true) if region.starts_with("us-gov-") => service.into(),
        ("eks", true) => "fips.eks".into(),
        (_, true) => format!("{service}-fips"),
        (_, false) => service.into(),
    };
    text::url(&format!("https://{name}.{region}.{}", domain(region)))
}

pub(super) fn is_sts(url: &Url) -> bool {
    let is_bare = url.path() == "/" && url.query().is_none() && !url.authority().contains('@');
    is_bare
        && match labels(https_host(url).unwrap_or_default())[..] {
            ["sts"] => true,
            ["sts" | "sts-fips", region] | [_, "sts" | "sts-fips", region, "vpce"] => {
                is_region(region)
            }
            _ => false,
        }
}

pub(super) fn is_s3(url: &Url) -> bool {
    match labels(https_host(url).unwrap_or_default())[..] {
        ["s3" | "s3-external-1"] => true,
        [old] => old.strip_prefix("s3-").is_some_and(is_region),
        ["s3" | "s3-fips", region]
        | ["s3" | "s3-fips", "dualstack", region]
        | ["bucket" | "accesspoint", _, "s3", region, "vpce"] => is_region(region),
        _ => false,
    }
}

/// The region and the resource of `arn:<partition>:<service>:<region>:<account>:<resource>`.
pub(super) fn parse_arn<'a>(arn: &'a str, service: &str) -> Option<(&'a str, &'a str)> {
    match Vec::from_iter(arn.splitn(6, ':'))[..] {
        ["arn", _, own, region, _, resource] if own == service && is_region(region) => {
            Some((region, resource))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::testing::own;

    #[test]
    fn a_host_that_anyone_can_have_is_no_service() {
        for (address, sts, s3) in [
            ("https://sts.amazonaws.com", true, false),
            ("https://sts-fips.us-east-2.amazonaws.com/", true, false),
            (
                "https://vpce-1.sts.eu-west-1.vpce.amazonaws.com",
                true,
                false,
            ),
            (
                "https://s3.dualstack.cn-north-1.amazonaws.com.cn",
                false,
                true,
            ),
            ("https://s3-eu-west-1.amazonaws.com", false, true),
            ("http://sts.amazonaws.com", false, false),
            ("http://s3.amazonaws.com", false, false),
            ("https://sts.s3.amazonaws.com", false, false),
            ("https://s3-lb.elb.us-east-2.amazonaws.com", false, false),
            ("https://sts.amazonaws.com.other.example", false, false),
        ] {
            let url = address.parse().unwrap();
            assert_eq!((is_sts(&url), is_s3(&url)), (sts, s3), "{address}");
        }
    }

    #[test]
    fn an_endpoint_follows_the_partition_and_the_variables() {
        let fips = [("AWS_USE_FIPS_ENDPOINT", "true")];
        let both = [
            ("AWS_ENDPOINT_URL", "http://all"),
            ("AWS_ENDPOINT_URL_KMS", "http://kms"),
        ];
        for (variables, service, region, expected) in [
            (
                &[][..],
                "ecr",
                "cn-north-1",
                "https://api.ecr.cn-north-1.amazonaws.com.cn/",
            ),
            (
                &fips,
                "kms",
                "us-east-2",
                "https://kms-fips.us-east-2.amazonaws.com/",
            ),
            (&both, "kms", "us-east-2", "http://kms/"),
            (&both, "sts", "us-east-2", "http://all/"),
        ] {
            let url = endpoint(&own(variables), service, region).unwrap();
            assert_eq!(url.as_str(), expected);
        }
        assert_eq!(
            parse_arn("arn:aws:kms:other.example/-a-1:1:key/a", "kms"),
            None
        );
    }
}
