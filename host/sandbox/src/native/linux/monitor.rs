//! Measures a sandbox's resource usage by polling, because an unprivileged user has no control groups.

use std::fs::{self, DirEntry, File};
use std::io;

use forge_core::documents::Limit;
use forge_util::limits::KIB;
use rustix::process::{Signal, pidfd_send_signal};

use super::root::{DirectoryHandle, DiskUsage, Root};
use crate::Limits;

pub struct Monitor {
    processes: DirectoryHandle,
    /// One directory on each writable file system.
    disks: Vec<DirectoryHandle>,
    /// The usage before the first command, which is not counted.
    baseline: DiskUsage,
}

impl Monitor {
    pub fn new(root: &Root, has_overlay: bool) -> io::Result<Self> {
        let disks = ["/", "/dev/shm"].into_iter().chain(has_overlay.then_some("/workspace"));
        let disks = disks.map(|path| root.open_directory(path)).collect::<io::Result<_>>()?;
        Ok(Self { processes: root.open_directory("/proc")?, disks, baseline: DiskUsage::default() })
    }

    /// Call this once, after the input has been copied.
    pub fn record_baseline(&mut self) -> io::Result<()> {
        self.baseline = self.get_disk_usage()?;
        Ok(())
    }

    pub fn get_disk_usage(&self) -> io::Result<DiskUsage> {
        let usages =
            self.disks.iter().map(DirectoryHandle::get_disk_usage).collect::<io::Result<Vec<_>>>()?;
        Ok(DiskUsage {
            bytes: usages.iter().map(|usage| usage.bytes).sum::<u64>().saturating_sub(self.baseline.bytes),
            files: usages.iter().map(|usage| usage.files).sum::<u64>().saturating_sub(self.baseline.files),
        })
    }

    /// Returns the directory in the sandbox's /proc of every process except the supervisor.
    fn list_processes(&self) -> io::Result<Vec<DirEntry>> {
        let is_command = |name: &str| name.parse().is_ok_and(|pid: u32| pid != 1);
        let entries = fs::read_dir(self.processes.path())?.flatten();
        Ok(entries.filter(|entry| entry.file_name().to_str().is_some_and(is_command)).collect())
    }

    /// Returns the number of processes that were running.
    pub fn kill_processes(&self) -> io::Result<usize> {
        let processes = self.list_processes()?;
        for directory in processes.iter().filter_map(|entry| File::open(entry.path()).ok()) {
            // The process may already have exited.
            let _ = pidfd_send_signal(directory, Signal::KILL);
        }
        Ok(processes.len())
    }

    /// A command may start over the disk limit in order to clean up, as long as it does not exceed `disk_before`.
    pub fn find_exceeded_limit(&self, limits: &Limits, disk_before: DiskUsage) -> io::Result<Option<Limit>> {
        let (processes, disk) = (self.list_processes()?, self.get_disk_usage()?);
        if processes.len() > limits.max_processes as usize {
            return Ok(Some(Limit::Processes));
        }
        // A process may exit between the listing and the read.
        let statuses = processes.iter().filter_map(|entry| fs::read(entry.path().join("status")).ok());
        let memory: u64 = statuses.map(|status| parse_memory_bytes(&String::from_utf8_lossy(&status))).sum();
        if memory > limits.memory_bytes {
            return Ok(Some(Limit::Memory));
        }
        let exceeds_bytes = disk.bytes > limits.disk_bytes.max(disk_before.bytes);
        Ok((exceeds_bytes || disk.files > limits.max_files.max(disk_before.files)).then_some(Limit::Disk))
    }
}

/// Returns the bytes of anonymous, shared and swapped memory in the text of /proc/PID/status.
fn parse_memory_bytes(status: &str) -> u64 {
    let kibibytes = |line: &str| {
        let (name, value) = line.strip_suffix(" kB")?.split_once(':')?;
        value.trim().parse::<u64>().ok().filter(|_| matches!(name, "RssAnon" | "RssShmem" | "VmSwap"))
    };
    status.lines().filter_map(kibibytes).sum::<u64>() * KIB
}
