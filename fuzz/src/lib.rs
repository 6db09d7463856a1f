//! Fuzz targets. Each takes any bytes, and panics if a property of its parser does not hold.
//! libFuzzer adds the bounds on time and memory.
#![allow(clippy::expect_used)]

mod buckets;
mod charts;
mod git_pack;
mod helm_index;
mod ids;
mod oci;
mod patches;
mod pkcs12;
mod selectors;
mod semver;
mod signatures;
mod sops;
mod substitution;
mod yaml;

// This parser, like those of weir-source, is compiled from its own source file, because it is
// private, and its crate would bring its clients into the instrumented build.
#[expect(dead_code, unreachable_pub, reason = "only its inventory ids are used")]
#[path = "../../crates/weir-apply/src/reference.rs"]
mod reference;

/// Low, so that short inputs reach them.
const LIMITS: weir_yaml::Limits = weir_yaml::Limits {
    depth: 24,
    alias_nodes: 500,
};

/// The target whose seeds are in the folder `name`.
pub fn target(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "buckets" => buckets::run,
        "charts" => charts::package,
        "git_pack" => git_pack::run,
        "helm_index" => helm_index::run,
        "ids" => |input| ids::run(&String::from_utf8_lossy(input)),
        "oci" => |input| oci::run(&String::from_utf8_lossy(input)),
        "patches" => |input| patches::run(&String::from_utf8_lossy(input)),
        "pkcs12" => pkcs12::run,
        "selectors" => |input| selectors::run(&String::from_utf8_lossy(input)),
        "semver" => |input| semver::run(&String::from_utf8_lossy(input)),
        "set" => |input| charts::set(&String::from_utf8_lossy(input)),
        "signatures" => signatures::run,
        "sops" => sops::run,
        "substitution" => |input| substitution::run(&String::from_utf8_lossy(input)),
        "templates" => charts::template,
        "values" => |input| charts::values(&String::from_utf8_lossy(input)),
        "yaml" => yaml::run,
        _ => return None,
    })
}

/// The first `N` lines of `text`, with empty ones for those that it lacks.
fn lines<const N: usize>(text: &str) -> [&str; N] {
    let mut lines = text.split('\n');
    std::array::from_fn(|_| lines.next().unwrap_or_default())
}
