//! Writes whose reply is only the object's metadata, which saves both sides the work on the rest.

use kube::api::ObjectMeta;
use kube::core::Request;
use kube::core::request::Error;
use kube::{Api, Resource};
use weir_apply::{ApiError, METADATA_ONLY, with_deadline};

use crate::runtime::undecoded::Undecoded;

/// kube asks so only for a patch of the main resource, and then keeps `managedFields`.
pub(super) async fn write_briefly<K: Resource + Clone>(
    api: &Api<K>,
    build: impl FnOnce(Request) -> Result<http::Request<Vec<u8>>, Error>,
) -> Result<ObjectMeta, ApiError> {
    let mut request = build(Request::new(api.resource_url())).map_err(kube::Error::BuildRequest)?;
    request
        .headers_mut()
        .insert(http::header::ACCEPT, METADATA_ONLY);
    let reply: Undecoded = with_deadline(api.clone().into_client().request(request)).await?;
    Ok(reply.metadata)
}
