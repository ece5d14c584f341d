//! `ln`.

use program::files::{self, Existing};
use program::{Kind, Options, errno, fail, outln, quote_name, reason, shell_quote};

use super::{confirm, copy};

const OPTIONS: &str = "backup? b f|force i|interactive L|logical n|no-dereference P|physical r|relative s|symbolic \
    S|suffix= t|target-directory= T|no-target-directory v|verbose ! d|F|directory";

pub fn main(arguments: &[String]) {
    let mut options = Options::parse(arguments, OPTIONS);
    match &options.operands[..] {
        [_] if !options.has("t") => options.operands.push(".".into()),
        [_, link] if options.has("n") && files::read_link(link).is_ok() => {
            options.given.push(("T", String::new()))
        }
        _ => {}
    }
    for (target, link) in copy::destinations(&options) {
        if let Err(message) = make_link(target, &link, &options) {
            fail!("{message}");
        }
    }
}

fn make_link(target: &str, link: &str, options: &Options) -> Result<(), String> {
    let resolve = |path| files::resolve(path, Existing::None, true).unwrap_or_default();
    let (is_symbolic, name) = (options.has("s"), quote_name(link));
    if !is_symbolic {
        let status = files::stat(target, options.has("L"))
            .map_err(|error| format!("failed to access {}: {}", quote_name(target), reason(error)))?;
        if status.kind == Kind::Directory {
            return Err(format!("{}: hard link not allowed for directory", shell_quote(target)));
        }
    }
    if let Some(old) = options.has("f i b backup").then(|| files::stat(link, false).ok()).flatten() {
        if old.kind == Kind::Directory {
            return Err(format!("{}: cannot overwrite directory", shell_quote(link)));
        } else if old.kind != Kind::Link && resolve(target) == resolve(link) {
            return Err(format!("{} and {name} are the same file", quote_name(target)));
        } else if options.last_of("f i") == Some("i") && !confirm(&format!("replace {name}")) {
            return Ok(());
        } else if copy::back_up(link, options).is_none() {
            files::remove_file(link).map_err(|error| format!("cannot remove {name}: {}", reason(error)))?;
        }
    }
    let target = match is_symbolic {
        true if options.has("r") => files::relative(&resolve(target), &resolve(files::parent(link))),
        false if options.has("L") => resolve(target),
        _ => target.to_owned(),
    };
    let (made, kind, arrow) = match is_symbolic {
        true => (files::symbolic_link(&target, link), "symbolic", "->"),
        false => (files::hard_link(&target, link), "hard", "=>"),
    };
    let both = format!("{name} {arrow} {}", quote_name(&target));
    match made {
        Ok(()) => {
            if options.has("v") {
                outln!("{both}");
            }
            Ok(())
        }
        Err(error) if is_symbolic || error == errno::EEXIST => {
            Err(format!("failed to create {kind} link {name}: {}", reason(error)))
        }
        Err(error) => Err(format!("failed to create {kind} link {both}: {}", reason(error))),
    }
}
