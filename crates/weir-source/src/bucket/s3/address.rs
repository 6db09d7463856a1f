//! Where a bucket is: most services have it in the path, and some in the host's name.

use url::Url;

use crate::Result;
use crate::bucket::source::Source;
use crate::bucket::wire;
use crate::error::fault;

pub(super) struct Address<'a> {
    endpoint: Url,
    bucket: &'a str,
    /// If the source or its endpoint names one.
    pub(super) region: Option<String>,
    host: Host,
}

#[derive(Clone, Copy, PartialEq)]
enum Host {
    /// One of Amazon's ordinary endpoints, which each serve one region's buckets.
    Amazon,
    /// It takes buckets as subdomains.
    Virtual,
    Other,
}

impl<'a> Address<'a> {
    pub(super) fn new(source: &'a Source) -> Result<Self> {
        let scheme = if source.insecure { "http" } else { "https" };
        let endpoint = wire::endpoint("", &format!("{scheme}://{}", source.endpoint)).ok();
        let endpoint = endpoint.filter(|url| url.path() == "/" && url.query().is_none());
        let endpoint = endpoint.ok_or_else(|| {
            fault!(
                InvalidUrl,
                "'endpoint' must be a host and perhaps a port, with no scheme or path"
            )
        })?;
        let (host, own_region) = classify(endpoint.host_str().unwrap_or_default());
        let region = Some(&*source.region)
            .filter(|it| !it.is_empty())
            .or(own_region);
        if let Some(region) = region.filter(|region| !wire::is_word(region)) {
            return Err(fault!(InvalidUrl, "'{region}' is not a region"));
        }
        Ok(Self {
            bucket: source.checked_bucket()?,
            region: region.map(Into::into),
            endpoint,
            host,
        })
    }

    pub(super) fn is_amazon(&self) -> bool {
        self.host == Host::Amazon
    }

    /// It serves to ask for the region.
    pub(super) fn by_path(&self) -> Url {
        wire::url(&self.endpoint, &wire::encode(self.bucket), [])
    }

    pub(super) fn in_region(&self, region: &str) -> Result<Url> {
        let host = match self.host {
            Host::Other => return Ok(self.by_path()),
            Host::Virtual => self.endpoint.host_str().unwrap_or_default().into(),
            Host::Amazon if region.contains(['.', ':']) => {
                return Err(fault!(InvalidUrl, "'{region}' is not a region of Amazon's"));
            }
            // The names that Flux uses, which serve IPv6 too.
            Host::Amazon if region.starts_with("cn-") => {
                format!("s3.dualstack.{region}.amazonaws.com.cn")
            }
            Host::Amazon => format!("s3.dualstack.{region}.amazonaws.com"),
        };
        // A certificate's wildcard covers no name with a dot.
        let is_label = (self.bucket.bytes()).all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let (host, path) = match is_label {
            true => (format!("{}.{host}", self.bucket), String::new()),
            false => (host, wire::encode(self.bucket)),
        };
        let mut url = wire::url(&self.endpoint, &path, []);
        let named = url.set_host(Some(&host));
        named
            .map(|()| url)
            .map_err(|_| fault!(InvalidUrl, "'{host}' is not a host's name"))
    }
}

/// The kind of host, and the region in its name.
fn classify(host: &str) -> (Host, Option<&str>) {
    let amazon = host
        .strip_suffix(".cn")
        .unwrap_or(host)
        .strip_suffix(".amazonaws.com");
    match Vec::from_iter(amazon.unwrap_or_default().split('.'))[..] {
        ["s3" | "s3-external-1"] => (Host::Amazon, None),
        ["s3", region] | ["s3", "dualstack", region] => (Host::Amazon, Some(region)),
        [old] if old.starts_with("s3-") => (Host::Amazon, old.strip_prefix("s3-")),
        ["s3-fips", .., region] | ["bucket" | "accesspoint", _, "s3", region, "vpce"] => {
            (Host::Virtual, Some(region))
        }
        _ if host == "storage.googleapis.com" || host.ends_with(".aliyuncs.com") => {
            (Host::Virtual, None)
        }
        _ => (Host::Other, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bucket::Provider;

    #[test]
    fn a_region_cannot_name_another_host() {
        let source = Source::new(Provider::Aws, "s3.amazonaws.com", "app");
        let address = Address::new(&source).unwrap();
        assert!(address.in_region("other.example:").is_err());
    }

    #[test]
    fn each_service_has_its_form_of_address() {
        let table = "
            minio.example:9000 app looked-up https://minio.example:9000/app
            [::1]:443/ a:b looked-up https://[::1]/a%3Ab
            s3.amazonaws.com app looked-up https://app.s3.dualstack.looked-up.amazonaws.com/
            s3.amazonaws.com a.b looked-up https://s3.dualstack.looked-up.amazonaws.com/a.b
            s3-eu-west-1.amazonaws.com app eu-west-1 https://app.s3.dualstack.eu-west-1.amazonaws.com/
            s3.cn-north-1.amazonaws.com.cn app cn-north-1 https://app.s3.dualstack.cn-north-1.amazonaws.com.cn/
            s3-fips.us-east-2.amazonaws.com app us-east-2 https://app.s3-fips.us-east-2.amazonaws.com/
            bucket.vpce-1.s3.us-east-2.vpce.amazonaws.com app us-east-2 https://app.bucket.vpce-1.s3.us-east-2.vpce.amazonaws.com/
            s3-lb.elb.us-east-2.amazonaws.com app looked-up https://s3-lb.elb.us-east-2.amazonaws.com/app
            storage.googleapis.com app looked-up https://app.storage.googleapis.com/
            oss-cn-hangzhou.aliyuncs.com app looked-up https://app.oss-cn-hangzhou.aliyuncs.com/";
        for line in table.trim().lines() {
            let row: Vec<_> = line.split_whitespace().collect();
            let source = Source::new(Provider::Generic, row[0], row[1]);
            let address = Address::new(&source).unwrap();
            let region = address.region.as_deref().unwrap_or("looked-up");
            assert_eq!(
                [region, address.in_region(region).unwrap().as_str()],
                row[2..]
            );
        }
    }
}
