//! `search_files`.

use forge_sandbox::Episode;
use serde_json::{Map, Value, json};

use super::{Args, files};

pub(super) fn search_files(episode: &mut dyn Episode, args: Args<'_>) -> Result<Value, String> {
    let (pattern, root) = (args.require_text("pattern")?, args.get_nonempty("path").unwrap_or("."));
    let by_name = args.get_text("target") == Some("files");
    let mut paths = episode.list_files(root).map_err(|error| format!("Cannot search {root}: {error}"))?;
    // Hermes searches with ripgrep, which skips hidden files.
    paths.retain(|path| !path.strip_prefix(root.trim_end_matches('/')).unwrap_or(path).contains("/."));
    if let Some(glob) = if by_name { Some(pattern) } else { args.get_nonempty("file_glob") } {
        let glob = globset::Glob::new(&format!("**/{}", glob.trim_start_matches("./")));
        let glob = glob.map_err(|error| error.to_string())?.compile_matcher();
        paths.retain(|path| glob.is_match(path));
    }
    let skipped = args.get_number("offset").unwrap_or(0);
    let page = skipped..skipped.saturating_add(args.get_number("limit").unwrap_or(50).min(1000));
    let format_page = |paths: Vec<String>| json!({"total_count": paths.len(), "files": Vec::from_iter(paths.iter().take(page.end).skip(page.start))});
    if by_name {
        return Ok(format_page(paths));
    }

    let regex = regex::Regex::new(pattern).map_err(|error| error.to_string())?;
    let context = args.get_number("context").unwrap_or(0).min(50);
    let (mut total, mut matches, mut counts) = (0, Vec::new(), Map::new());
    for path in paths {
        let bytes = files::read_contents(episode, &path).ok();
        let Some(bytes) = bytes.filter(|bytes| !files::is_binary(bytes)) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.lines().collect();
        let before = total;
        for index in (0..lines.len()).filter(|index| regex.is_match(lines[*index])) {
            if page.contains(&total) {
                let excerpt = &lines[index.saturating_sub(context)..lines.len().min(index + context + 1)];
                matches.push(json!({"path": path, "line": index + 1, "content": excerpt.join("\n")}));
            }
            total += 1;
        }
        counts.extend((total > before).then(|| (path, (total - before).into())));
    }
    Ok(match args.get_text("output_mode") {
        Some("files_only") => format_page(counts.keys().cloned().collect()),
        Some("count") => json!({"total_count": total, "counts": counts}),
        _ => json!({"total_count": total, "matches": matches}),
    })
}
