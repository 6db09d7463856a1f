//! Executes templates.

mod evaluate;
mod machine;
mod trace;

use std::rc::Rc;

use foldhash::HashMap;

use self::machine::Machine;
pub use self::trace::Origin;
use self::trace::Tracer;
use crate::error::{Cause, Error, Place};
use crate::functions::Context;
use crate::host::Host;
use crate::meter::{self, Held, Limit, Limits, Metering};
use crate::syntax::{Body, Template};
use crate::value::{Text, Value};

/// Templates that share their names, and one set of limits.
///
/// The limits count all values and templates that this thread makes while the run lives. Maps
/// that its templates changed are emptied when it ends.
pub struct Run<'a> {
    context: Context<'a>,
    definitions: HashMap<Text, Definition>,
    limits: Limits,
    /// The bytes of all outputs so far.
    written: usize,
    tracer: Option<Tracer>,
    held: Held,
    _metering: Metering,
}

/// What a template printed.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// The text, less each `<no value>`.
    pub text: Vec<u8>,
    /// The origin of each line, if the run is traced.
    pub origins: Vec<Origin>,
}

struct Definition {
    file: Rc<str>,
    template: Template,
    /// Which of the file's definitions it is; `None` for the file's own text.
    index: Option<usize>,
}

impl Definition {
    fn body(&self) -> &Body {
        let parsed = &*self.template.0;
        self.index
            .map_or(&parsed.root, |index| &parsed.definitions[index].1)
    }
}

impl<'a> Run<'a> {
    /// A run with no templates yet.
    pub fn new(host: &'a dyn Host, limits: Limits) -> Self {
        Self {
            context: Context::new(host),
            definitions: HashMap::default(),
            limits,
            written: 0,
            tracer: None,
            held: Held::default(),
            _metering: Metering::start(limits),
        }
    }

    /// Adds a file and its definitions, which replace earlier ones unless they are blank.
    pub fn add(&mut self, file: &str, template: &Template) -> Result<(), Limit> {
        self.count(file.len() + 256 * (1 + template.0.definitions.len()))?;
        let shared: Rc<str> = file.into();
        let named = template.0.definitions.iter().enumerate();
        let named = named.map(|(index, (name, _))| (name.clone(), Some(index)));
        for (name, index) in named.chain([(file.into(), None)]) {
            let definition = Definition {
                file: shared.clone(),
                template: template.clone(),
                index,
            };
            if !definition.body().is_blank || !self.definitions.contains_key(&name) {
                self.definitions.insert(name, definition);
            }
        }
        Ok(())
    }

    /// Counts memory that the caller holds for this run, and checks the limits.
    pub fn count(&mut self, bytes: usize) -> Result<(), Limit> {
        self.held.add(bytes).and_then(|()| meter::spend(1))
    }

    /// From now on, outputs have origins, and errors tell which parts of `values` are at fault.
    pub fn trace(&mut self, name: &str, values: &Value) {
        self.tracer = Some(Tracer::new(name, values));
    }

    /// Executes the file or the definition `name`, with `data` as its dot.
    pub fn execute(&mut self, name: &str, data: Value) -> Result<Output, Error> {
        let Some(definition) = self.definitions.get(name.as_bytes()) else {
            return Err(Error::new(
                Cause::NoTemplate(name.to_owned()),
                Place::default(),
                b"",
            ));
        };
        let (context, definitions, limits) = (&self.context, &self.definitions, self.limits);
        let room = limits.output.saturating_sub(self.written);
        let output = match &mut self.tracer {
            Some(tracer) => {
                Machine::new(context, definitions, limits, room, tracer).run(definition, data)
            }
            None => Machine::new(context, definitions, limits, room, &mut ()).run(definition, data),
        }?;
        self.written += output.text.len();
        Ok(output)
    }
}
