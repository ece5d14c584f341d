//! Extracts the facts from a final answer, and finds a rule that extracts the same facts from other runs.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use forge_util::tree::Tree;
use regex::Regex;

use crate::derive::result::outcome::TaskResult;
use crate::derive::search::SearchText;

/// Words that occur in both data and answers, and are never facts.
const STOP_WORDS: &str = "a an and are as at be by for from has have i in is it its no not of on or that the there this to \
    total was were with";
const REPLY_STEMS: &str = "tell me|let me know|reply|respond|report back|answer with|and answer";
/// An output with more lines is data, not an answer.
const MAX_LINES: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TextSource {
    /// The output of the call or step with this index.
    Output(usize),
    File(PathBuf),
}

/// Texts that may contain a fact. Later ones take precedence.
pub type SourceTexts = Vec<(TextSource, String)>;

pub fn collect_texts(files: &Tree, outputs: impl Iterator<Item = (usize, String)>) -> SourceTexts {
    let decode = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let files = files.files().map(|(path, bytes)| (TextSource::File(path.into()), decode(bytes)));
    files.chain(outputs.map(|(index, output)| (TextSource::Output(index), output))).collect()
}

/// The kinds of facts that a prompt asks for.
pub struct Question {
    prompt: SearchText,
    asks_names: bool,
    asks_numbers: bool,
    is_plural: bool,
    /// `Largest` or `Smallest`, if the prompt has a superlative.
    extreme: Option<RowSelection>,
}

impl Question {
    /// Returns `None` if `prompt` asks only for files. If `result` changes no file, every prompt is a question.
    pub fn parse(prompt: &str, result: &TaskResult) -> Option<Self> {
        static SENTENCE_END: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"[.!]\s+|\n|, (?:and )?then ").unwrap());
        static PLURAL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)\b(?:list|each|every|what are|top [0-9]+|(?:which|the) [a-z]{2,}[^su ]s (?:are|have|had|do|did|were|that))\b")
                .unwrap()
        });
        let is_question = |sentence: &&str| {
            let words = SearchText::new(sentence);
            // "Give me report.csv" and "write how many there are to n.txt" ask for a file, and not for a reply.
            let names_output = result.files.0.keys().any(|path| words.has_file_name(path));
            words.has_any_stem(REPLY_STEMS)
                || (!names_output && words.has_any_stem("answer|show me|give me|how many"))
                || (sentence.contains('?') && !words.has_any_stem("can you|could you|would you"))
        };
        let questions = SENTENCE_END.split(prompt).filter(is_question).collect::<Vec<_>>().join(" ");
        if questions.is_empty() && result.changes_files() {
            return None;
        }
        let questions = if questions.is_empty() { prompt } else { &questions };
        let words = SearchText::new(questions);
        let asks_identity = words.has_any_stem("which|who|name|list|with the");
        let asks_quantity = words.has_any_stem("how many|how much|how long|how large|number of")
            || words.has_any_stem("total|sum|count|average|mean|median|percent|size");
        let extremes = [
            (RowSelection::Largest, "most|highest|largest|biggest|top|max|best|longest|slowest|busiest"),
            (RowSelection::Smallest, "least|lowest|smallest|fewest|minim|shortest|cheapest"),
        ];
        Some(Self {
            prompt: SearchText::new(prompt),
            asks_names: asks_identity || !asks_quantity,
            asks_numbers: words.has_any_stem("how many|how much") || (!asks_identity && asks_quantity),
            is_plural: PLURAL.is_match(questions),
            extreme: extremes.into_iter().find(|(_, stems)| words.has_any_stem(stems)).map(|(rows, _)| rows),
        })
    }

    /// Returns the names and numbers in `answer` that every correct answer must contain. `is_data` tests whether a word
    /// occurs in the input.
    pub fn extract_facts(
        &self,
        answer: &str,
        texts: &SourceTexts,
        is_data: impl Fn(&str) -> bool,
    ) -> Vec<String> {
        static THOUSANDS: LazyLock<Regex> = LazyLock::new(|| Regex::new("([0-9]),([0-9]{3})").unwrap());
        let answer = THOUSANDS.replace_all(answer, "$1$2");
        let answer = THOUSANDS.replace_all(&answer, "$1$2");
        let answer_tokens = tokenize(&answer);
        if let [only] = answer_tokens[..] {
            let is_fact = is_number(only) || is_data(only) || matches!(&*only.to_lowercase(), "yes" | "no");
            return if is_fact { vec![only.to_owned()] } else { Vec::new() };
        }
        let bold_tokens: Vec<_> = answer.split("**").skip(1).step_by(2).flat_map(tokenize).collect();
        let text_tokens: Vec<_> = texts.iter().map(|(_, text)| tokenize(text)).collect();
        let find_last_text = |fact: &str| {
            text_tokens.iter().rposition(|text| text.iter().any(|token| matches_fact(token, fact)))
        };
        let is_stop_word = |word: &str| STOP_WORDS.split(' ').any(|other| other.eq_ignore_ascii_case(word));
        let select_facts = |is_numeric: bool| {
            let mut facts = answer_tokens.clone();
            facts.retain(|fact| is_number(fact) == is_numeric && !self.prompt.has_word(fact));
            facts.retain(|fact| is_numeric || (!is_stop_word(fact) && is_data(fact)));
            let latest = facts.iter().filter_map(|fact| find_last_text(fact)).max();
            if latest.is_some() && facts.iter().any(|fact| bold_tokens.contains(fact)) && !self.is_plural {
                facts.retain(|fact| bold_tokens.contains(fact));
            } else {
                facts.retain(|fact| find_last_text(fact) == latest);
            }
            let max_facts = match latest {
                // A fact that no command printed was computed by the model. It counts only if it is the only one.
                None => usize::from(facts.len() == 1),
                Some(_) if self.is_plural => MAX_LINES,
                Some(_) => 1,
            };
            let mut distinct = BTreeSet::new();
            facts.retain(|fact| distinct.insert(*fact));
            Vec::from_iter(facts.into_iter().take(max_facts).map(str::to_owned))
        };
        let (names, numbers) = (select_facts(false), select_facts(true));
        match (self.asks_names, self.asks_numbers) {
            (true, true) => [names, numbers].concat(),
            (true, false) if !names.is_empty() => names,
            _ if !numbers.is_empty() => numbers,
            _ => names,
        }
    }

    /// Returns the simplest rule that extracts `facts` from `texts`.
    pub fn find_extractor(&self, facts: &[String], texts: &SourceTexts) -> Option<FactExtractor> {
        let (numbers, names) =
            facts.iter().map(String::as_str).partition::<Vec<_>, _>(|fact| is_number(fact));
        let groups = [names, numbers].into_iter().filter(|group| !group.is_empty());
        groups.map(|group| self.find_selector(&group, texts)).collect::<Option<_>>().map(FactExtractor)
    }

    fn find_selector(&self, facts: &[&str], texts: &SourceTexts) -> Option<Selector> {
        let is_numeric = is_number(facts[0]);
        let decimals = facts[0].split_once('.').map(|(_, decimals)| decimals.len()).filter(|_| is_numeric);
        let extracts_facts = |selector: &Selector| {
            let cells = selector.extract(texts).unwrap_or_default();
            facts.iter().all(|fact| cells.iter().any(|cell| matches_fact(cell, fact)))
                && cells.iter().all(|cell| facts.iter().any(|fact| matches_fact(cell, fact)))
        };
        let find = |rows: RowSelection, files_only: bool| {
            let sources = texts.iter().rev().map(|(source, _)| source);
            sources.filter(|source| !files_only || matches!(source, TextSource::File(_))).find_map(|source| {
                let last =
                    Selector { source: source.clone(), rows, is_numeric, from_end: 0, decimals, table: None };
                (0..8).map(|from_end| Selector { from_end, ..last.clone() }).find(extracts_facts)
            })
        };
        // `First` has the lowest priority, because a table's first row may be the largest by chance.
        let single_rows =
            [Some(RowSelection::Only), self.extreme, Some(RowSelection::Last), Some(RowSelection::First)];
        let candidates = if self.is_plural { &[Some(RowSelection::All)][..] } else { &single_rows };
        let selector = candidates.iter().flatten().find_map(|rows| find(*rows, false))?;
        Some(Selector { table: self.extreme.and_then(|rows| find(rows, true)).map(Box::new), ..selector })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum RowSelection {
    Only,
    First,
    Last,
    All,
    Largest,
    Smallest,
}

#[derive(Debug, Clone)]
struct Selector {
    source: TextSource,
    rows: RowSelection,
    is_numeric: bool,
    /// The index among a row's names or numbers. It counts from the end, because labels come first.
    from_end: usize,
    /// The number of decimals to which the answer rounded the number.
    decimals: Option<usize>,
    /// A deliverable with the same extreme row. It reveals a tie that a command would break silently.
    table: Option<Box<Selector>>,
}

#[derive(Debug, Clone)]
pub struct FactExtractor(Vec<Selector>);

impl FactExtractor {
    /// Returns `None` if `texts` lacks the facts, or if two rows tie for the answer.
    pub fn extract(&self, texts: &SourceTexts) -> Option<Vec<String>> {
        Some(self.0.iter().map(|selector| selector.extract(texts)).collect::<Option<Vec<_>>>()?.concat())
    }

    pub fn needs_output_of(&self, call: usize) -> bool {
        self.0.iter().any(|selector| selector.source == TextSource::Output(call))
    }
}

impl Selector {
    fn extract(&self, texts: &SourceTexts) -> Option<Vec<String>> {
        if let Some(table) = &self.table {
            table.extract(texts)?;
        }
        let (_, text) = texts.iter().find(|(source, _)| *source == self.source)?;
        let rows = split_rows(text);
        let selected = match self.rows {
            _ if rows.is_empty() => return None,
            RowSelection::Only => Some(&rows[..]).filter(|rows| rows.len() == 1)?,
            RowSelection::First => &rows[..1],
            RowSelection::Last => &rows[rows.len() - 1..],
            RowSelection::All => Some(&rows[..]).filter(|rows| rows.len() <= MAX_LINES)?,
            RowSelection::Largest => std::slice::from_ref(find_extreme_row(&rows, 1.0)?),
            RowSelection::Smallest => std::slice::from_ref(find_extreme_row(&rows, -1.0)?),
        };
        let select_cell = |row: &Vec<&str>| {
            let mut cells = row.iter().rev().filter(|token| is_number(token) == self.is_numeric);
            let token = cells.nth(self.from_end)?;
            Some(match (self.decimals, token.parse::<f64>()) {
                (Some(decimals), Ok(number)) => format!("{number:.decimals$}"),
                _ => (*token).to_owned(),
            })
        };
        selected.iter().map(select_cell).collect()
    }
}

/// Returns the row whose last number times `sign` is the largest, or `None` on a tie.
fn find_extreme_row<'a, 'b>(rows: &'a [Vec<&'b str>], sign: f64) -> Option<&'a Vec<&'b str>> {
    let score = |row: &Vec<&str>| Some(row.iter().rfind(|cell| is_number(cell))?.parse::<f64>().ok()? * sign);
    let best = rows.iter().filter_map(score).reduce(f64::max)?;
    let mut extreme_rows = rows.iter().filter(|row| score(row) == Some(best));
    extreme_rows.next().filter(|_| extreme_rows.next().is_none())
}

/// Splits `text` into lines, or into the items of a JSON or Python list or object.
fn split_rows(text: &str) -> Vec<Vec<&str>> {
    let delimiters: &[char] = match text.trim_start().chars().next() {
        Some('[') if text.contains('}') => &['}'],
        Some('[') if text.contains(')') => &[')'],
        Some('[' | '{') => &[',', '\n'],
        _ => &['\n'],
    };
    text.split(delimiters).map(tokenize).filter(|row| !row.is_empty()).collect()
}

fn tokenize(text: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[0-9]{2}(?::[0-9]{2})+|(?:(?-u:\B)-)?[\p{L}0-9_]+(?:[.@/+'-][\p{L}0-9_]+)*").unwrap()
    });
    TOKEN.find_iter(text).map(|token| token.as_str()).collect()
}

fn is_number(token: &str) -> bool {
    token.ends_with(|c: char| c.is_ascii_digit())
        && token.parse::<f64>().is_ok()
        && !token.contains(['e', 'E'])
}

/// Returns true if `token` equals `fact`, ignoring letter case and rounding to the decimals of `fact`.
fn matches_fact(token: &str, fact: &str) -> bool {
    match (token.parse::<f64>(), fact.split_once('.')) {
        (Ok(number), Some((_, digits))) if is_number(fact) => format!("{number:.0$}", digits.len()) == fact,
        (Ok(number), None) if is_number(fact) => fact.parse() == Ok(number),
        _ => token.eq_ignore_ascii_case(fact),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extractor_for_an_answer_applies_to_another_run() {
        let (most, mean) = ("Which service has the most errors?", "What is the mean price?");
        let (counts, later_counts) = (r#"{"cart":9,"auth":7}"#, r#"{"cart":1,"db":2}"#);
        let wrap = |text: &str| {
            vec![(TextSource::Output(0), "200 app.log".into()), (TextSource::Output(1), text.into())]
        };
        for (prompt, answer, printed, later, facts, later_facts) in [
            (most, "cart", "Worst: cart\n", "Worst: db\n", "cart", Some("db")),
            (most, "It is cart (9), then auth.", counts, later_counts, "cart", Some("db")),
            (most, "cart", "9 cart\n7 auth\n", "3 db\n3 auth\n", "cart", None),
            ("How many lines are errors?", "Of 200 lines, 37 are.", "37\n", "5\n", "37", Some("5")),
            (mean, "About $1,234.57.", "mean=1234.5678", "mean=2.001", "1234.57", Some("2.00")),
            ("List the slow services.", "- auth\n- db", "auth\ndb\n", "cart\n", "auth db", Some("cart")),
            ("Who failed most, and how many times?", "db, 4 times", "4 db", "6 auth", "db 4", Some("auth 6")),
            ("How many are there?", "There are 12.", "", "", "12", None),
        ] {
            let question = Question::parse(prompt, &TaskResult::default()).unwrap();
            let actual =
                question.extract_facts(answer, &wrap(printed), |word| ["auth", "cart", "db"].contains(&word));
            assert_eq!(actual.join(" "), facts, "{answer}");
            let extractor = question.find_extractor(&actual, &wrap(printed));
            let actual = extractor.and_then(|extractor| extractor.extract(&wrap(later)));
            assert_eq!(actual.map(|facts| facts.join(" ")).as_deref(), later_facts, "{answer}");
        }
    }

    #[test]
    fn request_for_files_is_not_a_question() {
        let mut result = TaskResult::default();
        result.files.add_file("report.csv", "", false);
        for (prompt, is_question) in [
            ("Can you write the totals to report.csv?", false),
            ("Sum the sales and give me report.csv with a row for each region.", false),
            ("Write how many there are to report.csv.", false),
            ("Write report.csv. Then tell me the total.", true),
            ("Write report.csv and tell me the total.", true),
        ] {
            assert_eq!(Question::parse(prompt, &result).is_some(), is_question, "{prompt}");
        }
    }
}
