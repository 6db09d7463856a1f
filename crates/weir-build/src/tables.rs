//! Which fields each pass edits: the defaults, and what `configurations` and `crds` add.

use std::sync::{Arc, LazyLock};

use weir_yaml::{Kind, Location, Node};

use crate::config::Kustomization;
use crate::fault::{Cause, Fault, Result, require_kind};
use crate::fields::{FieldSpec, Kinds};
use crate::files::{Files, Site};
use crate::meter::{Meter, NODE_BYTES};
use crate::settings::{self, Mode, settings};
use crate::sort;

static DEFAULTS: LazyLock<Arc<Tables>> = LazyLock::new(|| Arc::new(defaults()));

/// Bounds the walk through definitions that refer to one another many times over.
const MOST_CRD_FIELDS: usize = 1_000_000;
/// Adding to a table takes a search of it.
const MOST_ROWS: usize = 5000;
/// About what a copy of the default tables takes.
const TABLES_BYTES: usize = 128 << 10;

settings! {
    struct Tables {
        name_prefix: Vec<FieldSpec>,
        name_suffix: Vec<FieldSpec>,
        namespace: Vec<FieldSpec>,
        common_labels: Vec<FieldSpec>,
        labels: Vec<FieldSpec>,
        template_labels: Vec<FieldSpec>,
        common_annotations: Vec<FieldSpec>,
        var_reference: Vec<FieldSpec>,
        images: Vec<FieldSpec>,
        replicas: Vec<FieldSpec>,
        name_reference: Vec<References>,
    }

    /// The fields that hold the name of an object of one kind.
    struct References {
        group: String,
        version: String,
        kind: String,
        field_specs: Vec<FieldSpec>,
    }
}

impl References {
    fn to(kinds: &Kinds, field_specs: Vec<FieldSpec>) -> Self {
        Self {
            group: kinds.group.to_string(),
            version: kinds.version.to_string(),
            kind: kinds.kind.to_string(),
            field_specs,
        }
    }

    pub(crate) fn referred(&self) -> Kinds {
        Kinds::new(&self.group, &self.version, &self.kind)
    }
}

/// Adds the fields that `table` lacks. One is skipped if the table has its path for any of its kinds.
pub(crate) fn add_fields(
    table: &mut Vec<FieldSpec>,
    fields: &[FieldSpec],
    at: Location,
) -> Result<()> {
    for field in fields {
        match table.iter().find(|known| {
            known.path == field.path && field.kinds.include(&known.kinds.as_identity())
        }) {
            Some(known) if known.create != field.create => {
                return Err(Cause::ConflictingFields(field.path.clone()).at(at));
            }
            Some(_) => {}
            None if table.len() >= MOST_ROWS => return Err(too_many_rows(at)),
            None => table.push(field.clone()),
        }
    }
    Ok(())
}

fn too_many_rows(at: Location) -> Box<Fault> {
    Cause::Limit("configured fields of one kind", MOST_ROWS).at(at)
}

impl Tables {
    pub(crate) fn defaults() -> Arc<Self> {
        DEFAULTS.clone()
    }

    /// Joins the defaults, and what `kustomization` configures, to the tables gathered so far.
    pub(crate) fn configure(
        gathered: &mut Option<Arc<Self>>,
        files: &Files<'_>,
        directory: &Site,
        kustomization: &Kustomization,
    ) -> Result<()> {
        let mut tables = Self::defaults();
        let mut configured = Self::default();
        if let Some(first) = (kustomization
            .configurations
            .iter()
            .chain(&kustomization.crds))
        .next()
        {
            files.meter.spend(TABLES_BYTES, first.at)?;
        }
        for path in &kustomization.configurations {
            configured.add(
                settings::read(&files.settings(directory, path)?, Mode::KNOWN_FIELDS)?,
                path.at,
            )?;
        }
        if let Some(first) = kustomization.configurations.first() {
            Arc::make_mut(&mut tables).add(configured, first.at)?;
        }
        Self::gather(
            gathered,
            tables,
            kustomization
                .configurations
                .first()
                .map(|path| path.at)
                .unwrap_or_default(),
        )?;
        for path in &kustomization.crds {
            Self::gather(
                gathered,
                Arc::new(from_definitions(
                    &files.settings(directory, path)?,
                    &files.meter,
                )?),
                path.at,
            )?;
        }
        Ok(())
    }

    /// Joins the tables of a base, or of the kustomization itself, to those gathered so far.
    pub(crate) fn gather(
        gathered: &mut Option<Arc<Self>>,
        more: Arc<Self>,
        at: Location,
    ) -> Result<()> {
        match gathered {
            None if Arc::ptr_eq(&more, &DEFAULTS) => {
                *gathered = Some(more);
                Ok(())
            }
            // All tables hold the defaults, and most hold nothing else.
            Some(tables) if Arc::ptr_eq(&more, &DEFAULTS) || Arc::ptr_eq(&more, tables) => Ok(()),
            // Even adding to nothing matters: a row for one kind then displaces that for all kinds.
            _ => {
                Arc::make_mut(gathered.get_or_insert_default()).add(Arc::unwrap_or_clone(more), at)
            }
        }
    }

    fn plain_tables(&mut self) -> [(&'static str, &mut Vec<FieldSpec>); 10] {
        [
            ("namePrefix", &mut self.name_prefix),
            ("nameSuffix", &mut self.name_suffix),
            ("namespace", &mut self.namespace),
            ("commonLabels", &mut self.common_labels),
            ("labels", &mut self.labels),
            ("templateLabels", &mut self.template_labels),
            ("commonAnnotations", &mut self.common_annotations),
            ("varReference", &mut self.var_reference),
            ("images", &mut self.images),
            ("replicas", &mut self.replicas),
        ]
    }

    fn add(&mut self, mut more: Self, at: Location) -> Result<()> {
        more.sort();
        for ((_, table), (_, fields)) in self.plain_tables().into_iter().zip(more.plain_tables()) {
            add_fields(table, fields, at)?;
        }
        for references in more.name_reference {
            let (referred, rows) = (references.referred(), self.name_reference.len());
            match self
                .name_reference
                .iter_mut()
                .find(|known| known.referred() == referred)
            {
                Some(known) => add_fields(&mut known.field_specs, &references.field_specs, at)?,
                None if rows >= MOST_ROWS => return Err(too_many_rows(at)),
                None => self.name_reference.push(references),
            }
        }
        self.sort();
        Ok(())
    }

    /// The order decides which of two overlapping rows is kept, and which kind a field that could
    /// refer to several is tried for first.
    fn sort(&mut self) {
        for (_, table) in self.plain_tables() {
            table.sort_by_cached_key(|field| sort::type_key(&field.kinds.as_identity()));
        }
        self.name_reference
            .sort_by_cached_key(|references| sort::type_key(&references.referred().as_identity()));
    }
}

fn defaults() -> Tables {
    let mut tables = Tables::default();
    for section in include_str!("../data/fields.txt").split("\n[").skip(1) {
        let (header, rows) = section.split_once("]\n").unwrap_or_default();
        let rows = rows
            .lines()
            .filter(|row| !row.is_empty() && !row.starts_with('#'));
        let fields: Vec<FieldSpec> = rows.flat_map(row_fields).collect();
        if let Some(referred) = header.strip_prefix("nameReference ") {
            let references = referred
                .split(' ')
                .map(|kind| References::to(&written_kinds(kind), fields.clone()));
            tables.name_reference.extend(references);
        }
        for (_, table) in tables
            .plain_tables()
            .into_iter()
            .filter(|(name, _)| header.split(' ').any(|word| word == *name))
        {
            table.extend_from_slice(&fields);
        }
    }
    tables.sort();
    tables
}

fn written_kinds(text: &str) -> Kinds {
    let mut parts = text.trim_start_matches('*').rsplit('/');
    let mut next = || parts.next().unwrap_or_default();
    let (kind, version, group) = (next(), next(), next());
    Kinds::new(group, version, kind)
}

fn row_fields(row: &str) -> Vec<FieldSpec> {
    let mut words = row.split(' ');
    let (kinds, paths) = (
        words.next().unwrap_or_default(),
        choices(words.next().unwrap_or_default()),
    );
    let create = words.next().is_some();
    let mut fields = Vec::new();
    for kinds in kinds.split(',').map(written_kinds) {
        let pod = match kinds.kind.as_str() {
            "Pod" => "spec",
            "PodTemplate" => "template/spec",
            "CronJob" => "spec/jobTemplate/spec/template/spec",
            _ => "spec/template/spec",
        };
        fields.extend(
            paths
                .iter()
                .map(|path| FieldSpec::new(kinds.clone(), &path.replace("POD", pod), create)),
        );
    }
    fields
}

fn choices(pattern: &str) -> Vec<String> {
    let Some((before, (options, after))) = pattern
        .split_once('{')
        .and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return vec![pattern.to_owned()];
    };
    options
        .split(',')
        .flat_map(|option| choices(&format!("{before}{option}{after}")))
        .collect()
}

/// The fields that a `crds` file marks. It maps Go type names to OpenAPI definitions.
fn from_definitions(root: &Node, meter: &Meter) -> Result<Tables> {
    require_kind(root, Kind::Map)?;
    let properties_of =
        |name: &str| field_in_any_case(root.get(name)?, "schema")?.get("properties");
    let mut tables = Tables::default();
    let mut visited = 0;
    for definition in root.entries() {
        require_kind(&definition.value, Kind::Map)?;
        let name = definition.key.text().as_str();
        let is_object = |own: &Node| {
            ["apiVersion", "kind", "metadata"]
                .iter()
                .all(|key| own.get(key).is_some())
        };
        if !properties_of(name).is_some_and(is_object) {
            continue;
        }
        let kinds = Kinds::new("", "", name.rsplit('.').next().unwrap_or_default());
        let mut pending = vec![(String::new(), vec![name])];
        while let Some((prefix, trail)) = pending.pop() {
            for property in trail
                .last()
                .and_then(|name| properties_of(name))
                .map_or(&[][..], Node::entries)
            {
                visited += trail.len();
                if visited > MOST_CRD_FIELDS {
                    return Err(
                        Cause::Limit("fields in a `crds` file", MOST_CRD_FIELDS).at(root.at)
                    );
                }
                let path = format!("{prefix}{}", property.key.text());
                let parts = 1 + path.matches('/').count();
                meter.spend(parts * NODE_BYTES + 4 * path.len(), property.key.at)?;
                add_marked_fields(&mut tables, &kinds, &path, &property.value);
                if let Some(next) = property
                    .value
                    .get("$ref")
                    .and_then(Node::as_str)
                    .filter(|next| !trail.contains(next))
                {
                    pending.push((path + "/", [&trail[..], &[next]].concat()));
                }
            }
        }
    }
    Ok(tables)
}

fn field_in_any_case<'a>(map: &'a Node, key: &str) -> Option<&'a Node> {
    map.entries()
        .iter()
        .find(|entry| entry.key.text().eq_ignore_ascii_case(key))
        .map(|entry| &entry.value)
}

fn add_marked_fields(tables: &mut Tables, kinds: &Kinds, path: &str, property: &Node) {
    let mark = |name: &str| {
        property
            .get(&format!("x-kubernetes-{name}"))
            .and_then(Node::as_str)
    };
    let field = |path: &str| FieldSpec::new(kinds.clone(), path, false);
    tables
        .common_annotations
        .extend(mark("annotation").map(|_| field(path)));
    tables
        .common_labels
        .extend(mark("label-selector").map(|_| field(path)));
    tables
        .name_prefix
        .extend(mark("identity").map(|_| field(path)));
    if let (Some(version), Some(kind)) = (mark("object-ref-api-version"), mark("object-ref-kind")) {
        let name = field(&format!(
            "{path}/{}",
            mark("object-ref-name-key").unwrap_or("name")
        ));
        tables
            .name_reference
            .push(References::to(&Kinds::new("", version, kind), vec![name]));
    }
}
