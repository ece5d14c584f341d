//! Generates a large library from the real skills.

use std::path::Path;

use rayon::prelude::*;

use crate::corpus::{self, Skill};

/// Each is a real skill with a third of its lines swapped for another's, and with words that no other has,
/// so that neither the text nor the vocabulary merely repeats.
pub fn install(real: &[Skill], count: usize, root: &Path) {
    (0..count).into_par_iter().for_each(|number| {
        let (base, round) = (&real[number % real.len()], number / real.len());
        let other = &real[(number * 31 + round * 7 + 1) % real.len()];
        let (frontmatter, body) = base.skill_md.split_once("\n---").unwrap();
        let mut other_lines = other.skill_md.split_once("\n---").unwrap().1.lines().skip(1).cycle();
        let mut skill_md = format!("{frontmatter}\n---\n");
        for (index, line) in body.lines().skip(1).enumerate() {
            skill_md += if (index + round) % 3 == 0 { other_lines.next().unwrap_or(line) } else { line };
            skill_md += &if index % 20 == 0 { format!(" w{number}x{index}\n") } else { "\n".into() };
        }
        corpus::install([&Skill { id: format!("round-{round}/{}-{round}", base.id), skill_md }], root);
    });
}
