//! The arguments of a controller's Deployment.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::run::go_bool;

/// What confines tenants, in any of Flux's controllers.
pub(super) const LOCKDOWN: [&str; 3] = [
    "no-cross-namespace-refs",
    "no-remote-bases",
    "default-service-account",
];

/// One argument, with the word after it if that is its value.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Flag {
    pub(super) name: String,
    value: Option<String>,
}

impl Flag {
    /// Those of the controller's container, in their order.
    pub(super) fn all_of(deployment: &Value) -> Vec<Self> {
        let containers = deployment["spec"]["template"]["spec"]["containers"].as_array();
        let containers = containers.map_or(&[][..], Vec::as_slice);
        let is_controller = |it: &&Value| it["name"] == "weir" || it["name"] == "manager";
        let container = containers.iter().find(is_controller).or(containers.first());
        let lists = (container.into_iter()).flat_map(|it| [&it["command"], &it["args"]]);
        let words = lists.filter_map(Value::as_array).flatten();
        let mut flags: Vec<Self> = Vec::new();
        for word in words.filter_map(Value::as_str) {
            if let Some(flag) = word.strip_prefix("--") {
                let (name, value) = flag.split_once('=').unzip();
                flags.push(Self {
                    name: name.unwrap_or(flag).to_owned(),
                    value: value.map(str::to_owned),
                });
            } else if let Some(last) = flags.last_mut() {
                last.value.get_or_insert_with(|| word.to_owned());
            }
        }
        flags
    }

    /// The one of this name that counts, unless it turns its setting off.
    pub(super) fn in_effect<'a>(flags: &'a [Self], name: &str) -> Option<&'a Self> {
        let last = flags.iter().rfind(|flag| flag.name == name)?;
        let is_off = |value: &str| match name {
            "watch-all-namespaces" => go_bool(value) != Ok(false),
            _ if name.starts_with("no-") || name.starts_with("insecure-") => {
                go_bool(value) == Ok(false)
            }
            _ => value.is_empty(),
        };
        (!is_off(last.value.as_deref().unwrap_or("true"))).then_some(last)
    }

    /// The arguments of both. One of `kept` takes the place of a built one of its name, so that an
    /// install which changes nothing restarts no pod.
    pub(super) fn merge(mut built: Vec<Self>, mut kept: Vec<Self>) -> Vec<String> {
        for flag in &mut built {
            if let Some(last) = kept.iter().rfind(|kept| kept.name == flag.name) {
                *flag = last.clone();
            }
            kept.retain(|kept| kept.name != flag.name);
        }
        built.iter().chain(&kept).map(Self::to_argument).collect()
    }

    /// Each setting that `flags` has under one of `names`, a gate or a manager at a time.
    pub(super) fn settings(flags: &[Self], names: &[&str]) -> BTreeSet<String> {
        let mut settings = BTreeSet::new();
        for &name in names {
            if matches!(name, "feature-gates" | "override-manager") {
                let all = flags.iter().filter(|flag| flag.name == name);
                let values = all
                    .flat_map(|flag| &flag.value)
                    .flat_map(|it| it.split(','));
                let values = values.filter(|it| !it.is_empty() && !it.ends_with("=false"));
                settings.extend(values.map(|value| format!("--{name}={value}")));
            } else if let Some(flag) = Self::in_effect(flags, name) {
                let argument = flag.to_argument();
                settings.insert(argument.trim_end_matches("=true").to_owned());
            }
        }
        settings
    }

    fn to_argument(&self) -> String {
        match &self.value {
            Some(value) => format!("--{}={value}", self.name),
            None => format!("--{}", self.name),
        }
    }
}
