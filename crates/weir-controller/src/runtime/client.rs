//! The client for weir's own cluster.

use http::{Method, Request};
use kube::client::Body;
use tower::filter::FilterLayer;

use crate::runtime::metrics::Metrics;

/// Its requests are counted. With `read_only` it refuses to write, so that no bug can make a
/// trial change the cluster.
pub(crate) fn connect(
    config: kube::Config,
    metrics: &Metrics,
    read_only: bool,
) -> Result<kube::Client, weir_apply::ClientError> {
    let host = config
        .cluster_url
        .authority()
        .map_or("", |host| host.as_str());
    let counting = metrics.requests.to(host);
    let guard =
        FilterLayer::new(
            move |request: Request<Body>| match read_only && writes(&request) {
                true => Err("nothing is written with --observe"),
                false => Ok(request),
            },
        );
    let builder = weir_apply::client_builder(config)?;
    Ok(builder.with_layer(&guard).with_layer(&counting).build())
}

fn writes<B>(request: &Request<B>) -> bool {
    let mut parameters = request.uri().query().unwrap_or_default().split('&');
    match *request.method() {
        Method::GET => false,
        // Questions and tokens, which nothing stores.
        Method::POST
            if matches!(
                Vec::from_iter(request.uri().path().rsplit('/'))[..],
                ["selfsubjectaccessreviews", "v1", "authorization.k8s.io", ..]
                    | ["selfsubjectreviews", "v1", "authentication.k8s.io", ..]
                    | ["token", _, "serviceaccounts", ..]
            ) =>
        {
            false
        }
        // The server takes a delete's options from its body.
        Method::DELETE => true,
        _ => !parameters.any(|parameter| parameter == "dryRun=All"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_reads_questions_and_dry_runs_are_no_writes() {
        for (method, target, expected) in [
            ("GET", "/api/v1/pods?watch=true", false),
            (
                "PATCH",
                "/api/v1/namespaces/a?&dryRun=All&force=true",
                false,
            ),
            (
                "POST",
                "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews?",
                false,
            ),
            (
                "PATCH",
                "/api/v1/namespaces/a?fieldManager=dryRun=All",
                true,
            ),
            ("POST", "/api/v1/namespaces", true),
            (
                "POST",
                "/api/v1/namespaces/a/serviceaccounts/b/token?",
                false,
            ),
            ("POST", "/api/v1/namespaces/token/serviceaccounts", true),
            ("DELETE", "/api/v1/namespaces/a?dryRun=All", true),
        ] {
            let request = http::Request::builder().method(method).uri(target).body(());
            assert_eq!(
                super::writes(&request.unwrap()),
                expected,
                "{method} {target}"
            );
        }
    }
}
