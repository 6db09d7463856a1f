//! Watches a kind, and keeps one task for each of its resources.

use std::collections::HashMap;
use std::sync::Arc;

use kube::runtime::watcher;
use tokio::task::{AbortHandle, JoinSet};
use weir_api::FluxResource;

use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::events::Recorder;
use crate::runtime::queue::Queue;
use crate::runtime::reconciler::Reconciler;
use crate::runtime::reflector::Reflector;
use crate::runtime::status::StatusWriter;
use crate::runtime::task::Task;
use crate::runtime::undecoded::Undecoded;
use crate::runtime::watch_map::{Key, WatchMap};

/// Fills `map` with the resources. Dropping the future ends all their tasks.
pub(crate) async fn supervise<R: Reconciler>(
    context: Arc<Context>,
    reconciler: R,
    map: WatchMap<Decoded<R::Kind>>,
    workers: usize,
) -> ! {
    let queue = Queue::new(workers);
    let workload = context.metrics.show(&map, &queue, workers);
    let reconciler = Arc::new(reconciler);
    let api = context.watched::<Undecoded>(&R::Kind::KIND.resource());
    let selection = watcher::Config {
        label_selector: context
            .config
            .shard
            .as_ref()
            .map(|shard| shard.text.clone()),
        ..Default::default()
    };
    let mut reflector = Reflector::new(api, selection, &map, Decoded::decode);
    let mut tasks = JoinSet::new();
    let mut running = HashMap::<Key, (Option<String>, AbortHandle)>::new();
    loop {
        let Ok(touched) = reflector.next().await else {
            continue;
        };
        for key in touched {
            let object = map.get(&key);
            let uid = object
                .as_ref()
                .and_then(|object| object.metadata.uid.clone());
            if running
                .get(&key)
                .is_some_and(|(followed, _)| *followed == uid)
            {
                continue;
            }
            if let Some((_, task)) = running.remove(&key) {
                task.abort();
                // Until its next await it runs on, and could publish again what is forgotten here.
                while !task.is_finished() && tasks.join_next().await.is_some() {}
                reconciler.forget(&key);
                queue.forget(&key);
                context.metrics.forget::<R::Kind>(&key);
            }
            if let Some(object) = object {
                let task = Task {
                    writer: StatusWriter::new(&context, object),
                    recorder: Recorder::new(&context, &key),
                    memory: R::Memory::default(),
                    reconciler: reconciler.clone(),
                    context: context.clone(),
                    map: map.clone(),
                    queue: queue.clone(),
                    workload: workload.clone(),
                    key: key.clone(),
                };
                running.insert(key, (uid, tasks.spawn(task.follow())));
            }
        }
        reconciler.synced();
        while tasks.try_join_next().is_some() {}
    }
}
