//! Posts events to Flux's notification-controller, in order, without holding up a run.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use reqwest::{Client, StatusCode, Url, header};
use serde_json::json;
use tokio::sync::mpsc;

use crate::backoff::Backoff;
use crate::runtime::conditions::now;
use crate::runtime::notice::{Notice, Severity};
use crate::runtime::outbox::Ticket;

const QUEUE: usize = 10_000;
const TIMEOUT: Duration = Duration::from_secs(5);
const ATTEMPTS: u32 = 5;
const RETRY: Backoff = Backoff {
    first: Duration::from_millis(500),
    longest: Duration::from_secs(8),
};

#[derive(Clone)]
pub(crate) struct Notifier {
    queue: mpsc::Sender<(String, Ticket)>,
}

impl Notifier {
    /// The sending task ends when the last clone is dropped.
    pub(crate) fn start(url: Url) -> reqwest::Result<Self> {
        let tls = weir_net::tls_config(weir_net::Trust::System, None);
        let client = weir_net::http_client(tls, None).timeout(TIMEOUT).build()?;
        let (queue, mut bodies) = mpsc::channel::<(String, Ticket)>(QUEUE);
        tokio::spawn(async move {
            while let Some((body, _ticket)) = bodies.recv().await {
                if let Err(error) = deliver(&client, &url, &body).await {
                    tracing::error!(error = %error.without_url(), "cannot post an event to --events-addr");
                }
            }
        });
        Ok(Self { queue })
    }

    pub(crate) fn post(
        &self,
        component: &str,
        object: &ObjectReference,
        notice: &Notice,
        ticket: Ticket,
    ) {
        let severity = match notice.severity {
            Severity::Trace => return,
            Severity::Info | Severity::Warning => "info",
            Severity::Error => "error",
        };
        let body = json!({
            "involvedObject": object,
            "severity": severity,
            "timestamp": now(),
            "message": notice.message,
            "reason": notice.reason,
            "metadata": notice.metadata,
            "reportingController": component,
            "reportingInstance": crate::host_name(),
        });
        if self.queue.try_send((body.to_string(), ticket)).is_err() {
            tracing::error!("dropped an event, because {QUEUE} are waiting for --events-addr");
        }
    }
}

async fn deliver(client: &Client, url: &Url, body: &str) -> reqwest::Result<()> {
    let mut failures = 0;
    loop {
        let request = client
            .post(url.clone())
            .header(header::CONTENT_TYPE, "application/json");
        let sent = request.body(body.to_owned()).send().await;
        let Err(error) = sent.and_then(reqwest::Response::error_for_status) else {
            return Ok(());
        };
        failures += 1;
        match error.status() {
            // That is how the receiver says that it has seen this event already.
            Some(StatusCode::TOO_MANY_REQUESTS) => return Ok(()),
            status
                if failures == ATTEMPTS
                    || status.is_some_and(|status| status.is_client_error()) =>
            {
                return Err(error);
            }
            _ => tokio::time::sleep(RETRY.after(failures)).await,
        }
    }
}
