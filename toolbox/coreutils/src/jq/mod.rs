//! `jq` 1.6, on jaq's compiler and interpreter. The values and built-in filters are ours, since jaq's
//! differ from jq's in numbers, `null`, messages and what exists.

mod compile;
mod inputs;
mod natives;
mod parse;
mod print;
mod value;

use jaq_core::{Ctx, ValT, Vars, data::JustLut};
use program::{Options, die, exit, gap, input, output, reason, report, text};

use print::Style;
use value::Value;

type Data = JustLut<Value>;

const OPTIONS: &str = "s|slurp r|raw-output j|join-output a|ascii-output c|compact-output M|monochrome-output \
    S|sort-keys R|raw-input n|null-input f|from-file e|exit-status tab indent= unbuffered args jsonargs V \
    ! C|color-output seq stream stream-errors L= h run-tests";
const FILTER_FAILED: i32 = 5;
const BAD_JSON: i32 = 4;

fn usage(message: &str) -> ! {
    die!(
        "{message}\nUse jq --help for help with command-line options,\nor see the jq manpage, or online docs  at https://stedolan.github.io/jq"
    )
}

fn json_argument(text: &str, option: &str) -> Value {
    parse::single(text).unwrap_or_else(|_| usage(&format!("invalid JSON text passed to {option}")))
}

fn file_argument(option: &str, name: &str, path: &str) -> Value {
    let bad = |problem: &str| -> ! { die!("Bad JSON in {option} {name} {path}: {problem}") };
    let bytes =
        input::read(path).unwrap_or_else(|error| bad(&format!("Could not open {path}: {}", reason(error))));
    if option == "--rawfile" {
        return Value::String(String::from_utf8_lossy(&bytes).into());
    }
    let mut values: Vec<Value> =
        parse::Parser::new(bytes).map(|value| value.unwrap_or_else(|problem| bad(&problem))).collect();
    if option == "--argfile" && values.len() == 1 { values.remove(0) } else { Value::Array(values.into()) }
}

/// Reads the options, and apart from them the ones that name a value.
fn read_arguments(mut rest: &[String]) -> (Options, Vec<(&str, Value)>) {
    let (mut others, mut named) = (Vec::new(), Vec::new());
    while let Some(option) = rest.split_off_first() {
        if !["--arg", "--argjson", "--slurpfile", "--rawfile", "--argfile"].contains(&option.as_str()) {
            others.push(option.clone());
            continue;
        }
        let Some([name, value]) = rest.split_off(..2) else {
            usage(&format!("{option} takes two parameters (e.g. {option} varname value)"))
        };
        let value = match option.as_str() {
            "--arg" => Value::String(String::from_utf8_lossy(&text::to_bytes(value)).into()),
            "--argjson" => json_argument(value, option),
            _ => file_argument(option, name, value),
        };
        named.push((name.as_str(), value));
    }
    let options = Options::try_parse(&others, OPTIONS).unwrap_or_else(|_| {
        let unknown = others.iter().find(|word| {
            *word != "--indent" && Options::try_parse(std::slice::from_ref(word), OPTIONS).is_err()
        });
        usage(&unknown.map_or("--indent takes one parameter".into(), |word| format!("Unknown option {word}")))
    });
    (options, named)
}

fn style(options: &Options) -> Style {
    let indent = match options.last_of("c tab indent") {
        Some("c") => String::new(),
        Some("tab") => "\t".into(),
        _ => " ".repeat(options.value("indent").map_or(2, |width| width.parse().unwrap_or(0))),
    };
    Style { indent, sorts_keys: options.has("S"), is_ascii: options.has("a") }
}

pub fn main(arguments: &[String]) {
    report::set_failure_status(2);
    let (mut options, named) = read_arguments(arguments);
    if options.has("V") {
        program::options::print_version();
    }
    let mut code = if options.operands.is_empty() { ".".into() } else { options.operands.remove(0) };
    if options.has("f") {
        code = text::from_vec(
            input::read(&code).unwrap_or_else(|error| die!("Could not open {code}: {}", reason(error))),
        );
    }
    let positional = match options.last_of("args jsonargs") {
        Some("args") => options.operands.drain(..).map(Value::from).collect(),
        Some(_) => options.operands.drain(..).map(|text| json_argument(&text, "--jsonargs")).collect(),
        None => Value::Array(Default::default()),
    };
    let environment: Vec<_> = std::env::vars().collect();
    let built_in = [
        (
            "ENV",
            Value::object(environment.iter().map(|(name, value)| (name.as_str(), value.as_str().into()))),
        ),
        ("ARGS", Value::object([("positional", positional), ("named", Value::object(named.clone()))])),
    ];
    let (names, values): (Vec<_>, Vec<_>) =
        built_in.into_iter().chain(named).map(|(name, value)| (format!("${name}"), value)).unzip();
    let filter = compile::compile(if code.trim().is_empty() { "." } else { &code }, &names);
    let context = Ctx::<Data>::new(&filter.lut, Vars::new(values));
    let (style, [is_raw, joins, tests]) =
        (style(&options), ["r j", "j", "e"].map(|names| options.has(names)));
    let run = |input: Value| {
        let mut status = if tests { 4 } else { 0 };
        for result in filter.id.run((context.clone(), input)) {
            let value = match result.map_err(|exception| exception.get_err()) {
                Ok(value) => value,
                Err(Ok(error)) => return report_error(&error.into_val()),
                Err(Err(_)) => gap("this use of break"),
            };
            match value.as_str().filter(|_| is_raw && !style.is_ascii) {
                Some(text) => output::bytes(text.as_bytes()),
                None => output::bytes(style.json(&value).as_bytes()),
            }
            output::bytes(if joins { b"" } else { b"\n" });
            status = i32::from(tests && !value.as_bool());
        }
        status
    };
    inputs::start(&options.operands_or("-"), options.has("R"), options.has("s"));
    let mut status = if options.has("n") { run(Value::Null) } else { 0 };
    while let Some(input) = (!options.has("n") && report::status() == 0).then(inputs::next).flatten() {
        status = run(input.unwrap_or_else(|problem| {
            output::to_stderr(&format!("parse error: {problem}\n"));
            exit(BAD_JSON)
        }));
    }
    exit(if report::status() == 0 { status } else { report::status() })
}

fn report_error(error: &Value) -> i32 {
    let location = inputs::location().map_or("<unknown>".into(), |(name, line)| format!("{name}:{line}"));
    let message =
        error.as_str().map_or_else(|| format!(" (not a string): {error}"), |text| format!(": {text}"));
    output::to_stderr(&format!("jq: error (at {location}){message}\n"));
    FILTER_FAILED
}
