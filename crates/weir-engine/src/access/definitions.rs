//! Whether the CRD of one of Flux's kinds is on its way out.

use std::sync::Arc;

use weir_api::kinds::Kind;
use weir_apply::{ApiError, Cluster, ObjectRef};

use crate::Coalescer;

/// A CRD is large, so owners that are deleted together share a read of it.
#[derive(Default)]
pub(super) struct Definitions(Coalescer<&'static str, Result<bool, Arc<ApiError>>>);

impl Definitions {
    pub(super) async fn is_being_deleted(
        &self,
        cluster: &Cluster,
        kind: &Kind,
    ) -> Result<bool, Arc<ApiError>> {
        let read = async || match cluster.get(&crd(kind)).await {
            Ok(crd) => Ok(crd.is_some_and(|it| it["metadata"].get("deletionTimestamp").is_some())),
            // weir may be confined to a namespace.
            Err(error) if error.code() == Some(403) => Ok(false),
            Err(error) => Err(Arc::new(error)),
        };
        self.0.ask(kind.name, read).await
    }
}

pub(super) fn crd(kind: &Kind) -> ObjectRef {
    let api_version = "apiextensions.k8s.io/v1";
    ObjectRef::new(
        api_version,
        "CustomResourceDefinition",
        "",
        &kind.crd_name(),
    )
}
