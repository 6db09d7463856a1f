//! Kustomizations in memory, since a paused clock does not wait for a socket.

use std::convert::Infallible;

use axum::body::Body;
use futures::stream;
use http::{Method, Request, Response};
use serde_json::{Value, json};
use tokio::sync::watch;

/// Every state that any object has had. Its place in the list is its version.
#[derive(Clone, Default)]
pub(super) struct Api(watch::Sender<Vec<Value>>);

fn is_gone(object: &Value) -> bool {
    let metadata = &object["metadata"];
    !metadata["deletionTimestamp"].is_null() && metadata["finalizers"] == json!([])
}

impl Api {
    pub(super) fn client(&self) -> kube::Client {
        let api = self.clone();
        let serve = move |request| api.clone().answer(request);
        kube::Client::new(tower::service_fn(serve), "")
    }

    /// The latest state, or null.
    pub(super) fn get(&self, name: &str) -> Value {
        let states = self.0.borrow();
        let latest = states.iter().rfind(|it| it["metadata"]["name"] == name);
        latest
            .filter(|it| !is_gone(it))
            .cloned()
            .unwrap_or_default()
    }

    pub(super) fn edit(&self, name: &str, change: impl FnOnce(&mut Value)) -> Value {
        let mut object = self.get(name);
        change(&mut object);
        object["metadata"]["resourceVersion"] = (self.0.borrow().len() + 1).to_string().into();
        self.0.send_modify(|states| states.push(object.clone()));
        object
    }

    async fn answer(
        self,
        request: Request<kube::client::Body>,
    ) -> Result<Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let sent: Value =
            serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
        let path = head.uri.path().split_once("/kustomizations");
        let steps = path.map(|(_, rest)| Vec::from_iter(rest.split('/').skip(1)));
        let reply = match (head.method, steps.as_deref()) {
            (Method::GET, Some([])) if head.uri.to_string().contains("watch=true") => {
                return Ok(Response::new(self.watch(&head.uri)));
            }
            // The watch then brings every object.
            (Method::GET, Some([])) => json!({"metadata": {"resourceVersion": "0"}, "items": []}),
            (Method::GET, Some([name])) => self.get(name),
            (Method::PATCH, Some([name])) => self.edit(name, |object| {
                object["metadata"]["finalizers"] = sent["metadata"]["finalizers"].clone();
            }),
            (Method::PATCH, Some([name, "status"])) => self.edit(name, |object| {
                for operation in sent.as_array().unwrap() {
                    if let Some(field) =
                        operation["path"].as_str().unwrap().strip_prefix("/status/")
                    {
                        object["status"][field] = operation["value"].clone();
                    }
                }
            }),
            // An Event.
            _ => sent,
        };
        let (code, reply) = match reply {
            Value::Null => (
                404,
                json!({"status": "Failure", "reason": "NotFound", "code": 404}),
            ),
            reply => (200, reply),
        };
        Ok(Response::builder()
            .status(code)
            .body(reply.to_string().into())
            .unwrap())
    }

    fn watch(&self, uri: &http::Uri) -> Body {
        let mut query = form_urlencoded::parse(uri.query().unwrap().as_bytes());
        let (_, version) = query.find(|(key, _)| key == "resourceVersion").unwrap();
        let start = (self.0.subscribe(), version.parse::<usize>().unwrap());
        Body::from_stream(stream::unfold(start, |(mut states, seen)| async move {
            let object = states.wait_for(|all| all.len() > seen).await.ok()?[seen].clone();
            let kind = if is_gone(&object) {
                "DELETED"
            } else {
                "MODIFIED"
            };
            let line = format!("{}\n", json!({"type": kind, "object": object}));
            Some((Ok::<_, Infallible>(line), (states, seen + 1)))
        }))
    }
}
