//! Input that would take too much memory or time is refused, whichever command reads it.

use crate::world::*;

/// With 2 GB of address space, as on a small CI runner.
fn refusal(args: &[&str], input: &str) -> String {
    let mut shell = command("sh");
    shell.args([
        "-c",
        r#"ulimit -v 2000000 && exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_deop"),
    ]);
    shell.env("DEOP_ENDPOINT", "http://127.0.0.1:1");
    let output = run(shell.args(args), input).expect(1);
    output.out + &output.err
}

fn zeros(count: usize) -> String {
    format!("[{}0]", "0,".repeat(count - 1))
}

#[test]
fn aliases_are_bounded_over_all_documents() {
    let mut document =
        String::from("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\nl0: &l0 x\n");
    for level in 1..=5 {
        let aliases = vec![format!("*l{}", level - 1); 9].join(", ");
        document += &format!("l{level}: &l{level} [{aliases}]\n");
    }
    for command in ["validate", "plan"] {
        assert_has(
            &refusal(&[command, "-f", "-"], &document.repeat(1000)),
            &["added by aliases in the whole input"],
        );
    }
}

#[test]
fn a_huge_array_is_refused_before_it_is_built() {
    let input = format!(r#"{{"version": 4, "resources": {}}}"#, zeros(25_000_000));
    for args in [["validate", "-f", "-"], ["export", "--from-terraform", "-"]] {
        assert_has(
            &refusal(&args, &input),
            &["limit of 4000000 keys and values"],
        );
    }
}

#[test]
fn values_are_bounded_over_all_documents() {
    let document = format!(
        r#"{{"apiVersion": "v1", "kind": "ConfigMap", "data": {}}}"#,
        zeros(100_000)
    );
    let said = refusal(
        &["validate", "-f", "-"],
        &format!("{document}\n").repeat(50),
    );
    assert_has(&said, &["<stdin>:40: error", "the rest was not read"]);
}
