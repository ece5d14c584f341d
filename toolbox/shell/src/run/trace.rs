//! What `set -x` and `time` print.

use std::time::Duration;

use crate::state::{Opt, Shell};
use crate::syntax::{Parser, Timing};
use crate::text::{Bytes, join, quoted_if_needed, split_once};

impl Shell {
    pub fn trace(&mut self, line: impl FnOnce() -> Bytes) {
        if !self.options.has(Opt::XTRACE) {
            return;
        }
        self.options.set(Opt::XTRACE, false);
        let statuses = (self.status, self.substitution_status);
        let written = self.setting("PS4").unwrap_or_default().to_vec();
        let word = Parser::new(written.clone(), self.line, self.dialect()).template();
        let prompt = word.ok().and_then(|word| self.expand_document(&word).ok()).unwrap_or(written);
        (self.status, self.substitution_status) = statuses;
        self.options.set(Opt::XTRACE, true);
        let depth = if self.dash { 0 } else { self.trace_depth };
        self.write_error(&join!(prompt[..prompt.len().min(1)].repeat(depth), prompt, line(), "\n"));
    }

    pub(super) fn trace_arguments(&mut self, arguments: &[Bytes]) {
        let show = if self.dash { <[u8]>::to_vec } else { quoted_if_needed };
        self.trace(|| arguments.iter().map(|argument| show(argument)).collect::<Vec<_>>().join(&b' '));
    }

    /// The host does not count processor time, so user and system time are zero.
    pub(super) fn report_time(&self, timing: Timing, real: Duration) {
        let mut format = match timing {
            Timing::Posix => b"real %2R\nuser %2U\nsys %2S",
            Timing::Default => self.setting("TIMEFORMAT").unwrap_or(b"\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS"),
        };
        let mut out = Vec::new();
        while let Some((plain, rest)) = split_once(format, b'%') {
            out.extend(plain);
            let (options, rest) =
                rest.split_at(rest.iter().take_while(|byte| b"0123456789l".contains(byte)).count());
            let decimal_count =
                options.first().filter(|byte| byte.is_ascii_digit()).map_or(3, |digit| (digit - b'0').min(3));
            let (decimal_count, seconds) =
                (usize::from(decimal_count), if rest.starts_with(b"R") { real.as_secs_f64() } else { 0.0 });
            out.extend(
                match rest.first() {
                    Some(b'%') | None => "%".into(),
                    _ if options.ends_with(b"l") => {
                        format!("{}m{:.decimal_count$}s", (seconds / 60.0).floor(), seconds % 60.0)
                    }
                    _ => format!("{seconds:.decimal_count$}"),
                }
                .bytes(),
            );
            format = rest.get(1..).unwrap_or_default();
        }
        if !out.is_empty() || !format.is_empty() {
            self.write_error(&join!(out, format, "\n"));
        }
    }
}
