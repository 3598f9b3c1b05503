//! Google deletes all that lives under a resource along with it, whoever made that.

use super::locate::members;
use super::{Context, Flow, Next, Observation};
use crate::model::kinds;
use crate::model::resource::{Kind, Live, ResourceName};

/// Finds what goes with the resource, for the plan and the Event. Only `deletionPolicy: Delete` gets this far with a
/// resource that has children, so a list that fails holds nothing up.
pub fn note_contents(cx: &Context, name: &ResourceName, live: &Live) -> Flow<()> {
    match contents(cx, cx.kind, name, live) {
        Ok(found) if found != cx.observed.contents => Err(Observation::Contents(found).into()),
        Ok(_) | Err(Next::Report(..)) => Ok(()),
        Err(next) => Err(next),
    }
}

/// All below a resource, but for what Google made by itself.
fn contents(
    cx: &Context,
    kind: &Kind,
    name: &ResourceName,
    live: &Live,
) -> Flow<Vec<ResourceName>> {
    let implied = kind.implies.and_then(|implies| implies(&live.fields));
    let implied = implied.map(|it| (it.collection, it.id));
    let mut found = Vec::new();
    for child_kind in kinds::ALL.iter().filter(|it| it.address.lives_under(name)) {
        let listing = child_kind.listing(name);
        if listing.is_some_and(|it| cx.is_inapplicable(&it)) {
            continue;
        }
        for child in members(cx, child_kind, name)?.unwrap_or_default() {
            let is_googles = child_kind.is_built_in(&child.fields)
                || child_kind.is_automatic(&child.name, &live.fields["solutionType"]);
            if !is_googles && implied != Some((child.name.collection(), child.name.id())) {
                found.push(child.name.clone());
            }
            found.extend(contents(cx, child_kind, &child.name.rebased(name), child)?);
        }
    }
    Ok(found)
}
