//! Detects the format of a text file, and splits it into records.

mod blocks;
mod json;
mod markup;

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::derive::vary::record::{DataRecord, Format, RecordFile, Segment};

pub fn parse_file(path: &Path, text: &str) -> RecordFile {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let body = text.trim_start_matches('\u{feff}');
    let mut file = json::parse_document(body).or_else(|| markup::parse_document(body)).unwrap_or_else(|| {
        let content = body.trim_end_matches(['\r', '\n']);
        let mut file = parse_lines(&extension, content, if body.contains("\r\n") { "\r\n" } else { "\n" });
        file.tail.push_syntax(&body[content.len()..]);
        file
    });
    file.head.0.insert(0, Segment { text: text[..text.len() - body.len()].to_owned(), column: None });
    file
}

fn parse_lines(extension: &str, text: &str, newline: &str) -> RecordFile {
    let lines: Vec<_> = text.split(newline).collect();
    if let Some(file) = json::parse_json_lines(&lines, newline) {
        return file;
    }
    if let Some(delimiter) = detect_delimiter(extension, &lines) {
        return parse_table(text, delimiter, newline);
    }
    let is_setting =
        |line: &&&str| SETTING.captures(line).is_some_and(|parts| parts.name("equals").is_some());
    if ["ini", "cfg", "conf", "toml", "yaml", "yml", "properties"].contains(&extension)
        || (extension != "log" && lines.iter().filter(is_setting).count() * 3 > lines.len() * 2)
    {
        return parse_settings(&lines, newline);
    }
    if let Some(file) = blocks::parse_document(text) {
        return file;
    }
    let is_prose = lines.len() < 8 && text.split_whitespace().count() > 25 * lines.len();
    let paragraph_break = newline.repeat(2);
    // A list has one item per line, and only occasional blank lines.
    let is_list = lines.iter().filter(|line| line.is_empty()).count() * 8 < lines.len();
    let has_paragraphs = text.matches(&paragraph_break).count() >= 2 && extension != "log" && !is_list;
    if is_prose {
        return parse_text(text, RecordFile::new(Format::Words, " "));
    }
    parse_text(text, RecordFile::new(Format::Lines, if has_paragraphs { &paragraph_break } else { newline }))
}

fn detect_delimiter(extension: &str, lines: &[&str]) -> Option<char> {
    let count_in_header = |delimiter: &char| lines[0].matches(*delimiter).count();
    let candidate = ['|', ';', '\t', ','].into_iter().max_by_key(count_in_header)?;
    let regular_count =
        lines.iter().filter(|line| line.matches(candidate).count() == count_in_header(&candidate)).count();
    let is_regular = count_in_header(&candidate) > 0 && lines.len() > 2 && regular_count == lines.len();
    let is_named = ["csv", "tsv", "psv"].contains(&extension);
    let is_other_format = ["log", "md", "yaml", "yml", "toml"].contains(&extension);
    (is_named || (is_regular && !is_other_format)).then_some(candidate)
}

fn parse_table(text: &str, delimiter: char, newline: &str) -> RecordFile {
    let mut rows = vec![Vec::new()];
    let (mut start, mut quoted) = (0, false);
    for (offset, c) in text.char_indices() {
        match c {
            '"' if text[start..].starts_with('"') => quoted = !quoted,
            _ if quoted || offset < start => {}
            _ if c == delimiter || text[offset..].starts_with(newline) => {
                rows.last_mut().expect("starts with a row").push(&text[start..offset]);
                start = offset + if c == delimiter { 1 } else { newline.len() };
                rows.extend((c != delimiter).then(Vec::new));
            }
            _ => {}
        }
    }
    rows.last_mut().expect("starts with a row").push(&text[start..]);

    let mut file = RecordFile::new(Format::Table(delimiter), newline);
    let count_numbers =
        |row: &[&str]| row.iter().filter(|cell| cell.starts_with(|c: char| c.is_ascii_digit())).count();
    let has_header = rows.len() > 1
        && rows[0][0].trim_matches('"').parse::<f64>().is_err()
        && count_numbers(&rows[0]) < count_numbers(&rows[1]).max(1);
    let header = if has_header { rows.remove(0) } else { Vec::new() };
    let separator = delimiter.to_string();
    if has_header {
        file.head.push_syntax(&(header.join(&separator) + newline));
    }
    for row in rows {
        let mut record = DataRecord::default();
        for (index, cell) in row.iter().enumerate() {
            record.push_syntax(if index > 0 { &separator } else { "" });
            let column = header.get(index).map_or(index.to_string(), |name| name.trim_matches('"').into());
            record.push_quoted(&column, cell);
        }
        file.records.push(record);
    }
    file
}

static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let key = r"(?:export )?(?<key>[A-Za-z_][A-Za-z0-9_.-]*)(?:(?<equals> *= *)|: +)";
    Regex::new(&format!(r"^ *(?:(?:- )?{key}|- )(?<value>[^ &*|>#\[{{].*?)(?: +[#;].*| *)$")).unwrap()
});

/// The records are the sections, or else the items of the first list, or else the top-level entries.
fn parse_settings(lines: &[&str], newline: &str) -> RecordFile {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_item = |line: &str| line.trim_start().starts_with("- ");
    let has_sections = lines.iter().any(|line| line.starts_with('['));
    let list = lines.iter().position(|line| is_item(line)).filter(|_| !has_sections).map(|first| {
        let depth = indent(lines[first]);
        let is_inside = |line: &&&str| {
            line.is_empty() || indent(line) > depth || (indent(line) == depth && is_item(line))
        };
        (first..first + lines[first..].iter().take_while(is_inside).count(), depth)
    });
    // A list that covers half of the file or less belongs to one entry.
    let list = list.filter(|(range, _)| range.len() * 2 > lines.len());

    let mut file = RecordFile::new(Format::Settings, newline);
    for (index, line) in lines.iter().enumerate() {
        let starts_record = match &list {
            Some((range, depth)) => range.contains(&index) && indent(line) == *depth && is_item(line),
            None if has_sections => line.starts_with('['),
            None => line.starts_with(char::is_alphabetic),
        };
        file.records.extend(starts_record.then(DataRecord::default));
        let in_tail = list.as_ref().is_some_and(|(range, _)| index >= range.end);
        let in_head = file.records.is_empty();
        let record = if in_tail { &mut file.tail } else { file.records.last_mut().unwrap_or(&mut file.head) };
        record.push_syntax(if starts_record || in_head { "" } else { newline });
        match SETTING.captures(line) {
            Some(parts) => {
                let value = parts.name("value").expect("the group is not optional");
                record.push_syntax(&line[..value.start()]);
                record.push_quoted(parts.name("key").map_or("item", |key| key.as_str()), value.as_str());
                record.push_syntax(&line[value.end()..]);
            }
            None => record.push_syntax(line),
        }
        record.push_syntax(if in_head && index + 1 < lines.len() { newline } else { "" });
    }
    file
}

fn parse_text(text: &str, mut file: RecordFile) -> RecordFile {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[^ \t\r\n\[\](){}<>="',;|!?*#]*[^ \t\r\n\[\](){}<>="',;|!?*#.:]"#).unwrap()
    });
    static FRONT_MATTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\A---\r?\n.*?\n---\s*\n").unwrap());
    let (front, text) = text.split_at(FRONT_MATTER.find(text).map_or(0, |front| front.end()));
    if !front.is_empty() {
        let entries = parse_settings(&Vec::from_iter(front.split('\n')), "\n");
        file.head.0.extend(entries.head.0);
        for (index, entry) in entries.records.into_iter().enumerate() {
            file.head.0.push(Segment { text: if index > 0 { "\n" } else { "" }.into(), column: None });
            file.head.0.extend(entry.0);
        }
    }
    let parts: Vec<_> = text.split(&file.separator).collect();
    let mut is_fenced = false;
    let has_digit = |part: &&&str| part.contains(|c: char| c.is_ascii_digit());
    let is_title = |part: &str| part.starts_with(['#', '<']) || part.starts_with("---");
    let has_header = parts.len() > 2
        && (is_title(parts[0])
            || (!has_digit(&&parts[0]) && parts.iter().filter(has_digit).count() + 1 == parts.len()));
    for (index, part) in parts.iter().enumerate() {
        if index == 0 && has_header {
            file.head.push_syntax(&format!("{part}{}", file.separator));
            continue;
        }
        // An indented line, as in a stack trace, and fenced code continue the previous record.
        let continues = is_fenced || (part.starts_with([' ', '\t']) && !parts[0].starts_with(' '));
        is_fenced ^= part.matches("```").count() % 2 == 1;
        match file.records.last_mut().filter(|_| continues) {
            Some(record) => record.push_syntax(&file.separator),
            None => file.records.push(DataRecord::default()),
        }
        let record = file.records.last_mut().expect("a record was pushed");
        let (mut end, mut previous) = (0, "");
        for (position, token) in TOKEN.find_iter(part).enumerate() {
            let separator = &part[end..token.start()];
            record.push_syntax(separator);
            if part[token.end()..].starts_with('=') {
                record.push_syntax(token.as_str());
            } else {
                let is_labelled = separator.starts_with('=') || (position == 1 && separator == ": ");
                let column = if is_labelled { previous.into() } else { position.min(12).to_string() };
                record.push_value(&column, token.as_str());
            }
            (end, previous) = (token.end(), token.as_str());
        }
        record.push_syntax(&part[end..]);
    }
    file
}

#[test]
fn every_format_is_split_into_records_without_loss() {
    let prose = "so many words ".repeat(10);
    let json = "{\"v\": 1, \"rows\": [\n {\"a\": [1, 2]},\n {\"a\": \"\\\"\"}\n]}\n";
    let xml = "<?xml v=\"1\"?>\n<a><n>x</n>\n <b id=\"1\"><c>2</c></b>\n <b/>\n</a>\n";
    let html = "<table><tr><th>a</th></tr><tr><td>1<br></td></tr><tr><td>2</td></tr></table>";
    let contacts = "BEGIN:VCARD\r\nFN:A\r\nEND:VCARD\r\nBEGIN:VCARD\r\nFN:\r\nTEL;TYPE=a:1\r\nEND:VCARD\r\n";
    let calendar = format!("BEGIN:C\n{}END:C\n", "BEGIN:E\nBEGIN:A\nEND:A\nUID:1\nEND:E\n".repeat(3));
    for (name, text, format, records) in [
        ("a.csv", "\u{feff}id,note\r\n1,\"a,\r\n\"\"b\"\"\"\r\n2,\r\n", Format::Table(','), 2),
        ("a.txt", "1|é\n2|b\n3|c", Format::Table('|'), 3),
        ("a.json", json, Format::Json, 2),
        ("a.json", "{\"a\": {\"n\": 1}, \"b\": {\"n\": 2}, \"c\": {\"n\": 3}}", Format::Json, 3),
        ("a.json", "{\"port\": 80, \"tags\": []}", Format::Json, 0),
        ("a.jsonl", "{\"a\": 1}\n{\"a\": 2}\n{torn\n{\"a\": 3}\n", Format::Json, 4),
        ("a.ini", "; top\n[a]\nx = 1 ; one\n\n[b]\nx = \"2\"\n", Format::Settings, 2),
        ("a.yaml", "hosts:\n  - name: a\n    port: 1\n  - name: b\nend: true\n", Format::Settings, 2),
        ("a.log", "10:00 ERROR took=5ms\n  at main\n10:01 INFO [db] ok.\n", Format::Lines, 2),
        ("a.md", "# Title\n\nOne.\nTwo.\n\nThree.\n", Format::Lines, 2),
        ("a.txt", prose.trim(), Format::Words, 30),
        ("a.md", "---\ntitle: A\ntags: b\n---\nOne\n```\nx\n```\nTwo\n", Format::Lines, 3),
        ("a.xml", xml, Format::Markup, 2),
        ("a.html", html, Format::Markup, 2),
        ("a.vcf", contacts, Format::Lines, 2),
        ("a.ics", &calendar, Format::Lines, 3),
        ("a.txt", "Name: A\nCity: B\nName: C\nCity: D\nNote: e\n", Format::Lines, 2),
        ("a.txt", "INFO: a\nERROR: b\nINFO: c\nINFO: d\nERROR: e\n", Format::Lines, 5),
        ("a.csv", "", Format::Table(','), 1),
    ] {
        let file = parse_file(Path::new(name), text);
        assert_eq!((file.format, file.records.len()), (format, records), "{text}");
        let middle = file.records.iter().map(DataRecord::to_text).collect::<Vec<_>>().join(&file.separator);
        assert_eq!(file.head.to_text() + &middle + &file.tail.to_text(), text);
    }
}
