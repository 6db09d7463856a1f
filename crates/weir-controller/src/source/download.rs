//! Serves artifacts to other controllers.

use std::io::Read;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures::stream;
use weir_api::kinds;
use weir_engine::blocking;

use super::storage::Storage;
use crate::runtime::watch_map::Key;

const CHUNK: usize = 256 << 10;

pub(crate) fn artifact_routes(storage: &Storage) -> Router {
    Router::new()
        .route("/{kind}/{namespace}/{name}/{secret}/{file}", get(download))
        .with_state(storage.clone())
}

async fn download(
    State(storage): State<Storage>,
    Path((kind, namespace, name, secret, _file)): Path<(String, String, String, String, String)>,
) -> impl IntoResponse {
    let kind = kinds::sources().find(|known| known.name.to_lowercase() == kind);
    let (kind, key) = (kind.ok_or(StatusCode::NOT_FOUND)?, Key { namespace, name });
    let file = storage
        .of(kind)
        .find(&key, &secret)
        .ok_or(StatusCode::NOT_FOUND)?;
    let content_type = match *kind == kinds::HELM_REPOSITORY {
        true => "application/json",
        false => "application/gzip",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type.to_owned()),
        (header::CONTENT_LENGTH, file.size().to_string()),
    ];
    let chunks = stream::try_unfold(file.reader(), |mut reader| {
        blocking(move || {
            let mut chunk = vec![0; CHUNK];
            let length = reader.read(&mut chunk)?;
            chunk.truncate(length);
            std::io::Result::Ok((length > 0).then_some((chunk, reader)))
        })
    });
    Ok::<_, StatusCode>((headers, Body::from_stream(chunks)))
}
