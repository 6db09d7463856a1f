//! What all requests share.

use std::sync::Arc;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::{Mutex, watch};
use weir_apply::{Cluster, with_deadline};

use crate::actions::Outcomes;
use crate::fleet::{self, Fleet};
use crate::planner::Planner;

/// What a page shows.
pub struct Options {
    /// The user's own.
    pub client: Client,
    /// What the user calls the cluster.
    pub cluster_name: String,
    /// With none, it shows all, or else the client's default one.
    pub namespaces: Vec<String>,
    /// For diffs and origins.
    pub planner: Arc<dyn Planner>,
}

pub(crate) struct App {
    pub(crate) link: Link,
    pub(crate) cluster_name: String,
    /// Whom the API server takes the client for, if it says.
    pub(crate) user: Option<String>,
    pub(crate) planner: Arc<dyn Planner>,
    pub(crate) fleet: watch::Receiver<Arc<Fleet>>,
    pub(crate) outcomes: Outcomes,
    /// Held while a release is compared.
    pub(crate) drift_turn: Arc<Mutex<()>>,
}

/// The way to the API server.
#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) client: Client,
    pub(crate) cluster: Cluster,
}

impl App {
    /// Begins to watch the fleet.
    pub(crate) async fn start(options: Options) -> Self {
        let link = Link {
            cluster: Cluster::new(options.client.clone()),
            client: options.client,
        };
        let fleet = fleet::follow(link.clone(), options.namespaces);
        let reviews = Api::<SelfSubjectReview>::all(link.client.clone());
        let review =
            with_deadline(reviews.create(&PostParams::default(), &Default::default())).await;
        Self {
            link,
            cluster_name: options.cluster_name,
            user: review.ok().and_then(|it| it.status?.user_info?.username),
            planner: options.planner,
            fleet,
            outcomes: Outcomes::default(),
            drift_turn: Arc::default(),
        }
    }
}
