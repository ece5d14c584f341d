//! `basename`, `dirname`, `readlink` and `realpath`.

use program::files::{self, Existing};
use program::{Errno, Options, fail, output, reason, report, shell_quote, text};

fn print(path: &str, options: &Options) {
    output::line(&text::to_bytes(path), options.line_end());
}

pub fn basename(arguments: &[String]) {
    let options = Options::parse(arguments, "+ a|multiple s|suffix= z|zero");
    let (paths, suffix) = match options.expect_operands(1, if options.has("a s") { usize::MAX } else { 2 }) {
        paths if options.has("a s") => (paths, options.value("s")),
        operands => (&operands[..1], operands.get(1).map(String::as_str)),
    };
    for name in paths.iter().map(|path| files::base_name(path)) {
        print(
            suffix
                .and_then(|suffix| name.strip_suffix(suffix))
                .filter(|stem| !stem.is_empty())
                .unwrap_or(name),
            &options,
        );
    }
}

pub fn dirname(arguments: &[String]) {
    let options = Options::parse(arguments, "z|zero");
    options.expect_operands(1, usize::MAX).iter().for_each(|path| print(files::parent(path), &options));
}

fn existing(options: &Options) -> Existing {
    match options.last_of("e f m") {
        Some("e") => Existing::All,
        Some("m") => Existing::None,
        _ => Existing::AllButLast,
    }
}

fn report_failure(path: &str, error: Errno, is_quiet: bool) {
    if is_quiet { report::set_status(1) } else { fail!("{}: {}", shell_quote(path), reason(error)) }
}

pub fn readlink(arguments: &[String]) {
    let table = "f|canonicalize e|canonicalize-existing m|canonicalize-missing n|no-newline q|quiet s|silent v|verbose z|zero";
    let options = Options::parse(arguments, table);
    for path in options.expect_operands(1, usize::MAX) {
        match if options.has("e f m") {
            files::resolve(path, existing(&options), true)
        } else {
            files::read_link(path)
        } {
            Ok(target) if options.has("n") && options.operands.len() == 1 => output::text(&target),
            Ok(target) => print(&target, &options),
            Err(error) => report_failure(path, error, !options.has("v")),
        }
    }
}

pub fn realpath(arguments: &[String]) {
    let table = "e|canonicalize-existing m|canonicalize-missing L|logical P|physical q|quiet relative-to= relative-base= \
        s|strip|no-symlinks z|zero";
    let options = Options::parse(arguments, table);
    let resolve = |path: &str| {
        let logical = if options.has("L") {
            files::resolve(path, existing(&options), false)
        } else {
            Ok(path.to_owned())
        };
        let resolved = logical.and_then(|path| files::resolve(&path, existing(&options), !options.has("s")));
        resolved.inspect_err(|&error| report_failure(path, error, options.has("q"))).ok()
    };
    let [to, base] = ["relative-to", "relative-base"]
        .map(|name| options.value(name).map(|path| resolve(path).unwrap_or_else(|| program::exit(1))));
    let is_below_base = |path: &str| {
        base.as_ref().is_none_or(|base| files::join(path, "").starts_with(&files::join(base, "")))
    };
    for path in options.expect_operands(1, usize::MAX).iter().filter_map(|path| resolve(path)) {
        let from = to.as_ref().or(base.as_ref()).filter(|from| is_below_base(from) && is_below_base(&path));
        print(&from.map_or(path.clone(), |from| files::relative(&path, from)), &options);
    }
}
