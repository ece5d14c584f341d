//! Which files count as skills, and how they are read.

use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use forge_retrieve::{BundleRequest, HermesSkills};

use crate::{TestEnvironment, compose, list_names};

const TIDES: &str = "Predict tides for a harbour.";

#[test]
fn directories_are_searched_as_hermes_searches_them() {
    let env = TestEnvironment::new();
    for directory in ["a/b/c/deep", ".staging/dotted", "scripts/category", "pdf-merge/extra/nested"] {
        env.add(&format!("skills/{directory}"), TIDES, directory);
    }
    for directory in [".archive/old", "x/node_modules/dependency", "pdf-merge/references/quoted"] {
        env.add(&format!("skills/{directory}"), TIDES, directory);
    }
    env.add("elsewhere/linked", TIDES, "Linked.");
    symlink(env.path("elsewhere"), env.path("skills/link")).unwrap();
    symlink(env.path("elsewhere"), env.path("skills/second-link")).unwrap();
    symlink(env.path("skills"), env.path("elsewhere/loop")).unwrap();

    let library = env.library();
    let bundle = compose(&library, "predict the tides");
    let mut actual = list_names(&bundle);
    actual.sort_unstable();
    assert_eq!(actual, ["category", "deep", "dotted", "linked", "nested"]);
    assert_eq!(library.skill_count(), 12 + 5);
}

#[test]
fn encoding_and_spelling_variants_parse_identically() {
    let clean =
        "---\nname: tides\ndescription: \"Use when: tides are wanted for a harbour\"\n---\nAsk the moon.\n";
    let read = |file: &str, bytes: Vec<u8>| {
        let env = TestEnvironment::new();
        env.write(&format!("skills/x/{file}"), bytes);
        let pick = compose(&env.library(), "harbour tides").skills.remove(0);
        (pick.name, pick.description, pick.score)
    };
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (file, bytes) in [
        ("SKILL.md", format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes()),
        ("SKILL.md", utf16),
        ("SKILL.md", format!("\n\n{}", clean.replace("---\n", "--- \n")).into_bytes()),
        ("SKILL.md", clean.replace('"', "").into_bytes()),
        ("skill.MD", clean.into()),
    ] {
        assert_eq!(read(file, bytes), read("SKILL.md", clean.into()));
    }
}

#[test]
fn a_skill_without_frontmatter_is_named_after_its_directory() {
    let env = TestEnvironment::new();
    env.write("skills/tides/SKILL.md", format!("# Title\n\n{TIDES}\n\nMore."));
    let pick = compose(&env.library(), "harbour tides").skills.remove(0);
    assert_eq!((pick.name.as_str(), pick.description.as_str()), ("tides", TIDES));
}

#[test]
fn invalid_file_is_reported_once_and_affects_no_other_skill() {
    let env = TestEnvironment::new();
    env.write("skills/binary/SKILL.md", b"\x80\x81");
    env.write("skills/empty/SKILL.md", "");
    env.write("skills/unclosed/SKILL.md", "---\nname: a\n");
    env.write("skills/huge/SKILL.md", "word ".repeat(1 << 20));
    env.write("skills/socket/other", "");
    let _socket = UnixListener::bind(env.path("skills/socket/SKILL.md")).unwrap();

    let (library, changes) = env.open();
    assert_eq!((library.skill_count(), changes.problems.len()), (12, 5));
    assert!(changes.problems.iter().all(|problem| problem.cause.contains(&problem.path)));

    env.add("skills/empty", TIDES, "Now it has a body.");
    let (library, changes) = env.open();
    assert_eq!((library.skill_count(), library.problems().count(), changes.problems), (13, 4, vec![]));
}

#[test]
fn hermes_settings_add_directories_and_hide_skills() {
    let mut env = TestEnvironment::new();
    env.add("team/tides", TIDES, "Ask the moon.");
    env.write("skills/windows/SKILL.md", format!("---\ndescription: {TIDES}\nplatforms: [windows]\n---\n"));
    env.write("skills/unix/SKILL.md", "---\ndescription: Brew espresso\nplatforms: [Linux, macos]\n---\n");
    let config = "skills:\n  external_dirs: [team, missing]\n  disabled: pdf-merge\n";
    env.write("config.yaml", format!("{config}  platform_disabled: {{telegram: [tides]}}\n"));
    let hermes = HermesSkills::read(&env.path(""), |_| None).unwrap();
    env.sources.agent_directories.extend(hermes.external_directories);
    let mut library = env.library();
    library.visibility = hermes.visibility;

    let request = BundleRequest { all: true, ..BundleRequest::new("") };
    let compose_on =
        |platform, query| library.compose_bundle(&BundleRequest { platform, query, ..request }).unwrap();
    assert_eq!(list_names(&compose_on(Some("cli"), "tides")), ["tides"]);
    assert_eq!(list_names(&compose_on(None, "espresso")), ["unix"]);
    assert!(compose_on(Some("telegram"), "tides").skills.is_empty());
    assert!(compose_on(None, "pdf").skills.is_empty());
}

#[test]
fn the_path_through_a_capability_tree_becomes_tags() {
    let nodes = "
id: root
children:
- name: Maritime Navigation
  children:
  - name: Almanac
    skills:
    - {id: x, name: forecast}
    - {name: tides, skill_path: away/tides/SKILL.md}
    - {name: knots, description: Tie a bowline.}
  skills: []";
    let keys = "
Maritime Navigation:
  Almanac: [forecast, {name: tides, path: away/tides}, {name: knots, description: Tie a bowline.}]";
    for tree in [nodes, keys] {
        let mut env = TestEnvironment::new();
        env.add("away/tides", TIDES, "Ask the moon.");
        env.write("tree.yaml", tree);
        env.sources.trees.push(env.path("tree.yaml"));
        let library = env.library();
        let bundle = compose(&library, "maritime navigation almanac");
        let mut actual = list_names(&bundle);
        actual.sort_unstable();
        assert_eq!((actual, library.skill_count()), (vec!["forecast", "knots", "tides"], 14));
        assert!(compose(&library, "tie a bowline").block.contains("not installed"));
        assert_eq!(env.open().1.indexed_count, 0);

        env.add("away/tides", "Chart ocean currents.", "Drop a bottle.");
        assert_eq!(list_names(&compose(&env.library(), "ocean currents")), ["tides"]);
        env.write("tree.yaml", "[unclosed");
        let (library, changes) = env.open();
        assert_eq!((library.skill_count(), changes.problems.len()), (12, 1));
        assert!(compose(&library, "maritime navigation almanac").skills.is_empty());
    }
}
