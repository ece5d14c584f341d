use std::collections::BTreeSet;

use forge_util::tree::Tree;
use serde_json::Value;

use crate::derive::vary::generator::VariantGenerator;

fn build_tree(files: &[(&str, &str)]) -> Tree {
    let mut tree = Tree::default();
    files.iter().for_each(|(path, text)| tree.add_file(path, *text, false));
    tree
}

fn read_text<'a>(tree: &'a Tree, path: &str) -> &'a str {
    str::from_utf8(tree.file(path).unwrap()).unwrap()
}

fn generate_inputs(input: &Tree, prompt: &str, commands: &str) -> Vec<Tree> {
    let generator = VariantGenerator::new(input, prompt, commands);
    (0..70).map(|seed| generator.generate_variant(seed).input).collect()
}

#[test]
fn small_input_gives_many_valid_variants() {
    type Validator = fn(&str) -> bool;
    let is_csv: Validator = |text| csv::Reader::from_reader(text.as_bytes()).records().all(|row| row.is_ok());
    let is_json: Validator = |text| serde_json::from_str::<Value>(text).is_ok();
    let is_json_lines: Validator =
        |text| text.lines().all(|line| serde_json::from_str::<Value>(line).is_ok());
    let is_toml: Validator = |text| text.parse::<toml::Table>().is_ok();
    let is_yaml: Validator = |text| forge_util::yaml::parse::<Value>(text).is_ok();
    let is_log: Validator = |text| text.lines().all(|line| line.split(' ').count() == 4);
    let toml = "[main]\nhost = \"alpha\"\nport = 8080\n\n[spare]\nhost = \"bravo\"\nport = 9090\n";
    let log = "10:00 INFO cart took=15ms\n10:01 ERROR mail took=120ms\n10:02 INFO cart took=40ms\n";
    for (path, content, is_valid) in [
        ("a.csv", "name,pay\n\"Hopper, Grace\",10.50\nAlan,7.25\nEdsger,3.00\n", is_csv),
        ("a.json", r#"{"rows": [{"name": "Grace\n", "pay": 10}, {"name": "Alan", "pay": 25}]}"#, is_json),
        ("a.json", r#"{"east": {"n": 10}, "west": {"n": 25}, "north": {"n": 3}}"#, is_json),
        ("a.jsonl", "{\"who\": \"Grace\", \"pay\": 10}\n{\"who\": \"Alan\", \"pay\": 25}\n", is_json_lines),
        ("a.toml", toml, is_toml),
        ("a.yaml", "hosts:\n  - name: alpha\n    disk: 80\n  - name: bravo\n    disk: 45\n", is_yaml),
        ("a.log", log, is_log),
    ] {
        let variants = generate_inputs(&build_tree(&[(path, content)]), &format!("Read {path}"), "");
        let texts: BTreeSet<_> = variants.iter().map(|input| read_text(input, path)).collect();
        assert!(texts.len() >= 60, "{path} gave {}", texts.len());
        texts.iter().for_each(|text| assert!(is_valid(text), "{text}"));
    }
}

#[test]
fn single_byte_encoding_is_preserved() {
    let mut input = Tree::default();
    input.add_file("a.csv", *b"caf\xe9;n\r\noslo;10\r\nrome;25\r\n", false);
    let variants = generate_inputs(&input, "Read a.csv", "");
    let files: BTreeSet<_> = variants.iter().filter_map(|input| input.file("a.csv")).collect();
    assert!(files.len() >= 60 && files.iter().all(|bytes| bytes.starts_with(b"caf\xe9;n\r\n")));
}

#[test]
fn a_seed_always_gives_the_same_variant() {
    let input = build_tree(&[("d/a.txt", "one 1\n"), ("d/b.txt", "two 2\n")]);
    assert_eq!(generate_inputs(&input, "Count in d", ""), generate_inputs(&input, "Count in d", ""));
}

#[test]
fn a_large_join_shrinks_and_keeps_its_references() {
    let users: String = (0..2000).map(|id| format!("{id},name{id}\n")).collect();
    let orders: String = (0..5000).map(|n| format!("{},{}\n", n * 7 % 2000, n % 300)).collect();
    let input =
        build_tree(&[("u.csv", &format!("id,name\n{users}")), ("o.csv", &format!("user_id,sum\n{orders}"))]);
    let variant = VariantGenerator::new(&input, "Join u.csv and o.csv", "").generate_variant(0).input;
    let ids = |path| {
        read_text(&variant, path).lines().skip(1).map(|row| row.split(',').next()).collect::<BTreeSet<_>>()
    };
    assert!(ids("o.csv").is_subset(&ids("u.csv")) && ids("o.csv").len() > 20 && ids("u.csv").len() <= 160);
}

#[test]
fn unnamed_files_vary_and_named_files_and_duplicates_are_preserved() {
    let same = "alpha 10\nbravo 20\n";
    let input =
        build_tree(&[("run.sh", "echo 12"), ("in/First Note.TXT", same), ("in/Other Note.TXT", same)]);
    let variants = generate_inputs(&input, "Find the copies in in/", "sh run.sh");
    let names: BTreeSet<_> = variants.iter().flat_map(|input| input.0.keys()).collect();
    assert!(names.len() > 40);
    for variant in &variants {
        assert_eq!(read_text(variant, "run.sh"), "echo 12");
        let notes: Vec<_> = variant.files().filter(|(path, _)| path.starts_with("in")).collect();
        assert!(notes.iter().all(|(path, _)| path.extension().unwrap() == "TXT"));
        assert!(notes.iter().map(|(_, bytes)| bytes).collect::<BTreeSet<_>>().len() < notes.len());
    }
}

#[test]
fn any_table_gives_variants_with_its_columns_and_any_json_gives_json() {
    use rand::prelude::*;
    let cells =
        ["7", "-0.50", "007", "2026-02-28", "Oslo", "a, b", "say \"hi\"", "日本", "", "1e9", "x@example.com"];
    for seed in 0..100 {
        let mut rng = StdRng::seed_from_u64(seed);
        let header = &["id", "name", "day", "sum"][..rng.random_range(2..=4)];
        let rows: Vec<Vec<&str>> = (0..rng.random_range(2..12))
            .map(|_| header.iter().map(|_| *cells.choose(&mut rng).unwrap()).collect())
            .collect();
        let mut table = csv::Writer::from_writer(Vec::new());
        table.write_record(header).unwrap();
        rows.iter().for_each(|row| table.write_record(row).unwrap());
        let record = |row: &Vec<&str>| header.iter().copied().zip(row.iter().copied()).collect::<Value>();
        let mut input = build_tree(&[("b.json", &rows.iter().map(record).collect::<Value>().to_string())]);
        input.add_file("a.csv", table.into_inner().unwrap(), false);

        let generator = VariantGenerator::new(&input, "Read a.csv and b.json", "");
        for number in 0..10 {
            let variant = generator.generate_variant(number).input;
            assert_eq!(variant, generator.generate_variant(number).input);
            let mut table = csv::Reader::from_reader(variant.file("a.csv").unwrap());
            assert_eq!(table.headers().unwrap(), header, "seed {seed}");
            assert!(table.records().all(|row| row.is_ok()), "seed {seed}: {}", read_text(&variant, "a.csv"));
            assert!(serde_json::from_str::<Value>(read_text(&variant, "b.json")).is_ok(), "seed {seed}");
        }
    }
}
