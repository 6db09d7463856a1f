//! Azure Kubernetes Service.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::Value;
use weir_auth::fault;

use super::{Cloud, token};
use crate::text::{below, document, field, values_of};
use crate::{Identity, Result, Server, call};

/// The one application that stands for the API servers of all clusters.
pub(crate) const SCOPE: &str = "6dae42f8-4368-4678-94ff-3960e28e3630/.default";

pub(crate) async fn servers(identity: &Identity, id: &str) -> Result<Vec<Server>> {
    let path = id.trim_start_matches('/');
    let values = values_of(
        path,
        &[
            "subscriptions",
            "resourceGroups",
            "providers",
            "managedClusters",
        ],
    );
    if !values.is_some_and(|it| it[2].eq_ignore_ascii_case("Microsoft.ContainerService")) {
        return Err(fault!(
            InvalidData,
            "'cluster' must be like /subscriptions/<id>/resourceGroups/<group>\
             /providers/Microsoft.ContainerService/managedClusters/<name>"
        ));
    }
    let (manager, scope) = Cloud::of(identity.environment())?.manager()?;
    let mut url = below(
        &manager,
        path.split('/').chain(["listClusterUserCredential"]),
    )?;
    url.set_query(Some("api-version=2024-09-01"));
    let request = |token: &String| {
        let request = identity.client()?.request(Method::POST, url.clone());
        call::bearing(request.secret_header("content-length", "0")?, token)
    };
    let answer = call::ask_with(|| token(identity, &scope), request)
        .await?
        .json();
    let answer = answer.map_err(call::needs(
        "the Azure Kubernetes Service Cluster User Role",
    ))?;
    let kubeconfigs = answer["kubeconfigs"].as_array().into_iter().flatten();
    kubeconfigs.map(server).collect()
}

fn server(listed: &Value) -> Result<Server> {
    let kubeconfig = BASE64_STANDARD.decode(field(listed, "/value")?);
    let kubeconfig = document(&kubeconfig.unwrap_or_default())?;
    let (cluster, user) = (
        &kubeconfig["clusters"][0]["cluster"],
        &kubeconfig["users"][0]["user"],
    );
    // Any other has a certificate in its place, and would refuse every token.
    if user["exec"].is_null() && user["auth-provider"].is_null() {
        return Err(fault!(
            InvalidData,
            "the cluster has no Microsoft Entra integration"
        ));
    }
    Server::new(
        &field(cluster, "/server")?,
        cluster["certificate-authority-data"].as_str(),
    )
}
