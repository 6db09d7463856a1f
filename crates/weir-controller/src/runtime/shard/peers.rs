//! What the leases of the other shards say: who runs what, and who goes first.
//!
//! An instance that does not give way is senior to all, as Flux's controller is. Next comes one
//! with no selector, and then whoever has led for longest.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::Deserialize;
use weir_api::kinds::Controller;

use crate::Selector;

pub(crate) type Labels = BTreeMap<String, String>;

/// As much of a pod as shows its flags. The whole type takes a megabyte of code to decode.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct PodSpec {
    containers: Vec<Container>,
}

#[derive(Clone, Debug, Deserialize)]
struct Container {
    command: Option<Vec<String>>,
    args: Option<Vec<String>>,
}

/// Flux's own, so that the two never write at once.
const LEASE: &str = "kustomize-controller-leader-election";
const SELECTOR: &str = "weir.gitops/selector";
/// The holder that gives way. Flux leaves annotations as they are when it takes a lease.
const YIELDING_HOLDER: &str = "weir.gitops/holder";
const FLAG: &str = "--watch-label-selector";

/// Flux's name for the lease of a selector.
pub(crate) fn lease_name(selector: Option<&Selector>) -> String {
    lease_of(Controller::Kustomize, selector)
}

/// The same, for any of its controllers.
pub(crate) fn lease_of(controller: Controller, selector: Option<&Selector>) -> String {
    let lease = format!("{}-leader-election", controller.name());
    match selector {
        None => lease,
        Some(selector) => {
            let digest = ring::digest::digest(&ring::digest::SHA256, selector.text.as_bytes());
            format!("{lease}-{}", hex::encode(&digest.as_ref()[..4]))
        }
    }
}

/// The annotations that `holder` puts on its lease.
pub(crate) fn marks(selector: Option<&Selector>, holder: &str) -> BTreeMap<String, String> {
    let selector = selector.map(|selector| (SELECTOR.to_owned(), selector.text.clone()));
    let holder = (YIELDING_HOLDER.to_owned(), holder.to_owned());
    selector.into_iter().chain([holder]).collect()
}

/// An instance that keeps the resources which both select.
#[derive(PartialEq)]
pub(crate) struct Senior {
    pub(crate) lease: String,
    pub(crate) selector: Option<Selector>,
    /// Which of Flux's controllers it is, unless it is weir.
    controller: Option<Controller>,
}

impl Senior {
    /// Whether it reconciles the kinds of this controller. A shard of Flux's has a source-controller
    /// beside its kustomize-controller, while its helm-controller tells of itself.
    pub(crate) fn covers(&self, wanted: Controller) -> bool {
        let is_helm = |controller| controller == Controller::Helm;
        (self.controller).is_none_or(|own| is_helm(own) == is_helm(wanted))
    }

    pub(crate) fn selects(&self, labels: &Labels) -> bool {
        (self.selector.iter()).all(|selector| selector.matches(labels))
    }
}

/// The controller of Flux's whose shards have leases of such a name.
pub(crate) fn controller_of(name: &str) -> Option<Controller> {
    let mut all = [Controller::Kustomize, Controller::Helm].into_iter();
    all.find(|controller| name.starts_with(&lease_of(*controller, None)))
}

/// Whether weir holds it, or has let go of it with nobody taking it since.
pub(crate) fn is_weirs(lease: &Lease) -> bool {
    let noted = lease.annotations().get(YIELDING_HOLDER);
    noted.is_some_and(|noted| holder(lease).is_none_or(|holder| holder == noted))
}

pub(crate) fn holder(lease: &Lease) -> Option<&str> {
    let holder = lease.spec.as_ref()?.holder_identity.as_deref();
    holder.filter(|holder| !holder.is_empty())
}

/// Whether the holder of `other` goes before this instance, which holds `own` if it is elected.
pub(crate) fn is_senior(other: &Lease, own: Option<&Lease>) -> bool {
    let rank = |lease: &Lease| {
        let yields = lease.annotations().get(YIELDING_HOLDER).map(String::as_str) == holder(lease);
        let acquired = lease.spec.as_ref().and_then(|it| it.acquire_time.as_ref());
        let acquired = acquired.map_or(Timestamp::MIN, |time| time.0);
        let name = lease.name_any();
        (yields, name != LEASE, acquired, name)
    };
    own.is_none_or(|own| rank(other) < rank(own))
}

/// The instance behind a lease, if the lease or else its holder's pod has the selector that the
/// lease is named for.
pub(crate) fn identify(lease: &Lease, pod: Option<&PodSpec>) -> Option<Senior> {
    let arguments: Vec<_> = pod
        .iter()
        .flat_map(|spec| &spec.containers)
        .flat_map(|container| container.command.iter().chain(&container.args).flatten())
        .map(|word| {
            let value = word.strip_prefix(FLAG).and_then(|it| it.strip_prefix('='));
            value.unwrap_or(word)
        })
        .collect();
    let noted = lease.annotations().get(SELECTOR).map(String::as_str);
    let selectors = noted.into_iter().chain(arguments);
    let selectors = selectors.filter_map(|text| text.parse().ok().map(Some));
    let name = lease.name_any();
    let mut candidates = [None].into_iter().chain(selectors);
    let controller = controller_of(&name)?;
    let selector = candidates.find(|selector| lease_of(controller, selector.as_ref()) == name)?;
    Some(Senior {
        lease: name,
        selector,
        controller: Some(controller).filter(|_| !is_weirs(lease)),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// `marked` is the holder that left its annotations, and `holder` the present one.
    fn lease(selector: Option<&str>, second: u8, marked: Option<&str>) -> Lease {
        let selector: Option<Selector> = selector.map(|text| text.parse().unwrap());
        let annotations = marked.map(|holder| marks(selector.as_ref(), holder));
        from_value(json!({
            "metadata": {"name": lease_name(selector.as_ref()), "annotations": annotations},
            "spec": {"holderIdentity": "holder", "acquireTime": format!("2030-01-01T00:00:0{second}.000000Z")},
        }))
        .unwrap()
    }

    #[test]
    fn of_two_leases_exactly_one_is_senior() {
        let by_rank = [
            lease(Some("flux"), 8, None),
            lease(Some("taken-back"), 9, Some("weir")),
            lease(None, 7, Some("holder")),
            lease(Some("older"), 1, Some("holder")),
            lease(Some("newer"), 2, Some("holder")),
        ];
        for (i, other) in by_rank.iter().enumerate() {
            assert!(is_senior(other, None));
            for (j, own) in by_rank.iter().enumerate() {
                assert_eq!(is_senior(other, Some(own)), i < j, "{i} {j}");
            }
        }
    }

    #[test]
    fn a_selector_is_believed_only_if_the_lease_is_named_for_it() {
        let pod = |args: &[&str]| -> PodSpec {
            from_value(json!({"containers": [{"name": "a", "args": args}]})).unwrap()
        };
        let found = |lease: &Lease, pod: Option<PodSpec>| {
            identify(lease, pod.as_ref()).map(|senior| senior.selector.map(|it| it.text))
        };
        let (unmarked, known) = (lease(Some("a=b"), 0, None), Some(Some("a=b".to_owned())));
        assert_eq!(found(&lease(None, 0, None), None), Some(None));
        assert_eq!(found(&lease(Some("a=b"), 0, Some("x")), None), known);
        assert_eq!(found(&unmarked, Some(pod(&[FLAG, "a=b"]))), known);
        let joined = format!("{FLAG}=a=b");
        assert_eq!(found(&unmarked, Some(pod(&["-v", &joined]))), known);
        assert_eq!(found(&unmarked, Some(pod(&[FLAG, "a=c"]))), None);
        assert_eq!(found(&unmarked, None), None);
    }
}
