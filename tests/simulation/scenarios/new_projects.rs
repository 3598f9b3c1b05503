//! ProjectProvision, and all else in a project that nobody has used yet.

use std::time::Duration;

use crate::cli::simulation::*;

const KIND: &str = "ProjectProvision";

/// One for each way in which Google may treat the reads of a new project.
fn new_projects() -> impl Iterator<Item = World> {
    [false, true].into_iter().map(|reads_work| {
        let w = World::empty();
        let settings = json!({"provisioned": false, "unprovisionedReadsWork": reads_work, "operationMs": 3000});
        w.google.set(settings);
        w
    })
}

#[test]
fn the_example_goes_from_a_new_project_to_people_with_seats_as_its_plan_says() {
    for mut w in new_projects() {
        let example = manifests("examples/new-project");
        let plan = w.deop(&["plan", "-f", "-"], &example).expect(2).out;
        assert_has(&plan, &["This accepts Google's terms", "Seats given: 3"]);
        assert_eq!(w.google.writes(), NO_WRITES);

        w.apply(&example);
        w.start(&["--interval=1h"]);
        await_all_ready(&w);
        let calls = w.google.take();
        assert!(calls.iter().all(|call| call["status"] != 400), "{calls:#?}");
        let writes = Vec::from_iter(calls.iter().filter(|it| Emulator::is_write(it)));
        assert_eq!(Emulator::brief(writes[0]), "POST global:provision");
        let location = LOCATION.replace("acme", "acme-prod");
        assert_eq!(w.google.seated(&location, "trial").len(), 3);
        w.deop(&["plan", "-f", "-"], &example).expect(0);
    }
}

#[test]
fn without_a_project_provision_no_terms_are_accepted_and_the_fix_is_named() {
    for mut w in new_projects() {
        w.start(&["--interval=1h"]);
        w.put("SearchEngine", "app", intranet());
        w.wait_for(
            "SearchEngine",
            "app",
            "WaitingForDependency",
            "Apply a ProjectProvision",
        );
        let doctor = w.deop(&["doctor", "--project", "acme", "--no-cluster"], "");
        assert_has(&doctor.out, &["Apply a ProjectProvision"]);
        let declined = with(terms(), json!({"acceptDataUseTerms": false}));
        let refusal = w
            .cluster
            .try_apply(&w.namespace, &object(KIND, "terms", declined));
        assert_has(&refusal.unwrap_err(), &["only if you accept its terms"]);
        let observing = with(terms(), json!({"managementPolicy": "Observe"}));
        w.put(KIND, "terms", observing);
        w.wait(KIND, "terms", "NotFound");
        clock::sleep(Duration::from_secs(3600));
        assert!(w.google.state().is_empty());

        w.put(KIND, "terms", terms());
        w.wait("SearchEngine", "app", "Synced");
    }
}

#[test]
fn a_plan_in_a_new_project_names_the_fix_too() {
    let w = new_projects().next().unwrap();
    let engine = object("SearchEngine", "app", intranet());
    let plan = w.deop(&["plan", "-f", "-"], &engine.to_string()).expect(1);
    assert_has(&plan.out, &["Apply a ProjectProvision"]);
}

#[test]
fn a_project_is_provisioned_once_and_that_is_never_undone() {
    let mut w = new_projects().next().unwrap();
    w.google
        .fault(json!({"path": ":provision", "times": 1, "loseReply": true}));
    w.put(KIND, "terms", deleting(terms()));
    w.put(KIND, "terms-eu", with(terms(), json!({"location": "eu"})));
    w.start(&[]);
    await_all_ready(&w);
    w.remove(KIND, "terms");
    w.sync(KIND, "again", terms());
    assert_eq!(w.google.writes(), ["POST global:provision"]);
}

#[test]
fn only_the_objects_of_its_own_project_wait() {
    let w = World::new();
    w.google
        .fault(json!({"path": "projects/slow", "status": 503}));
    w.put(KIND, "terms", with(terms(), json!({"project": "slow"})));
    w.put(
        "SearchEngine",
        "slow",
        with(intranet(), json!({"project": "slow"})),
    );
    w.wait_for(
        "SearchEngine",
        "slow",
        "WaitingForDependency",
        "terms is not ready yet",
    );
    w.sync("SearchEngine", "other", intranet());
}

#[test]
fn later_terms_are_accepted_only_when_the_manifest_has_them() {
    let w = World::new();
    w.google.set(json!({"laterTermsVersions": ["2027-01-01"]}));
    w.sync(KIND, "terms", terms());
    assert_eq!(w.google.writes(), NO_WRITES);
    w.sync(
        KIND,
        "terms",
        with(terms(), json!({"dataUseTermsVersion": "2027-01-01"})),
    );
    let writes = w.google.take_writes();
    assert_eq!(writes.len(), 1);
    assert_eq!(writes[0]["body"]["serviceTermVersion"], "2027-01-01");
    w.sync(KIND, "terms", terms());
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_user_store_waits_for_the_first_engine_of_its_location() {
    let mut w = new_projects().next().unwrap();
    w.start(&["--interval=1h"]);
    w.sync(KIND, "terms", terms());
    w.put(
        "UserStore",
        "users",
        json!({"enableLicenseAutoRegister": true}),
    );
    w.wait_for(
        "UserStore",
        "users",
        "WaitingForDependency",
        "the first engine",
    );
    clock::sleep(Duration::from_secs(3600));
    w.put("SearchEngine", "app", intranet());
    w.wait("UserStore", "users", "Synced");
}
