//! Passes if sum.txt holds the total of numbers.txt. It builds to a component of the `checker` world.

use skill_forge_checker::{Attempt, Result, Verdict, checker};

checker!(check);

fn check(attempt: &Attempt) -> Result {
    let numbers = attempt.input("numbers.txt")?;
    let total = numbers.split_whitespace().map(str::parse::<i64>).sum::<std::result::Result<i64, _>>()?;
    Ok(match attempt.output("sum.txt") {
        None => Verdict::fail("sum.txt is missing"),
        Some(actual) if actual.trim() == total.to_string() => Verdict::pass("the total is right"),
        Some(_) => Verdict::fail(format!("sum.txt does not hold {total}")),
    })
}
