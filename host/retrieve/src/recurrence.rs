//! Clusters requests by task.

use rustc_hash::FxHashMap;

use crate::analysis::{TermVector, Word};

/// Two requests are the same task if the cosine of their term vectors exceeds this.
const MIN_COSINE: f32 = 0.5;
const MAX_NAME_WORDS: usize = 3;

/// Requests for one task.
#[derive(Debug, Clone, PartialEq)]
pub struct TaskGroup {
    /// Indexes into the list of requests, ascending.
    pub members: Vec<usize>,
    /// Words that most members share, to name the task.
    pub words: Vec<String>,
}

type WeightedWords = Vec<(Word, f32)>;

/// Returns the most frequent words, up to a norm just below `MIN_COSINE`, and the remaining words.
fn split_by_frequency(vector: &TermVector, counts: &FxHashMap<Word, usize>) -> [WeightedWords; 2] {
    let mut words: WeightedWords = vector.words.iter().map(|(word, weight, _)| (*word, *weight)).collect();
    words.sort_by_key(|(word, _)| std::cmp::Reverse(counts[word]));
    let mut square = 0.0;
    let common = words.iter().take_while(|(_, weight)| {
        square += weight * weight;
        square < MIN_COSINE * MIN_COSINE
    });
    let rare = words.split_off(common.count());
    [words, rare]
}

pub fn is_same_task(a: &str, b: &str) -> bool {
    group_by_task(&[a, b]).len() == 1
}

/// Adds each request to the group whose first request is most similar, so that groups cannot drift.
pub fn group_by_task(requests: &[&str]) -> Vec<TaskGroup> {
    let vectors: Vec<_> = requests.iter().map(|request| TermVector::new(request)).collect();
    let mut counts = FxHashMap::<Word, usize>::default();
    vectors
        .iter()
        .flat_map(|vector| &vector.words)
        .for_each(|(word, ..)| *counts.entry(*word).or_default() += 1);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    // Only rare words are indexed, since common words alone cannot reach `MIN_COSINE`.
    let mut postings = FxHashMap::<Word, Vec<(usize, f32)>>::default();
    let mut common_words = Vec::<WeightedWords>::new();
    for (index, vector) in vectors.iter().enumerate() {
        let weights: FxHashMap<_, _> =
            vector.words.iter().map(|(word, weight, _)| (*word, *weight)).collect();
        let dot_common = |group: usize| -> f32 {
            common_words[group].iter().filter_map(|(word, other)| Some(weights.get(word)? * other)).sum()
        };
        let mut cosines = FxHashMap::<usize, f32>::default();
        for (word, weight, _) in &vector.words {
            for (group, other) in postings.get(word).into_iter().flatten() {
                *cosines.entry(*group).or_insert_with(|| dot_common(*group)) += weight * other;
            }
        }
        let similar = cosines.into_iter().filter(|(_, cosine)| *cosine > MIN_COSINE);
        match similar.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((group, _)) => groups[group].push(index),
            None => {
                let [common, rare] = split_by_frequency(vector, &counts);
                for (word, weight) in rare {
                    postings.entry(word).or_default().push((groups.len(), weight));
                }
                common_words.push(common);
                groups.push(vec![index]);
            }
        }
    }
    let build_group = |members: Vec<usize>| {
        let count_uses =
            |word| members.iter().filter(|index| vectors[**index].get_weight(word) > 0.0).count();
        let is_shared = |word: Word| !word.is_filler() && 2 * count_uses(word) > members.len();
        let words =
            vectors[members[0]].words.iter().filter(|(word, ..)| is_shared(*word)).take(MAX_NAME_WORDS);
        TaskGroup { words: words.map(|(.., spelling)| spelling.clone()).collect(), members }
    };
    groups.into_iter().map(build_group).collect()
}

/// Returns the number of non-filler words that `text` and `request` share.
pub fn count_shared_words(text: &str, request: &str) -> usize {
    let request = TermVector::new(request);
    let is_shared = |word: Word| !word.is_filler() && request.get_weight(word) > 0.0;
    TermVector::new(text).words.iter().filter(|(word, ..)| is_shared(*word)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouping_ignores_wording_and_values_but_separates_tasks() {
        let groups = group_by_task(&[
            "Total the sales in march-2026.csv by region and write totals.csv",
            "Rename the photos in this folder by the date they were taken",
            "can you total sales by region for april-2026.csv? put it in totals.csv",
            "Delete the duplicate rows of sales.csv",
            "Please rename these photos by date taken",
            "Resize the photos in this folder to 800 pixels wide",
        ]);
        let members: Vec<_> = groups.iter().map(|group| group.members.clone()).collect();
        assert_eq!(members, [vec![0, 2], vec![1, 4], vec![3], vec![5]]);
    }
}
