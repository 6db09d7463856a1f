//! Finds, reads and checks kustomization files, and the settings that they name.

use weir_yaml::{Location, Node};

use super::load::Source;
use super::log::Files;
use super::site::Site;
use crate::config::Kustomization;
use crate::fault::{Cause, Result, require};
use crate::inputs::EntryKind;
use crate::settings::{Located, Mode, read};
use crate::warning::WarningKind;

pub(crate) const KUSTOMIZATION_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

const DEPRECATED: [(&str, &str); 6] = [
    ("bases", "resources"),
    ("commonLabels", "labels"),
    ("imageTags", "images"),
    ("patchesJson6902", "patches"),
    ("patchesStrategicMerge", "patches"),
    ("vars", "replacements"),
];

impl Files<'_> {
    /// The data in a file of settings.
    pub(crate) fn settings(&self, directory: &Site, path: &Located<String>) -> Result<Node> {
        self.parse_settings(&self.load(directory, path, path.at)?)
    }

    fn parse_settings(&self, source: &Source) -> Result<Node> {
        let root = self.first_value(&source.text()?, source.start)?;
        self.spend_on_settings(&root)?;
        Ok(root)
    }

    /// The kustomization files in `directory`, each with the name that it was found by.
    pub(crate) fn kustomization_files(
        &self,
        directory: &Site,
    ) -> Result<Vec<(&'static str, Site)>> {
        let mut found = Vec::new();
        for name in KUSTOMIZATION_NAMES {
            if let Some((file, EntryKind::File)) =
                self.find(&directory.join(name), Location::default())?
            {
                found.push((name, file));
            }
        }
        Ok(found)
    }

    pub(crate) fn kustomization(&self, directory: &Site, mode: Mode) -> Result<Kustomization> {
        let nowhere = Location::default();
        match &self.kustomization_files(directory)?[..] {
            [] => Err(Cause::NoKustomization(self.name(directory)).at(nowhere)),
            [(name, file)] => {
                let root = self.parse_settings(&self.read(directory, file, nowhere)?)?;
                check_kustomization(self, &root, name, mode)
            }
            _ => Err(Cause::SeveralKustomizations(self.name(directory)).at(nowhere)),
        }
    }
}

/// Reads and checks a kustomization file.
fn check_kustomization(
    files: &Files<'_>,
    root: &Node,
    file_name: &'static str,
    mode: Mode,
) -> Result<Kustomization> {
    let kustomization = Kustomization {
        file_name,
        lists_nothing: root
            .get("resources")
            .is_some_and(|list| list.items().is_empty()),
        ..read_each_field(files, root, mode)?
    };
    let Kustomization {
        kind, api_version, ..
    } = &kustomization;
    require(
        matches!(kind.as_str(), "" | "Kustomization" | "Component"),
        kind.at,
        "`kind` must be Kustomization or Component",
    )?;
    let (version, rule) = if kustomization.is_component() {
        (
            "kustomize.config.k8s.io/v1alpha1",
            "a Component's `apiVersion` must be kustomize.config.k8s.io/v1alpha1",
        )
    } else {
        (
            "kustomize.config.k8s.io/v1beta1",
            "a kustomization's `apiVersion` must be kustomize.config.k8s.io/v1beta1",
        )
    };
    require(
        api_version.is_empty() || **api_version == version,
        api_version.at,
        rule,
    )?;
    if !mode.ignores_unknown_fields {
        require(
            says_something(root),
            Location { line: 0, ..root.at },
            "the kustomization is empty; give it `resources: []` if that is meant",
        )?;
        if let Some(stray) = kustomization
            .config_map_generator
            .iter()
            .find_map(|generator| generator.r#type.as_ref())
        {
            return Err(Cause::Field(
                "unknown field `type`; only a secretGenerator has one".into(),
            )
            .at(stray.at));
        }
    }
    for entry in root.entries().iter().filter(|entry| !entry.value.is_null()) {
        if let Some((old, new)) = DEPRECATED
            .iter()
            .find(|(old, _)| old.eq_ignore_ascii_case(entry.key.text()))
        {
            files.warn(
                entry.key.at,
                WarningKind::Deprecated,
                format!("`{old}` is deprecated; use `{new}`"),
            );
        }
    }
    Ok(kustomization)
}

/// Fails with the last field that is at fault, if the build keeps going after the others.
fn read_each_field(files: &Files<'_>, root: &Node, mode: Mode) -> Result<Kustomization> {
    let (mut rest, mut outcome) = (root.clone(), read(root, mode));
    while files.options.keeps_going
        && let Err(fault) = &outcome
        && remove_line(&mut rest, fault.at)
        && let Err(next) = read::<Kustomization>(&rest, mode)
    {
        files.tolerate(std::mem::replace(&mut outcome, Err(next)).map(drop))?;
    }
    outcome
}

/// Removes the innermost entry or item that starts there, and says whether there is one.
fn remove_line(node: &mut Node, at: Location) -> bool {
    if let Some(items) = node.items_mut() {
        return items.iter_mut().any(|item| remove_line(item, at))
            || items.extract_if(.., |item| item.at == at).next().is_some();
    }
    node.entries_mut().is_some_and(|entries| {
        entries.iter_mut().any(|it| remove_line(&mut it.value, at))
            || (entries
                .extract_if(.., |it| it.key.at == at || it.value.at == at)
                .next())
            .is_some()
    })
}

fn says_something(root: &Node) -> bool {
    root.entries().iter().any(
        |entry| match entry.key.text().to_ascii_lowercase().as_str() {
            "apiversion" | "kind" => false,
            "bases" | "imagetags" => !entry.value.is_void(),
            _ => !entry.value.is_null() && entry.value.as_str() != Some(""),
        },
    )
}
