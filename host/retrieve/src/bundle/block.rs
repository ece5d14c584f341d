//! The "Skill Capability Chain": the text that offers a bundle to the agent.

use forge_core::documents::{AccessMethod, Confidence, LoadAs, SelectedSkill, SkillBundle};
use forge_core::skill::delivery;
use forge_util::text;

use super::BundleRequest;

const OPEN: &str = "<skill-capability-chain>\nSkill Capability Chain: skills that may fit this request. \
Load each `must` with skill_view before you start, each `should` if it applies, and a `consider` only if you need it.\n";
const CLOSE: &str = "</skill-capability-chain>";
const MAX_DESCRIPTION_CHARS: usize = 120;
/// Counting bytes, not characters, keeps the estimate accurate for Chinese.
const BYTES_PER_TOKEN: usize = 4;

/// Sets `inline` on the pick that is inlined. Omits the picks that exceed `budget_tokens`.
pub(crate) fn render_bundle(mut picks: Vec<SelectedSkill>, budget_tokens: usize) -> SkillBundle {
    let mut block = String::new();
    if let Some(first) = picks.first_mut()
        && (first.load_as, first.confidence) == (LoadAs::Must, Confidence::High)
        && let Some(body) = render_inline(first).filter(|body| estimate_tokens(body) <= budget_tokens)
    {
        first.inline = true;
        block = body;
    }
    let separator = if block.is_empty() { "" } else { "\n\n" };
    let overhead = block.len() + separator.len() + OPEN.len() + CLOSE.len();
    let max_bytes = budget_tokens.saturating_mul(BYTES_PER_TOKEN).saturating_sub(overhead);
    let mut lines = String::new();
    for line in picks.iter().filter(|pick| !pick.inline).map(render_line) {
        if lines.len() + line.len() > max_bytes {
            break;
        }
        lines += &line;
    }
    if !lines.is_empty() {
        block.extend([separator, OPEN, &lines, CLOSE]);
    }
    SkillBundle { skills: picks, tokens: estimate_tokens(&block), block }
}

impl BundleRequest<'_> {
    /// Removes the skills that the blocks in `earlier` already offer, since the agent still has those turns.
    /// A skill is offered again if it has changed, or has a stronger `load_as`.
    pub fn omit_repeats(&self, mut bundle: SkillBundle, earlier: &str) -> SkillBundle {
        if earlier.is_empty() {
            return bundle;
        }
        let is_listed = |pick: &SelectedSkill| {
            let mut levels = [LoadAs::Must, LoadAs::Should, LoadAs::Consider].into_iter();
            levels.any(|level| level <= pick.load_as && earlier.contains(&render_prefix(pick, level)))
        };
        let is_inlined = |pick: &_| render_inline(pick).is_some_and(|body| earlier.contains(&body));
        bundle.skills.retain(|pick| !is_inlined(pick) && (pick.inline || !is_listed(pick)));
        render_bundle(bundle.skills, self.budget_tokens)
    }
}

fn estimate_tokens(text: &str) -> usize {
    text.len().div_ceil(BYTES_PER_TOKEN)
}

/// Renders a proven skill as its trial delivered it.
fn render_inline(pick: &SelectedSkill) -> Option<String> {
    let skill = pick.proven_skill.as_ref()?;
    let directory = pick.path.parent()?.to_string_lossy();
    delivery::fits_inline(&skill.body)
        .then(|| delivery::format_inline_block(&skill.name, &skill.body, &directory))
}

fn render_line(pick: &SelectedSkill) -> String {
    let description = excerpt(&pick.description, MAX_DESCRIPTION_CHARS);
    format!("{} {}\n", render_prefix(pick, pick.load_as), escape(&format!("{description} [{}]", pick.reason)))
}

/// Renders a pick's line, up to its description.
fn render_prefix(pick: &SelectedSkill, load_as: LoadAs) -> String {
    let access = match &pick.access {
        AccessMethod::ByName => String::new(),
        AccessMethod::ByDirectory(directory) => format!(" (load it as {directory})"),
        AccessMethod::ByPath => format!(" (read {})", pick.path.display()),
        AccessMethod::NotInstalled => " (not installed)".into(),
    };
    escape(&format!("- {load_as}: {}{access}:", pick.name))
}

/// Removes line breaks and angle brackets, so that a skill's text cannot close the block or add an entry.
fn escape(text: &str) -> String {
    text::to_single_line(text).replace('<', "‹").replace('>', "›")
}

/// Returns the first `max_chars` characters of `text`, on one line.
pub(super) fn excerpt(text: &str, max_chars: usize) -> String {
    let end = text.char_indices().nth(max_chars).map(|(end, _)| end);
    end.map_or_else(|| text::to_single_line(text), |end| text::to_single_line(&text[..end]) + "…")
}
