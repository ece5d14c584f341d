//! Archives, by the files that they hold. Times, owners, order and the way of packing do not count.

use std::collections::BTreeMap;
use std::path::Path;

use forge_util::archive::{self, Contents, Kind, Member};

use crate::quoted;
use crate::settings::Rule;

pub fn difference(path: &Path, expected: &Contents, actual: &[u8], rule: Rule) -> Option<String> {
    match archive::open(actual) {
        None => Some(format!("is not {}", described(expected))),
        Some(Err(error)) => Some(format!("cannot be unpacked: {error}")),
        Some(Ok(actual)) => between(path, expected, &actual, rule),
    }
}

fn between(path: &Path, expected: &Contents, actual: &Contents, rule: Rule) -> Option<String> {
    match (expected, actual) {
        (Contents::Plain(expected), Contents::Plain(actual)) => {
            super::difference(path, expected, actual, rule)
        }
        (Contents::Gzip(expected), Contents::Gzip(actual)) => {
            between(&path.with_extension(""), expected, actual, rule)
        }
        (Contents::Tar(expected), Contents::Tar(actual))
        | (Contents::Zip(expected), Contents::Zip(actual)) => {
            let [expected, actual] = [expected, actual].map(|members| by_name(members));
            let differing = expected.iter().find_map(|(name, expected)| {
                let difference = match actual.get(name) {
                    None => "is missing".into(),
                    Some(actual) if (actual.kind == Kind::Link) != (expected.kind == Kind::Link) => {
                        "is a link in one archive, and a file in the other".into()
                    }
                    Some(actual) => between(Path::new(name), &expected.contents, &actual.contents, rule)?,
                };
                Some(format!("{} in it: {difference}", quoted(name)))
            });
            let extra = actual.keys().find(|name| !expected.contains_key(*name));
            differing.or(extra.map(|name| format!("{} should not be in it", quoted(name))))
        }
        _ => Some(format!("is {}, not {}", described(actual), described(expected))),
    }
}

/// Some programs list directories and some do not. An office document's `docProps` tell when it was saved.
fn by_name(members: &[Member]) -> BTreeMap<&str, &Member> {
    let is_document = members.iter().any(|member| member.name == "[Content_Types].xml");
    let counts =
        |it: &&Member| it.kind != Kind::Directory && !(is_document && it.name.starts_with("docProps/"));
    members.iter().filter(counts).map(|member| (member.name.trim_start_matches("./"), member)).collect()
}

fn described(contents: &Contents) -> &'static str {
    match contents {
        Contents::Plain(_) => "a plain file",
        Contents::Gzip(_) => "a gzip file",
        Contents::Tar(_) => "a tar file",
        Contents::Zip(_) => "a zip file",
    }
}
