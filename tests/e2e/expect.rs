//! The built-in `expect` checker, through `check`.

use crate::support::TestEnvironment;

/// Runs `check` and returns the failure reason, if any. Paths in `files` are relative to the case directory;
/// `workspace/` holds the agent's output.
#[track_caller]
fn find_failure_in(
    test_env: &TestEnvironment,
    settings: &str,
    files: &[(&str, &str)],
    answer: &str,
) -> Option<String> {
    test_env
        .write("task/task.yaml", format!("version: 1\nname: t\nprompt: Do it.\nsettings: {{{settings}}}\n"));
    std::fs::create_dir_all(test_env.path("task/cases/one/workspace")).unwrap();
    for (path, text) in files {
        test_env.write(&format!("task/cases/one/{path}"), text);
    }
    let case_args = ["--task", "task", "--case", "one", "--workspace", "task/cases/one/workspace"];
    let output = test_env.run(&[&["check", "--json", "--answer", answer][..], &case_args].concat());
    let result = output.parse_json();
    output.assert_exit_code(i32::from(result["passed"] != true));
    (result["passed"] != true).then(|| result["reason"].as_str().unwrap().to_owned())
}

#[track_caller]
fn find_failure(settings: &str, files: &[(&str, &str)]) -> Option<String> {
    find_failure_in(&TestEnvironment::new(), settings, files, "")
}

#[track_caller]
fn find_difference(settings: &str, name: &str, expected: &str, actual: &str) -> Option<String> {
    find_failure(settings, &[(&format!("expected/{name}"), expected), (&format!("workspace/{name}"), actual)])
}

#[test]
fn equal_data_passes_regardless_of_formatting() {
    for (settings, name, expected, actual) in [
        ("", "a.json", r#"{"a": 1, "b": [0.3]}"#, "\u{feff}{\r\n\"b\": [0.30000000000000004], \"a\": 1.0}"),
        ("", "A.JSONL", "{\"a\":1,\"b\":2}\n", "{\"b\": 2, \"a\": 1}\r\n\r\n"),
        ("", "a.csv", "name,total\nfood,18.50\n", "\u{feff}\"name\",\"total\"\r\nfood, 18.5"),
        ("", "a.csv", "k,v,\ncafe\u{301},1,\n  \n,,\n", "k,v\ncafé,1\n"),
        ("", "a.tsv", "a\tb\n1\t2\n", "a\tb\r\n1.0\t2\r\n"),
        ("", "a.yaml", "a: [1, 2]\nb: x\n", "# note\nb: 'x'\na:\n  - 1\n  - 2\n"),
        ("", "a.toml", "[s]\na = 1\nb = \"x\"\n", "s = { b = 'x', a = 1 } # note\n"),
        ("", "a.ini", "[s]\na = 1\nb = 2\n", "; note\r\n[s]\r\nb=2\r\na=1\r\n"),
        (
            "",
            "a.xml",
            "<a x='1' y='2'>\n <b>&#38;</b><c/></a>",
            "<?xml version='1.0'?><a y='2' x='1'><b>&amp;</b><c></c></a>",
        ),
        ("", "a.txt", "42\n", "   42"),
        ("", "a.md", "one\ntwo\n", "one \r\ntwo\r\n\r\n"),
        ("order: any", "a.csv", "k,v\na,1\nb,2\n", "k,v\nb,2\na,1\n"),
        ("order: any", "a.json", r#"[{"a": 1}, {"a": 2}]"#, r#"[{"a": 2}, {"a": 1}]"#),
        ("tolerance: 0.01", "a.txt", "mean: 3.14\n", "mean: 3.1416\n"),
        ("files: {'*.dat': {format: json}}", "a.dat", r#"{"a": 1}"#, r#"{"a":1}"#),
    ] {
        assert_eq!(find_difference(settings, name, expected, actual), None, "{name}: {actual}");
    }
}

#[test]
fn different_data_fails_at_the_first_difference() {
    for (settings, name, expected, actual, reason) in [
        ("", "a.json", r#"{"a": [1, 2], "b": 1}"#, r#"{"a": [1, 3], "b": 2}"#, "$.a[1]: expected 2, found 3"),
        ("", "a.json", r#"{"a": 1}"#, r#"{"a": "1"}"#, r#"$.a: expected 1, found "1""#),
        ("", "a.json", "[9007199254740993]", "[9007199254740992]", "$[0]: expected 9007199254740993"),
        ("", "a.json", "{}", "{", "is not valid JSON"),
        ("", "a.jsonl", "1\n2\n", "1\n", "$[1] is missing"),
        ("", "a.csv", "k,v\na,1.25\n", "k,v\na,1.3\n", r#"row 2, column "v": expected "1.25", found "1.3""#),
        ("", "a.csv", "k,v\na,1\nb,2\n", "k,v\nb,2\na,1\n", "row 2"),
        ("", "a.csv", "k,v\na,1\n", "k,v\n,\na,1\n", "row 2"),
        ("order: any", "a.csv", "k,v\na,1\n", "a,1\nk,v\n", r#"row 1, column 1: expected "k""#),
        ("", "a.csv", "zip\n007\n", "zip\n7\n", "row 2"),
        ("", "a.csv", "k,v\na,1\n", "k;v\na;1\n", "separated by ';'"),
        ("order: any", "a.csv", "k,v\na,1\na,1\n", "k,v\na,1\n", r#"row 3 is missing: expected "a,1""#),
        ("order: any", "a.txt", "b\nc\n", "c\na\nb\n", r#"line 2 is not expected: found "a""#),
        ("", "a.yaml", "a: 1\n", "a: 1\nb: 2\n", "$.b is not expected"),
        ("", "a.xml", "<a><b>1</b></a>", "<a><b>2</b></a>", r#"$.a[0].b[0]: expected "1", found "2""#),
        ("", "a.xml", "<a x='1'/>", "<a/>", "$.@x is missing"),
        ("", "a.xml", "<a/>", "<a>", "is not valid XML"),
        ("", "a.toml", "a = true\n", "a = false\n", "$.a: expected true"),
        ("", "a.ini", "[s]\na=1\n", "[s]\na=0\na=1\n", "$.s.a"),
        ("tolerance: 0.01", "a.txt", "3.14\n", "3.16\n", "line 1"),
        ("", "a.py", "v = 1.10\n", "v = 1.1\n", "line 1"),
        ("", "a.bin", "ab\n", "ab\r\n", "differs at byte 3"),
    ] {
        let actual_reason = find_difference(settings, name, expected, actual).unwrap_or_default();
        assert!(
            actual_reason.starts_with(name) && actual_reason.contains(reason),
            "{actual}: {actual_reason}"
        );
    }
}

#[test]
fn inputs_must_be_unchanged_unless_the_task_allows_it() {
    let check_workspace = |settings, extra_files: &[(&str, &str)]| {
        let base_files =
            [("input/data.txt", "1\n"), ("expected/out.txt", "2\n"), ("workspace/out.txt", "2\n")];
        find_failure(settings, &[&base_files, extra_files].concat())
    };
    let (unchanged, changed) = (("workspace/data.txt", "1\n"), ("workspace/data.txt", "1\r\n"));
    assert_eq!(check_workspace("", &[unchanged, ("workspace/scratch.py", "")]), None);
    assert!(check_workspace("", &[changed]).unwrap().ends_with("it was changed"));
    assert!(check_workspace("", &[]).unwrap().ends_with("it was removed"));
    assert_eq!(check_workspace("may_change: ['*.txt']", &[changed]), None);
    assert_eq!(check_workspace("", &[("case.yaml", "absent: data.txt")]), None);
    assert_eq!(
        check_workspace("", &[("case.yaml", "absent: [data.txt]"), unchanged]).unwrap(),
        "data.txt should not be there"
    );
    assert!(
        check_workspace("extra_files: forbid", &[unchanged, ("workspace/scratch.py", "")])
            .unwrap()
            .starts_with("scratch.py")
    );
    let nested = [unchanged, ("input/docs/a.md", ""), ("workspace/docs/a.md", "")];
    for (path, is_scratch) in
        [("scratch.py", true), ("unpacked/a", true), ("docs/a.md.bak", true), ("docs/b.md", false)]
    {
        let path = format!("workspace/{path}");
        let failure = check_workspace("extra_files: top-level", &[&nested[..], &[(&*path, "")]].concat());
        assert_eq!(failure.is_none(), is_scratch, "{path}");
    }
}

#[test]
fn line_ending_task_fails_on_unchanged_input() {
    let check_workspace = |actual| {
        find_failure("", &[("input/a.txt", "x\r\n"), ("expected/a.txt", "x\n"), ("workspace/a.txt", actual)])
    };
    assert!(check_workspace("x\r\n").is_some() && check_workspace("x\n").is_none());
}

#[test]
fn answer_must_contain_each_fact_as_a_whole_token() {
    let is_accepted = |answer| {
        find_failure_in(&TestEnvironment::new(), "", &[("case.yaml", "answer: [1200, api]")], answer)
            .is_none()
    };
    assert!(is_accepted("The **API** had 1,200 errors."));
    assert!(
        !is_accepted("The api had 12000 errors.") && !is_accepted("api-gateway had 1200") && !is_accepted("")
    );
}

#[test]
fn symlink_to_the_expected_file_fails() {
    let test_env = TestEnvironment::new();
    assert!(find_failure_in(&test_env, "", &[("expected/sum.txt", "42\n")], "").is_some());
    std::os::unix::fs::symlink("../expected/sum.txt", test_env.path("task/cases/one/workspace/sum.txt"))
        .unwrap();
    assert_eq!(find_failure_in(&test_env, "", &[], "").unwrap(), "sum.txt is a link, not a file");
}

#[test]
fn seeded_records_pass_in_any_order_and_format_and_fail_with_one_change() {
    type Row = (&'static str, i32);
    type Writer = fn(&[Row], bool) -> String;
    fn format_number(cents: i32, use_alternate_format: bool) -> String {
        let number = f64::from(cents) / 100.0;
        if use_alternate_format { format!("{number:.3}") } else { number.to_string() }
    }
    fn format_rows(rows: &[Row], use_alternate_format: bool, template: &str) -> String {
        let format_row = |(word, cents): &Row| {
            template.replace('W', word).replace('N', &format_number(*cents, use_alternate_format))
        };
        rows.iter().map(|row| format_row(row) + if use_alternate_format { "\r\n" } else { "\n" }).collect()
    }
    let writers: [(&str, Writer); 6] = [
        ("a.csv", |rows, alternate| {
            "k,v\n".to_owned() + &format_rows(rows, alternate, if alternate { "\"W\",N" } else { "W,N" })
        }),
        ("a.jsonl", |rows, alternate| {
            format_rows(
                rows,
                alternate,
                if alternate { r#"{"v": N, "k": "W"}"# } else { r#"{"k":"W","v":N}"# },
            )
        }),
        ("a.json", |rows, alternate| {
            format!("[{}0]", format_rows(rows, alternate, r#"{"k": "W", "v": N},"#))
        }),
        ("a.yaml", |rows, alternate| {
            format_rows(rows, alternate, if alternate { "- {v: N, k: 'W'}" } else { "- k: W\n  v: N" })
        }),
        ("a.toml", |rows, alternate| format_rows(rows, alternate, "[[row]]\nk = 'W'\nv = N")),
        ("a.txt", |rows, alternate| format_rows(rows, alternate, "W N")),
    ];
    for seed in 0..10_u8 {
        let random_bytes = *blake3::hash(&[seed]).as_bytes();
        let build_row = |pair: &[u8]| {
            (["ant", "bee", "café", "日本"][usize::from(pair[0] % 4)], i32::from(pair[1] % 9) * 125 - 500)
        };
        let rows: Vec<Row> = random_bytes.chunks(2).take(2 + usize::from(seed)).map(build_row).collect();
        let mut reordered = rows.clone();
        reordered.reverse();
        reordered.rotate_left(usize::from(random_bytes[31]) % rows.len());
        let mut changed = reordered.clone();
        changed[usize::from(random_bytes[30]) % rows.len()].1 += 1;
        for (name, write) in writers {
            let compare_rows = |actual: &[Row]| {
                find_difference("order: any", name, &write(&rows, false), &write(actual, true))
            };
            assert_eq!(compare_rows(&reordered), None, "seed {seed}");
            assert!(
                compare_rows(&changed).is_some() && compare_rows(&reordered[1..]).is_some(),
                "seed {seed}: {name}"
            );
        }
    }
}
