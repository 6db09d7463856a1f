//! Where a build finds the CustomResourceDefinitions that its own files lack.

use tokio::sync::{mpsc, oneshot};
use weir_build::InputError;
use weir_object::Schemas;
use weir_yaml::Node;

use crate::{ConnectError, Engine, KustomizationRef};

type Answer = Result<Option<Node>, InputError>;

/// A group, a kind, and where to send their definition.
pub(crate) type Question = (String, String, oneshot::Sender<Answer>);

pub(crate) enum Crds {
    Given(Vec<Node>),
    /// Asks [`Engine::serve_crds`], since a build runs off the async threads.
    Cluster(mpsc::UnboundedSender<Question>),
}

impl Crds {
    pub(super) fn find(&self, group: &str, kind: &str) -> Answer {
        match self {
            Self::Given(crds) => Ok(crds
                .iter()
                .find(|crd| Schemas::defined_by(crd) == Some((group, kind)))
                .cloned()),
            Self::Cluster(questions) => {
                let (reply, answer) = oneshot::channel();
                questions.send((group.into(), kind.into(), reply))?;
                answer.blocking_recv()?
            }
        }
    }
}

impl Engine {
    /// Answers a build until it ends, from the Kustomization's cluster and as its identity.
    pub(crate) async fn serve_crds(
        &self,
        kustomization: KustomizationRef<'_>,
        mut questions: mpsc::UnboundedReceiver<Question>,
    ) {
        while let Some((group, kind, reply)) = questions.recv().await {
            let read = async {
                let found = self
                    .access
                    .connect(kustomization.identity())
                    .await?
                    .definition(&group, &kind)
                    .await?;
                Ok::<_, ConnectError>(found.as_ref().map(Node::from_json))
            };
            // The build waits for this, so the send cannot fail.
            let _ = reply.send(read.await.map_err(Into::into));
        }
    }
}
