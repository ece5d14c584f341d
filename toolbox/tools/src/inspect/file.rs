//! `file`, for text and its encodings. Most other formats need the real program's large database.

use program::pattern::{Flags, Pattern, Syntax};
use program::{Input, Kind, Options, files, gap, outln, reason, text};

const OPTIONS: &str = "b|brief i|mime mime-type mime-encoding L|dereference h|no-dereference N|no-pad \
    ! v m= z Z c e= f= F= k l n p P= r s S C d E 0 extension apple";
/// How much is read, and how much of that decides the encoding.
const READ_BYTES: usize = 1 << 20;
const ENCODING_BYTES: usize = 1 << 16;
const LONG_LINE: usize = 300;
/// Signs of the languages and text formats that the real program knows by name.
const KNOWN_TO_THE_REAL_ONE: &str = r#"\`(<|%|#!|diff |--- |From |GIF8|-----BEGIN)|<(html|head|title|script|table|a href)|^(#\s*(include|define|ifdef|ifndef|pragma)|\s*(import|from|def|class|package|use|require|module|struct|namespace|try:)\s|"""|\\[a-z]+\{|\.[A-Z]{2} |(all|CFLAGS) ?[:=])"#;

struct Verdict {
    description: String,
    mime: &'static str,
    charset: &'static str,
}

fn binary(description: impl Into<String>, mime: &'static str) -> Verdict {
    Verdict { description: description.into(), mime, charset: "binary" }
}

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, OPTIONS);
    let label = |path: &str| format!("{}:", if path == "-" { "/dev/stdin" } else { path });
    let paths = options.expect_operands(1, usize::MAX);
    let width =
        paths.iter().map(|path| label(path).chars().count()).max().filter(|_| !options.has("N")).unwrap_or(0);
    for path in paths {
        let answer = match (
            examine(path, options.has("L")),
            options.has("i mime-type"),
            options.has("i mime-encoding"),
        ) {
            (Err(error), ..) => format!("cannot open `{path}' ({})", reason(error)),
            (Ok(Verdict { mime, charset, .. }), true, true) => format!("{mime}; charset={charset}"),
            (Ok(verdict), true, false) => verdict.mime.into(),
            (Ok(verdict), false, true) => verdict.charset.into(),
            (Ok(verdict), false, false) => verdict.description,
        };
        if options.has("b") { outln!("{answer}") } else { outln!("{:width$} {answer}", label(path)) }
    }
}

fn examine(path: &str, follows: bool) -> Result<Verdict, program::Errno> {
    match if path == "-" { Kind::Pipe } else { files::stat(path, follows)?.kind } {
        Kind::Directory => return Ok(binary("directory", "inode/directory")),
        Kind::Link => {
            let state = if files::stat(path, true).is_ok() { "" } else { "broken " };
            return Ok(binary(
                format!("{state}symbolic link to {}", files::read_link(path)?),
                "inode/symlink",
            ));
        }
        _ => {}
    }
    Ok(match Input::open(path)?.exactly(READ_BYTES).unwrap_or_default() {
        [] => binary("empty", "inode/x-empty"),
        [_] => binary("very short file (no magic)", "application/octet-stream"),
        bytes => describe_text(bytes).unwrap_or_else(|| gap(&format!("the format of {path}"))),
    })
}

/// The name of the encoding, its charset, and the text.
fn decode(bytes: &[u8]) -> Option<(&'static str, &'static str, String)> {
    let start = &bytes[..bytes.len().min(ENCODING_BYTES)];
    let is_utf8 = str::from_utf8(start).map_or_else(|error| error.error_len().is_none(), |_| true);
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&start[2..].as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let decoded = match start {
        [0xFF, 0xFE, ..] => ("Unicode text, UTF-16, little-endian", "utf-16le", utf16(u16::from_le_bytes)),
        [0xFE, 0xFF, ..] => ("Unicode text, UTF-16, big-endian", "utf-16be", utf16(u16::from_be_bytes)),
        [0xEF, 0xBB, 0xBF, rest @ ..] if is_utf8 => {
            ("Unicode text, UTF-8 (with BOM)", "utf-8", text::from_bytes(rest).into())
        }
        _ if start.is_ascii() => ("ASCII", "us-ascii", text::from_bytes(start).into()),
        _ if is_utf8 => ("Unicode text, UTF-8", "utf-8", text::from_bytes(start).into()),
        _ if start.iter().any(|byte| (0x80..0xA0).contains(byte)) => {
            ("Non-ISO extended-ASCII", "unknown-8bit", text::from_bytes(start).into())
        }
        _ => ("ISO-8859", "iso-8859-1", text::from_bytes(start).into()),
    };
    (!decoded.2.contains(|c: char| c.is_ascii_control() && !matches!(c, '\x07'..='\r' | '\x1B')))
        .then_some(decoded)
}

/// Whether the first lines have the same number of fields, and at least three.
fn is_csv(bytes: &[u8]) -> bool {
    let (mut counts, mut commas, mut is_quoted) = (Vec::new(), 0, false);
    for byte in bytes {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b',' if !is_quoted => commas += 1,
            b'\n' if !is_quoted && counts.len() < 10 => counts.push(std::mem::take(&mut commas)),
            _ => {}
        }
    }
    counts.len() > 2 && counts[0] > 1 && counts.iter().all(|count| *count == counts[0])
}

/// jq is the judge of how many JSON values there are. None if it is not JSON.
fn json_values(bytes: &[u8]) -> Option<usize> {
    let mut command = program::process::command(&["/usr/bin/jq", "-s", "length"]);
    program::process::connect(&mut command, 0, system::buffer(bytes).ok()?);
    program::process::connect(&mut command, 2, system::buffer(b"").ok()?);
    let (_, fd) = program::process::spawn_piped(command, 1).ok()?;
    text::from_vec(Input::new(fd).into_bytes()).trim().parse().ok()
}

fn script(first_line: &str) -> Option<(&'static str, &'static str)> {
    Some(
        match first_line
            .strip_prefix("#!")?
            .trim()
            .trim_start_matches("/usr")
            .trim_start_matches("/bin/")
            .trim_start_matches("env ")
        {
            "bash" => ("Bourne-Again shell script, ", "text/x-shellscript"),
            "sh" if !first_line.contains("env") => ("POSIX shell script, ", "text/x-shellscript"),
            "python" | "python3" => ("Python script, ", "text/x-script.python"),
            _ => return None,
        },
    )
}

fn describe_text(bytes: &[u8]) -> Option<Verdict> {
    let (encoding, charset, text) = decode(bytes)?;
    let named = |description: &str, mime| Some(Verdict { description: description.into(), mime, charset });
    match matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..]).then(|| json_values(bytes)).flatten() {
        Some(1) => return named("JSON text data", "application/json"),
        Some(_) => return named("New Line Delimited JSON text data", "application/x-ndjson"),
        None if is_csv(bytes) => return named("CSV text", "text/csv"),
        None => {}
    }
    let script = script(text.lines().next()?);
    let known = Pattern::new(
        KNOWN_TO_THE_REAL_ONE.as_bytes(),
        Flags { syntax: Syntax::Extended, multi_line: true, ..Flags::default() },
    )
    .ok()?;
    if script.is_none() && known.is_match(text.as_bytes()) {
        return None;
    }
    let mut description =
        script.map_or(format!("{encoding} text"), |(name, _)| format!("{name}{encoding} text executable"));
    let longest = text.split(['\n', '\r']).map(|line| line.chars().count()).max()?;
    if longest > LONG_LINE {
        description += &format!(", with very long lines ({longest})");
    }
    let pairs = text.matches("\r\n").count();
    let endings = [
        ("CRLF", pairs),
        ("CR", text.matches('\r').count() - pairs),
        ("LF", text.matches('\n').count() - pairs),
    ];
    match endings
        .into_iter()
        .filter(|ending| ending.1 > 0)
        .map(|ending| ending.0)
        .collect::<Vec<_>>()
        .join(", ")
        .as_str()
    {
        "LF" => {}
        "" => description += ", with no line terminators",
        endings => description += &format!(", with {endings} line terminators"),
    }
    description.extend(
        [('\x1B', ", with escape sequences"), ('\x08', ", with overstriking")]
            .iter()
            .filter(|sign| text.contains(sign.0))
            .map(|sign| sign.1),
    );
    named(&description, script.map_or("text/plain", |script| script.1))
}
