//! Runs one program once, with only the job's mounts visible.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use forge_util::{IoContext, Result};

use super::files::{FileTree, ModePolicy, NodeId, ROOT};
use super::kernel::{Kernel, Launch, RootProcess, Stream, install_script, install_tools};
use super::{EntryPoint, Loader};
use crate::{Format, Program, SandboxError, SandboxJob, SandboxOutput};

pub fn run_entry_point(
    loader: &Arc<Loader>,
    program: &Program,
    job: &SandboxJob,
    entry: EntryPoint,
) -> Result<SandboxOutput> {
    let mut files = FileTree::new(&job.limits);
    let mut preopens: Vec<_> = job.mounts.iter().map(|mount| mount.guest.clone()).collect();
    if program.0.format == Format::Python {
        install_tools(&mut files, &[])?;
        install_script(&mut files, program)?;
        files.hide_entries(ROOT);
        preopens = vec!["/".into()];
    }
    let mut writable = Vec::new();
    for mount in &job.mounts {
        let node = files.mount(&mount.host, &mount.guest, mount.writable)?;
        writable.extend(mount.writable.then_some((node, &mount.host)));
    }
    let cwd = if job.cwd.is_empty() { "/" } else { &job.cwd };
    let kernel = Kernel::new(loader, &job.limits, files, &[], cwd);
    let arguments = job.args.iter().map(|argument| argument.clone().into_bytes()).collect();
    let launch = Launch::new(program, program.0.name.as_bytes(), arguments)?;
    let stdin = Stream::new_buffer(&kernel, &job.stdin)
        .map_err(|errno| SandboxError::BufferStdin { name: program.0.name.clone(), source: errno.into() })?;
    let result = kernel.run(RootProcess { launch, entry, stdin, preopens, timeout: job.limits.timeout });
    let output = result.and_then(|output| {
        writable.iter().try_for_each(|(node, host)| write_back(&mut kernel.files(), *node, host))?;
        Ok(output)
    });
    kernel.shut_down();
    output
}

/// Replaces the contents of `host` with `node`. The new files are staged first, because some are copied from the old.
fn write_back(files: &mut FileTree, node: NodeId, host: &Path) -> Result<()> {
    if !files.changed {
        return Ok(());
    }
    files.load_recursively(node);
    let old_entries = fs::read_dir(host).and_then(Iterator::collect::<io::Result<Vec<_>>>).writing(host)?;
    let staged = tempfile::tempdir_in(host).writing(host)?;
    files.export(node, staged.path(), ModePolicy::Accessible)?;
    for entry in old_entries {
        let is_directory = entry.file_type().writing(host)?.is_dir();
        let remove = if is_directory { fs::remove_dir_all } else { fs::remove_file };
        remove(entry.path()).writing(host)?;
    }
    for entry in fs::read_dir(staged.path()).writing(host)? {
        entry.and_then(|entry| fs::rename(entry.path(), host.join(entry.file_name()))).writing(host)?;
    }
    Ok(())
}
