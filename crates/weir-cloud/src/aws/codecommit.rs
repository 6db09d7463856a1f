//! Git over HTTPS in CodeCommit.

use std::time::Duration;

use jiff::Timestamp;
use url::Url;
use weir_auth::{Lease, Login};

use super::{Unsigned, address, keys};
use crate::logins::{foreign, origin};
use crate::text::https_host;
use crate::{Identity, Result};

/// A signature is good for fifteen minutes, which must cover the fetch too.
const USE: Duration = Duration::from_mins(5);

pub(crate) async fn login(identity: &Identity, url: &Url) -> Result<Lease<Login>> {
    let region = match address::labels(https_host(url).unwrap_or_default())[..] {
        ["git-codecommit" | "git-codecommit-fips", region] if address::is_region(region) => region,
        _ => return Err(foreign(&origin(url), "CodeCommit over HTTPS")),
    };
    let lease = keys(identity, region, None).await?;
    let (keys, path) = (lease.value(), url.path().trim_end_matches('/'));
    let mut url = url.clone();
    url.set_path(path);
    let password = keys.git_password(&Unsigned::get(&url, "codecommit", region), Timestamp::now());
    let username = match &keys.session_token {
        Some(token) => format!("{}%{token}", keys.id),
        None => keys.id.clone(),
    };
    let login = Login::Password {
        username: username.into(),
        password: password.into(),
    };
    Ok(lease.derive(login).for_at_most(USE))
}
