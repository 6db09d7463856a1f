//! The records that a release had under another name, or in another namespace.

use weir_release::{Action, Address, Error, Note, Revision, Stage, Status, Storage};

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

    /// The records at another address, unless another HelmRelease has taken that since.
    pub(super) async fn own_records_at(&self, address: Address) -> Result<Option<Storage>, Error> {
        let storage = Storage::open(self.cluster(), address, None).await?;
        let maker = storage.latest().and_then(maker_of);
        Ok(maker
            .is_none_or(|it| it == self.release.owner())
            .then_some(storage))
    }

    /// Enters `old` in a new revision's note, after the releases that it had yet to replace itself.
    pub(super) async fn note_replaced(
        &self,
        note: &mut Note,
        old: Option<Address>,
    ) -> Result<(), Error> {
        let Some(old) = old else { return Ok(()) };
        let storage = self.own_records_at(old.clone()).await?;
        let earlier = storage.as_ref().and_then(|it| it.latest()?.note.as_ref());
        let earlier = earlier.into_iter().flat_map(|it| &it.replaces);
        for address in earlier.chain([&old]) {
            if address != self.storage.address() && !note.replaces.contains(address) {
                note.replaces.push(address.clone());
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
        let Some(addresses) = replaced.filter(|it| !it.is_empty()) else {
            return Ok(());
        };
        for address in addresses {
            if let Some(mut replaced) = self.own_records_at(address).await? {
                replaced.purge().await?;
            }
        }
        self.edit_note(|note| note.replaces.clear());
        Ok(())
    }
}
