//! The daily budget, shared by every Hermes process of this user.

use std::fs::File;
use std::path::PathBuf;

use forge_core::documents::Budget;
use forge_core::documents::hermes::{DailyBudget, DailySpending};
use forge_util::Result;
use jiff::civil::Date;

use super::{StateDirectory, state};

/// The remainder of today's budget. It is recorded as spent until [`Self::record_spending`] corrects the amount,
/// so a crash cannot overspend.
pub struct BudgetReservation {
    pub budget: Budget,
    previous: DailySpending,
    path: PathBuf,
    _lock: File,
}

impl BudgetReservation {
    /// Returns `None` if `limits` is unset or exhausted, or if another trial holds the reservation.
    pub fn acquire(state: &StateDirectory, limits: DailyBudget, today: Date) -> Result<Option<Self>> {
        if limits == DailyBudget::default() {
            return Ok(None);
        }
        let (path, lock) = (state.path("budget.json"), state.open_lock_file("budget.lock")?);
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        let stored = state::read_json::<DailySpending>(&path)?.filter(|spending| spending.date == today);
        let previous = stored.unwrap_or(DailySpending { date: today, ..Default::default() });
        let calls = limits.calls.map(|max_calls| max_calls.saturating_sub(previous.calls));
        let tokens = limits.tokens.map(|max_tokens| max_tokens.saturating_sub(previous.tokens));
        let cost = limits.dollars.map(|max_dollars| max_dollars - previous.dollars);
        if calls == Some(0) || tokens == Some(0) || cost.is_some_and(|remaining| remaining <= 0.0) {
            return Ok(None);
        }
        let budget = Budget { max_calls: calls, max_tokens: tokens, max_cost: cost };
        let reservation = Self { budget, previous, path, _lock: lock };
        reservation.record_spending(calls.unwrap_or(0), tokens.unwrap_or(0), None)?;
        Ok(Some(reservation))
    }

    /// If `dollars` is unknown, records the whole reserved amount.
    pub fn record_spending(&self, calls: u64, tokens: u64, dollars: Option<f64>) -> Result<()> {
        let dollars = self.previous.dollars + dollars.or(self.budget.max_cost).unwrap_or(0.0);
        let (calls, tokens) = (self.previous.calls + calls, self.previous.tokens + tokens);
        state::write_json(&self.path, &DailySpending { date: self.previous.date, calls, tokens, dollars })
    }
}

#[test]
fn a_daily_budget_is_never_spent_twice() {
    let home = tempfile::tempdir().unwrap();
    let (state, limits) =
        (StateDirectory::new(home.path()), DailyBudget { calls: Some(100), ..Default::default() });
    let date = |day| Date::constant(2027, 1, day);
    let acquire = |limits, day| BudgetReservation::acquire(&state, limits, date(day)).unwrap();
    assert!(acquire(DailyBudget::default(), 1).is_none());

    let first = acquire(limits, 1).unwrap();
    assert!(acquire(limits, 1).is_none(), "two trials cannot share the budget");
    first.record_spending(30, 0, None).unwrap();
    drop(first);
    assert_eq!(acquire(limits, 1).unwrap().budget.max_calls, Some(70));
    assert!(acquire(limits, 1).is_none(), "the previous trial did not record its spending");
    assert_eq!(acquire(limits, 2).unwrap().budget.max_calls, Some(100));
}
