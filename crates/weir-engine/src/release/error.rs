use std::sync::Arc;

use weir_apply::ApiError;
use weir_chart::RenderError;

use super::post_render::PostRenderError;
use crate::ConnectError;

/// Why an action on a release, or a look at it, has failed. It may quote a secret.
#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    /// Its cluster cannot be reached.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The cluster does not tell its version or its APIs.
    #[error("could not get the cluster's capabilities: {0}")]
    Capabilities(Arc<ApiError>),
    /// The chart refuses its values, or has a fault.
    #[error(transparent)]
    Render(#[from] RenderError),
    /// What it printed is of no use.
    #[error(transparent)]
    PostRender(#[from] PostRenderError),
    /// A record, a hook or a write.
    #[error(transparent)]
    Step(#[from] weir_release::Error),
    /// A delete, or a comparison with the cluster.
    #[error(transparent)]
    Apply(#[from] weir_apply::Error),
}

impl ActionError {
    /// Whether the records cannot be written, so that no outcome could be stored either.
    pub fn is_of_storage(&self) -> bool {
        matches!(self, Self::Step(weir_release::Error::Storage(..)))
    }

    /// Whether the action can go on from where it is, a moment later.
    pub fn is_transient(&self) -> bool {
        match self {
            // With 409, another has stored that revision first.
            Self::Step(weir_release::Error::Storage(_, error)) => {
                error.is_transient() || error.code() == Some(409)
            }
            Self::Step(error) => error.is_transient(),
            Self::Capabilities(error) => error.is_transient(),
            Self::Apply(error) => error.is_transient(),
            _ => false,
        }
    }
}
