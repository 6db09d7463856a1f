//! A release's drift, in a form that is fit to be shown.

use serde_json::Value;
use weir_release::Revision;

use super::{ActionError, ReleaseRef};
use crate::preview::tidy;
use crate::redact::mask_secret_values;
use crate::{Edit, Effect, Engine};

impl Engine {
    /// What correcting the drift would do, whether or not the release asks for that, and notes on it.
    /// It only reads and dry-runs. If its values have secrets, `plain_values` must have those that
    /// are none. The error is masked too.
    pub async fn release_drift(
        &self,
        release: ReleaseRef<'_>,
        plain_values: Option<&Value>,
    ) -> Result<(Vec<Edit>, Vec<String>), String> {
        let Some(address) = release.stored_address() else {
            return Ok(Default::default());
        };
        let helm = self.helm(release, address).await;
        let mut helm = helm.map_err(|error| error.to_string())?;
        if let Some((latest, plain)) = helm.storage.latest().zip(plain_values) {
            let values = latest.record.config.as_json().clone().into();
            helm.mask.add_values(&values, plain);
        }
        // Nothing tells what the chart has made of a secret.
        let hides_texts =
            plain_values.is_some() || helm.storage.latest().is_some_and(may_quote_secrets);
        let drifts = helm.find_drift().await;
        let drifts = drifts.map_err(|error| match error {
            ActionError::Apply(error) if hides_texts => helm.mask.hide(&error.without_quotes()),
            error => helm.mask.hide(&error.to_string()),
        })?;
        let edit = |drift: weir_apply::Drift| {
            let object = helm.mask.hide(&drift.object().to_string());
            let Some([mut before, mut after]) = drift.into_states().map(|it| it.map(tidy)) else {
                return Edit {
                    object,
                    effect: Effect::Created,
                    before: None,
                    after: None,
                };
            };
            let is_secret =
                |text: &str| (hides_texts && !is_setting(text)) || helm.mask.covers(&text.into());
            mask_secret_values(Some(&mut before), &mut after, &is_secret);
            helm.mask.hide_in(&mut before);
            helm.mask.hide_in(&mut after);
            Edit {
                object,
                effect: Effect::Configured,
                before: Some(before),
                after: Some(after),
            }
        };
        let note = "it may have secrets, so every text is masked";
        let notes = Vec::from_iter((hides_texts && !drifts.is_empty()).then(|| note.to_owned()));
        Ok((drifts.into_iter().map(edit).collect(), notes))
    }
}

/// Whether its chart may have printed a Secret that it looked up. Only weir takes note of that.
fn may_quote_secrets(Revision { record, note, .. }: &Revision) -> bool {
    match note.as_ref().filter(|it| !it.is_inherited) {
        Some(note) => !note.quoted_secrets.is_empty(),
        None => record.chart.may_mention("lookup") || record.manifest.contains("/charts/"),
    }
}

/// A switch, a count or a port, which has no room for what is made of a secret.
fn is_setting(text: &str) -> bool {
    matches!(text, "true" | "false" | "null") || text.parse::<u16>().is_ok()
}
