//! Runs a program of uutils, after checking its options against those of GNU coreutils 9.1.
//!
//! The check gives a mistake GNU's wording, and refuses the newer options that Debian 12 lacks.

use std::ffi::OsString;

use program::{Kind, Options, exit, files, gap, input, report};

type Entry = fn(std::vec::IntoIter<OsString>) -> i32;

const BASE: &str = "d|decode i|ignore-garbage w|wrap=";
const SUM: &str = "b|binary c|check tag t|text z|zero ignore-missing quiet status strict w|warn";

fn lookup(name: &str) -> Option<(Entry, &'static str)> {
    Some(match name {
        "base32" => (uu_base32::uumain, BASE),
        "base64" => (uu_base64::uumain, BASE),
        "cksum" => (
            uu_cksum::uumain,
            "a|algorithm= c|check l|length= tag untagged z|zero ignore-missing quiet status strict w|warn",
        ),
        "comm" => {
            (uu_comm::uumain, "1 2 3 check-order nocheck-order output-delimiter= total z|zero-terminated")
        }
        "csplit" => (
            uu_csplit::uumain,
            "b|suffix-format= f|prefix= k|keep-files suppress-matched n|digits= s|q|quiet|silent z|elide-empty-files",
        ),
        "expand" => (uu_expand::uumain, "i|initial t|tabs= 0|1|2|3|4|5|6|7|8|9?"),
        "expr" => (uu_expr::uumain, ""),
        "fold" => (uu_fold::uumain, "b|bytes s|spaces w|width= 1|2|3|4|5|6|7|8|9?"),
        "join" => (
            uu_join::uumain,
            "a= e= i|ignore-case j= o= t= v= 1= 2= check-order nocheck-order header z|zero-terminated",
        ),
        "md5sum" => (uu_md5sum::uumain, SUM),
        "nl" => (
            uu_nl::uumain,
            "b|body-numbering= d|section-delimiter= f|footer-numbering= h|header-numbering= i|line-increment= \
            l|join-blank-lines= n|number-format= p|no-renumber s|number-separator= v|starting-line-number= w|number-width=",
        ),
        "numfmt" => (
            uu_numfmt::uumain,
            "d|delimiter= debug field= format= from= from-unit= grouping header? invalid= padding= round= suffix= to= \
            to-unit= z|zero-terminated",
        ),
        "od" => (
            uu_od::uumain,
            "A|address-radix= endian= j|skip-bytes= N|read-bytes= S= strings? t|format= v|output-duplicates w|width? \
            traditional a b B c d D e f F h H i I l L o O s x X",
        ),
        "seq" => (uu_seq::uumain, "+ f|format= s|separator= w|equal-width .|0|1|2|3|4|5|6|7|8|9?"),
        "sha1sum" => (uu_sha1sum::uumain, SUM),
        "sha256sum" => (uu_sha256sum::uumain, SUM),
        "sha512sum" => (uu_sha512sum::uumain, SUM),
        "shuf" => (
            uu_shuf::uumain,
            "e|echo i|input-range= n|head-count= o|output= random-source= r|repeat z|zero-terminated",
        ),
        "truncate" => (uu_truncate::uumain, "c|no-create r|reference= s|size= ! o|io-blocks"),
        "tsort" => (uu_tsort::uumain, ""),
        "unexpand" => (uu_unexpand::uumain, "a|all first-only t|tabs= 0|1|2|3|4|5|6|7|8|9?"),
        _ => return None,
    })
}

/// Deals with the calls that uutils would answer differently.
fn check(name: &str, options: &Options) {
    let is_not_utf8 = |path: &String| input::read(path).is_ok_and(|list| str::from_utf8(&list).is_err());
    match name {
        "comm" | "join" => _ = options.expect_operands(2, 2),
        "numfmt" if options.value("to") == Some("si") => gap("--to=si"),
        _ if name.ends_with("sum") && options.has("c") => {
            // A pipe can be read only once.
            let is_file =
                |path: &&String| files::stat(path, true).is_ok_and(|status| status.kind == Kind::File);
            if options.operands.iter().filter(is_file).any(is_not_utf8) {
                gap("checking a name that is not UTF-8");
            }
        }
        _ => {}
    }
}

pub fn main(arguments: &[String]) {
    let name = report::name();
    let Some((entry, table)) = lookup(name) else { gap("this program") };
    // The operands of `expr` may look like options.
    if name != "expr" {
        check(name, &Options::parse(arguments, table));
    }
    if uucore::locale::setup_localization(name).is_err() {
        gap("its messages are missing");
    }
    let words: Vec<OsString> =
        [name].into_iter().chain(arguments.iter().map(String::as_str)).map(OsString::from).collect();
    exit(entry(words.into_iter()))
}
