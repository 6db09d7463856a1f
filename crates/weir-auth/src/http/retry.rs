//! Trying again.

use std::time::{Duration, SystemTime};

use reqwest::Response;
use reqwest::header::RETRY_AFTER;

use super::redirect::Unanswered;
use crate::{Deadline, Result};

const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
/// No server keeps a source from being tried for longer.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

pub(super) async fn persist<F: Future<Output = std::result::Result<Response, Unanswered>>>(
    attempt: impl Fn() -> F,
    deadline: Deadline,
) -> Result<Response> {
    let mut outcome = attempt().await;
    for usual in PAUSES {
        let pause = match &outcome {
            Ok(response) if is_passing(response) => retry_after(response).unwrap_or(usual),
            Err(Unanswered::BrokeOff(_)) => usual,
            _ => break,
        };
        if pause >= deadline.left() {
            break;
        }
        drop(outcome);
        tokio::time::sleep(pause).await;
        outcome = attempt().await;
    }
    Ok(outcome?)
}

fn is_passing(response: &Response) -> bool {
    matches!(
        response.status().as_u16(),
        408 | 429 | 499 | 500 | 502..=504 | 522
    )
}

/// The header holds seconds, or a date.
pub(super) fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let pause = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => (httpdate::parse_http_date(text).ok()?)
            .duration_since(SystemTime::now())
            .ok()?,
    };
    Some(pause.min(LONGEST_PAUSE))
}
