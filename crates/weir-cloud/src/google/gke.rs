//! Google Kubernetes Engine.

use weir_auth::fault;

use super::token;
use crate::text::{self, below, field, values_of};
use crate::{Identity, Result, Server, call};

/// Each place of an address, with whether the cluster's own authority vouches for it.
const ADDRESSES: [(&str, bool); 5] = [
    ("/endpoint", true),
    ("/privateClusterConfig/privateEndpoint", true),
    (
        "/controlPlaneEndpointsConfig/ipEndpointsConfig/publicEndpoint",
        true,
    ),
    (
        "/controlPlaneEndpointsConfig/ipEndpointsConfig/privateEndpoint",
        true,
    ),
    (
        "/controlPlaneEndpointsConfig/dnsEndpointConfig/endpoint",
        false,
    ),
];

pub(crate) async fn servers(identity: &Identity, name: &str) -> Result<Vec<Server>> {
    values_of(name, &["projects", "locations", "clusters"]).ok_or_else(|| {
        fault!(
            InvalidData,
            "'cluster' must be like projects/<id>/locations/<location>/clusters/<name>"
        )
    })?;
    let url = below(
        &text::url("https://container.googleapis.com/v1")?,
        name.split('/'),
    )?;
    let request = |token: &String| call::bearing(identity.client()?.get(url.clone()), token);
    let answer = call::ask_with(|| token(identity), request).await?.json();
    let answer = answer.map_err(call::needs("container.clusters.get"))?;
    let authority = answer["masterAuth"]["clusterCaCertificate"].as_str();
    let server = |(place, is_own): (&str, bool)| {
        let host = field(&answer, place).ok()?;
        // A cluster with no IP endpoint has its DNS name in the first place too.
        Some(Server::new(
            &host,
            authority.filter(|_| is_own && !host.ends_with(".gke.goog")),
        ))
    };
    ADDRESSES.into_iter().filter_map(server).collect()
}
