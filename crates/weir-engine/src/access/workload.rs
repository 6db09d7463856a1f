//! Decides who an object is to a cloud. Only this gives out weir's own identity.

use weir_apply::ObjectRef;
use weir_auth::fault;
use weir_cloud::{Account, Error, Identity};

use super::{Access, issuer};
use crate::Settings;
use crate::resource::set;

/// What an object needs an identity for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// A registry, a bucket or a Git service.
    Source,
    /// A key service.
    Decryption,
    /// A cluster of a cloud's.
    Cluster,
    /// A cluster that takes the account's own token, at an address that the object chooses.
    GenericCluster,
}

/// The account of an object that names `named` or none, or `None` for weir's own identity.
pub(super) fn choose<'a>(
    settings: &'a Settings,
    namespace: &str,
    named: Option<&'a str>,
    need: Need,
) -> Result<Option<&'a str>, Error> {
    let cloud = &settings.cloud;
    if cloud.is_user && need != Need::GenericCluster {
        return Ok(None);
    }
    if named.is_some() && cloud.refuses_accounts {
        return Err(fault!(
            InvalidCredentials,
            "a serviceAccountName for a cloud needs the feature gate ObjectLevelWorkloadIdentity, which is off"
        ));
    }
    if named.is_some() || cloud.shared_with.iter().any(|it| it == namespace) {
        return Ok(named);
    }
    let own_default = match need {
        Need::Source => None,
        Need::Decryption => set(&cloud.decryption_account),
        Need::Cluster | Need::GenericCluster => set(&cloud.kubeconfig_account),
    };
    // Whoever may write in weir's namespace can name weir's account anyway.
    let is_home = namespace == settings.runtime_namespace;
    let general =
        set(&settings.default_service_account).filter(|_| need == Need::Source || !is_home);
    match own_default.or(general) {
        None if need == Need::GenericCluster && !is_home => Err(fault!(
            InvalidCredentials,
            "it needs a 'serviceAccountName', since weir's own token goes to no address that another namespace names"
        )),
        account => Ok(account),
    }
}

impl Access {
    /// The identity of an object in `namespace` that names this ServiceAccount, or none. If that
    /// or a default account cannot be had, there is no identity.
    pub async fn workload(
        &self,
        namespace: &str,
        named: Option<&str>,
        need: Need,
    ) -> Result<Identity, Error> {
        let Some(name) = choose(&self.settings, namespace, named, need)? else {
            return Ok(self.clouds.own());
        };
        let unread =
            |error: Error| error.context(format_args!("ServiceAccount '{namespace}/{name:.253}'"));
        let live = self
            .local
            .get(&ObjectRef::new("v1", "ServiceAccount", namespace, name))
            .await;
        let live = live.map_err(|error| unread(issuer::failed(&error)))?;
        let live = live.ok_or_else(|| unread(fault!(InvalidCredentials, "not found")))?;
        let annotations = live["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten();
        let annotations = annotations.filter_map(|(key, value)| Some((&**key, value.as_str()?)));
        let uid = live["metadata"]["uid"].as_str().unwrap_or_default();
        Ok(self
            .clouds
            .account(Account::new(namespace, name, uid, annotations)))
    }
}

#[cfg(test)]
mod tests {
    use super::Need::*;
    use super::*;

    #[test]
    fn weirs_own_identity_goes_only_where_no_account_applies() {
        for (flags, namespace, named, need, expected) in [
            ("", "team", None, Source, "own"),
            ("", "team", Some("a"), Source, "a"),
            ("default", "team", None, Source, "default"),
            ("default", "team", None, Decryption, "default"),
            ("default", "team", None, Cluster, "default"),
            ("default", "system", None, Cluster, "own"),
            ("default", "system", None, Decryption, "own"),
            ("default", "system", None, Source, "default"),
            ("default sops", "system", None, Decryption, "sops"),
            ("default sops", "team", None, Decryption, "sops"),
            ("sops", "team", None, Cluster, "own"),
            ("default remote", "team", None, GenericCluster, "remote"),
            ("", "team", None, GenericCluster, "refused"),
            ("", "system", None, GenericCluster, "own"),
            ("default system", "system", None, Source, "own"),
            ("default system", "system", Some("a"), Source, "a"),
            ("default system", "team", None, Source, "default"),
            ("off", "team", Some("a"), Source, "refused"),
            ("off default", "team", None, Source, "default"),
            ("user default", "team", Some("a"), Decryption, "own"),
            ("user", "team", Some("a"), GenericCluster, "a"),
        ] {
            let given = |flag: &str| flags.contains(flag).then(|| flag.to_owned());
            let settings = Settings {
                runtime_namespace: "system".into(),
                default_service_account: given("default"),
                cloud: crate::CloudSettings {
                    is_user: flags.contains("user"),
                    refuses_accounts: flags.contains("off"),
                    decryption_account: given("sops"),
                    kubeconfig_account: given("remote"),
                    shared_with: Vec::from_iter(given("system")),
                    ..Default::default()
                },
                ..Settings::default()
            };
            let chosen = choose(&settings, namespace, named, need);
            let chosen = chosen.map_or("refused", |account| account.unwrap_or("own"));
            assert_eq!(chosen, expected, "{flags}: {namespace} {named:?} {need:?}");
        }
    }
}
