//! The page of `deop verify --html`, in a browser. With `DEOP_SCREENSHOTS=FOLDER` it also saves pictures of the page, of
//! which `light.png` is the README's.

use std::path::Path;

use crate::browser::{Browser, ENTER, RIGHT, TAB};
use crate::world::*;

const HOSTILE: &str =
    "Is <img src=x onerror=document.title=1></details><script>document.title=1</script> allowed?";
const QUESTIONS: &str = "question,contains,cites
How many days of leave do I get?,28 days,leave
Who approves my leave?,manager,leave
How do I reset my password?,portal,passwords
When is a laptop replaced?,three years,laptops
How long is parental leave?,26 weeks,parents
Which dental costs are covered?,two check-ups,dental
What does the pension plan match?,6%,pension
How large is the training budget?,\"1,500\",training
Is a gym membership paid?,40 euros,gym
Can I bring my dog to the office?,Fridays,dogs
Where do I claim travel expenses?,receipts,travel
";

/// A change that swaps a data store, so that the app forgets its benefits.
fn write_report(w: &World, folder: &Path) {
    let store = |id, texts: &[_]| {
        w.fill(
            &w.data_store(id, json!({"contentConfig": "CONTENT_REQUIRED"})),
            texts,
        )
    };
    store(
        "handbook",
        &[
            (
                "leave",
                "You get 28 days of leave, which your manager approves.",
            ),
            ("passwords", "Reset a password in the portal."),
            ("laptops", "A laptop is replaced after three years."),
        ],
    );
    store(
        "benefits",
        &[
            ("parents", "Parental leave lasts 26 weeks at full pay."),
            (
                "dental",
                "Dental costs are covered for two check-ups a year.",
            ),
            (
                "pension",
                "The pension plan will match up to 6% of your pay.",
            ),
            ("training", "The training budget is 1,500 euros a year."),
            ("gym", "A gym membership is paid up to 40 euros a month."),
        ],
    );
    store(
        "archive",
        &[
            ("parents-2019", "Parental leave lasts 16 weeks at half pay."),
            (
                "dental-2019",
                "Dental costs are covered for one check-up a year.",
            ),
            ("travel", "Claim travel expenses with your receipts."),
        ],
    );
    w.edit(APP, json!({"dataStoreIds": ["handbook", "benefits"]}));
    let prompt = json!({"generationConfig": instruction("Answer from company policy only.")});
    w.edit(ASSISTANT, prompt.clone());
    let manifests = documents(&[
        object(
            "SearchEngine",
            "app",
            with(intranet(), json!({"dataStoreIds": ["handbook", "archive"]})),
        ),
        object(
            "Assistant",
            "helpdesk",
            with(prompt, json!({"engine": "app"})),
        ),
    ]);
    write(
        folder,
        "golden.csv",
        format!("{QUESTIONS}{HOSTILE},allowed,\n"),
    );
    let flags = "verify --preflight -f - -n hr --settle 0s --questions golden.csv --min-pass-rate 80 --html report.html --junit report.xml";
    let mut verify = w.deop_command(&Vec::from_iter(flags.split(' ')));
    run(verify.current_dir(folder), manifests).expect(2);
}

#[test]
fn the_page_shows_regressions_first_and_works_by_keyboard_on_a_phone_and_in_the_dark() {
    let (w, folder, browser) = (World::idle(), scratch(), Browser::start());
    write_report(&w, folder.path());
    let count = "import xml.etree.ElementTree as x; print(len(x.parse('report.xml').findall('.//testcase/failure')))";
    assert_eq!(
        run(
            command("python3")
                .args(["-c", count])
                .current_dir(folder.path()),
            ""
        )
        .out,
        "6\n"
    );

    let (page, mut backgrounds) = (folder.path().join("report.html"), Vec::new());
    for (name, size, scheme) in [
        ("phone", (375, 1200), "light"),
        ("dark", (1200, 860), "dark"),
        ("light", (1200, 860), "light"),
    ] {
        browser.open(&page, size, scheme);
        if let Some(pictures) = std::env::var_os("DEOP_SCREENSHOTS") {
            write(
                pictures.as_ref(),
                &format!("{name}.png"),
                browser.screenshot(),
            );
        }
        assert_eq!(
            browser.value_of("document.documentElement.scrollWidth <= innerWidth"),
            true
        );
        let tops = browser
            .value_of("[...document.querySelector('.sides').children].map(it => it.offsetTop)");
        assert_eq!(
            tops[0] == tops[1],
            name != "phone",
            "the answers are side by side where they fit"
        );
        backgrounds.push(browser.value_of("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[1], backgrounds[2]);

    assert_eq!(browser.texts("h1"), json!(["Failed"]));
    assert_has(text(&browser.texts("h2")[0]), &["Worse"]);
    let sides = browser.texts(".side");
    assert_has(
        text(&sides[0]),
        &[
            "Live app",
            "26 weeks",
            "Cites parents gs://benefits/parents.txt",
        ],
    );
    assert_has(
        text(&sides[1]),
        &["With the change", "16 weeks", "lacks \"26 weeks\""],
    );
    assert!(items(&browser.texts(".question")).contains(&json!(HOSTILE)));
    assert_eq!(
        browser.value_of("document.querySelectorAll('[src], [href], main script').length"),
        0
    );

    browser.press("/PORTAL reset");
    assert_eq!(
        browser.texts(".question"),
        json!(["How do I reset my password?"])
    );
    assert_eq!(
        (browser.texts("output"), browser.texts(".side")),
        (json!(["1 match"]), json!([]))
    );
    browser.press(&[ENTER, ENTER].concat());
    assert_eq!(items(&browser.texts(".side")).len(), 2);

    browser.open(&page, (1200, 860), "light");
    browser.press(&["/", TAB, RIGHT, "jjjk"].concat());
    assert_eq!(items(&browser.texts(".question")).len(), 5);
    assert_has(
        text(&browser.value_of("document.activeElement.textContent")),
        &["dental"],
    );
    assert_eq!(browser.console(), json!([]));
}
