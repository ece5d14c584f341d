//! Renders evidence as one HTML page, with no script and no outside request.
//!
//! Each module converts one kind of document to template data, which `templates/` lays out.

mod audit;
mod experiment;
mod library;
mod numbers;
mod skill;
mod transcript;
mod verdict;

pub use experiment::{Metric, describe_sources, format_headline};
use forge_core::documents::Run;
use forge_trace::Redactor;
use forge_util::{Result, text};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::Value;

use crate::{Store, StoreError};

macro_rules! embed_templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../templates/", $name)))),*] };
}

/// Values are escaped in the templates whose names end in `.html`.
const PAGE_TEMPLATES: [(&str, &str); 4] =
    embed_templates!("verdict.html", "audit.html", "experiment.html", "library.html");
const SHARED_TEMPLATES: [(&str, &str); 4] =
    embed_templates!("page.html", "style.css", "parts.html", "run.html");

pub struct ReportRenderer<'a> {
    pub store: &'a Store,
    /// Applied to all text, since reports are shared.
    pub redactor: &'a Redactor,
}

impl ReportRenderer<'_> {
    fn render(&self, template: &'static str, mut data: Value) -> Result<String> {
        self.sanitize(&mut data);
        let render_page = || {
            let mut environment = Environment::new();
            environment.set_undefined_behavior(UndefinedBehavior::Strict);
            for (name, source) in PAGE_TEMPLATES.into_iter().chain(SHARED_TEMPLATES) {
                environment.add_template(name, source)?;
            }
            environment.get_template(template)?.render(Serde(&data))
        };
        Ok(render_page().map_err(|source| StoreError::Render { template, source })?)
    }

    fn find_run(&self, id: Option<&str>) -> Result<Option<Run>> {
        id.map_or(Ok(None), |id| self.store.read_run(id))
    }

    /// Removes secrets and bidirectional control characters, which HTML escaping leaves in.
    fn sanitize(&self, data: &mut Value) {
        match data {
            Value::String(raw) => {
                *raw = text::escape_control_characters(&self.redactor.redact_text(raw).replace("\r\n", "\n"))
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.sanitize(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.sanitize(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}
