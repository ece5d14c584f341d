//! Whether the agent's last message states what the case expects.

use crate::settings::Settings;
use crate::{CheckError, composed, numbers, quoted};

pub fn check(answer: &str, settings: &Settings) -> Result<(), CheckError> {
    let said = words(answer);
    for fact in &settings.answer {
        let expected = words(fact);
        let matches = |window: &[String]| {
            expected.iter().zip(window).all(|(a, b)| numbers::same(a, b, settings.tolerance))
        };
        let stated = if expected.is_empty() {
            answer.contains(fact.trim())
        } else {
            said.windows(expected.len()).any(matches)
        };
        if !stated {
            return Err(CheckError::Wrong(format!(
                "the answer does not state {}: it is {}",
                quoted(fact),
                quoted(answer)
            )));
        }
    }
    Ok(())
}

/// Lower-case words and whole numbers, so that `4` is not found in `42`, nor `api` in `api-gateway`.
fn words(text: &str) -> Vec<String> {
    let text = composed(text.to_lowercase());
    let pieces = text.split(|c: char| !c.is_alphanumeric() && !"._-,".contains(c));
    let pieces = pieces.flat_map(|piece| {
        let piece = piece.trim_matches([',', '.', '_']);
        let ungrouped = piece.replace(',', "");
        let in_thousands =
            piece.split('.').next().unwrap_or(piece).split(',').skip(1).all(|group| group.len() == 3);
        match numbers::parse(&ungrouped) {
            Some(_) if in_thousands => vec![ungrouped],
            _ => piece.split(',').map(str::to_owned).collect(),
        }
    });
    pieces.filter(|word| word.chars().any(char::is_alphanumeric)).collect()
}
