//! A server of static files, as source-controller is for its artifacts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use tempfile::TempDir;

use super::{Listener, Response, http_handler};

/// Serves files over plain HTTP, and answers 404 for any other path.
pub struct FileServer {
    listener: Listener,
    root: TempDir,
    requests: Arc<AtomicUsize>,
}

impl FileServer {
    /// Starts with no files.
    pub fn start() -> Result<Self> {
        let root = tempfile::tempdir()?;
        let requests = Arc::new(AtomicUsize::new(0));
        let (dir, count) = (root.path().to_owned(), requests.clone());
        let listener = Listener::start(http_handler(move |request| {
            count.fetch_add(1, Ordering::SeqCst);
            let path = request.target.trim_start_matches('/');
            let file = (!path.contains("..")).then(|| std::fs::read(dir.join(path)));
            Ok(match file {
                Some(Ok(content)) => Response::new(200, content),
                _ => Response::new(404, "not found"),
            })
        }))?;
        Ok(Self {
            listener,
            root,
            requests,
        })
    }

    /// Serves `content` at `path`, and returns its URL.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) -> Result<String> {
        crate::write_file(&self.root.path().join(path), content)?;
        Ok(self.url(path))
    }

    /// The URL of `path`, whether or not a file is there.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.listener.address())
    }

    /// How many requests have arrived.
    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}
