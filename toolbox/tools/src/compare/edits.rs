//! Finds the lines that differ, by Myers's method. Where several answers are equally short, it picks GNU's.

use std::ops::Range;

/// The cost at which a search settles for a good split instead of the best.
const TOO_COSTLY: isize = 4096;

/// Lines of the old file that give way to lines of the new one.
#[derive(Clone)]
pub struct Change {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Lines are given as numbers, which are equal for equal lines. `margin` common lines at each end take part.
pub fn changes(old: &[u32], new: &[u32], margin: usize) -> Vec<Change> {
    let start = old.iter().zip(new).take_while(|(old, new)| old == new).count().saturating_sub(margin);
    let end = old[start..]
        .iter()
        .rev()
        .zip(new[start..].iter().rev())
        .take_while(|(old, new)| old == new)
        .count()
        .saturating_sub(margin);
    let lines = [&old[start..old.len() - end], &new[start..new.len() - end]];
    let kept = [worth_matching(lines[0], lines[1]), worth_matching(lines[1], lines[0])];
    let [old, new] = [0, 1].map(|side| kept[side].iter().map(|&at| lines[side][at]).collect::<Vec<_>>());
    let reach = vec![0; old.len() + new.len() + 3];
    let mut search =
        Search { old: &old, new: &new, forward: reach.clone(), backward: reach, pairs: Vec::new() };
    search.compare(0..old.len() as isize, 0..new.len() as isize);
    let [mut gone, mut added] = lines.map(|lines| vec![true; lines.len()]);
    for (old, new) in search.pairs {
        (gone[kept[0][old as usize]], added[kept[1][new as usize]]) = (false, false);
    }
    slide(&mut gone, &added, lines[0]);
    slide(&mut added, &gone, lines[1]);
    let (mut changes, mut old, mut new) = (Vec::new(), 0, 0);
    while old < gone.len() || new < added.len() {
        let (old_end, new_end) = (run_end(&gone, old), run_end(&added, new));
        if old_end > old || new_end > new {
            changes.push(Change { old: start + old..start + old_end, new: start + new..start + new_end });
        }
        (old, new) = (old_end + 1, new_end + 1);
    }
    changes
}

fn run_end(changed: &[bool], from: usize) -> usize {
    from + changed.iter().skip(from).take_while(|changed| **changed).count()
}

#[derive(Clone, Copy, PartialEq)]
enum Matches {
    None,
    Few,
    Many,
}

/// The positions of the lines that the search should look at. It skips those that `other` lacks, and
/// among them very common ones, such as blank lines, which would only match by accident.
fn worth_matching(lines: &[u32], other: &[u32]) -> Vec<usize> {
    let mut counts = vec![0_usize; lines.iter().chain(other).max().map_or(0, |&most| most as usize + 1)];
    other.iter().for_each(|&line| counts[line as usize] += 1);
    let rough_root = |number: usize| 1 << (number.max(1).ilog2() / 2);
    let many = 5 * rough_root(lines.len() / 64);
    let rate = |&line: &u32| match counts[line as usize] {
        0 => Matches::None,
        count if count > many => Matches::Many,
        _ => Matches::Few,
    };
    let mut rated: Vec<_> = lines.iter().map(rate).collect();
    for stretch in rated.split_mut(|rating| *rating == Matches::Few) {
        let first = stretch.iter().position(|rating| *rating == Matches::None).unwrap_or(0);
        let end = stretch.iter().rposition(|rating| *rating == Matches::None).map_or(0, |last| last + 1);
        stretch[..first].fill(Matches::Few);
        stretch[end..].fill(Matches::Few);
        let run = &mut stretch[first..end];
        let is_dense = run.iter().filter(|rating| **rating == Matches::Many).count() * 4 > run.len();
        let longest = if is_dense { 0 } else { rough_root(run.len() / 4) };
        run.split_mut(|rating| *rating == Matches::None)
            .filter(|common| common.len() > longest)
            .for_each(|common| common.fill(Matches::Few));
        keep_at_edge(run.iter_mut());
        keep_at_edge(run.iter_mut().rev());
    }
    (0..lines.len()).filter(|&at| rated[at] == Matches::Few).collect()
}

fn keep_at_edge<'a>(run: impl Iterator<Item = &'a mut Matches>) {
    let mut unmatched = 0;
    for (depth, rating) in run.enumerate() {
        unmatched = if *rating == Matches::None { unmatched + 1 } else { 0 };
        if unmatched == 3 || (unmatched > 0 && depth >= 8) {
            return;
        } else if unmatched == 0 {
            *rating = Matches::Few;
        }
    }
}

struct Search<'a> {
    old: &'a [u32],
    new: &'a [u32],
    /// How far into the old lines each diagonal has been followed, from the start and from the end.
    forward: Vec<isize>,
    backward: Vec<isize>,
    pairs: Vec<(isize, isize)>,
}

impl Search<'_> {
    fn same(&self, old: isize, new: isize) -> bool {
        self.old[old as usize] == self.new[new as usize]
    }

    fn compare(&mut self, mut old: Range<isize>, mut new: Range<isize>) {
        while !old.is_empty() && !new.is_empty() {
            if self.same(old.start, new.start) {
                self.pairs.extend(old.next().zip(new.next()));
            } else if self.same(old.end - 1, new.end - 1) {
                self.pairs.extend(old.next_back().zip(new.next_back()));
            } else {
                let (x, y) = self.middle(&old, &new);
                self.compare(old.start..x, new.start..y);
                (old.start, new.start) = (x, y);
            }
        }
    }

    /// A point on a shortest path, found by searching from both ends until the searches meet.
    fn middle(&mut self, old: &Range<isize>, new: &Range<isize>) -> (isize, isize) {
        let shift = self.new.len() as isize + 1;
        let slot = |diagonal: isize| (diagonal + shift) as usize;
        let widen = |(low, high): (isize, isize), reach: &mut [isize], unreached: isize| {
            let (grows_down, grows_up) = (low > old.start - new.end, high < old.end - new.start);
            for (grows, beyond) in [(grows_down, low - 2), (grows_up, high + 2)] {
                if grows {
                    reach[slot(beyond)] = unreached;
                }
            }
            (low + if grows_down { -1 } else { 1 }, high + if grows_up { 1 } else { -1 })
        };
        let (first, last) = (old.start - new.start, old.end - new.end);
        let (mut ahead, mut behind, is_odd) = ((first, first), (last, last), (first - last) % 2 != 0);
        (self.forward[slot(first)], self.backward[slot(last)]) = (old.start, old.end);
        let diagonals =
            |(low, high): (isize, isize)| (0..(high - low) / 2 + 1).map(move |step| high - 2 * step);
        for _ in 0..TOO_COSTLY {
            ahead = widen(ahead, &mut self.forward, -1);
            for diagonal in diagonals(ahead) {
                let mut x = (self.forward[slot(diagonal - 1)] + 1).max(self.forward[slot(diagonal + 1)]);
                while x < old.end && x - diagonal < new.end && self.same(x, x - diagonal) {
                    x += 1;
                }
                self.forward[slot(diagonal)] = x;
                if is_odd && (behind.0..=behind.1).contains(&diagonal) && self.backward[slot(diagonal)] <= x {
                    return (x, x - diagonal);
                }
            }
            behind = widen(behind, &mut self.backward, isize::MAX);
            for diagonal in diagonals(behind) {
                let mut x = self.backward[slot(diagonal - 1)].min(self.backward[slot(diagonal + 1)] - 1);
                while x > old.start && x - diagonal > new.start && self.same(x - 1, x - diagonal - 1) {
                    x -= 1;
                }
                self.backward[slot(diagonal)] = x;
                if !is_odd && (ahead.0..=ahead.1).contains(&diagonal) && x <= self.forward[slot(diagonal)] {
                    return (x, x - diagonal);
                }
            }
        }
        let reached = |diagonal| {
            let x = self.forward[slot(diagonal)].min(old.end).min(new.end + diagonal);
            (x, x - diagonal)
        };
        diagonals(ahead).map(reached).max_by_key(|(x, y)| x + y).expect("there is a diagonal")
    }
}

/// Among repeated lines a run of changes can sit at several indexes. This joins it to its neighbours if it
/// can, and then puts it opposite a change in the other file, or else as late as possible.
fn slide(changed: &mut [bool], other: &[bool], lines: &[u32]) {
    // Whether the other file has changes after each count of unchanged lines.
    let opposite: Vec<bool> = other.split(|changed| !changed).map(|run| !run.is_empty()).collect();
    let (mut start, mut unchanged) = (0, 0);
    while start < changed.len() {
        if !changed[start] {
            (start, unchanged) = (start + 1, unchanged + 1);
            continue;
        }
        let mut end = run_end(changed, start);
        let mut best = None;
        let mut length = 0;
        while std::mem::replace(&mut length, end - start) != end - start {
            while start > 0 && lines[start - 1] == lines[end - 1] {
                changed.swap(start - 1, end - 1);
                (end, unchanged) = (end - 1, unchanged - 1);
                start = changed[..start].iter().rposition(|changed| !changed).map_or(0, |at| at + 1);
            }
            best = opposite[unchanged].then_some(end);
            while end < lines.len() && lines[start] == lines[end] {
                changed.swap(start, end);
                (start, end, unchanged) = (start + 1, run_end(changed, end), unchanged + 1);
                best = opposite[unchanged].then_some(end).or(best);
            }
        }
        while best.is_some_and(|best| best < end) {
            (start, end, unchanged) = (start - 1, end - 1, unchanged - 1);
            changed.swap(start, end);
        }
        start = end;
    }
}
