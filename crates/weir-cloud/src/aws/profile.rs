//! The profiles in `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use weir_auth::secret::text;
use weir_auth::{Lease, fault};

use super::{Keys, chain, sts};
use crate::environment::{read, token};
use crate::{Environment, Identity, Result};

/// Profiles may name each other in a circle.
const MOST_ROLES: usize = 8;

struct Profile(BTreeMap<String, String>);

pub(super) async fn required(identity: &Identity, region: &str, name: &str) -> Result<Lease<Keys>> {
    keys(identity, region, name)
        .await?
        .ok_or_else(|| missing(name))
}

fn missing(name: &str) -> crate::Error {
    fault!(
        InvalidCredentials,
        "the AWS profile '{name:.64}' has no login"
    )
}

/// `None` if there is no such profile, or it does not say how to sign in.
pub(super) async fn keys(
    identity: &Identity,
    region: &str,
    name: &str,
) -> Result<Option<Lease<Keys>>> {
    let environment = identity.environment();
    let (mut name, mut roles) = (name.to_owned(), Vec::new());
    let mut keys = loop {
        let profile = Profile::load(environment, &name);
        let own = profile.lasting_keys();
        let is_leaf = !roles.is_empty() && own.is_some();
        let source = profile.get("source_profile").map(str::to_owned);
        let machine = profile.get("credential_source");
        if is_leaf || profile.get("role_arn").is_none() || (source.is_none() && machine.is_none()) {
            match profile.sign_in(identity, region, &name).await? {
                None if roles.is_empty() => return Ok(None),
                keys => break keys.ok_or_else(|| missing(&name))?,
            }
        }
        let Some(source) = source else {
            let keys = match machine {
                Some("Environment") => {
                    chain::from_variables(environment).ok_or_else(|| missing(&name))?
                }
                _ => chain::from_machine(environment).await?,
            };
            roles.push(profile);
            break keys;
        };
        if roles.len() == MOST_ROLES {
            return Err(fault!(
                InvalidCredentials,
                "the AWS profiles are each other's source"
            ));
        }
        roles.push(profile);
        name = source;
    };
    for profile in roles.iter().rev() {
        let names = [
            ("ExternalId", "external_id"),
            ("RoleSessionName", "role_session_name"),
        ];
        let more = names
            .into_iter()
            .filter_map(|(name, key)| Some((name, profile.get(key)?)));
        let (more, role) = (
            Vec::from_iter(more),
            profile.get("role_arn").unwrap_or_default(),
        );
        let source = || std::future::ready(Ok(keys.clone()));
        keys = sts::assume(identity, region, role, &more, source).await?;
    }
    Ok(Some(keys))
}

impl Profile {
    fn load(environment: &Environment, name: &str) -> Self {
        let file = |variable, usual| {
            let path = environment.get(variable).map(PathBuf::from);
            let content = path
                .or_else(|| environment.in_home(usual))
                .map(std::fs::read);
            text(&content.and_then(|it| it.ok()).unwrap_or_default()).into_owned()
        };
        let config = file("AWS_CONFIG_FILE", ".aws/config");
        let credentials = file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials");
        let bare = section(&config, &[name]).filter(|_| name == "default");
        let settings = bare.chain(section(&config, &["profile", name]));
        Self(settings.chain(section(&credentials, &[name])).collect())
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn lasting_keys(&self) -> Option<Keys> {
        Some(Keys {
            id: self.get("aws_access_key_id")?.into(),
            secret: self.get("aws_secret_access_key")?.into(),
            session_token: self.get("aws_session_token").map(Into::into),
        })
    }

    /// By what it has itself, and not by another profile.
    async fn sign_in(
        &self,
        identity: &Identity,
        region: &str,
        name: &str,
    ) -> Result<Option<Lease<Keys>>> {
        if let Some(keys) = self.lasting_keys() {
            return Ok(Some(keys.lasting()));
        }
        if let Some((role, file)) = self
            .get("role_arn")
            .zip(self.get("web_identity_token_file"))
        {
            let proof = token(&read(file, "web_identity_token_file")?);
            let session = self.get("role_session_name").unwrap_or("weir");
            return sts::web_identity(identity, region, role, session, &proof)
                .await
                .map(Some);
        }
        let environment = identity.environment();
        let has_session =
            ["sso_session", "sso_start_url", "login_session"].map(|key| self.get(key));
        let printed = match self.get("credential_process") {
            Some(command) => environment.run("sh", &["-c", command]).await?,
            // Amazon's own program keeps such sessions, and renews them.
            None if has_session.iter().any(Option::is_some) => {
                let profile = format!("--profile={name}");
                let arguments = [
                    "configure",
                    "export-credentials",
                    "--format=process",
                    &profile,
                ];
                environment.run("aws", &arguments).await?
            }
            None => return Ok(None),
        };
        let printed = printed.ok_or_else(|| {
            fault!(
                InvalidCredentials,
                "the AWS profile '{name:.64}' needs a program that cannot be run here"
            )
        })?;
        chain::read(&printed, "SessionToken").map(Some)
    }
}

/// The settings under the heading of these words. Those that are nested in another are left out.
fn section(file: &str, heading: &[&str]) -> std::vec::IntoIter<(String, String)> {
    let (mut settings, mut is_inside, mut parent) = (Vec::new(), false, None);
    for whole in file.lines() {
        let line = whole.trim_start();
        let indent = whole.len() - line.len();
        if let Some((words, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let words = Vec::from_iter(words.split_whitespace()).join(" ");
            (is_inside, parent) = (words.replace('"', "") == heading.join(" "), None);
        } else if let Some((key, value)) = line.split_once('=')
            && is_inside
            && !line.starts_with(['#', ';'])
            && parent.is_none_or(|parent| indent <= parent)
        {
            let value = [" #", " ;"]
                .iter()
                .fold(value, |it, mark| it.split(mark).next().unwrap_or(it));
            parent = value.trim().is_empty().then_some(indent);
            settings.extend(
                parent
                    .is_none()
                    .then(|| (key.trim().to_lowercase(), unquoted(value.trim()).into())),
            );
        }
    }
    settings.into_iter()
}

fn unquoted(value: &str) -> &str {
    let inside = |quote| {
        let inside = value.strip_prefix(quote)?.strip_suffix(quote)?;
        (!inside.contains(quote)).then_some(inside)
    };
    inside('"').or(inside('\'')).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_section_has_its_own_settings_however_it_is_typed() {
        let file = "[default]\r\nregion = a\r\n[ profile  ops ] # note\r\n; off = 1\r\n  Role_Arn=b=c ; why\r\n\
            s3 =\r\n  region = nested\r\nregion = 'd'\r\n[profile other]\r\nregion = e";
        let settings = super::section(file, &["profile", "ops"]);
        let settings = Vec::from_iter(settings.map(|(key, value)| format!("{key}: {value}")));
        assert_eq!(settings, ["role_arn: b=c", "region: d"]);
    }
}
