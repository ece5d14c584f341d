//! `cp`, `mv` and `install`.

use std::collections::{HashMap, HashSet};

use program::output::Output;
use program::{
    Errno, Input, Kind, Options, Status, die, errno, fail, files, gap, outln, quote, quote_name, reason,
    usage, warn,
};

use super::{confirm, create, mode};

/// Each source, with the path that it is to get.
pub fn destinations(options: &Options) -> Vec<(&str, String)> {
    let operands: Vec<&str> = options.operands.iter().map(String::as_str).collect();
    let (sources, directory) = match (&operands[..], options.value("t")) {
        ([], _) => usage!("missing file operand"),
        (sources, Some(directory)) => (sources, directory),
        ([only], None) => usage!("missing destination file operand after {}", quote_name(only)),
        ([_, _, extra, ..], None) if options.has("T") => usage!("extra operand {}", quote_name(extra)),
        ([source, target], None) if options.has("T") || !files::is_directory(target) => {
            if options.has("parents") {
                usage!("with --parents, the destination must be a directory");
            }
            return vec![(source, target.to_string())];
        }
        ([sources @ .., directory], None) => (sources, *directory),
    };
    if !files::is_directory(directory) {
        let error = files::stat(directory, true).err().unwrap_or(errno::ENOTDIR);
        die!(
            "target {}{}: {}",
            if options.has("t") { "directory " } else { "" },
            quote_name(directory),
            reason(error)
        );
    }
    let inside = |source: &str| match files::base_name(source) {
        _ if options.has("parents") => files::join(directory, source.trim_matches('/')),
        name => files::join(files::trim_slashes(directory), if name == ".." { "." } else { name }),
    };
    sources.iter().map(|source| (*source, inside(source))).collect()
}

/// Moves `path` aside if the options ask for backups, and gives its new name.
pub fn back_up(path: &str, options: &Options) -> Option<String> {
    options.last_of("b backup S")?;
    let mut numbered = (1..).map(|number| format!("{path}.~{number}~"));
    let is_numbered = match options.value("backup").unwrap_or_default() {
        "none" | "off" => return None,
        "numbered" | "t" => true,
        "simple" | "never" => false,
        _ => files::exists(&format!("{path}.~1~")),
    };
    let simple = || Some(format!("{path}{}", options.value("S").unwrap_or("~")));
    let backup = if is_numbered { numbered.find(|name| !files::exists(name)) } else { simple() }?;
    files::rename(path, &backup).ok().map(|()| backup)
}

pub fn copy_contents(source: &str, target: &str) -> Result<(), String> {
    let mut input = Input::open(source)
        .map_err(|error| format!("cannot open {} for reading: {}", quote_name(source), reason(error)))?;
    let created = if target.ends_with('/') { Err(errno::ENOTDIR) } else { Output::create(target, false) };
    let mut output = created
        .map_err(|error| format!("cannot create regular file {}: {}", quote_name(target), reason(error)))?;
    while let Some(block) = input.block() {
        output.bytes(block);
    }
    output.close();
    Ok(())
}

/// What `cp` and `mv` share.
struct Transfer<'a> {
    options: &'a Options,
    is_move: bool,
    keeps_modes: bool,
    keeps_times: bool,
    umask: u32,
    /// The copy of each file that has several links, if links are kept.
    linked: Option<HashMap<u64, String>>,
    /// The operands done so far, as source and target.
    done: HashSet<(String, String)>,
    targets: HashSet<String>,
}

impl<'a> Transfer<'a> {
    fn new(options: &'a Options, is_move: bool) -> Self {
        let names = |option, attribute| {
            options
                .values(option)
                .flat_map(|list| list.split(','))
                .any(|name| name == attribute || name == "all")
        };
        let by_default = options.has("p") || options.values("preserve").any(str::is_empty);
        let keeps = |attribute, is_default| {
            (is_move || options.has("a") || is_default || names("preserve", attribute))
                && !names("no-preserve", attribute)
        };
        Self {
            options,
            is_move,
            keeps_modes: keeps("mode", by_default),
            keeps_times: keeps("timestamps", by_default),
            umask: system::umask(None),
            linked: keeps("links", options.has("d")).then(HashMap::new),
            done: HashSet::new(),
            targets: HashSet::new(),
        }
    }

    fn run(mut self) {
        for (source, target) in destinations(self.options) {
            if self.options.has("parents") && files::exists(source) {
                self.make_parents(files::parent(source), files::parent(&target));
            }
            if let Err(message) = self.transfer(source, &target, true) {
                fail!("{message}");
            }
        }
    }

    fn make_parents(&self, source: &str, target: &str) {
        if !files::exists(target) {
            self.make_parents(files::parent(source), files::parent(target));
            if files::make_directory(target).is_ok() && self.options.has("v") {
                outln!("{source} -> {target}");
            }
        }
    }

    fn follows(&self, is_operand: bool) -> bool {
        let by_default = !self.is_move && (!self.options.has("r") || self.options.has("l"));
        self.options
            .last_of("L P H a d")
            .map_or(by_default, |last| last == "L" || (last == "H" && is_operand))
    }

    /// Whether `target`, which exists, is to be replaced.
    fn may_replace(&self, source: &str, status: &Status, target: &str, old: &Status) -> Result<bool, String> {
        let [from, to] = [source, target].map(quote_name);
        let policy = self.options.last_of(if self.is_move { "f i n" } else { "i n" });
        match (status.kind == Kind::Directory, old.kind == Kind::Directory) {
            (false, _) if policy == Some("n") => Ok(false),
            _ if status.inode == old.inode && status.kind != Kind::Device => {
                Err(format!("{from} and {to} are the same file"))
            }
            (true, true) if !self.is_move => Ok(true),
            _ if policy == Some("n") => Ok(false),
            (true, false) => Err(format!("cannot overwrite non-directory {to} with directory {from}")),
            (false, true) => Err(format!("cannot overwrite directory {to} with non-directory")),
            (false, false) if self.options.has("u") && status.modified_ns <= old.modified_ns => Ok(false),
            _ if policy == Some("i") => Ok(confirm(&format!("overwrite {to}"))),
            _ if self.targets.contains(target) && !self.options.has("backup") => {
                Err(format!("will not overwrite just-created {to} with {from}"))
            }
            _ => Ok(true),
        }
    }

    fn transfer(&mut self, source: &str, target: &str, is_operand: bool) -> Result<(), String> {
        let (options, [from, to]) = (self.options, [source, target].map(quote_name));
        let status = files::stat(source, self.follows(is_operand))
            .map_err(|error| format!("cannot stat {from}: {}", reason(error)))?;
        let is_directory = status.kind == Kind::Directory;
        if is_directory && !self.is_move && !options.has("r a") {
            return Err(format!("-r not specified; omitting directory {from}"));
        } else if is_operand && !self.done.insert((source.into(), target.into())) {
            warn!(
                "warning: source {} {from} specified more than once",
                if is_directory { "directory" } else { "file" }
            );
            return Ok(());
        }
        let mut old = match files::stat(target, !self.is_move && status.kind != Kind::Link) {
            Err(error @ errno::ENOTDIR) => return Err(format!("cannot stat {to}: {}", reason(error))),
            old => old.ok(),
        };
        let mut note = String::new();
        if let Some(found) = old {
            if !self.may_replace(source, &status, target, &found)? {
                return Ok(());
            } else if let Some(backup) =
                (!is_directory || self.is_move).then(|| back_up(target, options)).flatten()
            {
                (note, old) = (format!(" (backup: {})", quote_name(&backup)), None);
            }
        }
        if is_operand && !is_directory {
            self.targets.insert(target.into());
        }
        if self.is_move {
            self.relocate(source, &status, target)?;
            if options.has("v") {
                outln!("renamed {from} -> {to}{note}");
            }
            return Ok(());
        }
        let [inner, outer] = [target, source].map(|path| {
            (is_directory && is_operand)
                .then(|| files::resolve(path, files::Existing::None, true).ok())
                .flatten()
        });
        if inner.zip(outer).is_some_and(|(inner, outer)| inner.starts_with(&files::join(&outer, ""))) {
            gap("copying a folder into itself");
        }
        if options.has("v") && !(is_directory && old.is_some()) {
            outln!("{from} -> {to}{note}");
        }
        self.copy(source, &status, target, old.is_some())
    }

    fn relocate(&mut self, source: &str, status: &Status, target: &str) -> Result<(), String> {
        let [from, to] = [source, target].map(quote_name);
        let is_misnamed = status.kind != Kind::Directory && target.ends_with('/');
        match if is_misnamed { Err(errno::ENOTDIR) } else { files::rename(source, target) } {
            Ok(()) => Ok(()),
            Err(errno::EXDEV) => {
                let everything = Options::parse(&["-a".into()], "a");
                let _ = files::remove_file(target);
                Transfer::new(&everything, false).copy(source, status, target, false)?;
                super::remove::remove_tree(source)
                    .map_err(|error| format!("cannot remove {from}: {}", reason(error)))
            }
            Err(errno::EINVAL) => Err(format!("cannot move {from} to a subdirectory of itself, {to}")),
            Err(error) => Err(format!("cannot move {from} to {to}: {}", reason(error))),
        }
    }

    fn copy(&mut self, source: &str, status: &Status, target: &str, mut exists: bool) -> Result<(), String> {
        let (options, to) = (self.options, quote_name(target));
        let failed = |what: &'static str| {
            move |error: Errno| format!("{what} {}: {}", quote_name(target), reason(error))
        };
        let earlier = self.linked.as_ref().and_then(|linked| linked.get(&status.inode)).cloned();
        let is_locked = || {
            options.has("f")
                && files::stat(target, true).is_ok_and(|old| old.mode & 0o200 == 0 || options.has("l s"))
        };
        if exists
            && (status.kind == Kind::Link
                || earlier.is_some()
                || options.has("remove-destination")
                || is_locked())
        {
            exists = files::remove_file(target).is_err();
        }
        if status.kind == Kind::Directory {
            if !exists {
                files::make_directory(target).map_err(failed("cannot create directory"))?;
            }
            for (name, _) in files::list(source)
                .map_err(|error| format!("cannot access {}: {}", quote_name(source), reason(error)))?
            {
                if let Err(message) =
                    self.transfer(&files::join(source, &name), &files::join(target, &name), false)
                {
                    fail!("{message}");
                }
            }
        } else if options.has("l") || earlier.is_some() {
            let linked = files::hard_link(earlier.as_deref().unwrap_or(source), target);
            return linked.map_err(|error| {
                format!("cannot create hard link {to} to {}: {}", quote_name(source), reason(error))
            });
        } else if options.has("s") || status.kind == Kind::Link {
            let points_to = if options.has("s") { Ok(source.into()) } else { files::read_link(source) };
            return points_to
                .and_then(|points_to| files::symbolic_link(&points_to, target))
                .map_err(failed("cannot create symbolic link"));
        } else {
            copy_contents(source, target)?;
            if let Some(linked) = self.linked.as_mut().filter(|_| status.links > 1) {
                linked.insert(status.inode, target.into());
            }
        }
        if self.keeps_times {
            files::set_modified(target, status.modified_ns).map_err(failed("preserving times for"))?;
        }
        let fresh_mode = if status.kind == Kind::Directory { 0o777 } else { 0o666 } & !self.umask;
        let mode = if self.keeps_modes { status.mode } else { status.mode & 0o777 & !self.umask };
        let takes_mode =
            self.keeps_modes || !(exists || options.values("no-preserve").any(|list| list.contains("mode")));
        if takes_mode && (exists || mode != fresh_mode) {
            files::set_mode(target, mode).map_err(failed("preserving permissions for"))?;
        }
        Ok(())
    }
}

pub fn cp(arguments: &[String]) {
    let table = "a|archive backup? b d f|force i|interactive H l|link L|dereference n|no-clobber P|no-dereference p \
        preserve? no-preserve= parents r|R|recursive reflink? remove-destination sparse= strip-trailing-slashes \
        s|symbolic-link S|suffix= t|target-directory= T|no-target-directory u|update v|verbose x|one-file-system \
        ! attributes-only copy-contents Z context?";
    Transfer::new(&Options::parse(arguments, table), false).run();
}

pub fn mv(arguments: &[String]) {
    let table = "backup? b f|force i|interactive n|no-clobber strip-trailing-slashes S|suffix= t|target-directory= \
        T|no-target-directory u|update v|verbose ! Z|context";
    Transfer::new(&Options::parse(arguments, table), true).run();
}

pub fn install(arguments: &[String]) {
    let table = "c d|directory D m|mode= p|preserve-timestamps t|target-directory= T|no-target-directory \
        ! v|verbose backup? b C|compare g|group= o|owner= s|strip strip-program= S|suffix= Z context?";
    let options = Options::parse(arguments, table);
    let change = options.value("m").unwrap_or("755");
    let mode = mode::apply(change, 0, false, 0).unwrap_or_else(|| die!("invalid mode {}", quote(change)));
    let set_mode = |path: &str| {
        files::set_mode(path, mode)
            .map_err(|error| format!("cannot change permissions of {}: {}", quote(path), reason(error)))
    };
    let install = |source: &str, target: &str| {
        let status = files::stat(source, true)
            .map_err(|error| format!("cannot stat {}: {}", quote_name(source), reason(error)))?;
        let _ = files::remove_file(target);
        copy_contents(source, target)?;
        if options.has("p") {
            files::set_modified(target, status.modified_ns).map_err(|error| {
                format!("cannot set timestamps for {}: {}", quote_name(target), reason(error))
            })?;
        }
        set_mode(target)
    };
    let mut results = Vec::new();
    if options.has("d") {
        results.extend(
            options
                .operands
                .iter()
                .map(|path| create::make_directories(path, false).and_then(|_| set_mode(path))),
        );
    } else {
        let directory = options.value("t").or(options.operands.last().map(|target| files::parent(target)));
        results.extend(
            directory
                .filter(|_| options.has("D"))
                .map(|directory| create::make_directories(directory, false).map(drop)),
        );
        results.extend(destinations(&options).iter().map(|(source, target)| install(source, target)));
    }
    results.into_iter().filter_map(Result::err).for_each(|message| fail!("{message}"));
}
