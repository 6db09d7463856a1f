//! The metadata server of a machine or a pod.

use std::time::Duration;

use weir_auth::Token;
use weir_auth::http::{self, Client};

use super::SCOPES;
use crate::call::{self, Answer};
use crate::identity::Purpose;
use crate::text::{self, field, life_of};
use crate::{Environment, Identity, Result, environment};

async fn get(
    environment: &Environment,
    path: &str,
    query: &[(&str, &str)],
    remedy: &str,
) -> Result<Answer> {
    let base = environment.url(&["GCE_METADATA_HOST"], "http")?;
    let base = base.map_or_else(|| text::url("http://169.254.169.254"), Ok)?;
    let mut url = http::below(&base, &format!("computeMetadata/v1/{path}"));
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query);
    }
    let request = Client::direct()?
        .get(url)
        .secret_header("metadata-flavor", "Google")?;
    call::ask_machine(environment, request, remedy).await
}

pub(super) async fn token(environment: &Environment) -> Result<Token> {
    let (path, scopes) = (
        "instance/service-accounts/default/token",
        SCOPES.replace(' ', ","),
    );
    let remedy = "run `gcloud auth application-default login`, or give the pod a workload identity";
    let answer = get(environment, path, &[("scopes", &scopes)], remedy).await;
    let answer = answer.and_then(Answer::json);
    let answer = answer.map_err(|error| error.context("it has no login for Google Cloud"))?;
    Ok(Token::new(
        field(&answer, "/access_token")?,
        life_of(&answer["expires_in"]),
    ))
}

/// The workload identity pool of the GKE cluster that this runs in, and its name as an issuer there.
pub(super) async fn cluster(identity: &Identity, remedy: &str) -> Result<(String, String)> {
    let own = identity.clouds.own();
    let value = async |path: &'static str| {
        let read = async {
            let value = get(own.environment(), path, &[], remedy).await?.success();
            let value = value.map_err(|error| error.context(path).advising(remedy))?;
            Ok(Token::new(environment::token(&value), Duration::MAX))
        };
        let known = own.cached(Purpose::Metadata { path }, read).await?;
        Ok::<_, crate::Error>(known.secret().to_owned())
    };
    let project = value("project/project-id").await?;
    let location = value("instance/attributes/cluster-location").await?;
    let name = value("instance/attributes/cluster-name").await?;
    Ok((
        format!("{project}.svc.id.goog"),
        format!(
            "https://container.googleapis.com/v1/projects/{project}/locations/{location}/clusters/{name}"
        ),
    ))
}
