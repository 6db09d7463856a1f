//! `weir.gitops/apply: patch`: a partial manifest of an object that something else owns. Its owner
//! chose its name and labels, so the passes that set those for a whole build leave it alone.

use weir_yaml::Location;

use crate::fault::Result;
use crate::meter::Meter;
use crate::resource::Resource;
use crate::types::{NO_NAMESPACE, Types};

impl Resource {
    pub(crate) fn is_patch_only(&self) -> bool {
        self.metadata("annotations", "weir.gitops/apply") == Some("patch")
    }

    /// Puts a patch-only object in `namespace`, unless its manifest names one.
    pub(crate) fn default_namespace(
        &mut self,
        namespace: &str,
        types: &Types,
        at: Location,
        meter: &Meter,
    ) -> Result<()> {
        let id = self.id();
        if (id.namespace.is_empty() || self.past.namespace_is_default)
            && types.effective(id).namespace != NO_NAMESPACE
        {
            self.remember_name(types, meter)?;
            self.past.namespace_is_default = true;
            if let Some(metadata) = self.node.get_mut("metadata") {
                crate::fields::set_field(metadata, "namespace", namespace, at);
            }
        }
        self.account(meter)
    }

    /// The API server merges a patch-only object, and knows no directives or anchors.
    pub(crate) fn check_patch_only(&self) -> Result<()> {
        if self.is_patch_only() {
            weir_patch::refuse_directives(&self.node)?;
            weir_patch::refuse_anchors(&self.node)?;
        }
        Ok(())
    }
}
