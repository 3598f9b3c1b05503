use super::*;
use crate::model::text::decode;

const CLEAN: &str =
    "query,contains,cites\n\"Leave, in days?\",\"28\ndays\",handbook\nWho pays?,Zoë,\n";

fn with(text: &str, columns: &[(&str, &str)]) -> Result<Sheet, String> {
    let columns = columns.iter().map(|it| (it.0.into(), it.1.into()));
    read(text, &columns.collect())
}

fn turns(text: &str) -> Vec<Turn> {
    let cases = with(text, &[]).unwrap().cases;
    cases.into_iter().flat_map(|it| it.turns).collect()
}

#[track_caller]
fn assert_refused(text: &str, words: &str) {
    let error = with(text, &[]).unwrap_err();
    assert!(error.contains(words), "{error}");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = turns(CLEAN);
    assert_eq!(clean[0].query, "Leave, in days?");
    assert_eq!(clean[0].expect.contains, ["28", "days"]);
    assert_eq!(clean[1].expect.contains, ["Zoë"]);
    let with_separator = |it| {
        CLEAN
            .replace(',', it)
            .replace(&format!("e{it} in"), "e, in")
    };
    let utf_16 = format!("\u{feff}{}", with_separator("\t").replace('\n', "\r\n"));
    let utf_16 = Vec::from_iter(utf_16.encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r"),
        format!("sep=;\n{}", with_separator(";")),
        decode(&utf_16).unwrap(),
        format!("Question\nSaved by Ada; on Monday,,\n\n,,\n{CLEAN}\n,,\n"),
        CLEAN.replace("query,contains,cites", " Search Query ,CONTAINS,Cites,,"),
        format!("{CLEAN}query,contains,cites"),
    ] {
        assert_eq!(turns(&saved), clean, "{saved:?}");
    }
}

#[test]
fn rows_are_numbered_as_a_spreadsheet_shows_them() {
    let sheet = with(&format!("Title\n\n{CLEAN}\n\nLast?,x\n"), &[]).unwrap();
    let names = Vec::from_iter(sheet.cases.iter().map(|it| &*it.name));
    assert_eq!(names, ["row 4", "row 5", "row 8"]);
}

#[test]
fn ignored_columns_are_named_and_any_can_be_given_a_role() {
    let text = "Question,Right,Page,,Target\nWhy?,Because.,faq,note,hr\n";
    let sheet = with(text, &[("reference", "right"), ("cites", "Page")]).unwrap();
    assert_eq!(sheet.ignored, ["column 4", "Target"]);
    let expect = &sheet.cases[0].turns[0].expect;
    assert_eq!(expect.reference.as_deref(), Some("Because."));
    assert_eq!(expect.cites, ["faq"]);
    assert!(
        with(text, &[("cites", "Pgae")])
            .unwrap_err()
            .contains("no column \"Pgae\"")
    );
    assert!(
        with(text, &[("cite", "Page")])
            .unwrap_err()
            .contains("no role")
    );
}

#[test]
fn what_could_be_misread_is_refused_with_its_place() {
    assert_refused("", "it is empty");
    assert_refused("query,contains\n", "no question below");
    assert_refused("Frage,Antwort\nWas?,Das.", "(\"Frage\", \"Antwort\")");
    assert_refused(
        "query,answer\nWhy?,So.",
        "no column holds an expectation (ignored: \"answer\")",
    );
    assert_refused("query,contains\nWhy?,", "no column holds an expectation");
    assert_refused(
        "query,prompt,contains\na,b,c",
        "\"query\", \"prompt\" could each be",
    );
    assert_refused("query,contains\na,b\n,c", "row 3 has no question");
    assert_refused("query,contains\na,b\n\"c,d\ne,f", "row 3 opens a quote");
    assert_refused("query,contains\nYes, or no?,b", "row 2 has \"b\" beyond");
    assert_refused("query,outcome\na,Refused", "row 2, column \"outcome\"");
    assert_refused(
        "query,matches\na,(",
        "row 2: the pattern \"(\" is not a regular",
    );
    assert_refused("query,matches\na,\\w{999}", "over the limit of 10 MB");
    assert_refused(
        "query,contains,__threshold\na,b,0.5",
        "column \"__threshold\"",
    );
}

#[test]
fn a_file_has_up_to_2000_questions() {
    let file = |count| format!("query,matches\n{}", "Why?,\\w{9}\n".repeat(count));
    assert_eq!(with(&file(2000), &[]).unwrap().cases.len(), 2000);
    assert_refused(&file(2001), "over 2000 questions");
}

#[test]
fn a_conversation_is_one_case_in_the_order_of_its_turns() {
    let header = "query,golden,conversation_id,turn\n";
    let sheet = with(&format!("{header}b,B,7,1\nalone,X,,\na,,7,0\n"), &[]).unwrap();
    let [first, second] = &sheet.cases[..] else {
        panic!("{sheet:?}");
    };
    assert_eq!(
        (&*first.name, first.row, &*second.name),
        ("conversation 7", 4, "row 3")
    );
    assert_eq!([&first.turns[0].query, &first.turns[1].query], ["a", "b"]);
    assert_refused(
        &format!("{header}a,A,7,1\nb,B,7,3"),
        "row 3: conversation \"7\" lacks",
    );
    assert_refused(&format!("{header}a,A,7,1\nb,B,7,1"), "repeats a turn");
    assert_refused(
        &format!("{header}a,A,,2"),
        "row 2 is a later turn of no conversation",
    );
}

#[test]
fn promptfoos_assertions_keep_their_meaning() {
    let holds = |cell: &str, answer: &str| {
        let expect = turns(&format!("question,__expected1\nWhy?,\"{cell}\""))
            .remove(0)
            .expect;
        let has = |text: &String| answer.to_lowercase().contains(&text.to_lowercase());
        let matches = |it: &String| {
            Pattern::new(it)
                .unwrap()
                .compile()
                .unwrap()
                .is_match(answer)
        };
        expect.contains.iter().all(has)
            && !expect.not_contains.iter().any(has)
            && expect.matches.iter().all(matches)
            && !expect.not_matches.iter().any(matches)
    };
    for (cell, right, wrong) in [
        ("Paris.", "Paris.", "In Paris."),
        ("note: yes", "note: yes", "yes"),
        ("well-known", "well-known", "known"),
        ("equals: 1+1", "1+1\n", "11"),
        ("not-equals:No", "No way", "No"),
        ("contains: Paris", "In Paris", "in paris"),
        ("not-contains:US", "ask us", "the US"),
        ("icontains:Paris", "in paris", "Rome"),
        ("not-icontains:pay", "leave", "PAY"),
        ("contains-all: a1, B2", "B2 a1", "b2 a1"),
        ("contains-any:a1,B2", "B2", "b2"),
        ("icontains-any:a1,B2", "b2", "c3"),
        ("not-contains-any:a1,B2", "b2", "a1"),
        ("not-icontains-any:a1,B2", "c3", "b2"),
        ("starts-with:Yes", "Yes, do.", "Say\nYes"),
        (r"regex:\b\d+ [\w]+\b", "28 days", "٢٨ days"),
        ("not-regex:a: b", "a b", "a: b"),
    ] {
        assert!(holds(cell, right) && !holds(cell, wrong), "{cell}");
    }
    for (cell, words) in [
        ("javascript:process.exit()", "\"javascript\""),
        ("file://check.py", "\"file\""),
        ("llm-rubric: is kind", "\"llm-rubric\""),
        ("similar(0.8):Paris", "\"similar\""),
        ("not-is-refusal", "\"not-is-refusal\""),
        ("latency(500)", "\"latency\""),
        ("not-contains-all:a", "\"not-contains-all\""),
        ("contains:{{city}}", "a template"),
        ("contains:", "lacks a value"),
    ] {
        let text = format!("question,__expected\nWhy?,{cell}");
        assert_refused(&text, "row 2, column \"__expected\": ");
        assert_refused(&text, words);
    }
}
