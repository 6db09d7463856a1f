//! Serves artifacts to other controllers.

use std::os::unix::fs::FileExt;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures::stream;
use weir_api::kinds;
use weir_engine::blocking;

use super::location;
use super::storage::Storage;
use crate::runtime::watch_map::Key;

const CHUNK: usize = 256 << 10;

pub(crate) fn artifact_routes(storage: &Storage) -> Router {
    Router::new()
        .route("/{kind}/{namespace}/{name}/{file}", get(download))
        .with_state(storage.clone())
}

async fn download(
    State(storage): State<Storage>,
    Path((kind, namespace, name, file)): Path<(String, String, String, String)>,
) -> impl IntoResponse {
    let kind = kinds::sources().find(|known| known.name.to_lowercase() == kind);
    let (kind, key) = (kind.ok_or(StatusCode::NOT_FOUND)?, Key { namespace, name });
    let path = location::folder(kind, &key) + &file;
    let tarball = storage
        .of(kind)
        .find(&key, &path)
        .ok_or(StatusCode::NOT_FOUND)?;
    let headers = [
        (header::CONTENT_TYPE, "application/gzip".to_owned()),
        (header::CONTENT_LENGTH, tarball.size.to_string()),
    ];
    // By offset, because downloads that run at once share the one open file.
    let chunks = stream::try_unfold(0, move |offset| {
        let tarball = tarball.clone();
        blocking(move || {
            let mut chunk = vec![0; CHUNK];
            let length = tarball.file.read_at(&mut chunk, offset)?;
            chunk.truncate(length);
            std::io::Result::Ok((length > 0).then_some((chunk, offset + length as u64)))
        })
    });
    Ok::<_, StatusCode>((headers, Body::from_stream(chunks)))
}
