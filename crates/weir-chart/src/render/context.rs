//! The dot of a chart's templates: `.Values`, `.Chart`, `.Files` and the rest.

use weir_template::{Map, MapKind, Text, Value};

use super::Release;
use super::scope::Scope;
use crate::chart::{
    LOCK_FILE, REQUIREMENTS_FILE, REQUIREMENTS_LOCK_FILE, SCHEMA_FILE, VALUES_FILE,
};
use crate::metadata::{Dependency, Import, Maintainer};

pub(super) const TEMPLATES: &str = "templates/";

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Map::from_iter(entries).into()
}

fn text(text: &str) -> Value {
    text.into()
}

fn texts(texts: &[String]) -> Value {
    Value::list(texts.iter().map(|it| text(it)))
}

pub(super) fn release(release: &Release) -> Value {
    map([
        ("Name", text(&release.name)),
        ("Namespace", text(&release.namespace)),
        ("Revision", Value::int(release.revision)),
        ("IsUpgrade", release.is_upgrade.into()),
        ("IsInstall", (!release.is_upgrade).into()),
        ("Service", text("Helm")),
    ])
}

pub(super) fn files(scope: &Scope<'_>) -> Value {
    let is_old = scope.chart.metadata.api_version == "v1";
    let is_shown = |path: &str| match path {
        LOCK_FILE | VALUES_FILE | SCHEMA_FILE => false,
        REQUIREMENTS_FILE | REQUIREMENTS_LOCK_FILE => is_old,
        _ => !path.starts_with(TEMPLATES),
    };
    let shown = scope.chart.files.iter().filter(|file| is_shown(&file.path));
    let files: Map = shown
        .map(|file| (&*file.path, Value::Bytes(Text::shared(file.data.clone()))))
        .collect();
    files.as_kind(MapKind::Files).into()
}

pub(super) fn chart(scope: &Scope<'_>, is_root: bool) -> Value {
    let it = &scope.chart.metadata;
    let annotations = match it.annotations.is_empty() {
        true => Map::nil(MapKind::Strings),
        false => Map::from_iter(
            it.annotations
                .iter()
                .map(|(key, value)| (&**key, text(value))),
        )
        .as_kind(MapKind::Strings),
    };
    let maintainer = |it: &Maintainer| {
        map([
            ("Name", text(&it.name)),
            ("Email", text(&it.email)),
            ("URL", text(&it.url)),
        ])
    };
    map([
        ("Name", text(scope.name)),
        ("Home", text(&it.home)),
        ("Sources", texts(&it.sources)),
        ("Version", text(&it.version)),
        ("Description", text(&it.description)),
        ("Keywords", texts(&it.keywords)),
        (
            "Maintainers",
            Value::list(it.maintainers.iter().map(maintainer)),
        ),
        ("Icon", text(&it.icon)),
        ("APIVersion", text(&it.api_version)),
        ("Condition", text(&it.condition)),
        ("Tags", text(&it.tags)),
        ("AppVersion", text(&it.app_version)),
        ("Deprecated", it.deprecated.into()),
        ("Annotations", annotations.into()),
        ("KubeVersion", text(&it.kube_version)),
        (
            "Dependencies",
            Value::list(scope.dependencies.iter().map(dependency)),
        ),
        ("Type", text(&it.kind)),
        ("IsRoot", is_root.into()),
    ])
}

fn dependency(it: &Dependency) -> Value {
    let import = |import: &Import| {
        let (child, parent) = import.paths();
        Map::from_iter([("child", text(&child)), ("parent", text(parent))])
            .as_kind(MapKind::Strings)
            .into()
    };
    map([
        ("Name", text(&it.name)),
        ("Version", text(&it.version)),
        ("Repository", text(&it.repository)),
        ("Condition", text(&it.condition)),
        ("Tags", texts(&it.tags)),
        ("Enabled", it.enabled.into()),
        (
            "ImportValues",
            Value::list(it.import_values.iter().map(import)),
        ),
        ("Alias", text(&it.alias)),
    ])
}
