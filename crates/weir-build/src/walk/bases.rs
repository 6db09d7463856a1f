//! Bases that are built once and used again: within a build, and through the cache by other builds.

use std::sync::Arc;

use weir_yaml::Location;

use super::builder::Builder;
use super::gathered::Gathered;
use super::scope::Scope;
use crate::fault::Result;
use crate::files::{Event, Events};
use crate::paths;
use crate::shared::{Digest, Shared, digest};
use crate::types::Usage;

/// How many other contents of one directory are passed over on the way to the right one.
const MOST_DETOURS: usize = 8;

/// Builds a base that is not known yet.
type Build<B> = fn(&mut B, &Scope, Location) -> Result<Gathered>;

/// A base in the cache.
struct Cached {
    gathered: Gathered,
    events: Events,
    /// The use that had been made of the schemas once it was built.
    usage: Usage,
    visits: usize,
    bytes: usize,
}

enum Lookup {
    Found(Arc<Cached>),
    /// The key to keep it under once it is built.
    Vacant(Digest),
    Unknown,
}

impl Builder<'_> {
    pub(crate) fn base(
        &mut self,
        scope: &Scope,
        at: Location,
        build: Build<Self>,
    ) -> Result<Gathered> {
        self.check_entry(&scope.directory, at)?;
        let files = self.files;
        let key = (
            scope.directory.key(),
            self.types.is_settled(),
            self.types.crds.enabled,
            self.chart_namespace.clone(),
        );
        let used_before = match self.bases.get(&key) {
            Some(Some((base, events))) => {
                files.repeat(events, at)?;
                let weights = (base.resources.iter()).map(|resource| resource.weigh(&files.meter));
                files.meter.spend(weights.sum(), at)?;
                return Ok(base.clone());
            }
            known => known.is_some(),
        };
        let (base, events) = self.cached_base(scope, at, build)?;
        // An origin depends on the way to the base, so then each use differs.
        let kept = (used_before && scope.origin.is_none()).then(|| (base.clone(), events));
        self.bases.insert(key, kept);
        Ok(base)
    }

    fn cached_base(
        &mut self,
        scope: &Scope,
        at: Location,
        build: Build<Self>,
    ) -> Result<(Gathered, Events)> {
        let files = self.files;
        let is_shareable = scope.origin.is_none()
            && scope.directory.repository().is_none()
            && !self.types.is_settled();
        let lookup = match files.cache().filter(|_| is_shareable) {
            Some(cache) => self.look_up(cache, scope),
            None => Lookup::Unknown,
        };
        if let Lookup::Found(cached) = &lookup
            && self.adopt(cached)
        {
            files.meter.spend(cached.bytes, at)?;
            return Ok((cached.gathered.clone(), cached.events.clone()));
        }
        let (visits, spent) = (self.visits, files.meter.spent());
        let (gathered, events) = files.journaled(|| build(self, scope, at))?;
        // Whatever building it took is more than what is left of that.
        let bytes = files.meter.spent() - spent;
        let size = bytes + events.iter().map(Event::bytes).sum::<usize>();
        if let Lookup::Vacant(key) = lookup
            && let Some(cache) = files.cache().filter(|cache| cache.admits(size))
            && !self.types.is_settled()
            && !events.contains(&Event::Uncacheable)
        {
            let cached = Cached {
                gathered: gathered.clone(),
                events: events.clone(),
                usage: self.types.usage(),
                visits: self.visits - visits,
                bytes,
            };
            cache.put(key, Arc::new(cached), size);
        }
        Ok((gathered, events))
    }

    /// Puts an entry's questions to this build's inputs, in their order. The first other answer
    /// leads to another key, so that nothing is asked which building the base would not ask.
    fn look_up(&self, cache: &Shared, scope: &Scope) -> Lookup {
        let options = self.files.options;
        let first = digest((
            (u8::MAX, &scope.directory.path, &options.working_directory),
            (
                options.limits,
                options.trace,
                options.portable,
                options.warns_of_images,
                self.trail.len(),
            ),
            (self.types.usage(), self.types.crds.enabled),
        ));
        let mut key = first;
        for _ in 0..MOST_DETOURS {
            let Some(cached) = cache.get::<Cached>(&key) else {
                return Lookup::Vacant(key);
            };
            let difference = cached.events.iter().find_map(|event| match event {
                Event::Asked(question, known) => {
                    let answer = self.files.answer(question);
                    (answer != Some(*known)).then(|| answer.map(|it| digest((key, question, it))))
                }
                _ => None,
            });
            match difference {
                None => return Lookup::Found(cached),
                Some(None) => return Lookup::Unknown,
                Some(Some(next)) => key = next,
            }
        }
        // The way is full of older contents. Starting anew lets them age out of the cache.
        Lookup::Vacant(first)
    }

    /// Leaves this build as if it had built `cached` itself, unless that would have failed.
    fn adopt(&mut self, cached: &Cached) -> bool {
        let closes_cycle = |event: &Event| {
            let mut local = self.trail.iter().filter(|site| site.repository().is_none());
            matches!(event, Event::Entered(path) if local.any(|outer| paths::is_within(&outer.path, path)))
        };
        if self.visits + cached.visits > self.files.options.limits.objects
            || cached.events.iter().any(closes_cycle)
            || !self.files.adopt(&cached.events)
        {
            return false;
        }
        self.visits += cached.visits;
        self.types.set_usage(cached.usage);
        for event in cached.events.iter() {
            if let Event::Saw(crd) = event {
                self.types.crds.see(&crd.0);
            }
        }
        true
    }
}
