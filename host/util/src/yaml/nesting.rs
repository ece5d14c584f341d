//! Detects deeply nested brackets before parsing. The parser rejects them too, but only after a scan that is quadratic
//! in the depth: 30 s for 80 KB.

use strum::VariantArray;

use crate::limits;

/// Brackets in plain text are counted too, so documents near the limit are left to the parser.
const MAX_BRACKET_DEPTH: usize = 4 * limits::NESTING;

/// The lexer's state inside a flow collection.
#[derive(Clone, Copy, PartialEq, VariantArray)]
enum LexerState {
    BetweenTokens,
    Plain,
    TagOrAnchor,
    VerbatimTag,
    SingleQuoted,
    DoubleQuoted,
    Escape,
    Comment,
    CommentAfterValue,
    AfterValue,
}

use LexerState::*;

const STATES: &[LexerState] = LexerState::VARIANTS;

/// Only the parser knows which bracket starts a flow collection, so every bracket is a candidate. For each lexer state,
/// the maximum depth over all candidates is tracked.
pub fn exceeds_bracket_depth(text: &str) -> bool {
    if text.matches(['[', '{']).nth(MAX_BRACKET_DEPTH).is_none() {
        return false;
    }
    let (mut depths, mut previous) = ([0; STATES.len()], ' ');
    text.chars().any(|c| {
        let mut next = [0; STATES.len()];
        next[BetweenTokens as usize] = usize::from(matches!(c, '[' | '{'));
        for (state, depth) in STATES.iter().copied().zip(depths).filter(|(_, depth)| *depth > 0) {
            let (state, depth) = advance_state(state, depth, previous, c);
            next[state as usize] = depth.max(next[state as usize]);
        }
        (depths, previous) = (next, c);
        depths[BetweenTokens as usize] > MAX_BRACKET_DEPTH
    })
}

fn advance_state(state: LexerState, depth: usize, previous: char, c: char) -> (LexerState, usize) {
    let is_break = |c| matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let is_blank = |c| matches!(c, ' ' | '\t') || is_break(c);
    let state = match (state, c) {
        (SingleQuoted, '\'') | (DoubleQuoted, '"') | (VerbatimTag, '>') => BetweenTokens,
        (DoubleQuoted, '\\') => Escape,
        (Escape, _) => DoubleQuoted,
        (Comment, _) if is_break(c) => BetweenTokens,
        (CommentAfterValue, _) if is_break(c) => AfterValue,
        (SingleQuoted | DoubleQuoted | VerbatimTag | Comment | CommentAfterValue, _) => state,
        (AfterValue, '#') => CommentAfterValue,
        (AfterValue, _) if is_blank(c) || c == '\u{feff}' => AfterValue,
        (AfterValue, ':' | ',') => BetweenTokens,
        (_, ']' | '}') => return (BetweenTokens, depth - 1),
        // The parser would fail here, so this was plain text such as `[note #4]`.
        (AfterValue, _) => return (BetweenTokens, 0),
        (_, '[' | '{') => return (BetweenTokens, depth + 1),
        (_, ',') | (BetweenTokens, ':' | '?' | '\u{feff}') => BetweenTokens,
        (Plain, '#') if is_blank(previous) => CommentAfterValue,
        (Plain, _) if previous == ':' && is_blank(c) => BetweenTokens,
        (BetweenTokens | TagOrAnchor, _) if is_blank(c) => BetweenTokens,
        (TagOrAnchor, '<') if previous == '!' => VerbatimTag,
        (Plain | TagOrAnchor, _) => state,
        (BetweenTokens, '"') => DoubleQuoted,
        (BetweenTokens, '\'') => SingleQuoted,
        (BetweenTokens, '#') => Comment,
        (BetweenTokens, '!' | '&' | '*') => TagOrAnchor,
        (BetweenTokens, _) => Plain,
    };
    (state, depth)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_and_commented_brackets_do_not_reduce_the_depth() {
        let quoted = ["[\"]\", ", "['it''s]', ", "[\"\\\"]\", ", "[a\"b, ", "[&a \"]\", "];
        for level in ["[", "{a: ", "[ # ]\n", "[a # ]\n, "].into_iter().chain(quoted) {
            assert!(exceeds_bracket_depth(&format!("key: {}", level.repeat(1000))), "{level}");
        }
    }

    #[test]
    fn long_shallow_documents_pass() {
        for line in [
            "- [1, \"a\", 'b', {c: it's}]\n",
            "- {\"a\": [\"\", \"[x]\", \"#1\"], \"b\": \"{\\\"c\\\": 1}\"}\n",
            "- |\n  rows[0] = {'n': f\"{x['k']}\"}  # see [1]\n",
            "- See [the user's guide](a.md) and [note #4], it's short.\n",
        ] {
            assert!(!exceeds_bracket_depth(&line.repeat(5000)), "{line}");
        }
    }
}
