//! The variables of `substituteFrom`, and what becomes of those that are secret.

use std::collections::BTreeMap;

use serde_json::json;
use weir_api::{PostBuild, SubstituteKind};
use weir_yaml::Node;

use crate::redact::Secrets;
use crate::{Build, BuildError, Engine, KustomizationRef, ReadError, lock};

/// The variables that came from Secrets.
#[derive(Default, serde::Serialize)]
pub(crate) struct SecretVariables {
    named: BTreeMap<String, String>,
    /// What a parent substituted elsewhere in the spec.
    #[serde(skip)]
    in_spec: Secrets,
}

impl Engine {
    /// All the variables, and the secret ones among them.
    pub(crate) async fn variables(
        &self,
        namespace: &str,
        post_build: &PostBuild,
    ) -> Result<(BTreeMap<String, String>, SecretVariables), BuildError> {
        let (mut all, mut secret) = (BTreeMap::new(), BTreeMap::new());
        for from in &post_build.substitute_from {
            let entries: Result<Vec<_>, _> = match from.kind {
                SubstituteKind::ConfigMap => self
                    .access
                    .configs
                    .data("ConfigMap", namespace, &from.name)
                    .await
                    .map(|entries| entries.to_vec()),
                SubstituteKind::Secret => self
                    .access
                    .configs
                    .secret(namespace, &from.name)
                    .await
                    .map(|entries| {
                        let as_text = |(key, bytes): (_, Vec<u8>)| {
                            (key, String::from_utf8_lossy(&bytes).into_owned())
                        };
                        entries.into_iter().map(as_text).collect()
                    }),
            };
            let entries = match entries {
                Ok(entries) => entries,
                Err(ReadError::NotFound { .. }) if from.optional => continue,
                Err(error) => {
                    let (kind, configs) = (format!("{:?}", from.kind), &self.access.configs);
                    let hint = match error {
                        ReadError::NotFound { .. } => {
                            configs.suggest_for(&kind, namespace, &from.name).await
                        }
                        ReadError::Api(_) => String::new(),
                    };
                    return Err(BuildError::Variables(
                        format!("{kind}/{}", from.name),
                        error,
                        hint,
                    ));
                }
            };
            if from.kind == SubstituteKind::Secret {
                secret.extend(entries.clone());
            }
            all.extend(entries);
        }
        let upstream = lock(&self.upstream);
        let given = all
            .iter()
            .chain(&post_build.substitute)
            .filter(|(_, value)| {
                upstream.all.contains(value) || !upstream.substituted.found_in(value).is_empty()
            });
        secret.extend(given.map(|(name, value)| (name.clone(), value.clone())));
        let secret = SecretVariables {
            named: secret,
            in_spec: Secrets::default(),
        };
        Ok((all, secret))
    }

    /// From now on, a secret of `build` is one too in the spec or the variables of another.
    pub fn assume_secret(&self, build: &Build) {
        let mut upstream = lock(&self.upstream);
        upstream.substituted.extend(&build.0.variables);
        upstream.all.extend(&build.0.secrets);
    }

    /// Adds to `variables` what a parent has substituted in the fields that reach the objects.
    pub(crate) fn inherit(&self, own: KustomizationRef<'_>, variables: &mut SecretVariables) {
        let (upstream, spec) = (lock(&self.upstream), own.spec);
        if !upstream.substituted.is_empty() {
            let names = (
                own.name(),
                &spec.target_namespace,
                &spec.name_prefix,
                &spec.name_suffix,
            );
            let given = json!([names, spec.patches, spec.images, spec.common_metadata]);
            variables.in_spec = upstream.substituted.found_in(&given.to_string());
        }
    }
}

impl SecretVariables {
    pub(crate) fn is_empty(&self) -> bool {
        self.named.is_empty()
    }

    /// Their values, and all that a traced build made of them: an expression can slice a value or
    /// change its case, and YAML can then read a part of it as a comment.
    pub(crate) fn results(&self, build: &weir_build::Build) -> Secrets {
        let mut secrets = self.in_spec.clone();
        self.named.values().for_each(|value| secrets.add(value));
        for object in &build.objects {
            if let Some([before, after]) = object
                .history
                .array_windows()
                .find(|[_, after]| after.pass == "PostBuild")
            {
                self.note(&before.node, &after.node, &mut secrets);
            }
        }
        secrets
    }

    fn note(&self, before: &Node, after: &Node, secrets: &mut Secrets) {
        if self.are_used_in(before.text()) {
            secrets.add_all(after);
        }
        for (before, after) in before.items().iter().zip(after.items()) {
            self.note(before, after, secrets);
        }
        // A key with a variable in it has another name afterwards.
        let has_secret_key = before
            .entries()
            .iter()
            .any(|entry| self.are_used_in(entry.key.text()));
        for entry in after.entries() {
            match before.get(entry.key.text()) {
                Some(before) => self.note(before, &entry.value, secrets),
                None if has_secret_key => [&entry.key, &entry.value]
                    .into_iter()
                    .for_each(|node| secrets.add_all(node)),
                None => {}
            }
        }
    }

    fn are_used_in(&self, text: &str) -> bool {
        text.split("${").skip(1).any(|expression| {
            let mut words = expression.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            words
                .next()
                .is_some_and(|name| self.named.contains_key(name))
        })
    }
}
