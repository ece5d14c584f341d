//! Every limit on the size and nesting of input, and on retries. `docs/limits.md` states them for users.

use std::time::Duration;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// A settings file: `task.yaml`, `case.yaml`, a config file.
pub const SETTINGS_BYTES: u64 = 4 * MIB;
/// The maximum ratio of a YAML document's size after alias expansion to its input size.
pub const YAML_EXPANSION_FACTOR: usize = 16;
/// Levels of JSON or YAML. The parsers fix this value.
pub const NESTING: usize = 128;

pub const SKILL_MD_BYTES: u64 = 4 * MIB;
/// A whole skill directory.
pub const SKILL_BYTES: u64 = 64 * MIB;
/// The longest body that is inlined in the request. A longer one costs a tool call to load.
pub const INLINE_BODY_CHARS: usize = 4_000;

/// Entries in an in-memory directory tree: enough for 100,000 files and their directories.
pub const TREE_ENTRIES: usize = 150_000;
/// The unpacked size of an archive, including nested archives.
pub const ARCHIVE_BYTES: u64 = 128 * MIB;
/// The nesting depth of archives. A `.tar.gz` has depth 2.
pub const ARCHIVE_NESTING: usize = 6;
/// A checker, generator or tool.
pub const COMPONENT_BYTES: u64 = 64 * MIB;

/// A transcript file, or one session in a database.
pub const TRANSCRIPT_BYTES: u64 = 256 * MIB;
/// One file in a snapshot. A larger one is omitted and reported.
pub const SNAPSHOT_FILE_BYTES: u64 = 64 * MIB;
/// All the files of one snapshot.
pub const SNAPSHOT_BYTES: u64 = 512 * MIB;

/// A capability tree.
pub const CAPABILITY_TREE_BYTES: u64 = 32 * MIB;
/// A request to `compose`, or one line of `compose --batch`.
pub const QUERY_BYTES: u64 = 4 * MIB;

/// The files of a skill in a reply to `rollout`.
pub const SUBMITTED_FILES: usize = 50;

/// One message between the Hermes plugin and its host.
pub const MESSAGE_BYTES: u64 = 64 * MIB;
/// One message from an MCP client.
pub const MCP_MESSAGE_BYTES: u64 = 16 * MIB;
/// Above this size, the older half of a Hermes session record is dropped, to bound the time to read it.
pub const SESSION_RECORD_BYTES: u64 = 16 * MIB;

/// One reply from a model.
pub const REPLY_BYTES: u64 = 16 * MIB;
/// A recording of a model's replies.
pub const RECORDING_BYTES: u64 = 256 * MIB;
/// The cases of one task.
pub const TASK_CASES: usize = 10_000;
/// One tool result as the agent receives it, as in Hermes.
pub const TOOL_RESULT_BYTES: usize = 50_000;
/// A file that an agent's file tools open.
pub const TOOL_FILE_BYTES: u64 = 256 * MIB;

/// Retries of a request to a provider that is failing.
pub const OUTAGE_RETRIES: u32 = 4;
/// Retries after a rate limit, which is transient: about a minute of backoff in total.
pub const RATE_LIMIT_RETRIES: u32 = 8;
/// A request is not retried if the provider asks for a longer delay.
pub const MAX_RETRY_DELAY: Duration = Duration::from_secs(120);
