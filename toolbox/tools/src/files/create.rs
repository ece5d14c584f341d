//! `mkdir`, `mktemp` and `touch`.

use std::hash::{BuildHasher, RandomState};

use program::{Errno, Options, die, errno, exit, fail, files, outln, quote, quote_name, reason, time, usage};
use system::OpenMode;

use super::mode;
use crate::date;

fn make_directory(path: &str, is_verbose: bool) -> Result<(), Errno> {
    files::make_directory(path)?;
    if is_verbose {
        outln!("mkdir: created directory {}", quote_name(path));
    }
    Ok(())
}

fn cannot_create(path: &str, error: Errno) -> String {
    format!("cannot create directory {}: {}", quote(path), reason(error))
}

/// Makes `path` and the directories above it, and says whether `path` is new.
pub fn make_directories(path: &str, is_verbose: bool) -> Result<bool, String> {
    if files::is_directory(path) {
        return Ok(false);
    }
    let above = files::trim_slashes(path).match_indices('/').map(|(at, _)| &path[..at]);
    for directory in above.filter(|directory| !directory.is_empty() && !files::is_directory(directory)) {
        make_directory(directory, is_verbose).map_err(|error| {
            cannot_create(directory, if error == errno::EEXIST { errno::ENOTDIR } else { error })
        })?;
    }
    match make_directory(path, is_verbose) {
        Err(_) if files::is_directory(path) => Ok(false),
        made => made.map(|()| true).map_err(|error| cannot_create(path, error)),
    }
}

pub fn mkdir(arguments: &[String]) {
    let options = Options::parse(arguments, "m|mode= p|parents v|verbose ! Z context?");
    let mode = options.value("m").map(|change| {
        mode::apply(change, 0o777, true, system::umask(None))
            .unwrap_or_else(|| die!("invalid mode {}", quote(change)))
    });
    for path in options.expect_operands(1, usize::MAX) {
        let made = match options.has("p") {
            true => make_directories(path, options.has("v")),
            false => make_directory(path, options.has("v"))
                .map(|()| true)
                .map_err(|error| cannot_create(path, error)),
        };
        match (made, mode) {
            (Err(message), _) => fail!("{message}"),
            (Ok(true), Some(mode)) => {
                files::set_mode(path, mode).unwrap_or_else(|error| fail!("{}", cannot_create(path, error)))
            }
            _ => {}
        }
    }
}

pub fn mktemp(arguments: &[String]) {
    const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let options = Options::parse(arguments, "d|directory u|dry-run q|quiet suffix= p= tmpdir? t");
    if options.operands.len() > 1 {
        usage!("too many templates");
    }
    let template = options.operands_or("tmp.XXXXXXXXXX")[0];
    let (stem, suffix) = template.split_at(template.rfind('X').map_or(0, |at| at + 1));
    let (prefix, suffix) = (stem.trim_end_matches('X'), options.value("suffix").unwrap_or(suffix));
    if stem.len() - prefix.len() < 3 {
        die!("too few X's in template {}", quote(template));
    }
    let named = options
        .value("p tmpdir")
        .map(String::from)
        .into_iter()
        .chain(std::env::var("TMPDIR"))
        .find(|directory| !directory.is_empty());
    let directory =
        (options.operands.is_empty() || options.has("p tmpdir t")).then(|| named.unwrap_or("/tmp".into()));
    let path_of = |middle: &str| {
        format!(
            "{}{prefix}{middle}{suffix}",
            directory.as_ref().map(|directory| files::join(directory, "")).unwrap_or_default()
        )
    };
    let (random, is_directory) = (RandomState::new(), options.has("d"));
    for attempt in 0_u32.. {
        let letter =
            |position| char::from(LETTERS[random.hash_one((attempt, position)) as usize % LETTERS.len()]);
        let path = path_of(&(prefix.len()..stem.len()).map(letter).collect::<String>());
        let made = match is_directory {
            _ if options.has("u") => Ok(()),
            true => files::make_directory(&path).and_then(|()| files::set_mode(&path, 0o700)),
            false => files::open(&path, OpenMode::CreateNew).and_then(|_| files::set_mode(&path, 0o600)),
        };
        match made {
            Ok(()) => return outln!("{path}"),
            Err(errno::EEXIST) => {}
            Err(_) if options.has("q") => exit(1),
            Err(error) => {
                let kind = if is_directory { "directory" } else { "file" };
                die!(
                    "failed to create {kind} via template {}: {}",
                    quote(&path_of(&stem[prefix.len()..])),
                    reason(error)
                );
            }
        }
    }
}

/// Reads `[[CC]YY]MMDDhhmm[.ss]`.
fn parse_stamp(stamp: &str) -> Option<i64> {
    let (digits, seconds) = stamp.split_once('.').unwrap_or((stamp, "00"));
    let (year, rest) = digits.split_at_checked(digits.len().checked_sub(8)?)?;
    let year = match year.len() {
        0 => time::local(time::now_ns()).year().to_string(),
        2 => format!("{}{year}", if year < "69" { 20 } else { 19 }),
        _ => year.to_owned(),
    };
    let local: jiff::civil::DateTime =
        format!("{year}{}T{}{seconds}", rest.get(..4)?, &rest[4..]).parse().ok()?;
    Some(local.to_zoned_datetime(time::zone()).ok()?.timestamp().as_nanosecond() as i64)
}

pub fn touch(arguments: &[String]) {
    let options =
        Options::parse(arguments, "a c|no-create d|date= f m r|reference= t= ! h|no-dereference time=");
    let invalid = |written: &str| -> ! { die!("invalid date format {}", quote(written)) };
    let mut moment = options.value("r").map_or_else(time::now_ns, |path| match files::stat(path, true) {
        Ok(status) => status.modified_ns,
        Err(error) => die!("failed to get attributes of {}: {}", quote_name(path), reason(error)),
    });
    if let Some(written) = options.value("d") {
        moment = date::parse(written, &time::local(moment))
            .unwrap_or_else(|| invalid(written))
            .timestamp()
            .as_nanosecond() as i64;
    } else if let Some(stamp) = options.value("t") {
        moment = parse_stamp(stamp).unwrap_or_else(|| invalid(stamp));
    }
    if options.operands.is_empty() {
        usage!("missing file operand");
    }
    let sets_time = options.has("m") || !options.has("a");
    for path in &options.operands {
        let touched = match files::stat(path, true) {
            Ok(status) if status.kind == program::Kind::Device => continue,
            Ok(_) => Ok(sets_time),
            Err(_) if options.has("c") => continue,
            Err(_) => files::open(path, OpenMode::Append)
                .map(system::close)
                .map(|()| sets_time && options.has("d r t")),
        };
        if let Err(error) =
            touched.and_then(|is_due| if is_due { files::set_modified(path, moment) } else { Ok(()) })
        {
            fail!("cannot touch {}: {}", quote_name(path), reason(error));
        }
    }
}
