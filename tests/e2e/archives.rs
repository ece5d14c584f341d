//! Archives and workbooks written by the system's programs and by Python.

use std::process::Command;

use serde_json::json;

use crate::support::{CommandOutput, TestEnvironment, build_turn};

/// Python helpers. `book(path, rows)` writes a workbook; `shared` uses a shared string table, as Excel does.
const PYTHON_HELPERS: &str = r#"import gzip, tarfile, zipfile
MARGINS = '<pageMargins left="1" right="1" top="1" bottom="1"/>' * 9
def book(path, rows, shared=False, name="Sheet1"):
    ns, words = "http://schemas.openxmlformats.org/", []
    def cell(at, value):
        if not isinstance(value, str): return f'<c r="{at}"><v>{value}</v></c>'
        if value[0] == "=": return f'<c r="{at}"><f>{value[1:]}</f></c>'
        words.append(f"<si><t>{value}</t></si>")
        if shared: return f'<c r="{at}" t="s"><v>{len(words) - 1}</v></c>'
        return f'<c r="{at}" t="inlineStr"><is><t>{value}</t></is></c>'
    data = "".join(f'<row r="{n}">' + "".join(cell(f"{c}{n}", v) for c, v in zip("ABC", row)) + "</row>"
                   for n, row in enumerate(rows, 1))
    link = lambda kind, to: (f'<Relationships><Relationship Id="r1" Target="{to}" '
                             f'Type="{ns}officeDocument/2006/relationships/{kind}"/></Relationships>')
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("_rels/.rels", link("officeDocument", "xl/workbook.xml"))
        file.writestr("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml"))
        file.writestr("xl/workbook.xml", f'<workbook xmlns:r="{ns}officeDocument/2006/relationships">'
                                         f'<sheets><sheet name="{name}" sheetId="1" r:id="r1"/></sheets></workbook>')
        file.writestr("xl/sharedStrings.xml", f"<sst>{''.join(words)}</sst>")
        file.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{data}</sheetData>{MARGINS}</worksheet>")
def zipped(path, **files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in files.items(): file.writestr(name.replace("_", "."), text)
"#;

pub fn run_python(test_env: &TestEnvironment, directory: &str, code: &str) -> String {
    std::fs::create_dir_all(test_env.path(directory)).unwrap();
    let mut python = Command::new("python3");
    python.args(["-c", &format!("{PYTHON_HELPERS}{code}")]).current_dir(test_env.path(directory));
    CommandOutput::from(python.output().unwrap()).assert_exit_code(0).stdout
}

/// Returns the failure reason if the output of Python program `actual` does not match that of `expected`.
fn find_difference(expected: &str, actual: &str) -> Option<String> {
    let test_env = TestEnvironment::new();
    test_env.write("task/task.yaml", "version: 1\nname: t\nprompt: Do it.\n");
    run_python(&test_env, "task/cases/one/expected", expected);
    run_python(&test_env, "workspace", actual);
    let result = test_env
        .run(&["check", "--json", "--task", "task", "--case", "one", "--workspace", "workspace"])
        .parse_json();
    (result["passed"] != true).then(|| result["reason"].as_str().unwrap().to_owned())
}

const TAR: &str = "import os; os.system('mkdir d; echo 1 > d/a; echo 2 > d/b; tar czf a.tgz ./d; rm -r d')";
const ZIP: &str = "zipped('a.zip', a_json='{\"a\": 1}', b_txt='2')";
const SHEET: &str = "book('a.xlsx', [['k', 'v'], ['a', 1.5], ['b', '=B2*2']], name='Totals')";

#[test]
fn equal_contents_pass_regardless_of_archive_encoding() {
    let python_tar = "import os; os.system('mkdir d; echo 1 > d/a; echo 2 > d/b')
with tarfile.open('a.tgz', 'w:gz') as file: file.add('d/b'); file.add('d/a')";
    for (expected, actual) in [
        (
            "open('a.csv.gz', 'wb').write(gzip.compress(b'1.0', mtime=1))",
            "gzip.open('a.csv.gz', 'wb', 1).write(b'1')",
        ),
        (TAR, python_tar),
        (ZIP, "zipped('a.zip', b_txt='2', a_json='{\"a\":1}')"),
        (SHEET, &SHEET.replace("1.5", "1.5000000000000002").replace("name=", "shared=True, name=")),
        (&SHEET.replace("Totals", "Sheet"), SHEET),
    ] {
        assert_eq!(find_difference(expected, actual), None, "{actual}");
    }
}

#[test]
fn different_contents_fail_at_the_first_difference() {
    for (expected, actual, reason) in [
        (TAR, &*TAR.replace("echo 2", "echo 3"), r#""d/b" in it: line 1"#),
        (TAR, &TAR.replace("czf", "cf"), "is a tar file, not a gzip file"),
        (ZIP, &ZIP.replace(", b_txt='2'", ""), r#""b.txt" in it: is missing"#),
        (ZIP, &ZIP.replace("b_txt", "c='', b_txt"), r#""c" should not be in it"#),
        (ZIP, &format!("{ZIP}; open('a.zip', 'r+').truncate(60)"), "cannot be unpacked"),
        (ZIP, "open('a.zip', 'w').write('2')", "is not a zip file"),
        (SHEET, &SHEET.replace("1.5", "1.6"), "row 2, column 2: expected 1.5, found 1.6"),
        (SHEET, &SHEET.replace("1.5", "'1.5'"), r#"expected 1.5, found "1.5""#),
        (SHEET, &SHEET.replace("*2", "*3"), r#"expected "=B2*2""#),
        (SHEET, &SHEET.replace(", ['b', '=B2*2']", ""), "row 3 is missing"),
        (SHEET, &SHEET.replace("Totals", "Other"), r#"sheet 1: expected "Totals""#),
        (SHEET, "open('a.xlsx', 'w').write('k,v')", "is not a valid workbook"),
    ] {
        let actual_reason = find_difference(expected, actual).unwrap_or_default();
        assert!(actual_reason.contains(reason), "{actual}: {actual_reason}");
    }
}

#[test]
fn workbook_session_derives_cases_that_another_writer_passes() {
    let total = "import re, zipfile
xml = zipfile.ZipFile('in.xlsx').read('xl/worksheets/sheet1.xml').decode()
values = dict(re.findall(r'r=.B(\\d+).><v>(\\d+)', xml))
total = sum(int(values[str(row)]) for row in range(2, len(values) + 2))
";
    let test_env = TestEnvironment::new();
    let write = format!("{total}book('out.xlsx', [['total'], [total]])\n");
    let input = "book('in.xlsx', [['k', 'v']] + [[f'k{n}', n * n] for n in range(30)], shared=True)\n";
    run_python(&test_env, "before", input);
    run_python(&test_env, "after", &format!("import shutil; shutil.copy('../before/in.xlsx', '.')\n{write}"));
    let command = format!("python3 - <<'END'\n{PYTHON_HELPERS}{write}END");
    test_env.write(
        "session.json",
        json!(build_turn("Total in.xlsx into out.xlsx.", &[(&command, "")])).to_string(),
    );
    let session_args = ["--trace", "session.json", "--before", "before", "--after", "after", "--out", "task"];
    let derivation = test_env.run_json(&[&["task", "derive", "--offline"][..], &session_args].concat(), 0);
    assert!(derivation["cases"].as_array().unwrap().len() >= 60, "{derivation}");

    let case = derivation["cases"][1].as_str().unwrap();
    let run_check = |workspace: &str, code| {
        test_env.run_json(&["check", "--task", "task", "--case", case, "--workspace", workspace], code)
    };
    let case_file: serde_json::Value =
        forge_util::yaml::parse(&test_env.read(&format!("task/cases/{case}/case.yaml"))).unwrap();
    let [input_file, output_file] =
        ["input_file", "output_file"].map(|name| case_file["arguments"][name].to_string());
    let copy = format!(
        "import os, shutil\nshutil.copytree('../task/cases/{case}/input', '.', dirs_exist_ok=True)\n\
         os.makedirs(os.path.dirname({output_file}) or '.', exist_ok=True)\n"
    );
    let write = write.replace("'in.xlsx'", &input_file).replace("'out.xlsx'", &output_file);
    run_python(&test_env, "other", &format!("{copy}{}", write.replace("]])", "]], shared=True)")));
    run_check("other", 0);
    run_python(&test_env, "stale", &format!("{copy}shutil.copy('../after/out.xlsx', {output_file})"));
    assert!(run_check("stale", 1)["reason"].as_str().unwrap().contains("row 2, column 1"));
}
