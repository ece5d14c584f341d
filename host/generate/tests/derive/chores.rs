//! File tasks of many kinds. An independently written program must pass the cases that the session labels.

use forge_core::documents::SandboxKind;
use forge_eval::task::Task;
use forge_generate::derive::{ORIGINAL_CASE, RecordedSession, rebuild_start};
use forge_util::Parameter;

use crate::support::{RUNTIME, build_tree, create_deriver, derive_offline, run_commands};
use crate::{adapt_command, passes, record_session};

/// `other` must pass every derived case, and `wrong` must fail at least one.
fn assert_derives(prompt: &str, files: &[(&str, &str)], commands: &[&str], other: &str, wrong: &str) {
    assert_derived(&record_session(prompt, build_tree(files.iter().copied()), commands), other, wrong);
}

fn assert_derived(session: &RecordedSession, other: &str, wrong: &str) {
    let (prompt, (derived, directory)) = (session.trace.prompt.as_str(), derive_offline(session).unwrap());
    assert!(derived.case_names().len() >= 60, "{:?}\n{:#?}", derived.case_names(), derived.record);
    let task = Task::load(directory.path(), None).unwrap();
    let solves = |name: &str, command: &str| {
        let case = task.load_case(&RUNTIME, name).unwrap();
        let command = adapt_command(command, &derived.record.parameters, &case);
        let solution =
            run_commands(&task.build_episode_spec(SandboxKind::Wasi, &case.input), prompt, &[command]);
        passes(directory.path(), name, &solution.after, &solution.trace.answer)
    };
    for name in derived.case_names() {
        assert!(solves(name, other), "{name}: {:?}", directory.keep());
    }
    assert!(derived.case_names().iter().any(|name| !solves(name, wrong)));
}

fn python(code: &str) -> String {
    format!(
        "python3 - <<'END'\nimport collections, configparser, csv, glob, json, os, re, shutil, tomllib\n{code}\nEND"
    )
}

#[test]
fn a_table_is_summed_in_any_order() {
    assert_derives(
        "Total the hours for each person in hours.csv into totals.csv, with the columns person,hours.",
        &[("hours.csv", "person,hours\nmaria,3\nomar,5\nmaria,4\nchen,8\nomar,1\n")],
        &[
            "head -3 hours.csv",
            "(echo person,hours; awk -F, 'NR>1{s[$1]+=$2} END{for(k in s) print k\",\"s[k]}' hours.csv | sort -r) > totals.csv",
        ],
        &python(
            "s = collections.Counter()\nfor r in csv.DictReader(open('hours.csv')): s[r['person']] += int(r['hours'])\ncsv.writer(open('totals.csv', 'w')).writerows([('person', 'hours'), *s.items()])",
        ),
        "(echo person,hours; for p in maria omar chen; do awk -F, -v p=$p '$1==p{s+=$2} END{if(s) print p\",\"s}' hours.csv; done) > totals.csv",
    );
}

#[test]
fn json_lines_filter_is_tested_at_its_threshold() {
    let filter = |test: &str| {
        python(&format!(
            "open('slow.jsonl', 'w').writelines(l for l in open('calls.jsonl') if json.loads(l)['ms'] {test})"
        ))
    };
    let calls = "{\"path\": \"/home\", \"ms\": 120}\n{\"path\": \"/cart\", \"ms\": 480}\n{\"path\": \"/help\", \"ms\": 300}\n";
    assert_derives(
        "Copy the events in calls.jsonl that took over 250 ms to slow.jsonl.",
        &[("calls.jsonl", calls)],
        &[&filter("> 250")],
        "awk -F'[:}]' '$3 > 250' calls.jsonl > slow.jsonl",
        &filter(">= 250"),
    );
}

#[test]
fn a_question_about_a_log_needs_no_file() {
    let line = |n: usize| {
        let (host, page, status, size) = (n % 7, n % 3, [200, 200, 503, 404][n % 4], n * 13);
        format!("10.0.0.{host} - [01/Mar/2024:10:00:{n:02}] \"GET /p{page}\" {status} {size}\n")
    };
    assert_derives(
        "How many requests in access.log failed with a server error?",
        &[("access.log", &(0..60).map(line).collect::<String>())],
        &["wc -l access.log", "awk '$6 >= 500' access.log | wc -l"],
        "echo \"I count $(grep -c '\" 50[0-9] ' access.log) of them.\"",
        "echo 15",
    );
}

#[test]
fn settings_files_are_converted_and_edited_in_place() {
    let ini = "[server]\nhost = alpha\nport = 8080\n\n[cache]\nsize = 64\n\n[mail]\nrelay = bravo\n";
    assert_derives(
        "Convert app.ini to app.json, an object of sections with string values.",
        &[("app.ini", ini)],
        &[&python(
            "c = configparser.ConfigParser(); c.read('app.ini')\njson.dump({s: dict(c[s]) for s in c.sections()}, open('app.json', 'w'))",
        )],
        &python(
            "o = {}\nfor l in open('app.ini').read().splitlines():\n  if l[:1] == '[': s = o[l[1:-1]] = {}\n  elif l: k, v = l.split(' = '); s[k] = v\njson.dump(o, open('app.json', 'w'), indent=2)",
        ),
        "echo '{\"server\": {\"host\": \"alpha\", \"port\": \"8080\"}}' > app.json",
    );
    let yaml = "services:\n  - name: front\n    replicas: 2\n  - name: worker\n    replicas: 6\n  - name: mailer\n    replicas: 3\n";
    assert_derives(
        "Double the replicas of each service in deploy.yaml.",
        &[("deploy.yaml", yaml)],
        &["awk '/replicas:/ {sub(/[0-9]+/, $2 * 2)} 1' deploy.yaml > new && mv new deploy.yaml"],
        &python(
            "t = re.sub(r'(?<=replicas: )\\d+', lambda m: str(int(m[0]) * 2), open('deploy.yaml').read())\nopen('deploy.yaml', 'w').write(t)",
        ),
        "sed -i 's/: 6/: 12/; s/: 3/: 6/; s/: 2$/: 4/' deploy.yaml",
    );
    assert_derives(
        "Write the name and version of each crate below crates/ to versions.txt, sorted, as `name version`.",
        &[
            ("crates/parser/Cargo.toml", "[package]\nname = \"parser\"\nversion = \"1.2.0\"\n"),
            ("crates/render/Cargo.toml", "[package]\nname = \"render\"\nversion = \"0.4.1\"\n"),
            ("crates/store/Cargo.toml", "[package]\nname = \"store\"\nversion = \"2.0.7\"\n"),
        ],
        &["for f in crates/*/Cargo.toml; do cut -s -d'\"' -f2 $f | paste -sd' '; done | sort > versions.txt"],
        &python(
            "p = [tomllib.load(open(f, 'rb'))['package'] for f in glob.glob('crates/*/*.toml')]\nopen('versions.txt', 'w').writelines(sorted(f\"{x['name']} {x['version']}\\n\" for x in p))",
        ),
        "printf 'parser 1.2.0\\nrender 0.4.1\\nstore 2.0.7\\n' > versions.txt",
    );
}

#[test]
fn files_are_moved_copied_and_removed() {
    let files = [
        ("in/beach.jpg", "sand"),
        ("in/notes.txt", "milk"),
        ("in/forest.jpg", "pine"),
        ("in/draft.tmp", "old"),
        ("in/plans.txt", "trip"),
    ];
    assert_derives(
        "Move each file in in/ to sorted/<extension>/.",
        &files,
        &["for f in in/*; do mkdir -p sorted/${f##*.}; mv $f sorted/${f##*.}; done"],
        &python(
            "for f in glob.glob('in/*'):\n  to = f\"sorted/{f.split('.')[1]}/{f.split('/')[1]}\"\n  if not os.path.exists(to): os.renames(f, to)",
        ),
        "for f in in/*; do mkdir -p sorted/${f##*.}; cp $f sorted/${f##*.}; done",
    );
    let (copy, other) =
        ("mkdir album; cp in/*.jpg album", "mkdir -p album/; find in/ -name '*.jpg' -exec cp {} album/ \\;");
    assert_derives("Copy the photos in in/ to album/.", &files, &[copy], other, "cp -r in/ album/");
    let delete = "find in -name '*.tmp' -delete";
    assert_derives("Delete the .tmp files below in/.", &files, &[delete], "rm in/*.tmp", "rm in/*");
}

#[test]
fn free_text_is_searched() {
    let letter = "Dear all,\n\nWrite to maria@example.com about the venue.\n\nFor money, ask omar@example.org or chen@example.com.\n\nNothing else is new.\n\nCopy maria@example.com on replies.\n";
    assert_derives(
        "List the distinct addresses in letter.txt in emails.txt, sorted.",
        &[("letter.txt", letter)],
        &["grep -oE '[a-z]+@[a-z]+\\.[a-z]+' letter.txt | sort -u > emails.txt"],
        &python(
            "print(*sorted(set(re.findall(r'\\w+@\\w+\\.\\w+', open('letter.txt').read()))), sep='\\n', file=open('emails.txt', 'w'))",
        ),
        "grep -oE '[a-z]+@[a-z]+\\.[a-z]+' letter.txt | sort > emails.txt",
    );
}

#[test]
fn markup_forms_and_versions_are_varied_and_stay_valid() {
    let book = |title, price| {
        format!("  <book>\n    <title>{title}</title>\n    <price>{price}</price>\n  </book>\n")
    };
    let books = format!("<shelf>\n{}{}{}</shelf>\n", book("Emma", 12), book("Ulysses", 31), book("Dune", 8));
    assert_derives(
        "Write the sum of the prices in books.xml to sum.txt.",
        &[("books.xml", &books)],
        &["awk -F'[<>]' '/price/ {sum += $3} END {print sum}' books.xml > sum.txt"],
        &python(
            "import xml.etree.ElementTree as E\nprint(sum(int(p.text) for p in E.parse('books.xml').iter('price')), file=open('sum.txt', 'w'))",
        ),
        "echo 51 > sum.txt",
    );
    assert_derives(
        "Write the sum of the amounts in bills/ to sum.txt.",
        &[
            ("bills/a.txt", "Bill 101\nPayer: maria\nAmount: 120\n"),
            ("bills/b.txt", "Bill 102\nPayer: omar\nAmount: 45\n"),
        ],
        &["awk '/^Amount/ {sum += $2} END {print sum}' bills/* > sum.txt"],
        &python(
            "print(sum(int(re.search(r'Amount: (\\d+)', open(f).read())[1]) for f in glob.glob('bills/*')), file=open('sum.txt', 'w'))",
        ),
        "echo 165 > sum.txt",
    );
    assert_derives(
        "Bump the patch version in package.json.",
        &[("package.json", r#"{"version": "1.4.7"}"#)],
        &[
            "awk -F'[.\"]' '{printf \"{\\\"version\\\": \\\"%d.%d.%d\\\"}\", $4, $5, $6 + 1}' package.json > new; mv new package.json",
        ],
        &python(
            "t = re.sub(r'\\d+(?=\")', lambda m: str(int(m[0]) + 1), open('package.json').read())\nopen('package.json', 'w').write(t)",
        ),
        "sed -i s/7/8/ package.json",
    );
}

#[test]
fn archives_are_varied_as_directories_and_compared_by_contents() {
    let make = "mkdir logs; for n in 1 2 3; do seq $n 7 90 > logs/day$n.txt; done; tar czf logs.tar.gz logs; rm -r logs";
    let prompt = "Put the last line of each file in logs.tar.gz into a file of the same name in last.zip.";
    let repack = |line: &str| {
        python(&format!(
            "import tarfile, zipfile\ntar = tarfile.open('logs.tar.gz')\nwith zipfile.ZipFile('last.zip', 'w') as out:\n  \
             for it in tar:\n    if it.isfile(): out.writestr(it.name, tar.extractfile(it).readlines()[{line}])"
        ))
    };
    let before = record_session("", build_tree([]), &[make]).after;
    let other = "tar xf logs.tar.gz; for f in logs/*; do sed -i '$!d' \"$f\"; done; python3 -m zipfile -c last.zip logs";
    assert_derived(&record_session(prompt, before, &[&repack("-1")]), other, &repack("0"));
}

#[test]
fn gzip_files_and_databases_are_varied() {
    let rows = "[(n * n,) for n in range(20)]";
    let make = python(&format!(
        "import sqlite3\nd = sqlite3.connect('n.db')\nd.execute('create table t(n)')\nd.executemany('insert into t values(?)', {rows})\nd.commit()"
    ));
    let input = record_session("", build_tree([]), &[&make, "seq 5 7 200 | gzip > n.txt.gz"]).after;
    let sum_lines = "zcat n.txt.gz | awk '{sum += $1} END {print sum}' > sum.txt";
    let sum_rows = "import sqlite3\nprint(*sqlite3.connect('n.db').execute('select sum(n) from t').fetchone(), file=open('sum.txt', 'w'))";
    for (file, command) in [("n.txt.gz", sum_lines), ("n.db", &python(sum_rows))] {
        let session = record_session(&format!("Sum {file} into sum.txt."), input.clone(), &[command]);
        assert!(create_deriver(None).derive(&session).unwrap().case_names().len() >= 60, "{file}");
    }
}

#[test]
fn current_time_is_masked_and_other_dates_are_checked() {
    let command = "echo \"Last: $(sort days.txt | tail -1), as of $(date '+%F %T')\" > report.txt";
    let input = build_tree([("days.txt", "2021-03-04\n2021-05-06\n")]);
    let mut stamped = record_session("Write report.txt on days.txt.", input, &[command]);
    stamped.after.add_file("report.txt", "Last: 2021-05-06, as of 2022-01-01 09:30:00\n", false);
    let (_, task) = derive_offline(&stamped).unwrap();
    for (report, passed) in [
        ("Last: 2021-05-06, as of 2030-02-03T04:05:06.789+01:00", true),
        ("Last: 2021-03-04, as of 2030-02-03", false),
        ("Last: 2021-05-06, as of lately", false),
    ] {
        let mut after = stamped.before.clone();
        after.add_file("report.txt", report, false);
        assert_eq!(passes(task.path(), ORIGINAL_CASE, &after, ""), passed, "{report}");
    }
}

#[test]
fn hard_coded_result_gives_no_variants() {
    let input = build_tree([("n.txt", "11\n24\n7\n")]);
    let hard_coded = record_session("Sum n.txt into sum.txt.", input, &["cat n.txt", "echo 42 > sum.txt"]);
    let derived = create_deriver(None).derive(&hard_coded).unwrap();
    assert_eq!(derived.case_names(), [ORIGINAL_CASE]);
    assert!(derived.record.unvaried.unwrap().contains("ignores the input"));
}

#[test]
fn session_is_reduced_to_the_required_commands() {
    let (check, copy) = ("cat out.txt", "cp /tmp/s out.txt");
    let commands = ["ls", "sort n.txt > out.txt", "sort -n n.txt > /tmp/s", check, copy, check];
    let session =
        record_session("Sort n.txt into out.txt.", build_tree([("n.txt", "11\n24\n7\n")]), &commands);
    let derived = create_deriver(None).derive(&session);
    assert_eq!(derived.unwrap().record.commands, "sort -n n.txt > /tmp/s\ncp /tmp/s out.txt\n");
}

#[test]
fn secrets_in_the_input_stay_out_of_the_task() {
    let input = build_tree([("db.conf", "host = alpha\npassword = hunter22hunter22\nport = 5432\n")]);
    let commands = ["cat db.conf", "wc -c < db.conf > size.txt"];
    let (_, task) =
        derive_offline(&record_session("Write the size of db.conf to size.txt.", input, &commands)).unwrap();
    let written = forge_util::tree::Tree::read(task.path(), 1 << 30, |_| true).unwrap();
    assert!(written.files().all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains("hunter22")));
    let size = written.file("cases/original/input/db.conf").unwrap().len();
    assert_eq!(written.file("cases/original/expected/size.txt").unwrap(), format!("{size}\n").as_bytes());
}

#[test]
fn the_start_is_rebuilt_only_where_that_is_sound() {
    let rebuilt = |session: &RecordedSession, committed| {
        rebuild_start(&RUNTIME, &session.trace, &session.after, committed).map(|tree| tree.hash())
    };
    let before = build_tree([("n.txt", "b\na\n")]);
    let copied = record_session("Sort n.txt into out.txt.", before.clone(), &["sort n.txt > out.txt"]);
    assert_eq!(rebuilt(&copied, None).unwrap(), before.hash());
    let edited = record_session("Sort n.txt.", before.clone(), &["sort n.txt -o n.txt"]);
    assert!(rebuilt(&edited, None).unwrap_err().hint().parameters.contains(&Parameter::Before));
    assert_eq!(rebuilt(&edited, Some(&before)).unwrap(), before.hash());
    assert!(rebuilt(&edited, Some(&build_tree([("n.txt", "c\n")]))).is_err());
}
