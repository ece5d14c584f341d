//! A synthetic response that shows whether commands pass a response through intact.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

const KEY: &str = "recorded-probe";
/// More lines than a `head` that previews a response keeps.
const PROBE_LINE_COUNT: usize = 3000;
/// An output with this prefix matches no probe.
pub const FILTERED_MARKER: &str = "\0";

pub fn format_probe(index: usize) -> String {
    format!("{:#}\n", build_probe(index))
}

fn build_probe(index: usize) -> Value {
    json!({KEY: index, "words": (0..PROBE_LINE_COUNT).map(|line| format!("Line {}", PROBE_LINE_COUNT - line)).collect::<Vec<_>>()})
}

/// Returns each response in `real`, with the index of the probe at the same position in `probed`.
pub fn extract_responses(probed: &str, real: &str) -> Vec<(usize, String)> {
    static PROBE_INDEX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r#""{KEY}": ?([0-9]+)"#)).unwrap());
    static PROGRESS_METER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r" *% Total +% Received.*\n +Dload .*\n(?:[\r\n]? *[0-9]+ [ 0-9.kMG]+(?:[-0-9]+:[-0-9]+:[-0-9]+ +){3}[0-9.kMG]+)+\n?").unwrap()
    });
    let indexes =
        Vec::from_iter(PROBE_INDEX.captures_iter(probed).filter_map(|groups| groups[1].parse().ok()));
    let real = PROGRESS_METER.replace_all(real, "");
    let are_intact = |probes: &[(&str, Value)]| {
        probes.iter().map(|(_, probe)| probe.clone()).eq(indexes.iter().copied().map(build_probe))
    };
    let bodies = match (split_documents(probed), split_documents(&real), &indexes[..]) {
        (.., []) => return Vec::new(),
        // The responses are reformatted, as by `jq .`, or concatenated.
        (Some(probes), Some(real), _) if real.len() == probes.len() && are_intact(&probes) => {
            real.into_iter().map(|(body, _)| body).collect()
        }
        (.., [index]) => Vec::from_iter(find_replacement(format_probe(*index).trim_end(), probed, &real)),
        _ => Vec::new(),
    };
    let complete = indexes.into_iter().zip(bodies).filter(|(_, body)| is_complete(body));
    complete.map(|(index, body)| (index, format!("{}\n", body.trim_end()))).collect()
}

fn find_replacement<'a>(probe: &str, probed: &str, real: &'a str) -> Option<&'a str> {
    if let Some((before, after)) = probed.split_once(probe) {
        return real.trim_end().strip_prefix(before)?.strip_suffix(after.trim_end());
    }
    // `head` passes a shorter response through intact, reformatted or not.
    let [probe, start] = [probe, probed].map(|text| text.split_whitespace().collect::<String>());
    let [probed_size, real_size] =
        [probed, real].map(|text| (text.trim_end().lines().count(), text.trim_end().len()));
    let is_shorter = if probed.ends_with('\n') && probed.trim_end().ends_with([',', '[']) {
        real_size.0 < probed_size.0 && real_size.1 != probed_size.1
    } else {
        real_size.1 < probed_size.1
    };
    (probe.starts_with(&start) && is_shorter).then_some(real)
}

/// Returns `None` unless `text` consists only of JSON objects and arrays.
fn split_documents(text: &str) -> Option<Vec<(&str, Value)>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut documents, mut start) = (Vec::new(), 0);
    while let Some(document) = stream.next() {
        let document = document.ok().filter(|document| document.is_object() || document.is_array())?;
        documents.push((text[start..stream.byte_offset()].trim(), document));
        start = stream.byte_offset();
    }
    Some(documents)
}

/// Returns true if `body` shows no sign of truncation by the agent or a command.
pub fn is_complete(body: &str) -> bool {
    static TRUNCATION: LazyLock<Regex> = LazyLock::new(|| {
        let amount =
            "[0-9][0-9,]* (?:more )?(?:chars|characters|lines|bytes|tokens) (?:truncated|omitted|left out)";
        Regex::new(&format!(r"(?i){amount}|(?:output|content) truncated|\[\.* ?truncated|<persisted-output>"))
            .unwrap()
    });
    let start: String = body.chars().filter(|c| !c.is_whitespace()).take(2).collect();
    let is_malformed =
        ["{\"", "[{", "[\"", "[["].contains(&start.as_str()) && split_documents(body).is_none();
    !start.is_empty() && !is_malformed && !TRUNCATION.is_match(body)
}

/// Returns true if a response is piped into a filter, which may change the real response but not a probe.
pub fn is_filtered(command: &str) -> bool {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"'[^']*'|"[^"]*"|2>&1|\\\n"#).unwrap());
    static FILTERED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:curl|wget) [^\n;&|]*\| *(?:e?grep|rg|sed|awk|tr|perl|uniq|cut) ").unwrap()
    });
    FILTERED.is_match(&QUOTED.replace_all(command, "x"))
}

#[test]
fn only_complete_responses_are_extracted() {
    let (probe, body) = (format_probe(0), "{\"a\": [1, 2]}");
    let meter = "  % Total    % Received % Xferd  Average Speed   Time    Time     Time  Current\n                                 \
                 Dload  Upload   Total   Spent    Left  Speed\n\r  0     0    0     0    0     0      0      0 --:--:-- --:--:-- \
                 --:--:--     0\r100    13  100    13    0     0   1300      0 --:--:-- --:--:-- --:--:--  1444\n";
    let truncated = "a,b\n... [OUTPUT TRUNCATED - 90 chars omitted out of 99 total] ...\n1,2";
    let head: String = probe.split_inclusive('\n').take(3).collect();
    for (probed, real, expected) in [
        (probe.clone(), body.to_owned(), vec![body]),
        (probe.clone(), format!("{meter}{body}"), vec![body]),
        (build_probe(0).to_string(), body.to_owned(), vec![body]),
        (format!("Got:\n{probe}done\n"), "Got:\na,b\n1,2\ndone".into(), vec!["a,b\n1,2"]),
        (probe.clone() + &format_probe(1), format!("{body}[3]"), vec![body, "[3]"]),
        (head.clone(), "a,b\n1,2".into(), vec!["a,b\n1,2"]),
        (head, "a,b\n1,2\n3,4".into(), vec![]),
        (probe[..9].to_owned(), "a,b\n1,2\n3".into(), vec![]),
        ("null\n".into(), body.to_owned(), vec![]),
        (probe.clone(), "{\"a\": [1,".into(), vec![]),
        (probe.clone(), truncated.into(), vec![]),
        (format!("{FILTERED_MARKER}{probe}"), body.to_owned(), vec![]),
    ] {
        let actual = extract_responses(&probed, &real);
        assert_eq!(actual.iter().map(|(_, body)| body.trim_end()).collect::<Vec<_>>(), expected, "{real}");
    }
}
