//! Events and nodes from one pass over the text, for tools that edit it in place.

use crate::compose::Composer;
use crate::event::{self, Sink};
use crate::{Document, Error, Event, EventKind, Location, Node, ParseOptions};

/// The steps by which a [`Document`] was parsed.
#[derive(Debug)]
pub struct Trace {
    /// Each event, with the node that it completes. The start of a collection completes none.
    pub steps: Vec<(Event, Option<Node>)>,
    /// As [`Parsed::unread`](crate::Parsed::unread).
    pub unread: Option<Location>,
}

struct Tracer<'a> {
    composer: Composer<'a>,
    steps: Vec<(Event, Option<Node>)>,
}

impl Sink for Tracer<'_> {
    fn accept(&mut self, event: Event) -> Result<(), Error> {
        self.composer.accept(event.clone())?;
        let opens = matches!(event.kind, EventKind::ListStart | EventKind::MapStart);
        let node = self.composer.latest().filter(|_| !opens).cloned();
        self.steps.push((event, node));
        Ok(())
    }
}

impl Document<'_> {
    /// What [`events`](Self::events) and [`parse`](Self::parse) give, at the cost of one of them.
    pub fn trace(&self, options: &ParseOptions) -> Result<Trace, Error> {
        let (Tracer { steps, .. }, unread) = event::read(self, options, || Tracer {
            composer: Composer::new(options),
            // Enough for most documents, which then never move their steps.
            steps: Vec::with_capacity((self.text.len() / 4).min(4096)),
        })?;
        Ok(Trace { steps, unread })
    }
}
