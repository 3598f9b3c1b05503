use super::*;

/// One resource block for each assistant: `for_each` is several times slower, and no fair baseline.
fn blocks(fleet: &Fleet, edit: usize) -> String {
    let block = |n| {
        format!(
            r#"resource "google_discovery_engine_assistant" "a{n}" {{
  project       = "{}"
  location      = "global"
  collection_id = "default_collection"
  engine_id     = "e{n}"
  assistant_id  = "default_assistant"
  display_name  = "Helpdesk"
  generation_config {{
    system_instruction {{
      additional_system_instruction = "{}"
    }}
  }}
}}
"#,
            fleet.project(n),
            Fleet::prompt(n, if n == 0 { edit } else { 0 })
        )
    };
    (0..fleet.size).map(block).collect()
}

pub fn run(fleet: &Fleet, samples: &mut Samples) {
    let folder = scratch();
    write(
        folder.path(),
        "provider.tf",
        include_str!("../../tests/clients/provider.tf")
            .replace("http://127.0.0.1:8085", &fleet.google.url),
    );
    let tofu = |args: &[&str]| measure(Command::new("tofu").current_dir(folder.path()).args(args));
    let parallelism = format!("-parallelism={CONCURRENCY}");
    write(folder.path(), "fleet.tf", blocks(fleet, 0));
    tofu(&[
        "init",
        "-plugin-dir",
        &std::env::var("TOFU_PLUGINS").unwrap(),
    ]);
    let (first, first_memory) = tofu(&["apply", "-auto-approve", &parallelism]);
    let (plan, plan_memory) = tofu(&["plan", "-detailed-exitcode", &parallelism]);
    write(folder.path(), "fleet.tf", blocks(fleet, 1));
    let (edit, edit_memory) = tofu(&["apply", "-auto-approve", &parallelism]);
    samples.add("tofu, first apply (s)", first);
    samples.add("tofu, plan with no change (s)", plan);
    samples.add("tofu, one edit (s)", edit);
    samples.add(
        "tofu, peak memory with its provider (MiB)",
        first_memory.max(plan_memory).max(edit_memory),
    );
}
