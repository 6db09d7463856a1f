//! Writes one resource's status and finalizer.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use serde_json::{Value, json};
use weir_api::FINALIZER;
use weir_apply::{ApiError, with_deadline};

use crate::runtime::brief::write_briefly;
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::undecoded::Undecoded;
use crate::runtime::watch_map::Key;
use weir_api::FluxResource;

pub(crate) struct StatusWriter<K: FluxResource> {
    api: Api<Undecoded>,
    /// The newest state known to be on the server.
    stored: Arc<Decoded<K>>,
    /// Fields of a write whose reply was lost, which the server may or may not hold.
    in_doubt: BTreeSet<String>,
    /// With `--observe`, the resource is another controller's to write.
    is_muted: bool,
}

impl<K: FluxResource> StatusWriter<K> {
    pub(crate) fn new(context: &Context, object: Arc<Decoded<K>>) -> Self {
        let namespace = Key::of(&object.metadata).namespace;
        Self {
            api: Api::namespaced_with(context.client.clone(), &namespace, &K::KIND.resource()),
            stored: object,
            in_doubt: BTreeSet::new(),
            is_muted: context.config.observe,
        }
    }

    /// The newer of what the watch shows and what the last write returned.
    pub(crate) fn newest(&mut self, watched: Option<Arc<Decoded<K>>>) -> Arc<Decoded<K>> {
        if let Some(watched) = watched
            && watched.metadata.uid == self.stored.metadata.uid
            && !self.stored.is_newer_than(&watched)
        {
            self.stored = watched;
        }
        self.stored.clone()
    }

    /// Reads the object from the server, if a write may have changed it unseen.
    pub(crate) async fn resolve_doubt(&mut self) -> Result<(), ApiError> {
        if !self.in_doubt.is_empty() {
            self.read().await?;
            self.in_doubt.clear();
        }
        Ok(())
    }

    /// Sends the fields that differ, if any, in one request.
    pub(crate) async fn write(&mut self, status: &K::Status) -> Result<(), ApiError> {
        if self.is_muted || (self.in_doubt.is_empty() && self.stored.status == *status) {
            return Ok(());
        }
        let (old, mut new) = (json!(self.stored.status), json!(status));
        let fields = [&old, &new]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|fields| fields.keys());
        self.in_doubt
            .extend(fields.filter(|name| old[name] != new[name]).cloned());
        if self.in_doubt.is_empty() {
            return Ok(());
        }
        // The test keeps an old object's status off a new one of the same name.
        let mut operations =
            vec![json!({"op": "test", "path": "/metadata/uid", "value": self.stored.metadata.uid})];
        // A null is pruned, and unlike `remove` does not need the field to be there.
        let set = |name: &String| {
            let mut operation = json!({"op": "add", "path": format!("/status/{name}")});
            operation["value"] = new[name].take();
            operation
        };
        operations.extend(self.in_doubt.iter().map(set));
        let patch = serde_json::from_value(operations.into()).map_err(kube::Error::SerdeError)?;
        let (name, params) = (self.name(), Self::params());
        let patch = Patch::Json::<()>(patch);
        let request = |url: Request| url.patch_subresource("status", &name, &params, &patch);
        let metadata = write_briefly(&self.api, request).await?;
        if metadata.generation == self.stored.metadata.generation {
            self.stored = Arc::new(self.stored.rewritten(metadata, status.clone()));
        } else {
            self.read().await?;
        }
        self.in_doubt.clear();
        Ok(())
    }

    /// Fails with a conflict if the object has changed unseen.
    pub(crate) async fn set_finalizer(&mut self, present: bool) -> Result<(), ApiError> {
        if self.is_muted {
            return Ok(());
        }
        let metadata = &self.stored.metadata;
        let others = metadata
            .finalizers
            .iter()
            .flatten()
            .map(String::as_str)
            .filter(|name| *name != FINALIZER);
        let finalizers: Vec<_> = others.chain(present.then_some(FINALIZER)).collect();
        let patch = json!({"metadata": {"finalizers": finalizers, "resourceVersion": metadata.resource_version}});
        let (name, params) = (self.name(), Self::params());
        let request = |url: Request| url.patch(&name, &params, &Patch::Merge(patch));
        match write_briefly(&self.api, request).await {
            Ok(metadata) => {
                self.stored = Arc::new(self.stored.rewritten(metadata, self.stored.status.clone()));
            }
            // After a lost reply, the repeat conflicts with the write itself.
            Err(conflict) if conflict.code() == Some(409) => {
                if self.read().await?.has_finalizer() != present {
                    return Err(conflict);
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(crate) async fn read(&mut self) -> Result<Arc<Decoded<K>>, ApiError> {
        let object = with_deadline(self.api.get(&self.name())).await?;
        Ok(self.newest(Some(Arc::new(Decoded::decode(object)))))
    }

    /// By default the server decodes each patch twice, for warnings that nobody would read.
    fn params() -> PatchParams {
        PatchParams::apply(K::KIND.controller.status_manager()).validation_ignore()
    }

    fn name(&self) -> String {
        Key::of(&self.stored.metadata).name
    }
}

/// The API server, its client of etcd and etcd each have a limit, and only the first has a code for it.
pub(crate) fn is_too_large(error: &ApiError) -> bool {
    let says = |words| error.to_string().contains(words);
    error.code() == Some(413) || says("request is too large") || says("message larger than max")
}
