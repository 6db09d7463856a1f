//! What a view reads, for as long as it goes on asking.
//!
//! A read is a task under a key. It starts when a drawing first names the key, and ends when one
//! does not. So nothing is asked of the API server twice, unless an input in the key has changed.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;

use crate::lock;

#[derive(Default)]
pub(crate) struct Reads {
    /// Without one, nothing is started, and all stays unknown.
    changed: Option<Arc<Notify>>,
    tasks: RefCell<HashMap<(TypeId, String), Task>>,
    is_loading: Cell<bool>,
}

struct Task {
    latest: Arc<dyn Any + Send + Sync>,
    input: Box<dyn Any + Send + Sync>,
    handle: AbortHandle,
    is_used: bool,
}

impl Drop for Task {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

/// Where a task puts what it has read.
pub(crate) struct Outlet<T> {
    latest: Arc<Mutex<Option<T>>>,
    changed: Arc<Notify>,
}

impl<T> Outlet<T> {
    pub(crate) fn set(&self, value: T) {
        *lock(&self.latest) = Some(value);
        self.changed.notify_one();
    }

    pub(crate) fn update(&self, edit: impl FnOnce(&mut T))
    where
        T: Default,
    {
        edit(lock(&self.latest).get_or_insert_default());
        self.changed.notify_one();
    }
}

impl Reads {
    /// Reads that tell `changed` of any news.
    pub(crate) fn live(changed: Arc<Notify>) -> Self {
        Self {
            changed: Some(changed),
            ..Self::default()
        }
    }

    /// The latest value of a task, if it has given one.
    pub(crate) fn follow<T, F>(&self, key: String, start: impl FnOnce(Outlet<T>) -> F) -> Option<T>
    where
        T: Clone + Send + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        self.steer(key, (), |outlet, _| start(outlet))
    }

    /// Likewise, for a task that outlives a change of `input`, and is told of it.
    pub(crate) fn steer<T, I, F>(
        &self,
        key: String,
        input: I,
        start: impl FnOnce(Outlet<T>, watch::Receiver<I>) -> F,
    ) -> Option<T>
    where
        T: Clone + Send + 'static,
        I: Clone + PartialEq + Send + Sync + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        let value = self.changed.clone().and_then(|changed| {
            let mut tasks = self.tasks.borrow_mut();
            let task = tasks.entry((TypeId::of::<T>(), key)).or_insert_with(|| {
                let latest = Arc::new(Mutex::new(None));
                let (sender, inputs) = watch::channel(input.clone());
                Task {
                    latest: latest.clone(),
                    input: Box::new(sender),
                    handle: tokio::spawn(start(Outlet { latest, changed }, inputs)).abort_handle(),
                    is_used: true,
                }
            });
            task.is_used = true;
            let sender = task.input.downcast_ref::<watch::Sender<I>>()?;
            if *sender.borrow() != input {
                sender.send_replace(input);
            }
            lock(task.latest.downcast_ref::<Mutex<Option<T>>>()?).clone()
        });
        self.is_loading.update(|it| it || value.is_none());
        value
    }

    /// Ends the tasks that were not asked for since the last call. Says whether any other has yet to answer.
    pub(crate) fn sweep(&mut self) -> bool {
        let tasks = self.tasks.get_mut();
        tasks.retain(|_, task| std::mem::take(&mut task.is_used));
        self.is_loading.take()
    }
}
