//! How the ownership record in status moves around a write: it grows before, and shrinks after.

use super::changes::Change;
use super::desired::Desired;
use crate::api::status::Status;

impl Desired {
    /// Before a patch. Whatever happens next, a later decision can still undo it.
    pub fn record_intent(&self, record: &mut Status, changes: &[Change]) {
        record.owned_fields.extend(self.fields.keys().cloned());
        for Change {
            slot, new, drift, ..
        } in changes
        {
            // A plain comparison would miss that such a value was sent, if the manifest then went back.
            let unseen = new.is_array()
                || new.is_object()
                || self.fields.get(&slot.path).is_some_and(|w| !w.compared);
            if unseen && !drift {
                record.applied_digests.remove(&slot.path);
            }
        }
    }

    /// Google took the values. A cleared field stays owned until a read shows it gone.
    pub fn record_sent(&self, record: &mut Status) {
        let awaited = |path: &String| {
            self.slot(path)
                .is_some_and(|slot| !slot.refills && self.is_compared(&slot))
        };
        record.owned_fields.retain(awaited);
        record.owned_fields.extend(self.fields.keys().cloned());
        let digests = self
            .fields
            .iter()
            .filter_map(|(path, wanted)| Some((path.clone(), wanted.digest.clone()?)));
        record.applied_digests = digests.collect();
    }

    /// A read showed that Google matches.
    pub fn record_synced(&self, record: &mut Status) {
        record.owned_fields.clear();
        record.drift.clear();
        self.record_sent(record);
    }
}
