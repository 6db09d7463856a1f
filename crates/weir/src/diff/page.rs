//! The diffs of `weir ui`.

use anyhow::{Result, ensure};
use kube::Client;
use weir_engine::{Edit, Settings};
use weir_status::Id;

use super::change::{Change, Section, Verb};
use super::{Args, Format, live, review, section_of};
use crate::checkout::{Checkout, CheckoutArgs};

/// What `weir diff --name` says of `owner`, and of the releases that it declares.
pub(crate) async fn of_owner(
    owner: &Id,
    client: Client,
    (flags, mut checkout): (&CheckoutArgs, Checkout),
    settings: Settings,
) -> Result<Vec<weir_ui::Diff>> {
    let args = Args {
        dir: None,
        base: None,
        namespace: Some(owner.namespace.clone()),
        all_namespaces: false,
        name: vec![owner.name.clone()],
        output: Format::Text,
        controller: Vec::new(),
        cluster: Default::default(),
        checkout: flags.clone(),
    };
    (checkout.options.needs_pins, checkout.repository.reads_pins) = (true, true);
    let mut sections = live::compare(&args, client, checkout, settings).await?;
    let title = format!("{} {}/{}", owner.kind, owner.namespace, owner.name);
    ensure!(
        sections.iter().any(|it| it.title == title),
        "this checkout does not build {title}"
    );
    let has_news = |it: &Section| !(it.changes.is_empty() && it.errors.is_empty());
    sections.retain(|it| it.title == title || has_news(it));
    let is_alone = sections.len() == 1;
    let mut diffs = Vec::from_iter(review::arrange(sections).into_iter().map(to_page));
    (diffs.iter_mut().filter(|_| is_alone)).for_each(|it| it.title.clear());
    Ok(diffs)
}

/// That of a held change, or of drift.
pub(crate) fn of_edits(edits: Vec<Edit>, notes: Vec<String>) -> weir_ui::Diff {
    let arranged = review::arrange(vec![section_of(edits, notes)]).pop();
    to_page(arranged.unwrap_or_default())
}

fn to_page(section: Section) -> weir_ui::Diff {
    let change = |mut change: Change| {
        if let Some(wave) = change.wave {
            change.and(&format!("in wave {wave}"));
        }
        weir_ui::Change {
            object: change.object,
            verb: change.verb.word(),
            deletes: matches!(change.verb, Verb::Pruned | Verb::Held),
            remark: change.remark,
            hunks: change.hunks,
        }
    };
    weir_ui::Diff {
        title: section.heading(),
        is_compared: section.gap.is_none() && section.errors.is_empty(),
        changes: section.changes.into_iter().map(change).collect(),
        notes: section.notes,
        errors: section.errors,
    }
}
