use forge_core::documents::output::{SchemaListOutput, schema};
use forge_util::Result;

use crate::{CommandError, Context, Report};

/// Print the JSON Schema of task.yaml, of case.yaml or of a command's --json output
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  skill-forge schema task\n  skill-forge schema gate")]
pub struct SchemaArgs {
    /// task, case, or a command such as gate or task-test [default: list the names]
    name: Option<String>,
}

impl SchemaArgs {
    pub fn run(self, _: &Context) -> Result<Report> {
        let Some(name) = self.name else {
            let names = schema::list_schema_names();
            return Ok(Report::new(names.join("\n"), SchemaListOutput { names }));
        };
        let schema = schema::generate_schema(&name).ok_or(CommandError::UnknownSchema { name })?;
        Ok(Report::new(format!("{:#}", serde_json::json!(schema)), schema))
    }
}
