//! Commands through `bash -c` with the system's programs, timed from inside one bubblewrap.

use std::path::Path;
use std::time::Duration;

use forge_core::documents::SandboxKind;
use forge_sandbox::{Episode, EpisodeSpec, Mount};

use crate::{Bench, Result};

/// Times the commands in its arguments, and adds the microseconds to `total`.
/// The output is kept, since grep stops early when it writes to /dev/null.
const TIMER: &str = r#"timed() {
  local command started
  for command; do
    started=${EPOCHREALTIME/./}
    bash -c "$command" >/dev/shm/output 2>&1
    ((total += ${EPOCHREALTIME/./} - started))
  done
  true
}"#;

pub struct Baseline(Box<dyn Episode>);

impl Baseline {
    /// `inputs` is visible at /inputs.
    pub fn start(bench: &Bench, inputs: &Path) -> Result<Self> {
        let empty = tempfile::tempdir()?;
        let read_only = vec![Mount::read_only(inputs, "/inputs")];
        let spec = EpisodeSpec {
            kind: SandboxKind::Native,
            input: empty.path().into(),
            read_only,
            ..Default::default()
        };
        Ok(Self(bench.runtime.start(&spec)?))
    }

    /// Times `commands` in a fresh copy of `directory`, which is below /inputs. The copy is not timed.
    pub fn time(&mut self, directory: &str, commands: &[impl AsRef<str>]) -> Result<Duration> {
        let quoted: Vec<_> =
            commands.iter().map(|command| format!("'{}'", command.as_ref().replace('\'', r"'\''"))).collect();
        let reset =
            format!("find /workspace /tmp -mindepth 1 -delete; cp -r /inputs/{directory}/. /workspace");
        let script = format!("{reset}\n{TIMER}\ntotal=0; timed {}; echo $total", quoted.join(" "));
        let output = self.0.run(&script, Duration::MAX)?;
        Ok(Duration::from_micros(String::from_utf8(output.stdout)?.trim().parse()?))
    }
}
