//! `id`, `whoami`, `uname` and their kin. The answers are the same on every host, so replays agree.

use program::{Options, outln, report};

use crate::files::{USER, USER_ID};

const HOST: &str = "sandbox";
const MACHINE: &str = "x86_64";

pub fn id(arguments: &[String]) {
    let options = Options::parse(arguments, "a g|group G|groups n|name r|real u|user ! Z|context z|zero");
    if let Some(other) = options.operands.iter().find(|name| *name != USER) {
        program::gap(&format!("the user {other}"));
    }
    match (options.has("u g G"), options.has("n")) {
        (true, true) => outln!("{USER}"),
        (true, false) => outln!("{USER_ID}"),
        (false, _) => outln!("uid={USER_ID}({USER}) gid={USER_ID}({USER}) groups={USER_ID}({USER})"),
    }
}

pub fn uname(arguments: &[String]) {
    let table = "a|all s|kernel-name n|nodename r|kernel-release v|kernel-version m|machine p|processor \
        i|hardware-platform o|operating-system";
    let options = Options::parse(arguments, table);
    options.expect_operands(0, 0);
    let facts = [
        ("s a", "Linux"),
        ("n a", HOST),
        ("r a", "6.1.0"),
        ("v a", "#1 SMP"),
        ("m a", MACHINE),
        ("p", "unknown"),
        ("i", "unknown"),
        ("o a", "GNU/Linux"),
    ];
    let shown: Vec<_> = facts.into_iter().filter(|fact| options.has(fact.0)).map(|fact| fact.1).collect();
    outln!("{}", if shown.is_empty() { facts[0].1.into() } else { shown.join(" ") });
}

/// The programs that print one fact.
pub fn fact(arguments: &[String]) {
    let (table, fact) = match report::name() {
        "arch" => ("", MACHINE),
        "hostname" => ("s|short f|fqdn|long ! a d i I y", HOST),
        "nproc" => ("all ignore=", "1"),
        _ => ("", USER),
    };
    Options::parse(arguments, table).expect_operands(0, 0);
    outln!("{fact}");
}
