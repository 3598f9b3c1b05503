//! The tutorial's commands run, the manual's YAML applies, and the README's picture is what `deop plan` prints.

mod yaml;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::world::*;

/// The path from the root, and the text, of each file with this extension at or below `start`.
fn files(start: &str, extension: &str) -> Vec<(String, String)> {
    let all = walkdir::WalkDir::new(root().join(start)).sort_by_file_name();
    let paths = all.into_iter().map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == extension))
        .map(|path| {
            let name = path.strip_prefix(root()).unwrap().display().to_string();
            (name, std::fs::read_to_string(path).unwrap())
        })
        .collect()
}

pub struct Block {
    /// Its file and line.
    pub place: String,
    pub text: String,
}

/// The fenced blocks of one language in the README and the docs.
pub fn blocks(language: &str) -> Vec<Block> {
    let (fence, mut found) = (format!("```{language}"), Vec::new());
    for (name, page) in [files("README.md", "md"), files("docs", "md")].concat() {
        let mut lines = page.lines().zip(1..);
        while let Some((opening, number)) = lines.find(|(line, _)| line.trim() == fence) {
            let indent = opening.len() - opening.trim_start().len();
            let body = lines.by_ref().take_while(|(line, _)| line.trim() != "```");
            found.push(Block {
                place: format!("{name}:{number}"),
                text: body
                    .map(|(line, _)| format!("{}\n", line.get(indent..).unwrap_or_default()))
                    .collect(),
            });
        }
    }
    found
}

struct Playground {
    process: Child,
    /// The line that the reader pastes into a second shell.
    exports: String,
}

impl Playground {
    fn start() -> Self {
        let mut demo = command("scripts/demo.sh");
        demo.arg("--stay")
            .env("DEOP_BINARY", env!("CARGO_BIN_EXE_deop"))
            .env("KUBEBUILDER_ASSETS", PATH.split(':').next().unwrap());
        let mut process = demo.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let exports = lines.find_map(|line| line.ok().filter(|line| line.starts_with("export ")));
        Self {
            process,
            exports: exports.expect("the playground did not start"),
        }
    }
}

impl Drop for Playground {
    fn drop(&mut self) {
        run(command("kill").arg(self.process.id().to_string()), "");
        self.process.wait().unwrap();
    }
}

/// Each `sh` block is run. Each line of a `text` block must be in the output of the block before it.
fn follow(page: &str) {
    let page = std::fs::read_to_string(root().join(page)).unwrap();
    let (playground, folder) = (Playground::start(), scratch());
    let (mut output, mut expectations) = (String::new(), 0);
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => {
                let script = format!("{}\n{commands}", playground.exports);
                let ran = run(
                    command("timeout")
                        .args(["180", "bash", "-ec", &script])
                        .current_dir(folder.path()),
                    "",
                );
                // plan and status exit with 2 for a difference.
                let may_differ = commands.contains("deop plan") || commands.contains("deop status");
                output = ran.expect(if may_differ { 2 } else { 0 }).out;
            }
            ("text", lines) => {
                assert_has(&output, &lines.lines().collect::<Vec<_>>());
                expectations += 1;
            }
            _ => {}
        }
    }
    assert!(expectations > 5);
}

#[test]
fn the_tutorial_works_as_it_is_written() {
    follow("docs/tutorial.md");
}

#[test]
fn the_guide_to_an_incident_works_as_it_is_written() {
    follow("docs/guides/incident.md");
}

fn picture(lines: &[&str]) -> String {
    let row = |(index, line): (usize, &&str)| {
        let colour = match line.trim_start().chars().next() {
            Some('+') => "#7ee787",
            Some('-') => "#ffa198",
            Some('~' | '!') => "#e3b341",
            Some('$') => "#79c0ff",
            _ => "#e6edf3",
        };
        let text = line.replace('&', "&amp;").replace('<', "&lt;");
        format!(
            "<text x=\"16\" y=\"{}\" fill=\"{colour}\" xml:space=\"preserve\">{text}</text>\n",
            28 + 18 * index
        )
    };
    let width = 32 + 8 * lines.iter().map(|line| line.chars().count()).max().unwrap();
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{}\" font-family=\"monospace\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#0d1117\"/>\n{}</svg>\n",
        26 + 18 * lines.len(),
        lines.iter().enumerate().map(row).collect::<String>()
    )
}

#[test]
fn the_generated_picture_of_a_plan_is_current() {
    let (w, folder) = (World::with_the_handbook(&[]), scratch());
    let before = std::fs::read_to_string(root().join("examples/helpdesk.yaml")).unwrap();
    w.apply(&before);
    w.wait("Assistant", "helpdesk", "Synced");
    let after = before
        .replace("company policy only", "company policy and the web")
        .replace("  verify:\n", "  verify:\n    onFailure: Report\n");
    write(folder.path(), "main.yaml", before);
    write(folder.path(), "helpdesk.yaml", after);
    let args = ["plan", "-f", "helpdesk.yaml", "--base", "main.yaml"];
    let plan = run(w.deop_command(&args).current_dir(folder.path()), "")
        .expect(2)
        .out;
    let terminal = format!("$ deop {}\n{plan}", args.join(" "));
    let (path, picture) = (
        root().join("docs/plan.svg"),
        picture(&terminal.lines().collect::<Vec<_>>()),
    );
    if std::env::var_os("DEOP_GENERATE").is_some() {
        std::fs::write(&path, &picture).unwrap();
    }
    assert_eq!(
        std::fs::read_to_string(path).unwrap(),
        picture,
        "docs/plan.svg is stale; run make generate"
    );
}
