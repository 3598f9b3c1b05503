//! `deop crds`: prints the CRDs, or writes their JSON Schemas.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::write_file;
use super::{CommandResult, show};
use crate::model::schema::crd;
use crate::model::{kinds, yaml};

/// Print the CRDs
#[derive(clap::Args)]
#[command(after_help = format!("Examples:
  {}
  deop crds --json-schemas schemas/", crd::INSTALL_COMMAND))]
pub struct Args {
    /// Instead, write a JSON Schema for each kind into this folder, for editors and kubeconform
    #[arg(long, value_name = "DIR")]
    json_schemas: Option<PathBuf>,
}

pub fn run(args: &Args) -> CommandResult {
    for definition in kinds::definitions() {
        match &args.json_schemas {
            None => show(&format!("---\n{}", yaml::write(&crd::crd(definition))))?,
            Some(folder) => {
                let file = folder.join(crd::json_schema_file(definition));
                write_file(&file, &format!("{:#}\n", crd::json_schema(definition)))?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
