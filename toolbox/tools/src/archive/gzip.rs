//! `gzip`, `gunzip` and `zcat`.

use std::io::{self, Write};

use flate2::{Compression, GzBuilder, bufread::MultiGzDecoder};
use program::output::{self, Output};
use program::{Errno, Input, Kind, Options, fail, files, reason, report, text, warn};

const OPTIONS: &str = "c|stdout|to-stdout d|decompress|uncompress f|force k|keep n|no-name q|quiet r|recursive \
    S|suffix= t|test 1|fast 2 3 4 5 6 7 8 9|best ! a|ascii h l|list L|license N|name v|verbose V rsyncable synchronous";
const UNIX: u8 = 3;

struct Gzip<'a> {
    options: &'a Options,
    unpacks: bool,
    to_stdout: bool,
    suffix: &'a str,
}

pub fn main(arguments: &[String]) {
    let (options, name) = (Options::parse(arguments, OPTIONS), report::invoked_as());
    let (unpacks, to_stdout) = (name != "gzip" || options.has("d t"), name == "zcat" || options.has("c t"));
    let gzip = Gzip { options: &options, unpacks, to_stdout, suffix: options.value("S").unwrap_or(".gz") };
    for path in options.operands_or("-") {
        let with_suffix = format!("{path}{}", gzip.suffix);
        let is_implied = unpacks && path != "-" && !path.ends_with(gzip.suffix) && !files::exists(path);
        let path = if is_implied { &with_suffix } else { path };
        gzip.visit(path, true).unwrap_or_else(|error| fail!("{path}: {}", reason(error)));
    }
}

impl Gzip<'_> {
    fn caution(&self, message: &str) {
        if !self.options.has("q") {
            warn!("{message}");
        }
        report::set_status(if report::status() == 0 { 2 } else { report::status() });
    }

    fn visit(&self, path: &str, is_operand: bool) -> Result<(), Errno> {
        let status = if path == "-" { system::stat_fd(0) } else { files::stat(path, true) }?;
        let stem = path
            .strip_suffix(self.suffix)
            .map(String::from)
            .or_else(|| Some(format!("{}.tar", path.strip_suffix(".tgz")?)));
        let target = match (stem, self.unpacks) {
            _ if status.kind == Kind::Directory && self.options.has("r") => {
                return files::list(path)?
                    .iter()
                    .try_for_each(|(name, _)| self.visit(&files::join(path, name), false));
            }
            _ if status.kind == Kind::Directory => Err(format!("{path} is a directory -- ignored")),
            _ if self.to_stdout || path == "-" => Ok(None),
            (Some(stem), true) => Ok(Some(stem)),
            (None, false) => Ok(Some(format!("{path}{}", self.suffix))),
            _ if !is_operand => return Ok(()),
            (None, true) => Err(format!("{path}: unknown suffix -- ignored")),
            (Some(_), false) => {
                warn!("{path} already has {} suffix -- unchanged", self.suffix);
                return Ok(());
            }
        };
        let is_taken = |target: &&String| files::exists(target) && !self.options.has("f");
        let target = target.and_then(|target| {
            target
                .iter()
                .find(is_taken)
                .map_or(Ok(target.clone()), |taken| Err(format!("{taken} already exists;\tnot overwritten")))
        });
        let Ok(target) = target.inspect_err(|message| self.caution(message)) else { return Ok(()) };
        let mut output =
            target.as_ref().map_or(Ok(Output::new(1)), |target| Output::create(target, false))?;
        let converted = self.convert(Input::open(path)?, &mut output, path, status.modified_ns);
        output.flush();
        if let Err(problem) = converted {
            output::to_stderr("\n");
            fail!("{}: {problem}", if path == "-" { "stdin" } else { path });
        }
        let Some(target) = target else { return Ok(()) };
        output.close();
        if converted.is_err() {
            return files::remove_file(&target);
        }
        files::set_modified(&target, status.modified_ns)?;
        files::set_mode(&target, status.mode)?;
        if self.options.has("k") { Ok(()) } else { files::remove_file(path) }
    }

    fn convert(
        &self,
        mut input: Input,
        output: &mut Output,
        path: &str,
        modified_ns: i64,
    ) -> Result<(), &'static str> {
        let copied = if !self.unpacks {
            let mut header = GzBuilder::new().operating_system(UNIX);
            if path != "-" && !self.options.has("n") {
                header = header
                    .filename(text::to_bytes(files::base_name(path)))
                    .mtime((modified_ns / 1_000_000_000) as u32);
            }
            let level = self.options.last_of("1 2 3 4 5 6 7 8 9").and_then(|level| level.parse().ok());
            let mut encoder = header.write(output, level.map_or(Compression::default(), Compression::new));
            std::iter::from_fn(|| input.block().map(|block| encoder.write_all(block)))
                .collect::<io::Result<()>>()
                .and_then(|()| encoder.try_finish())
        } else if super::is_gzip(&mut input) {
            let output: &mut dyn Write = if self.options.has("t") { &mut io::sink() } else { output };
            io::copy(&mut MultiGzDecoder::new(input), output).map(drop)
        } else if self.to_stdout && self.options.has("f") {
            io::copy(&mut input, output).map(drop)
        } else {
            return Err(if input.is_at_end() { "unexpected end of file" } else { "not in gzip format" });
        };
        copied.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => "unexpected end of file",
            _ => "invalid compressed data--format violated",
        })
    }
}
