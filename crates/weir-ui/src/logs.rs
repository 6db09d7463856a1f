//! Follows the end of a container's log.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::{AsyncBufReadExt, AsyncReadExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;
use kube::{Api, Client};
use weir_apply::with_deadline;

use crate::reads::Outlet;

pub(crate) const MOST_LINES: usize = 500;
/// A longer line goes on in the next.
const LONGEST_LINE: u64 = 4096;

/// One run of a container.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) namespace: String,
    pub(crate) pod: String,
    pub(crate) container: String,
    /// Whether it is the one before the latest.
    pub(crate) is_previous: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Log {
    pub(crate) lines: VecDeque<Arc<str>>,
    /// Set once no more will come.
    pub(crate) end: Option<Result<(), String>>,
}

impl Run {
    pub(crate) async fn follow(self, client: Client, outlet: Outlet<Log>) {
        let end = self.copy(client, &outlet).await;
        outlet.update(|log| log.end = Some(end));
    }

    async fn copy(self, client: Client, outlet: &Outlet<Log>) -> Result<(), String> {
        let params = LogParams {
            container: Some(self.container),
            follow: !self.is_previous,
            previous: self.is_previous,
            tail_lines: MOST_LINES.try_into().ok(),
            ..LogParams::default()
        };
        let pods = Api::<Pod>::namespaced(client, &self.namespace);
        let stream = with_deadline(pods.log_stream(&self.pod, &params)).await;
        let mut stream = std::pin::pin!(stream.map_err(|error| error.to_string())?);
        outlet.set(Log::default());
        loop {
            let (mut line, mut bounded) = (Vec::new(), stream.as_mut().take(LONGEST_LINE));
            let read = bounded.read_until(b'\n', &mut line).await;
            if read.map_err(|error| format!("it broke off: {error}"))? == 0 {
                return Ok(());
            }
            outlet.update(|log| {
                log.lines
                    .push_back(plain(&String::from_utf8_lossy(&line)).into());
                if log.lines.len() > MOST_LINES {
                    log.lines.pop_front();
                }
            });
        }
    }
}

/// Without a terminal's colours and other controls.
fn plain(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let first = parts.next().into_iter();
    let rest = parts.map(|it| {
        it.split_once(|c| ('@'..='~').contains(&c))
            .map_or("", |it| it.1)
    });
    let characters = first.chain(rest).flat_map(str::chars);
    characters
        .filter(|c| !c.is_control() || *c == '\t')
        .collect()
}
