//! The records that a release had under another name, or in another namespace.

use weir_release::{Action, Address, Error, Note, Replaced, Revision, Stage, Status, Storage};

use super::Helm;
use super::helm::maker_of;

impl Helm<'_> {
    /// Brings its records here from another storage namespace. Says no if others are here.
    pub async fn move_from(&mut self, old: Address) -> Result<bool, Error> {
        let old = Storage::open(self.cluster(), old, None).await?;
        let [here, there] =
            [&self.storage, &old].map(|it| Some(it.latest()?.record.info.first_deployed));
        if here.is_some() && there.is_some() && here != there {
            return Ok(false);
        }
        self.storage.take_from(old).await.map(|()| true)
    }

    /// The UID of the latest revision, if the release at `other` has written a newer one.
    pub async fn outdated_by(&self, other: Address) -> Result<Option<String>, Error> {
        let Some(latest) = self.storage.latest() else {
            return Ok(None);
        };
        let other = Storage::open(self.cluster(), other, None).await?;
        let made = |it: &Revision| it.record.info.last_deployed.map(|time| time.timestamp());
        Ok((other.latest().and_then(made) > made(latest)).then(|| latest.uid().to_owned()))
    }

    /// Its records, unless another HelmRelease has taken it since.
    pub(super) async fn records_of(&self, replaced: &Replaced) -> Result<Option<Storage>, Error> {
        let storage = Storage::open(self.cluster(), replaced.address.clone(), None).await?;
        let is_ours = |it: &Revision| it.uid() == replaced.latest || self.may_replace(it);
        Ok(storage.latest().is_some_and(is_ours).then_some(storage))
    }

    fn may_replace(&self, revision: &Revision) -> bool {
        maker_of(revision).is_none_or(|it| it == self.release.owner())
    }

    /// Enters `old` in a new revision's note, after the releases that it had yet to replace itself.
    pub(super) async fn note_replaced(
        &self,
        note: &mut Note,
        old: Option<Address>,
    ) -> Result<(), Error> {
        let Some(address) = old else { return Ok(()) };
        let storage = Storage::open(self.cluster(), address.clone(), None).await?;
        let Some(revision) = storage.latest().filter(|it| self.may_replace(it)) else {
            return Ok(());
        };
        let (earlier, latest) = (revision.note.iter(), revision.uid().to_owned());
        let earlier = earlier.flat_map(|it| it.replaces.clone());
        for one in earlier.chain([Replaced { address, latest }]) {
            let is_known = note.replaces.iter().any(|it| it.address == one.address);
            if !is_known && one.address != *self.storage.address() {
                note.replaces.push(one);
            }
        }
        Ok(())
    }

    /// Whether the latest revision has yet to take the place of a release of another name or chart.
    pub async fn has_predecessor(&mut self) -> Result<bool, Error> {
        let Some((latest, note)) = self.storage.latest().zip(self.note()) else {
            return Ok(false);
        };
        if !note.replaces.is_empty() {
            return Ok(true);
        }
        let installed = latest.record.info.first_deployed;
        if note.action != Action::Install || note.stage > Stage::Objects {
            return Ok(false);
        }
        let lineage = self.storage.lineage().await?;
        let oldest = lineage.first().map(|it| &it.record.info);
        Ok(
            oldest
                .is_some_and(|it| it.status == Status::Deployed && it.first_deployed != installed),
        )
    }

    /// Deletes the records of the releases that the latest revision replaces.
    pub async fn forget_replaced(&mut self) -> Result<(), Error> {
        let replaced = self.note().map(|note| note.replaces.clone());
        let Some(all) = replaced.filter(|it| !it.is_empty()) else {
            return Ok(());
        };
        for replaced in &all {
            if let Some(mut records) = self.records_of(replaced).await? {
                records.purge().await?;
            }
        }
        self.edit_note(|note| note.replaces.clear());
        Ok(())
    }
}
