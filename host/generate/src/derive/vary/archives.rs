//! Varies zip and tar files as directories, and workbooks by their rows.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use forge_util::archive::{self, Contents, Kind, Member};
use forge_util::tree::{Entry, Tree};
use regex::{Captures, Regex};

use crate::derive::search::has_extension;
use crate::derive::vary::encoding::sample_rows;

type Pack = fn(Vec<Member>) -> Contents;

/// The formats of an input's archives. The key is the extension, because a variant may rename a file.
#[derive(Default)]
pub struct Archives(HashMap<OsString, Pack>);

impl Archives {
    /// Returns `input` with each archive replaced by a directory of the same name.
    pub fn extract(input: &Tree) -> (Cow<'_, Tree>, Self) {
        let (mut tree, mut archives) = (Cow::Borrowed(input), Self::default());
        for (path, bytes) in input.files().filter(|(path, _)| has_extension(path, "zip|tar|tgz|gz")) {
            if let Some((pack, files)) = unpack_archive(bytes) {
                let tree = tree.to_mut();
                tree.0.remove(path);
                tree.0.extend(files.0.into_iter().map(|(name, entry)| (path.join(name), entry)));
                archives.0.insert(path.extension().unwrap_or_default().to_owned(), pack);
            }
        }
        (tree, archives)
    }

    pub fn repack(&self, variant: Tree) -> Tree {
        let (mut tree, mut archives) = (Tree::default(), BTreeMap::<PathBuf, (Pack, Vec<Member>)>::new());
        for (path, entry) in variant.0 {
            let parents = path.ancestors().skip(1);
            let enclosing = parents.filter_map(|parent| Some((parent, *self.0.get(parent.extension()?)?)));
            match (enclosing.last(), entry) {
                (Some((archive, pack)), Entry::File { bytes, executable }) => {
                    let name = path.strip_prefix(archive).unwrap_or(&path).to_string_lossy().into_owned();
                    let member =
                        Member { name, kind: Kind::File { executable }, contents: Contents::Plain(bytes) };
                    archives.entry(archive.to_owned()).or_insert((pack, Vec::new())).1.push(member);
                }
                (_, entry) => drop(tree.0.insert(path, entry)),
            }
        }
        for (path, (pack, members)) in archives {
            pack(members).pack().into_iter().for_each(|bytes| tree.add_file(&path, bytes, false));
        }
        tree
    }
}

/// Returns `None` unless the archive has only files and directories, and no path escapes it.
fn unpack_archive(bytes: &[u8]) -> Option<(Pack, Tree)> {
    let contents = archive::open(bytes)?.ok()?;
    let pack: Pack = match contents {
        Contents::Zip(_) => Contents::Zip,
        Contents::Tar(_) => Contents::Tar,
        Contents::Gzip(_) | Contents::Plain(_) => |members| Contents::Gzip(Contents::Tar(members).into()),
    };
    let mut files = Tree::default();
    for member in contents.members()?.iter().filter(|member| member.kind != Kind::Directory) {
        let name = Path::new(member.name.trim_start_matches("./"));
        let is_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
        let (Kind::File { executable }, true) = (member.kind, is_inside) else { return None };
        files.add_file(name, member.contents.pack().ok()?, executable);
    }
    (!files.0.is_empty()).then_some((pack, files))
}

/// Deletes some rows of the largest sheet, except the header, and renumbers the others. Returns `None` if `bytes` is
/// not a workbook, or if it references rows by number.
pub fn sample_workbook(bytes: &[u8], seed: u64) -> Option<Vec<u8>> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"(?s)<row\b[^>]*?(?:/>|>.*?</row>)", r#"(<(?:row|c)\b[^>]*?\br="[A-Z]*)\d+"#, r"<dimension\b[^>]*>"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [row, row_number, dimension] = &*PATTERNS;
    let Contents::Zip(mut members) = archive::open(bytes)?.ok()? else { return None };
    let sheets = members.iter_mut().filter_map(|member| match &mut member.contents {
        Contents::Plain(xml) if member.name.starts_with("xl/worksheets/") => Some(xml),
        _ => None,
    });
    let sheets: Vec<_> = sheets.collect();
    let reference_tags = ["<f>", "<f ", "<mergeCell ", "<tablePart "];
    let has_references = |xml: &str| reference_tags.iter().any(|tag| xml.contains(tag));
    if sheets.iter().any(|xml| has_references(&String::from_utf8_lossy(xml))) {
        return None;
    }
    let worksheet = sheets.into_iter().max_by_key(|xml| xml.len())?;
    let xml = dimension.replace(str::from_utf8(worksheet).ok()?, "").into_owned();
    let rows: Vec<_> = row.find_iter(&xml).collect();
    let mut kept = sample_rows(Vec::from_iter(1..rows.len() as i64), seed);
    kept.sort();
    let renumbered = [0].into_iter().chain(kept).zip(1..).map(|(from, to): (i64, usize)| {
        let text = rows.get(from as usize).map_or("", |row| row.as_str());
        row_number.replace_all(text, |groups: &Captures| format!("{}{to}", &groups[1]))
    });
    let (head, tail) = (&xml[..rows.first()?.start()], &xml[rows.last()?.end()..]);
    *worksheet = [head, &renumbered.collect::<String>(), tail].concat().into();
    Contents::Zip(members).pack().ok()
}
