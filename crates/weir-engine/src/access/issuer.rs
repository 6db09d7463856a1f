//! The tokens of ServiceAccounts, from weir's own API server.

use std::time::Duration;

use futures::future::BoxFuture;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use weir_apply::{ApiError, with_deadline};
use weir_auth::fault;
use weir_cloud::{Error, ErrorKind, Issuer, Token};

/// The shortest that the API server gives.
const LIFE: Duration = Duration::from_mins(10);

pub(super) struct TokenRequests {
    client: Client,
    own: OnceCell<(String, String)>,
}

/// A request to the API server that failed, as a cause of having no login.
pub(super) fn failed(error: &ApiError) -> Error {
    match error.is_transient() {
        true => Error::new(ErrorKind::Unreachable, error),
        false => Error::new(ErrorKind::InvalidCredentials, error),
    }
}

impl TokenRequests {
    pub(super) fn new(client: Client) -> Self {
        let own = OnceCell::new();
        Self { client, own }
    }

    async fn who_am_i(&self) -> Result<(String, String), Error> {
        let api = Api::<SelfSubjectReview>::all(self.client.clone());
        let review = with_deadline(api.create(&Default::default(), &Default::default())).await;
        let status = review.map_err(|error| failed(&error))?.status;
        let user = status
            .and_then(|it| it.user_info?.username)
            .unwrap_or_default();
        let names = user
            .strip_prefix("system:serviceaccount:")
            .and_then(|it| it.split_once(':'));
        let names = names.map(|(namespace, name)| (namespace.into(), name.into()));
        names.ok_or_else(|| {
            fault!(
                InvalidCredentials,
                "'{user:.100}' is no ServiceAccount, so name one"
            )
        })
    }
}

impl Issuer for TokenRequests {
    fn token<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
        audiences: &'a [String],
    ) -> BoxFuture<'a, Result<Token, Error>> {
        Box::pin(async move {
            let api = Api::<ServiceAccount>::namespaced(self.client.clone(), namespace);
            let request =
                json!({"spec": {"audiences": audiences, "expirationSeconds": LIFE.as_secs()}});
            let params = Default::default();
            let answer =
                with_deadline(api.create_subresource("token", name, &params, &request)).await;
            let answer: Value =
                answer.map_err(|error| failed(&error).context("no token for the account"))?;
            let token = answer["status"]["token"].as_str();
            let token = token.ok_or_else(|| fault!(InvalidData, "the API server gave no token"))?;
            Ok(Token::new(token.into(), LIFE))
        })
    }

    fn own_account(&self) -> BoxFuture<'_, Result<(String, String), Error>> {
        Box::pin(async { self.own.get_or_try_init(|| self.who_am_i()).await.cloned() })
    }
}
