//! Previews of drafts.

use forge_core::skill::Skill;
use forge_retrieve::{Delivery, DraftPreview, preview_draft};
use forge_util::tree::Tree;

use crate::TestEnvironment;

fn preview_skill(name: &str, description: &str, body: &str, prompts: &[&str]) -> DraftPreview {
    let env = TestEnvironment::new();
    let prompts: Vec<_> = prompts.iter().map(|prompt| prompt.to_string()).collect();
    let draft = Skill::new(name, description, body, Tree::default());
    let actual = preview_draft(&draft, &env.sources, &prompts).unwrap();
    assert!(!env.path("index").exists());
    actual
}

const BODY: &str =
    "Run `python3 ${HERMES_SKILL_DIR}/scripts/run.py in.txt out.txt` once. It checks its own result.";

#[test]
fn a_draft_is_delivered_for_its_own_prompts_only() {
    let prompts = ["Sort the lines of names.txt alphabetically", "merge these pdfs"];
    let description = "Sort the lines of a text file alphabetically.";
    let actual = preview_skill("sort-lines", description, BODY, &prompts);
    assert_eq!((actual.deliveries, actual.duplicate), (vec![Delivery::Inline, Delivery::Missed], None));

    let long = preview_skill("sort-lines", description, &BODY.repeat(50), &prompts);
    assert_eq!(long.deliveries[0], Delivery::Listed);
}

#[test]
fn the_same_job_under_another_name_is_a_duplicate() {
    let description = "Deduplicate a contacts CSV: drop rows whose e-mail address is a duplicate.";
    let actual = preview_skill("contacts-csv-dedupe", description, BODY, &[]);
    assert_eq!(actual.duplicate.unwrap().name, "dedupe-contacts");

    let update = preview_skill("dedupe-contacts", description, BODY, &["dedupe the contacts"]);
    assert_eq!(update, DraftPreview { deliveries: vec![Delivery::Inline], duplicate: None });
}

#[test]
fn another_task_on_the_same_subject_is_not_a_duplicate() {
    for (name, description) in [
        ("pdf-compress", "Shrink a PDF document by downsampling its images."),
        ("contacts-to-vcard", "Convert a CSV of contacts into vCard files."),
    ] {
        assert_eq!(preview_skill(name, description, BODY, &[]).duplicate, None);
    }
}
