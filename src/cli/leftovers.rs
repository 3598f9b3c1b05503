//! Tells a preflight copy that a killed command has left from one that is in use.
//!
//! A command keeps moving the expiry time in its copy's title, which anyone can read. It also locks a file, so that a
//! later command on the same machine need not wait for that time.

use std::fs::File;
use std::path::PathBuf;

use super::{process, tell};
use crate::google::{Client, Error};
use crate::model::api::Condition;
use crate::model::kinds::engines;
use crate::model::resource::{Live, ResourceName};
use crate::reconcile::preflight_copy::{self, is_copy};

/// The system releases it when the process ends, however that happens.
pub struct Lock {
    _file: File,
}

fn lock_file(copy: &ResourceName) -> PathBuf {
    process::temporary_folder().join(format!("{}.lock", copy.id()))
}

impl Lock {
    /// Without one, only the expiry time tells that the copy is left.
    pub fn take(copy: &ResourceName) -> Option<Self> {
        let file = File::create_new(lock_file(copy)).ok()?;
        if file.lock().is_err() {
            forget(copy);
        }
        Some(Self { _file: file })
    }
}

/// For a copy that is gone.
pub fn forget(copy: &ResourceName) {
    drop(std::fs::remove_file(lock_file(copy)));
}

/// The operator's copies have no expiry time, and are never left, since it has a record of each.
pub fn is_left(copy: &Live) -> bool {
    let Some(expiry) = preflight_copy::expiry(&copy.fields) else {
        return false;
    };
    match File::open(lock_file(&copy.name)) {
        Ok(file) => file.try_lock_shared().is_ok(),
        Err(_) => expiry < process::now(),
    }
}

pub async fn copies_in(google: &Client, collection: &ResourceName) -> Result<Vec<Live>, Error> {
    let listing = engines()
        .listing(collection)
        .expect("engines can be listed");
    let mut found = google.list(&listing).await?;
    found.retain(|engine| is_copy(&engine.name));
    Ok(found)
}

/// A failure is only told, since the command can do its work all the same.
pub async fn remove(google: &Client, collection: &ResourceName) {
    let remove = async {
        for copy in copies_in(google, collection).await? {
            if is_left(&copy) {
                match google.json(&preflight_copy::delete(&copy.name)).await {
                    Err(error) if !error.is_not_found() => return Err(error),
                    _ => forget(&copy.name),
                }
                tell(&format!(
                    "Deleted the copy {}, which an earlier run had left.",
                    copy.name
                ));
            }
        }
        Ok(())
    };
    if let Err(error) = remove.await {
        let cause = Condition::from(error);
        tell(&format!(
            "warning: the copies that earlier runs may have left were not deleted. {cause}"
        ));
    }
}
