//! The options of `set -o` and `shopt`.

use serde::{Deserialize, Serialize};

/// An option, as its index in `NAMES`.
#[derive(Clone, Copy, PartialEq)]
pub struct Opt(usize);

/// Those of `set -o`, then those of `shopt`.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "allexport", "braceexpand", "emacs", "errexit", "errtrace", "functrace", "hashall", "histexpand", "history",
    "ignoreeof", "interactive-comments", "keyword", "monitor", "noclobber", "noexec", "noglob", "nolog", "notify",
    "nounset", "onecmd", "physical", "pipefail", "posix", "privileged", "verbose", "vi", "xtrace",
    "autocd", "assoc_expand_once", "cdable_vars", "cdspell", "checkhash", "checkjobs", "checkwinsize", "cmdhist",
    "compat31", "compat32", "compat40", "compat41", "compat42", "compat43", "compat44", "complete_fullquote",
    "direxpand", "dirspell", "dotglob", "execfail", "expand_aliases", "extdebug", "extglob", "extquote",
    "failglob", "force_fignore", "globasciiranges", "globskipdots", "globstar", "gnu_errfmt", "histappend",
    "histreedit", "histverify", "hostcomplete", "huponexit", "inherit_errexit", "interactive_comments",
    "lastpipe", "lithist", "localvar_inherit", "localvar_unset", "login_shell", "mailwarn",
    "no_empty_cmd_completion", "nocaseglob", "nocasematch", "noexpand_translation", "nullglob",
    "patsub_replacement", "progcomp", "progcomp_alias", "promptvars", "restricted_shell", "shift_verbose",
    "sourcepath", "varredir_close", "xpg_echo",
];

#[rustfmt::skip]
const DEFAULTS: u128 = mask(&[
    "braceexpand", "hashall", "interactive-comments", "checkwinsize", "cmdhist", "complete_fullquote", "extquote",
    "force_fignore", "globasciiranges", "globskipdots", "hostcomplete", "interactive_comments",
    "patsub_replacement", "progcomp", "promptvars", "sourcepath",
]);

/// They would change what a script does, and are not implemented.
#[rustfmt::skip]
const FIXED: u128 = mask(&[
    "keyword", "onecmd", "posix", "verbose", "cdable_vars", "compat31", "compat32", "compat40", "compat41",
    "compat42", "compat43", "compat44", "execfail", "extdebug", "extquote", "globskipdots", "gnu_errfmt",
    "localvar_inherit", "localvar_unset", "varredir_close",
]);

/// A script's strict mode, which would trip up the commands that follow it in an episode.
const PASSING: u128 = mask(&["errexit", "nounset", "pipefail", "xtrace", "noexec"]);

/// In the order of `$-`.
#[rustfmt::skip]
const LETTERS: &[(u8, &str)] = &[
    (b'a', "allexport"), (b'b', "notify"), (b'e', "errexit"), (b'f', "noglob"), (b'h', "hashall"),
    (b'k', "keyword"), (b'm', "monitor"), (b'n', "noexec"), (b'p', "privileged"), (b't', "onecmd"),
    (b'u', "nounset"), (b'v', "verbose"), (b'x', "xtrace"), (b'B', "braceexpand"), (b'C', "noclobber"),
    (b'E', "errtrace"), (b'H', "histexpand"), (b'P', "physical"), (b'T', "functrace"),
];

const fn mask(names: &[&str]) -> u128 {
    match names {
        [] => 0,
        [first, rest @ ..] => 1 << Opt::known(first).0 | mask(rest),
    }
}

impl Opt {
    pub const ALLEXPORT: Opt = Opt::known("allexport");
    pub const BRACEEXPAND: Opt = Opt::known("braceexpand");
    pub const DOTGLOB: Opt = Opt::known("dotglob");
    pub const ERREXIT: Opt = Opt::known("errexit");
    pub const ERRTRACE: Opt = Opt::known("errtrace");
    pub const EXPAND_ALIASES: Opt = Opt::known("expand_aliases");
    pub const EXTGLOB: Opt = Opt::known("extglob");
    pub const FAILGLOB: Opt = Opt::known("failglob");
    pub const FUNCTRACE: Opt = Opt::known("functrace");
    pub const GLOBSTAR: Opt = Opt::known("globstar");
    pub const INHERIT_ERREXIT: Opt = Opt::known("inherit_errexit");
    pub const LASTPIPE: Opt = Opt::known("lastpipe");
    pub const NOCASEGLOB: Opt = Opt::known("nocaseglob");
    pub const NOCASEMATCH: Opt = Opt::known("nocasematch");
    pub const NOCLOBBER: Opt = Opt::known("noclobber");
    pub const NOEXEC: Opt = Opt::known("noexec");
    pub const NOGLOB: Opt = Opt::known("noglob");
    pub const NOUNSET: Opt = Opt::known("nounset");
    pub const NULLGLOB: Opt = Opt::known("nullglob");
    pub const PATSUB_REPLACEMENT: Opt = Opt::known("patsub_replacement");
    pub const PHYSICAL: Opt = Opt::known("physical");
    pub const PIPEFAIL: Opt = Opt::known("pipefail");
    pub const XPG_ECHO: Opt = Opt::known("xpg_echo");
    pub const XTRACE: Opt = Opt::known("xtrace");
    const FIRST_SHOPT: Opt = Opt::known("autocd");

    const fn known(name: &str) -> Opt {
        let mut at = 0;
        while !NAMES[at].eq_ignore_ascii_case(name) {
            at += 1;
        }
        Opt(at)
    }

    pub fn all(shopt: bool) -> impl Iterator<Item = Opt> {
        if shopt { Self::FIRST_SHOPT.0..NAMES.len() } else { 0..Self::FIRST_SHOPT.0 }.map(Opt)
    }

    pub fn named(name: &[u8], shopt: bool) -> Option<Opt> {
        Self::all(shopt).find(|option| option.name().as_bytes() == name)
    }

    pub fn lettered(letter: u8) -> Option<Opt> {
        LETTERS.iter().find(|entry| entry.0 == letter).map(|entry| Opt::known(entry.1))
    }

    pub fn name(self) -> &'static str {
        NAMES[self.0]
    }

    pub fn can_be(self, on: bool) -> bool {
        FIXED >> self.0 & 1 == 0 || Options::default().has(self) == on
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Options(u128);

impl Default for Options {
    fn default() -> Self {
        Self(DEFAULTS)
    }
}

impl Options {
    pub fn has(self, option: Opt) -> bool {
        self.0 >> option.0 & 1 == 1
    }

    pub fn set(&mut self, option: Opt, on: bool) {
        self.0 = self.0 & !(1 << option.0) | u128::from(on) << option.0;
    }

    pub fn letters(self) -> Vec<u8> {
        LETTERS.iter().filter(|entry| self.has(Opt::known(entry.1))).map(|entry| entry.0).collect()
    }

    /// Those that the next command of an episode starts with.
    pub fn lasting(self) -> Self {
        Self(self.0 & !PASSING)
    }
}
