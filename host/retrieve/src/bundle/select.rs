//! Converts ranked matches to picks: applies the cut-off and the history, and assigns confidence.

use forge_core::documents::{AccessMethod, Confidence, LoadAs, SelectedSkill, Standing};
use forge_util::Result;

use crate::analysis::{Query, RequestFit, classify_request};
use crate::history::MAX_SHIFT;
use crate::index::IndexEntry;
use crate::ranking::{self, SkillMatch};
use crate::sources::{Location, StoredFields};
use crate::{BundleRequest, MAX_SKILLS, SkillIndex};

/// A skill that scores more than this below the best is not offered.
const MAX_GAP: f32 = 3.5;
/// The minimum margins over the cut-off for high and for medium confidence.
const HIGH_MARGIN: f32 = 2.0;
const MEDIUM_MARGIN: f32 = 0.5;
/// Lets an equal match reach high confidence beside a skill for which the request is a look-alike.
const LOOK_ALIKE_PENALTY: f32 = 2.0;
/// Probabilities are normalized over this many picks. Lower ranks contribute too little to matter.
const SOFTMAX_SIZE: usize = 10;

pub(crate) fn select(library: &SkillIndex, request: &BundleRequest) -> Result<Vec<SelectedSkill>> {
    let SkillIndex { index, weights, history, visibility, .. } = library;
    let limit = if request.all { request.limit } else { request.limit.min(MAX_SKILLS) };
    let query = Query::new(request.query, request.context, weights);
    let is_visible = |fields: &StoredFields| visibility.is_visible(fields, request.platform);
    let mut matches = ranking::rank(index, &query, weights, limit, is_visible)?;
    let similarities = match &library.embedding_model {
        Some(model) => ranking::compare_embeddings(index, request.query, model)?,
        None => ranking::compare_words(index, &query, weights)?,
    };
    ranking::add_example_matches(&mut matches, index, similarities, is_visible)?;

    let mut picks: Vec<SelectedSkill> = Vec::new();
    let (mut hashes, mut look_alike_paths) = (Vec::new(), Vec::new());
    let has_context = query.request_terms().count() < query.words.len();
    for hit in &matches {
        // Checking a standing reads the skill's files, so stop once `MAX_SHIFT` cannot lift a match into the
        // bundle.
        let bound = hit.score + MAX_SHIFT;
        let is_outranked = picks.get(limit.max(SOFTMAX_SIZE) - 1).is_some_and(|last| bound < last.score);
        if is_outranked || (!request.all && picks.first().is_some_and(|best| bound < best.score - MAX_GAP)) {
            break;
        }
        let fields = &hit.entry.fields;
        let (word_relevance, example_margin) = compute_relevance(hit, &query, index.skill_count());
        let relevance = word_relevance.max(weights.cut_off + example_margin);
        let matches_query = !has_context || match_headline(&query, &hit.entry).next().is_some();
        let is_relevant = example_margin >= 0.0 || (matches_query && relevance >= weights.cut_off);
        if hashes.contains(&fields.content_hash) || !(request.all || is_relevant) {
            continue;
        }
        let (standing, proven_skill) = history.get_standing(fields);
        if matches!(standing, Standing::Retired | Standing::Harmful) {
            continue;
        }
        hashes.push(fields.content_hash);
        let fit = classify_request(request.query, fields);
        let mut score = hit.score + history.compute_shift(&fields.name, standing);
        if fit == RequestFit::LookAlike {
            look_alike_paths.push(&fields.path);
            score -= LOOK_ALIKE_PENALTY;
        }
        let pick = SelectedSkill {
            name: fields.name.clone(),
            path: fields.path.clone(),
            load_as: LoadAs::Consider,
            confidence: Confidence::Low,
            reason: format_reason(&query, hit, standing),
            description: fields.description.clone(),
            standing,
            inline: false,
            score,
            relevance,
            access: select_access(library, fields)?,
            proven_skill: proven_skill.filter(|_| fit == RequestFit::SameTask),
        };
        picks.insert(picks.partition_point(|other| other.score >= score), pick);
    }

    let best = picks.first().map_or(0.0, |pick| pick.score);
    picks.retain(|pick| request.all || pick.score >= best - MAX_GAP);
    let total_odds: f32 = picks.iter().take(SOFTMAX_SIZE).map(|pick| (pick.score - best).exp()).sum();
    picks.truncate(limit);
    for pick in &mut picks {
        let (gap, margin) = (best - pick.score, pick.relevance - weights.cut_off);
        let probability = (-gap).exp() / total_odds;
        (pick.load_as, pick.confidence) = match (margin >= HIGH_MARGIN, margin >= MEDIUM_MARGIN) {
            _ if look_alike_paths.contains(&&pick.path) => (LoadAs::Consider, Confidence::Low),
            (true, _) if probability >= 0.7 => (LoadAs::Must, Confidence::High),
            (_, true) if probability >= 0.3 => (LoadAs::Should, Confidence::Medium),
            (true, _) if gap <= 1.0 => (LoadAs::Should, Confidence::Low),
            _ => (LoadAs::Consider, Confidence::Low),
        };
    }
    Ok(picks)
}

/// Returns the score, minus a penalty for the matches that small talk could produce by chance. The second value
/// is the margin over the cut-off that the skill's example requests give, with the same penalties.
fn compute_relevance(hit: &SkillMatch, query: &Query, skill_count: usize) -> (f32, f32) {
    let (mut total, mut specific, mut noise) = (0f32, 0f32, 0f32);
    for word in query.request_terms().map(|term| term.key) {
        total += 1.0;
        if !word.is_everyday() {
            specific += 1.0;
        } else if word.is_common() || !hit.entry.headline().contains(&word) {
            noise += 1.0;
        }
    }
    // Among 1,000 skills any few words match something. Among 10 they do not.
    let size_factor = ((skill_count as f32 / 10.0).log10() / 2.0).clamp(0.0, 1.0);
    let (noise_share, vagueness) = (noise / total.max(1.0), (1.0 - specific / 6.0).max(0.0));
    // A short request is more likely to be small talk if it names a subject of daily life. A long one gets a bonus.
    let has_daily_subject = query.request_terms().any(|term| term.key.is_everyday() && !term.key.is_common());
    let vagueness_weight = if has_daily_subject { 9.0 } else { 6.0 };
    let size_penalty = if hit.name_coverage < 1.0 { vagueness_weight * vagueness - 1.0 } else { -1.0 };
    let example_margin = 10.0 * hit.example_similarity - 0.5 * noise_share - 1.5 * vagueness - 0.6;
    let example_margin = if hit.example_similarity > 0.0 { example_margin } else { f32::MIN };
    (hit.word_score - 5.0 * noise_share - size_factor * size_penalty, example_margin)
}

/// Returns the non-filler words of the query that occur in the skill's name or description.
fn match_headline<'a>(query: &'a Query, entry: &'a IndexEntry) -> impl Iterator<Item = &'a str> {
    let terms = query.request_terms().filter(|term| !term.key.is_filler());
    terms.filter(|term| entry.headline().contains(&term.key)).map(|term| term.spelling.as_str())
}

fn format_reason(query: &Query, hit: &SkillMatch, standing: Standing) -> String {
    let words: Vec<&str> = match_headline(query, &hit.entry).take(4).collect();
    let prefix = if standing == Standing::Proven { "proven in replay; " } else { "" };
    match words.is_empty() {
        true if hit.example_similarity > 0.0 => format!("{prefix}resembles a request that it is for"),
        true => format!("{prefix}its instructions share terms with the request"),
        false => format!("{prefix}matches {}", words.join(", ")),
    }
}

fn select_access(library: &SkillIndex, fields: &StoredFields) -> Result<AccessMethod> {
    Ok(match &fields.location {
        Location::Agent(_) if library.index.count_by_alias(&fields.name)? <= 1 => AccessMethod::ByName,
        // A top-level directory is as ambiguous as the name.
        Location::Agent(directory) if directory.contains('/') => AccessMethod::ByDirectory(directory.clone()),
        Location::Agent(_) | Location::File => AccessMethod::ByPath,
        Location::Tree => AccessMethod::NotInstalled,
    })
}
