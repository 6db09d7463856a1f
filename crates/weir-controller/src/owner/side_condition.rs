//! Conditions that tell of something beside readiness, and are there only while it lasts.

use weir_api::FluxResource;

use crate::runtime::conditions::{Truth, summarize};
use crate::runtime::notice::Severity;
use crate::runtime::run::Run;

/// With no lines, removes the condition. Otherwise records one event for each new message.
pub(crate) async fn report<K: FluxResource>(
    run: &mut Run<'_, K>,
    kind: &str,
    reason: &str,
    lines: &[String],
    warns: bool,
) {
    if lines.is_empty() {
        return run.conditions().remove(kind);
    }
    let message = summarize(lines);
    let is_news = run
        .conditions()
        .get(kind)
        .is_none_or(|old| old.message != message);
    run.conditions().set(kind, Truth::True, reason, &message);
    if is_news {
        let severity = if warns {
            Severity::Warning
        } else {
            Severity::Info
        };
        run.event(severity, reason, &lines.join("\n")).await;
    }
}
