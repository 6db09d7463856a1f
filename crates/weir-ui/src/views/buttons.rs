//! The actions on a resource, and the outcome of the last one.

use maud::{Markup, html};
use weir_apply::ObjectRef;
use weir_engine::Approval;
use weir_status::{Id, Tone};

use super::Scene;
use super::confirm::DIGEST;
use super::parts::{self, icon};
use super::resource::Subject;
use crate::actions::{Action, sources_to_fetch};
use crate::fleet::kind_of;
use crate::route::{Route, Tab};

/// Whether a button works.
#[derive(Clone, PartialEq)]
pub(super) enum Leave {
    Given,
    /// It will be known in a moment.
    Pending,
    Denied(String),
}

impl Leave {
    /// Every action is a patch.
    pub(super) fn to_patch(scene: &Scene<'_>, id: &Id) -> Self {
        let Some(kind) = kind_of(id) else {
            return Self::Denied(format!("{id} is of no known kind."));
        };
        let at = ObjectRef::new(&kind.api_version(), kind.name, &id.namespace, &id.name);
        let cluster = scene.app.link.cluster.clone();
        // If the review fails, the action itself will tell.
        let may = scene.once(&format!("may patch {id}"), || async move {
            cluster.may_patch(&at).await.unwrap_or(true)
        });
        match may {
            _ if scene.fleet.outage.is_some() => {
                Self::Denied("The API server cannot be reached.".to_owned())
            }
            None => Self::Pending,
            Some(true) => Self::Given,
            Some(false) => Self::Denied(format!("Your account may not patch {id}.")),
        }
    }

    pub(super) fn and(self, other: Self) -> Self {
        if self == Self::Given { other } else { self }
    }

    pub(super) fn unless(self, is_barred: bool, why: &str) -> Self {
        self.and(if is_barred {
            Self::Denied(why.to_owned())
        } else {
            Self::Given
        })
    }

    pub(super) fn to_approve(scene: &Scene<'_>, subject: &Subject<'_>) -> Self {
        Self::to_patch(scene, subject.id).unless(subject.resource.is_suspended, SUSPENDED)
    }
}

const SUSPENDED: &str = "It is suspended, so resume it first.";

pub(super) enum Effect {
    /// With the digest of what it approves.
    Do(Action, Option<String>),
    /// It leads to a question.
    Ask(Route),
}

pub(super) struct Button {
    pub(super) label: String,
    pub(super) class: &'static str,
    pub(super) effect: Effect,
    pub(super) leave: Leave,
}

/// Buttons, and below them why some are disabled.
pub(super) fn row(subject: &Subject<'_>, name: &str, buttons: &[Button], after: Markup) -> Markup {
    let mut reasons = Vec::new();
    let drawn = Vec::from_iter(buttons.iter().map(|button| {
        let why = match &button.leave {
            Leave::Denied(why) => {
                let known = reasons.iter().position(|it| *it == why);
                reasons.extend(known.is_none().then_some(why));
                Some(format!("{name}-{}", known.unwrap_or(reasons.len() - 1)))
            }
            _ => None,
        };
        match (&button.effect, &button.leave) {
            (Effect::Ask(route), Leave::Given) => html! { a class={ "button " (button.class) } href=(route) { (button.label) } },
            (Effect::Do(action, digest), Leave::Given) => form(subject, *action, digest.as_deref(), html! {
                button class=(button.class) { (button.label) }
            }),
            // It stays in reach of the keyboard, so that a screen reader tells the reason.
            _ => html! { button type="button" aria-disabled="true" aria-describedby=[why] { (button.label) } },
        }
    }));
    html! {
        div id=(name) .buttons {
            div .line { @for button in drawn { (button) } (after) }
            @for (index, why) in reasons.iter().enumerate() { p .why id={ (name) "-" (index) } { (why) } }
        }
    }
}

fn form(subject: &Subject<'_>, action: Action, digest: Option<&str>, button: Markup) -> Markup {
    html! {
        form method="post" action=(subject.tab(Tab::Summary)) data-key=(action.name()) {
            input type="hidden" name="action" value=(action.name());
            input type="hidden" name="uid" value=[&subject.object.metadata.uid];
            @if let Some(digest) = digest { input type="hidden" name="digest" value=(digest); }
            (button)
        }
    }
}

pub(super) fn approve(scene: &Scene<'_>, subject: &Subject<'_>) -> Option<Button> {
    let approval = Approval::asked_by(subject.object)?;
    Some(Button {
        label: "Approve…".to_owned(),
        class: "primary",
        effect: Effect::Ask(subject.tab(Tab::Approve).with(DIGEST, approval.digest)),
        leave: Leave::to_approve(scene, subject),
    })
}

pub(super) fn all(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let (resource, fleet) = (subject.resource, scene.fleet);
    if resource.is_static || !subject.kind.is_served() {
        return html! {};
    }
    let may_patch = Leave::to_patch(scene, subject.id);
    let may_run = may_patch.clone().unless(resource.is_suspended, SUSPENDED);
    let button = |label: &str, action, leave| Button {
        label: label.to_owned(),
        class: "",
        effect: Effect::Do(action, None),
        leave,
    };
    let mut buttons = Vec::from_iter(approve(scene, subject));
    buttons.push(button("Reconcile", Action::Reconcile, may_run.clone()));
    let sources = sources_to_fetch(fleet, subject.id);
    if !sources.is_empty() {
        let leave = sources.into_iter().fold(may_run, |leave, source| {
            leave
                .unless(
                    fleet.object(source).is_none(),
                    &format!("{source} is missing or hidden."),
                )
                .and(Leave::to_patch(scene, source))
                .unless(
                    fleet.graph.resources[source].is_suspended,
                    &format!("{source} is suspended."),
                )
        });
        buttons.push(button(
            "Reconcile with source",
            Action::ReconcileWithSource,
            leave,
        ));
    }
    let may_delete = subject.is_release() || subject.object.data["spec"]["prune"] == true;
    buttons.push(match resource.is_suspended {
        false => button("Suspend", Action::Suspend, may_patch),
        true if may_delete => Button {
            effect: Effect::Ask(subject.tab(Tab::Resume)),
            ..button("Resume…", Action::Resume, may_patch)
        },
        true => button("Resume", Action::Resume, may_patch),
    });
    row(subject, "actions", &buttons, html! {})
}

pub(super) fn outcome(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let outcome = scene.app.outcomes.borrow().get(subject.id).cloned();
    html! {
        div #outcome role="status" {
            @if let Some(outcome) = outcome {
                @let class = outcome.tone.map_or("busy", |it: Tone| parts::class_of(it));
                div class={ "banner " (class) } {
                    (icon(class))
                    div { (outcome.words) " " span .when aria-hidden="true" { (parts::time(Some(outcome.time))) } }
                    (form(subject, Action::Dismiss, None, html! { button .quiet { "Dismiss" } }))
                }
            }
        }
    }
}
