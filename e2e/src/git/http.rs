//! `git http-backend` behind an optional credential.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::net::{Request, Response};
use crate::{process, tools};

/// What an HTTP client must present.
#[derive(Clone, Debug)]
pub enum Auth {
    /// Nothing.
    None,
    /// A username and a password.
    Basic(&'static str, &'static str),
    /// A bearer token.
    Bearer(&'static str),
}

impl Auth {
    pub(super) fn secret(&self) -> BTreeMap<String, String> {
        match *self {
            Self::None => BTreeMap::new(),
            Self::Basic(username, password) => BTreeMap::from([
                ("username".into(), username.into()),
                ("password".into(), password.into()),
            ]),
            Self::Bearer(token) => BTreeMap::from([("bearerToken".into(), token.into())]),
        }
    }

    fn accepts(&self, request: &Request) -> bool {
        match self {
            Self::None => true,
            Self::Basic(user, password) => request.has_basic("authorization", user, password),
            Self::Bearer(token) => request.header("authorization") == format!("Bearer {token}"),
        }
    }
}

pub(super) fn backend(root: &Path, auth: Auth) -> impl Fn(Request) -> Result<Response> + use<> {
    let root = root.to_owned();
    move |request| {
        if !auth.accepts(&request) {
            return Ok(Response::new(401, "").with_header("www-authenticate", "Basic realm=git"));
        }
        let target = request.target.as_str();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        if path.ends_with("/info/refs") {
            super::append(&root.join(super::LISTINGS), "\n")?;
        }
        let backend = tools::command("../libexec/git-core/git-http-backend")?;
        let mut git = super::at_home(backend, &root);
        git.env("GIT_PROJECT_ROOT", &root);
        git.envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REQUEST_METHOD", &request.method),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("CONTENT_TYPE", request.header("content-type")),
            ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
            ("HTTP_GIT_PROTOCOL", request.header("git-protocol")),
        ]);
        Response::from_cgi(&process::output(&mut git, &request.body)?.stdout)
    }
}
