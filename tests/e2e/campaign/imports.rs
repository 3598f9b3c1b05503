//! The campaign's DocumentImports. They have no resource to compare, so their promises are about the data stores.

use fastrand::Rng;

use crate::world::*;

/// Each object's name, which is also its folder, with its data store and its mode.
const IMPORTS: [(&str, &str, &str); 3] = [
    ("hr", "console-shared", "INCREMENTAL"),
    ("it", "console-shared", "INCREMENTAL"),
    ("news", "console-own", "FULL"),
];

#[derive(Default)]
pub struct Imports {
    /// How many files each folder has.
    files: [usize; 3],
}

impl Imports {
    pub fn prepare(w: &World) {
        w.google
            .set(json!({"importMs": 300, "indexingMs": 200, "importsPerMinute": 0}));
        for store in ["console-shared", "console-own"] {
            w.data_store(store, json!({"contentConfig": "CONTENT_REQUIRED"}));
        }
    }

    /// Adds a file, and has it imported by a request, or by an object that has lost its status.
    pub fn change(&mut self, w: &World, random: &mut Rng) {
        let index = random.usize(..IMPORTS.len());
        let (name, store, mode) = IMPORTS[index];
        self.files[index] += 1;
        let count = self.files[index];
        w.google.bucket(
            "campaign",
            json!({format!("{name}/{count}.txt"): "Some text."}),
        );
        if random.bool() {
            w.delete("DocumentImport", name);
        }
        let source =
            json!({"inputUris": [format!("gs://campaign/{name}/*")], "dataSchema": "content"});
        w.put(
            "DocumentImport",
            name,
            json!({"dataStore": store, "gcsSource": source, "reconciliationMode": mode}),
        );
        let request =
            json!({"metadata": {"annotations": {"deop.dev/reconcile-at": count.to_string()}}});
        w.patch("DocumentImport", name, request);
    }

    pub fn violation(&self, w: &World) -> Result<(), String> {
        for ((name, store, _), _) in IMPORTS
            .iter()
            .zip(self.files)
            .filter(|(_, files)| *files > 0)
        {
            let object = w.get("DocumentImport", name);
            if reason_of(&object) != Some("Synced") {
                return Err(format!(
                    "the import {name} is not Ready: {}",
                    object["status"]
                ));
            }
            let feeding = IMPORTS
                .iter()
                .zip(self.files)
                .filter(|(it, _)| it.1 == *store);
            let expected: usize = feeding.map(|(_, files)| files).sum();
            let store = format!("{COLLECTION}/dataStores/{store}");
            let found = w.google.document_count(&store);
            if found != expected {
                return Err(format!(
                    "{store} has {found} documents in place of {expected}"
                ));
            }
            let periods = import_periods(w, &store);
            if let Some(pair) = periods.windows(2).find(|it| it[1][0] < it[0][1]) {
                return Err(format!("{store} had two imports at once: {pair:?}"));
            }
        }
        Ok(())
    }
}
