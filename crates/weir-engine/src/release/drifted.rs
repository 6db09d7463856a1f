//! A release's drift, in a form that is fit to be shown.

use serde_json::Value;

use super::ReleaseRef;
use crate::preview::tidy;
use crate::redact::mask_secret_values;
use crate::{Edit, Effect, Engine};

impl Engine {
    /// What correcting the drift would do, whether or not the release asks for that. It only reads
    /// and dry-runs. If its values have secrets, `plain_values` must have those that are none. Every
    /// text is masked then, since nothing tells what the chart has made of them. The error is masked too.
    pub async fn release_drift(
        &self,
        release: ReleaseRef<'_>,
        plain_values: Option<&Value>,
    ) -> Result<Vec<Edit>, String> {
        let Some(address) = release.stored_address() else {
            return Ok(Vec::new());
        };
        let helm = self.helm(release, address).await;
        let mut helm = helm.map_err(|error| error.to_string())?;
        if let Some((latest, plain)) = helm.storage.latest().zip(plain_values) {
            let values = latest.record.config.as_json().clone().into();
            helm.mask.add_values(&values, plain);
        }
        let drifts = helm.find_drift().await;
        let drifts = drifts.map_err(|error| helm.mask.hide(&error.to_string()))?;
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
            let is_secret = |text: &str| {
                (plain_values.is_some() && !is_setting(text)) || helm.mask.covers(&text.into())
            };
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
        Ok(drifts.into_iter().map(edit).collect())
    }
}

/// A switch, a count or a port, which has no room for what is made of a secret.
fn is_setting(text: &str) -> bool {
    matches!(text, "true" | "false" | "null") || text.parse::<u16>().is_ok()
}
