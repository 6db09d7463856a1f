//! Which hosts are Azure's.

use serde_json::Value;
use url::Url;
use weir_auth::oauth::https_url;

use crate::text::{document, is_below};
use crate::{Environment, Result};

const REGISTRIES: [&str; 4] = ["azurecr.io", "azurecr.cn", "azurecr.de", "azurecr.us"];
const STORAGE: [&str; 4] = [
    "blob.core.windows.net",
    "blob.core.chinacloudapi.cn",
    "blob.core.usgovcloudapi.net",
    "blob.storage.azure.net",
];
const VAULTS: [&str; 6] = [
    "vault.azure.net",
    "vault.azure.cn",
    "vault.usgovcloudapi.net",
    "managedhsm.azure.net",
    "managedhsm.azure.cn",
    "managedhsm.usgovcloudapi.net",
];

pub(crate) fn is_devops(host: &str) -> bool {
    host == "dev.azure.com" || is_below(host, "visualstudio.com")
}

/// The public clouds, and the private one that `AZURE_ENVIRONMENT_FILEPATH` may describe.
pub(crate) struct Cloud<'a> {
    authority: &'a str,
    private: Value,
}

impl<'a> Cloud<'a> {
    pub(crate) fn of(environment: &'a Environment) -> Result<Self> {
        const FILE: &str = "AZURE_ENVIRONMENT_FILEPATH";
        let private = environment.file(FILE)?.as_deref().map(document).transpose();
        Ok(Self {
            authority: environment.get("AZURE_AUTHORITY_HOST").unwrap_or_default(),
            private: private
                .map_err(|error| error.context(FILE))?
                .unwrap_or_default(),
        })
    }

    fn setting(&self, name: &str) -> Option<&str> {
        Some(self.private[name].as_str()?.trim_start_matches('.')).filter(|it| !it.is_empty())
    }

    fn domain_of<'b>(&'b self, host: &str, public: &[&'b str], setting: &str) -> Option<&'b str> {
        let mut domains = public.iter().copied().chain(self.setting(setting));
        domains.find(|domain| is_below(host, domain))
    }

    pub(crate) fn has_registry(&self, host: &str) -> bool {
        self.domain_of(host, &REGISTRIES, "containerRegistryDNSSuffix")
            .is_some()
    }

    pub(crate) fn has_storage(&self, host: &str) -> bool {
        let private = self
            .setting("storageEndpointSuffix")
            .map(|it| format!("blob.{it}"));
        let mut domains = STORAGE.into_iter().chain(private.as_deref());
        domains.any(|domain| is_below(host, domain))
    }

    /// The scope of the vault at `host`, if that is one.
    pub(super) fn vault_scope(&self, host: &str) -> Option<String> {
        let domain = self.domain_of(host, &VAULTS, "keyVaultDNSSuffix")?;
        Some(format!("https://{domain}/.default"))
    }

    pub(super) fn registry_scope(&self) -> String {
        let private = self.setting("resourceManagerEndpoint");
        format!(
            "{}/.default",
            private.unwrap_or("https://containerregistry.azure.net")
        )
    }

    /// Resource Manager's address, and its scope.
    pub(super) fn manager(&self) -> Result<(Url, String)> {
        let public = match self.authority {
            china if china.contains("chinacloudapi.cn") => "https://management.chinacloudapi.cn",
            us if us.contains("microsoftonline.us") => "https://management.usgovcloudapi.net",
            _ => "https://management.azure.com",
        };
        let address = self.setting("resourceManagerEndpoint").unwrap_or(public);
        let scope = format!(
            "{}/.default",
            self.setting("tokenAudience").unwrap_or(public)
        );
        Ok((https_url(address, "resourceManagerEndpoint")?, scope))
    }
}
