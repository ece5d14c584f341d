//! Replaces literals in bash text with expansions, in any kind of quoting.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::derive::lift::binding::{Binding, format_failure};
use crate::derive::lift::shell::{Quoting, ShellSyntax};
use crate::derive::search::{has_token, remove_overlaps, replace_ranges};

/// Lifts the statements of one script, and collects what must precede them.
pub struct StatementLifter<'a> {
    bindings: &'a [Binding],
    /// The indexes of the bindings that have occurred.
    used: BTreeSet<usize>,
    /// For each parameter that is put into another program's source, the characters that would be code there.
    unsafe_characters: BTreeMap<&'a str, BTreeSet<char>>,
}

impl<'a> StatementLifter<'a> {
    pub fn new(bindings: &'a [Binding]) -> Self {
        Self { bindings, used: BTreeSet::new(), unsafe_characters: BTreeMap::new() }
    }

    pub fn lift_statement(&mut self, text: &str) -> String {
        let syntax = ShellSyntax::scan(text);
        let occurrences = self.bindings.iter().enumerate().flat_map(|(index, binding)| {
            binding.find_occurrences(text, &syntax.quoting).into_iter().map(move |range| (range, index))
        });
        let (mut edits, mut documents) = (Vec::<(Range<usize>, String)>::new(), BTreeSet::new());
        for (range, index) in remove_overlaps(occurrences.collect()) {
            let (Binding { expansion, parameter, .. }, quoting) =
                (&self.bindings[index], syntax.quoting[range.start]);
            let is_whole_string = [range.start.wrapping_sub(1), range.end]
                .iter()
                .all(|offset| syntax.quoting.get(*offset) != Some(&quoting));
            self.used.insert(index);
            let is_sed = has_token(text, "sed") && !is_whole_string;
            if let Some(parameter) =
                parameter.as_deref().filter(|_| quoting != Quoting::None && !is_whole_string)
            {
                let characters = self.unsafe_characters.entry(parameter).or_default();
                characters.extend(['"', '\\', '$', '`']);
                characters.extend((!text[..range.start].ends_with('"')).then_some('\''));
                characters.extend(is_sed.then_some('&'));
            }
            edits.push(match quoting {
                Quoting::Single if is_whole_string => {
                    (range.start - 1..range.end + 1, format!("\"{expansion}\""))
                }
                Quoting::Single => (range, format!("'\"{expansion}\"'")),
                Quoting::None | Quoting::Comment => (range, format!("\"{expansion}\"")),
                Quoting::Double => (range, expansion.clone()),
                Quoting::Document(document) => {
                    documents.insert(document);
                    (range, expansion.clone())
                }
            });
        }
        // A literal here-document becomes an expanding one, in which everything but the expansions is escaped.
        for document in documents
            .into_iter()
            .map(|index| &syntax.documents[index])
            .filter(|document| document.is_literal())
        {
            let starts = BTreeSet::from_iter(edits.iter().map(|(range, _)| range.start));
            edits.push((document.delimiter.clone(), document.word.clone()));
            for (offset, symbol) in text[document.body.clone()].match_indices(['$', '`', '\\']) {
                let end = document.body.start + offset + 1;
                if symbol != "\\" || text[end..].starts_with(['$', '`', '\\', '\n']) || starts.contains(&end)
                {
                    edits.push((end - 1..end, format!("\\{symbol}")));
                }
            }
        }
        replace_ranges(text, edits)
    }

    pub fn iter_used(&self) -> impl Iterator<Item = &'a Binding> {
        self.used.iter().map(|index| &self.bindings[*index])
    }

    /// Returns the checks and assignments that the lifted statements depend on.
    pub fn format_prelude(&self) -> String {
        let mut lines = Vec::from_iter(self.unsafe_characters.iter().map(|(name, characters)| {
            let escaped: String = characters.iter().flat_map(|c| ['\\', *c]).collect();
            let failure = format_failure(&format!("{name} contains a quote or another special character"));
            format!("case ${name} in *[{escaped}]*) {failure} ;; esac")
        }));
        for binding in self.iter_used() {
            let is_whole = |other: &Binding| {
                binding.parameter.as_ref().is_some_and(|name| other.expansion == format!("${{{name}}}"))
            };
            let guard = binding.guard.iter().filter(|_| !self.iter_used().any(is_whole));
            for line in guard.chain(&binding.definitions) {
                lines.extend((!lines.contains(line)).then(|| line.clone()));
            }
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }
}

#[test]
fn literals_are_lifted_in_every_kind_of_quoting() {
    let bindings = [Binding::new("in", super::Position::BareName, "${d}".into())];
    for (text, expected) in [
        (
            "for f in in/*; do ls 'in' \"in/a\" b/in; done # in/",
            "for f in \"${d}\"/*; do ls \"${d}\" \"${d}/a\" b/in; done # in/",
        ),
        ("awk '{print $1 > \"in/a\"}'", "awk '{print $1 > \"'\"${d}\"'/a\"}'"),
        (
            "python3 - <<'E'\nfor f in ls('in'): r'\\d$\\\\'\nE",
            "python3 - <<E\nfor f in ls('${d}'): r'\\d\\$\\\\\\'\nE",
        ),
    ] {
        assert_eq!(StatementLifter::new(&bindings).lift_statement(text), expected);
    }
}
