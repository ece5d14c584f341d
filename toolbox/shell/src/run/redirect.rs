//! Redirections.

use system::{Errno, Fd, OpenMode, errno};

use crate::files::{File, Handle};
use crate::state::{Opt, Shell, Stop};
use crate::syntax::{Action, Redirect};
use crate::text::{Bytes, integer, join, number};

/// The descriptors that were replaced, with what they were.
type Undo = Vec<(Fd, Option<File>)>;

impl Shell {
    /// Runs `run` under the redirections. Gives none if one of them failed.
    pub(super) fn redirected<T>(
        &mut self,
        redirects: &[Redirect],
        run: impl FnOnce(&mut Self) -> Result<T, Stop>,
    ) -> Result<Option<T>, Stop> {
        let mut undo = Undo::new();
        let result =
            self.redirect_all(redirects, &mut undo).and_then(|done| done.then(|| run(self)).transpose());
        for (fd, file) in undo.into_iter().rev() {
            self.files.set(fd, file);
        }
        result
    }

    /// False if one of them failed.
    pub(super) fn redirect_all(&mut self, redirects: &[Redirect], undo: &mut Undo) -> Result<bool, Stop> {
        match redirects.iter().try_for_each(|redirect| self.redirect(redirect, undo)) {
            Err(Stop::Failed(_)) => Ok(false),
            result => result.map(|()| true),
        }
    }

    fn refuse(&self, message: Bytes) -> Stop {
        self.report(message);
        Stop::Failed(1)
    }

    fn redirect(&mut self, redirect: &Redirect, undo: &mut Undo) -> Result<(), Stop> {
        let mut both = matches!(redirect.action, Action::WriteBoth | Action::AppendBoth);
        let buffer = |shell: &Shell, text: &[u8]| {
            Handle::buffer(text)
                .map_err(|error| shell.exhausted("cannot create temp file for here-document", error))
        };
        let file = match &redirect.action {
            Action::HereDocument(body) => {
                let text = self.expand_document(&body.borrow()).map_err(as_failure)?;
                Some(buffer(self, &text)?)
            }
            Action::HereString => {
                let text = self.expand_text(&redirect.target)?;
                Some(buffer(self, &join!(text, "\n"))?)
            }
            Action::CopyInput | Action::CopyOutput => {
                let target = self.redirect_target(redirect)?;
                let moved = target.strip_suffix(b"-");
                match integer(moved.unwrap_or(&target)).map(|fd| fd as Fd) {
                    _ if target == b"-" => None,
                    Some(fd) => {
                        let bad =
                            |error| self.refuse(join!(redirect.target.source, ": ", errno::text(error)));
                        let file = self.files.get(fd).map_err(bad)?.clone();
                        undo.extend(moved.map(|_| (fd, self.files.set(fd, None))));
                        Some(file)
                    }
                    None if self.dash => return Err(self.fail("Syntax error: Bad fd number")),
                    None if redirect.fd == 1 => {
                        both = true;
                        Some(self.open_for(&Action::Write, &target)?)
                    }
                    None => return Err(self.refuse(join!(target, ": ambiguous redirect"))),
                }
            }
            action => {
                let path = self.redirect_target(redirect)?;
                Some(self.open_for(action, &path)?)
            }
        };
        if let Some(name) = &redirect.variable {
            return self.redirect_variable(name, file);
        }
        if both {
            undo.push((2, self.files.set(2, file.clone())));
        }
        undo.push((redirect.fd, self.files.set(redirect.fd, file)));
        Ok(())
    }

    /// `{name}>file` picks a descriptor, which outlasts the command.
    fn redirect_variable(&mut self, name: &str, file: Option<File>) -> Result<(), Stop> {
        let fd = match file {
            Some(_) => self.files.first_free(10..).ok(),
            None => self.setting(name).and_then(integer).map(|fd| fd as Fd),
        };
        let fd = fd.ok_or_else(|| self.refuse(join!(name, ": ambiguous redirect")))?;
        self.files.set(fd, file);
        self.assign_named(name, number(fd))
    }

    fn redirect_target(&mut self, redirect: &Redirect) -> Result<Bytes, Stop> {
        if self.dash {
            return self.expand_text(&redirect.target);
        }
        let mut fields = Vec::new();
        self.expand_word(&redirect.target, &mut fields)?;
        let only = fields.pop().filter(|_| fields.is_empty());
        only.ok_or_else(|| self.refuse(join!(redirect.target.source, ": ambiguous redirect")))
    }

    fn open_for(&self, action: &Action, path: &[u8]) -> Result<File, Stop> {
        let mode = match action {
            Action::Read => OpenMode::Read,
            Action::ReadWrite => OpenMode::ReadWrite,
            Action::Append | Action::AppendBoth => OpenMode::Append,
            _ => OpenMode::Truncate,
        };
        let protected = matches!(action, Action::Write | Action::WriteBoth)
            && self.options.has(Opt::NOCLOBBER)
            && self.stat(path, true).is_ok_and(|status| status.kind == system::Kind::File);
        let opened = if protected { Err(errno::EEXIST) } else { self.open(path, mode) };
        opened.map_err(|error| {
            self.refuse(match (self.dash, mode, error) {
                (false, _, _) if protected => join!(path, ": cannot overwrite existing file"),
                (false, _, _) => join!(path, ": ", errno::text(error)),
                (true, OpenMode::Read, errno::ENOENT) => join!("cannot open ", path, ": No such file"),
                (true, OpenMode::Read, _) => join!("cannot open ", path, ": ", errno::text(error)),
                (true, _, errno::ENOENT) => join!("cannot create ", path, ": Directory nonexistent"),
                (true, _, _) => join!("cannot create ", path, ": ", errno::text(error)),
            })
        })
    }

    pub fn open(&self, path: &[u8], mode: OpenMode) -> Result<File, Errno> {
        if !self.dash && (path.starts_with(b"/dev/tcp/") || path.starts_with(b"/dev/udp/")) {
            self.gap("the network");
        }
        match self.files.named(path) {
            Some(file) => file.cloned(),
            None if path.is_empty() => Err(errno::ENOENT),
            None => Handle::open(&self.absolute(path), mode),
        }
    }
}

/// An error in a here-document fails its command, and the rest of the line still runs.
fn as_failure(stop: Stop) -> Stop {
    if stop == Stop::Abort { Stop::Failed(1) } else { stop }
}
