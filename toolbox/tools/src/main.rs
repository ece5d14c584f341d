//! The commonest file and text programs, and those that need modes or processes.
//!
//! One component answers to every name in `programs.txt`. The model is Debian 12.

mod archive;
mod awk;
mod compare;
mod date;
mod files;
mod find;
mod grep;
mod inspect;
mod processes;
mod sed;
mod text;

use processes::{identity, launch};

fn main() {
    program::dispatch(|name| {
        Some(match name {
            "arch" | "groups" | "hostname" | "nproc" | "whoami" => identity::fact,
            "awk" | "mawk" | "nawk" => awk::main,
            "basename" => files::paths::basename,
            "cat" => text::cat::cat,
            "chmod" => files::mode::chmod,
            "cmp" => compare::cmp::main,
            "column" => inspect::column::main,
            "cp" => files::copy::cp,
            "cut" => text::cut::main,
            "date" => date::main,
            "dd" => files::dd::main,
            "diff" => compare::diff::main,
            "dirname" => files::paths::dirname,
            "du" => files::du::main,
            "env" => launch::env,
            "file" => inspect::file::main,
            "find" => find::main,
            "grep" | "egrep" | "fgrep" | "rgrep" => grep::main,
            "gzip" | "gunzip" | "zcat" => archive::gzip::main,
            "head" => text::ends::head,
            "hexdump" => inspect::hex::hexdump,
            "iconv" => inspect::iconv::main,
            "id" => identity::id,
            "install" => files::copy::install,
            "ln" => files::link::main,
            "ls" => files::ls::main,
            "mkdir" => files::create::mkdir,
            "mktemp" => files::create::mktemp,
            "mv" => files::copy::mv,
            "nice" | "nohup" | "stdbuf" => launch::wrapper,
            "paste" => text::paste::main,
            "patch" => compare::patch::main,
            "printenv" => launch::printenv,
            "readlink" => files::paths::readlink,
            "realpath" => files::paths::realpath,
            "rev" => text::cat::rev,
            "rm" => files::remove::rm,
            "rmdir" => files::remove::rmdir,
            "sed" => sed::main,
            "sleep" => launch::sleep,
            "sort" => text::sort::main,
            "split" => text::split::main,
            "stat" => files::stat::main,
            "sync" => |_| {},
            "tac" => text::cat::tac,
            "tail" => text::ends::tail,
            "tar" => archive::tar::main,
            "tee" => text::cat::tee,
            "timeout" => launch::timeout,
            "touch" => files::create::touch,
            "tr" => text::tr::main,
            "uname" => identity::uname,
            "uniq" => text::uniq::main,
            "unlink" => files::remove::unlink,
            "wc" => text::wc::main,
            "which" => launch::which,
            "xargs" => processes::xargs::main,
            "xxd" => inspect::hex::xxd,
            "yes" => launch::yes,
            _ => return None,
        })
    })
}
