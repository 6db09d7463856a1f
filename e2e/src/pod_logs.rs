//! Stands in for the port of a kubelet from which the API server reads logs.

use std::io::{BufReader, Write};

use anyhow::Result;
use serde_json::json;

use crate::api_client::ApiClient;
use crate::net::{Certificates, ClientCertificate, Listener, Request};

/// Makes the Node `name`, whose pods have the logs that `log` gives for each request. It also says
/// whether the container still runs, so that the answer does not end.
pub fn serve(
    api: &ApiClient,
    name: &str,
    log: impl Fn(&Request) -> (String, bool) + Send + Sync + 'static,
) -> Result<Listener> {
    let handler = Certificates::generate()?.handler(ClientCertificate::Ignored, move |stream| {
        let request = Request::read(&mut BufReader::new(&mut *stream))?;
        let (text, goes_on) = log(&request);
        write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{text}")?;
        stream.flush()?;
        if goes_on {
            std::io::copy(stream, &mut std::io::sink())?;
        }
        Ok(())
    });
    let listener = Listener::start(handler?)?;
    let (path, address) = (format!("/api/v1/nodes/{name}"), listener.address());
    api.apply(
        &path,
        &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}).to_string(),
    )?;
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": address.ip()}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": address.port()}},
    });
    api.merge(&format!("{path}/status"), &json!({"status": status}))?;
    Ok(listener)
}
