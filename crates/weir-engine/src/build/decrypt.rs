//! Decrypts for one build, and notes what it uncovered so that no message shows it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use weir_api::Decryption;
use weir_build::{EncryptedFile, InputError};
use weir_sops::{Format, Keys};
use weir_yaml::{Node, ParseOptions};

use super::key_services;
use super::token_servers::{FirstUse, Tie};
use crate::digest::{Digest, Digester};
use crate::redact::{Secrets, values};
use crate::resource::set;
use crate::{BuildError, Engine};

/// One Kustomization's keys, for one build.
pub(crate) struct Decryptor {
    keys: Keys,
    /// Of the Secret and the identity that the keys came from. What they unlocked is kept only under it.
    pub(crate) digest: Digest,
    pub(super) first_use: Option<FirstUse>,
    uncovered: Mutex<Secrets>,
    has_met_outage: AtomicBool,
}

impl Engine {
    pub(crate) async fn decryptor(
        &self,
        namespace: &str,
        decryption: &Decryption,
    ) -> Result<Decryptor, BuildError> {
        let load =
            async |namespace: &str, name: &str, parse: fn(&_) -> Result<Keys, weir_sops::Error>| {
                let id = || format!("{namespace}/{name}");
                let secret = self
                    .access
                    .configs
                    .secret(namespace, name)
                    .await
                    .map_err(|error| BuildError::KeysUnread(id(), error))?;
                let keys = parse(&secret).map_err(|error| BuildError::Keys(id(), error))?;
                Ok::<_, BuildError>((keys, secret))
            };
        let (keys, mut secret) = match (&decryption.secret_ref, set(&self.settings.sops_age_secret))
        {
            (Some(own), _) => load(namespace, &own.name, Keys::from_secret).await?,
            (None, Some(shared)) => {
                load(
                    &self.settings.runtime_namespace,
                    shared,
                    Keys::age_from_secret,
                )
                .await?
            }
            (None, None) => Default::default(),
        };
        let mut digest = Digester::default();
        digest.add_secret(&secret);
        // weir's own Secret lends only its age keys.
        secret.retain(|_, _| decryption.secret_ref.is_some());
        let account = set(&decryption.service_account_name);
        let mut ring = self.key_ring(namespace, account, secret, &mut digest).await;
        let mut untied = None;
        if let Some(own) = &decryption.secret_ref
            && ring.has_untied_vault_token()
        {
            match Box::pin(self.token_servers(namespace, &own.name)).await? {
                Tie::Known(servers) => ring.tie_vault_token(&servers),
                Tie::ToBeKept(secret) => untied = Some(secret),
                Tie::Unknown => {}
            }
        }
        let ring = Arc::new(ring);
        Ok(Decryptor {
            first_use: untied.map(|secret| FirstUse {
                secret,
                ring: ring.clone(),
            }),
            keys: key_services::after(keys, ring),
            digest: digest.finish(),
            has_met_outage: AtomicBool::default(),
            uncovered: Mutex::default(),
        })
    }
}

impl Decryptor {
    pub(crate) fn file(&self, file: &EncryptedFile<'_>) -> Result<Option<Vec<u8>>, InputError> {
        let format = if file.is_env {
            Format::of_env_file(file.name)
        } else {
            Format::of_file(file.name)
        };
        let plain = self.watch(self.keys.decrypt_file(file.bytes, format))?;
        // A generator's input is noted later, with the Secret that it becomes. This is for patches.
        if let Some(plain) = plain
            .as_ref()
            .filter(|_| matches!(format, Format::Yaml | Format::Json))
        {
            let parse = |bytes| {
                weir_yaml::parse(&String::from_utf8_lossy(bytes), &ParseOptions::default())
                    .map(Node::list)
            };
            if let (Ok(before), Ok(after)) = (parse(file.bytes), parse(plain)) {
                self.note(&before, &after);
            }
        }
        Ok(plain)
    }

    pub(crate) fn object(&self, object: &Node) -> Result<Option<Node>, InputError> {
        let plain = self.watch(self.keys.decrypt_object(object))?;
        Ok(plain.inspect(|plain| self.note(object, plain)))
    }

    pub(crate) fn has_met_outage(&self) -> bool {
        self.has_met_outage.load(Relaxed)
    }

    fn watch<T>(&self, outcome: Result<T, weir_sops::Error>) -> Result<T, weir_sops::Error> {
        let is_outage = outcome
            .as_ref()
            .is_err_and(|error| error.problem.is_outage());
        self.has_met_outage.fetch_or(is_outage, Relaxed);
        outcome
    }

    pub(crate) fn into_uncovered(self) -> Secrets {
        self.uncovered
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, encrypted: &Node, plain: &Node) {
        let mut uncovered = self
            .uncovered
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        values(plain)
            .difference(&values(encrypted))
            .for_each(|value| uncovered.add(value));
    }
}
