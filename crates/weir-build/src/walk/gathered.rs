//! What the walk has collected so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_yaml::{Location, Str};

use crate::config::Var;
use crate::fault::Result;
use crate::passes::vars;
use crate::resources::Resources;
use crate::settings::Located;
use crate::tables::Tables;
use crate::types::Types;

/// What a kustomization hands to the one that includes it.
#[derive(Clone, Default)]
pub(crate) struct Gathered {
    pub(crate) resources: Resources,
    pub(crate) tables: Option<Arc<Tables>>,
    pub(crate) vars: BTreeMap<Str, Located<Var>>,
    /// Whether a kustomization says `resources: []`, or its patches delete all that it has.
    pub(crate) asks_for_nothing: bool,
}

impl Gathered {
    pub(super) fn absorb(&mut self, base: Self, types: &Types, at: Location) -> Result<()> {
        self.asks_for_nothing |= base.asks_for_nothing;
        if self.resources.is_empty() {
            self.resources = base.resources;
        } else {
            self.resources.append(base.resources, types)?;
        }
        if let Some(tables) = base.tables {
            Tables::gather(&mut self.tables, tables, at)?;
        }
        base.vars
            .into_values()
            .try_for_each(|var| vars::define(&mut self.vars, var))
    }
}
