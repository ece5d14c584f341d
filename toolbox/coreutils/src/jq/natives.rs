//! The built-in filters that are written in Rust. The rest are in `prelude.jq`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use jaq_core::native::{self, Fun, bome};
use jaq_core::{Cv, Exn, RunPtr, ValT};
use jiff::{Timestamp, ZonedDateTime, civil, tz::TimeZone};
use program::{gap, output, time};

use super::value::Value::{Array, Bool, Null, Number, Object, String as Text};
use super::value::{Outcome, Value, error, position, slice_of, sorted_keys, span};
use super::{Data, inputs, parse};

/// Lists filters as `"name"(arguments) => |input| result`.
macro_rules! filters {
    ($($name:literal ($($argument:ident),*) => |$input:pat_param| $result:expr,)*) => {
        [$({
            let run: RunPtr<Data> = |mut cv| {
                let [$($argument),*] = arguments(&mut cv);
                let filter = |$input: Value| -> Outcome { $result };
                bome(filter(cv.1))
            };
            native::run::<Data>(($name, native::v(<[&str]>::len(&[$(stringify!($argument)),*])), run))
        }),*]
    };
}

fn arguments<const COUNT: usize>(cv: &mut Cv<Data>) -> [Value; COUNT] {
    let mut values = std::array::from_fn(|_| cv.0.pop_var());
    values.reverse();
    values
}

fn text<'a>(value: &'a Value, complaint: &str) -> Outcome<&'a str> {
    value.as_str().map_or_else(|| error(complaint.replace("{}", &value.described())), Ok)
}

fn items<'a>(value: &'a Value, complaint: &str) -> Outcome<&'a [Value]> {
    if let Array(items) = value { Ok(items) } else { error(complaint.replace("{}", &value.described())) }
}

fn number(value: &Value) -> Outcome<f64> {
    value.as_number().map_or_else(|| error(format!("{} number required", value.described())), Ok)
}

fn math(value: &Value, function: fn(f64) -> f64) -> Outcome {
    number(value).map(|number| function(number).into())
}

pub fn all() -> impl Iterator<Item = Fun<Data>> {
    let simple = filters! {
        "null"() => |_| Ok(Null),
        "type"() => |input| Ok(input.kind().into()),
        "length"() => |input| length(&input),
        "utf8bytelength"() => |input| Ok(text(&input, "{} only strings have UTF-8 byte length")?.len().into()),
        "keys"() => |input| keys(&input, true),
        "keys_unsorted"() => |input| keys(&input, false),
        "has"(key) => |input| has(&input, &key),
        "contains"(part) => |input| match input.kind() == part.kind() {
            true => Ok(contains(&input, &part).into()),
            false => input.cannot(&part, "have their containment checked"),
        },
        "add"() => |input| add(input),
        "delpaths"(paths) => |input| delete(input, items(&paths, "Paths must be specified as an array")?),
        "sort"() => |input| Ok(by_keys(items(&input, "{} cannot be sorted, as it is not an array")?, &input)?.into_iter().map(|pair| pair.1.clone()).collect()),
        "_groups"(keys) => |input| {
            let pairs = by_keys(items(&input, "{} cannot be sorted, as it is not an array")?, &keys)?;
            Ok(pairs.chunk_by(|left, right| left.0 == right.0).map(|group| group.iter().map(|pair| pair.1.clone()).collect()).collect())
        },
        "tojson"() => |input| Ok(input.to_string().into()),
        "fromjson"() => |input| parse::single(text(&input, "{} only strings can be parsed")?).or_else(error),
        "tonumber"() => |input| {
            let parsed = input.as_str().map_or(Ok(input.clone()), parse::single).or_else(error)?;
            parsed.as_number().map_or_else(|| error(format!("{} cannot be parsed as a number", input.described())), |_| Ok(parsed))
        },
        "explode"() => |input| Ok(text(&input, "explode input must be a string")?.chars().map(|character| (character as usize).into()).collect()),
        "implode"() => |input| {
            let character = |code: &Value| Ok(char::from_u32(number(code)? as u32).unwrap_or(char::REPLACEMENT_CHARACTER));
            items(&input, "implode input must be an array")?.iter().map(character).collect::<Outcome<String>>().map(Value::from)
        },
        "ascii_downcase"() => |input| Ok(text(&input, "explode input must be a string")?.to_ascii_lowercase().into()),
        "ascii_upcase"() => |input| Ok(text(&input, "explode input must be a string")?.to_ascii_uppercase().into()),
        "startswith"(part) => |input| both_texts(&input, &part, "startswith() requires string inputs").map(|(text, part)| text.starts_with(part).into()),
        "endswith"(part) => |input| both_texts(&input, &part, "endswith() requires string inputs").map(|(text, part)| text.ends_with(part).into()),
        "ltrimstr"(part) => |input| Ok(input.as_str().zip(part.as_str()).and_then(|(text, part)| text.strip_prefix(part)).map_or(input.clone(), Value::from)),
        "rtrimstr"(part) => |input| Ok(input.as_str().zip(part.as_str()).and_then(|(text, part)| text.strip_suffix(part)).map_or(input.clone(), Value::from)),
        "split"(separator) => |input| both_texts(&input, &separator, "split input and separator must be strings").and(input.clone() / separator.clone()),
        "_offsets"(part) => |input| both_texts(&input, &part, "{}").map(|(text, part)| text.match_indices(part).map(|found| found.0.into()).collect()),
        "_matches"(source, flags) => |input| matches(&input, &source, &flags),
        "format"(name) => |input| format(input, text(&name, "{} is not a valid format")?).map(Value::from),
        "infinite"() => |_| Ok(f64::INFINITY.into()),
        "nan"() => |_| Ok(f64::NAN.into()),
        "isinfinite"() => |input| Ok(input.as_number().is_some_and(f64::is_infinite).into()),
        "isnan"() => |input| Ok(input.as_number().is_some_and(f64::is_nan).into()),
        "isnormal"() => |input| Ok(input.as_number().is_some_and(f64::is_normal).into()),
        "floor"() => |input| math(&input, f64::floor),
        "ceil"() => |input| math(&input, f64::ceil),
        "round"() => |input| math(&input, f64::round),
        "trunc"() => |input| math(&input, f64::trunc),
        "fabs"() => |input| math(&input, f64::abs),
        "sqrt"() => |input| math(&input, f64::sqrt),
        "exp"() => |input| math(&input, f64::exp),
        "log"() => |input| math(&input, f64::ln),
        "log2"() => |input| math(&input, f64::log2),
        "log10"() => |input| math(&input, f64::log10),
        "sin"() => |input| math(&input, f64::sin),
        "cos"() => |input| math(&input, f64::cos),
        "atan"() => |input| math(&input, f64::atan),
        "pow"(base, exponent) => |_| Ok(number(&base)?.powf(number(&exponent)?).into()),
        "now"() => |_| Ok((time::now_ns() as f64 / 1e9).into()),
        "gmtime"() => |input| Ok(broken_down(&moment(&input, TimeZone::UTC)?)),
        "localtime"() => |input| Ok(broken_down(&moment(&input, time::zone())?)),
        "mktime"() => |input| items(&input, "mktime requires array inputs").and_then(|_| Ok((moment(&input, TimeZone::UTC)?.timestamp().as_second() as f64).into())),
        "strftime"(format) => |input| Ok(time::format(&moment(&input, TimeZone::UTC)?, text(&format, "strftime/1 requires a string format")?).into()),
        "strflocaltime"(format) => |input| Ok(time::format(&moment(&input, time::zone())?, text(&format, "strflocaltime/1 requires a string format")?).into()),
        "strptime"(format) => |input| both_texts(&input, &format, "strptime/1 requires string inputs and arguments").and_then(|(text, format)| read_time(text, format)),
        "input_filename"() => |_| Ok(inputs::location().map_or(Null, |location| location.0.into())),
        "input_line_number"() => |_| Ok(inputs::location().map_or(0, |location| location.1).into()),
        "_warn"(message) => |input| {
            output::to_stderr(text(&message, "{}")?);
            Ok(input)
        },
        "_exit"(status) => |_| program::exit(number(&status)? as i32),
    };
    let inputs: RunPtr<Data> =
        |_| Box::new(std::iter::from_fn(inputs::next).map(|input| input.or_else(error).map_err(Exn::from)));
    let kept = ["error_empty", "path", "range", "key_values", "first", "last", "limit"];
    let core = jaq_core::funs::<Data>().filter(move |filter| kept.contains(&filter.0));
    core.chain(simple).chain([native::run::<Data>(("inputs", native::v(0), inputs))])
}

fn both_texts<'a>(left: &'a Value, right: &'a Value, complaint: &str) -> Outcome<(&'a str, &'a str)> {
    Ok((text(left, complaint)?, text(right, complaint)?))
}

fn length(value: &Value) -> Outcome {
    Ok(match value {
        Null => Number(0.0),
        Bool(_) => error(format!("{} has no length", value.described()))?,
        Number(number) => number.abs().into(),
        Text(text) => text.chars().count().into(),
        Array(items) => items.len().into(),
        Object(object) => object.len().into(),
    })
}

fn keys(value: &Value, is_sorted: bool) -> Outcome {
    match value {
        Array(items) => Ok((0..items.len()).map(Value::from).collect()),
        Object(object) if is_sorted => Ok(sorted_keys(object).into_iter().cloned().map(Text).collect()),
        Object(object) => Ok(object.keys().cloned().map(Text).collect()),
        _ => error(format!("{} has no keys", value.described())),
    }
}

fn has(value: &Value, key: &Value) -> Outcome {
    Ok(Bool(match (value, key) {
        (Null, _) => false,
        (Object(object), Text(key)) => object.contains_key(key),
        (Array(items), Number(at)) => (0.0..items.len() as f64).contains(at),
        _ => error(format!("Cannot check whether {} has a {} key", value.kind(), key.kind()))?,
    }))
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Text(whole), Text(part)) => whole.contains(&**part),
        (Array(whole), Array(part)) => {
            part.iter().all(|expected| whole.iter().any(|item| contains(item, expected)))
        }
        (Object(whole), Object(part)) => {
            part.iter().all(|(key, expected)| whole.get(key).is_some_and(|value| contains(value, expected)))
        }
        _ => whole == part,
    }
}

/// Strings are joined in one go, since adding them in turn would be quadratic.
fn add(input: Value) -> Outcome {
    let values: Vec<Value> = input.values().collect::<Outcome<_>>()?;
    match values.iter().map(Value::as_str).collect::<Option<String>>() {
        Some(joined) if !values.is_empty() => Ok(joined.into()),
        _ => values.into_iter().try_fold(Null, |sum, value| sum + value),
    }
}

/// Each item after its key, in the order of the keys.
fn by_keys<'a>(values: &'a [Value], keys: &'a Value) -> Outcome<Vec<(&'a Value, &'a Value)>> {
    let mut pairs: Vec<_> = items(keys, "{}")?.iter().zip(values).collect();
    pairs.sort_by(|left, right| left.0.order(right.0));
    Ok(pairs)
}

fn delete(value: Value, paths: &[Value]) -> Outcome {
    let mut paths = paths
        .iter()
        .map(|path| items(path, "Path must be specified as an array"))
        .collect::<Outcome<Vec<_>>>()?;
    paths.sort_by(|left, right| left.partial_cmp(right).unwrap_or(std::cmp::Ordering::Equal));
    if paths.first().is_some_and(|path| path.is_empty()) { Ok(Null) } else { delete_sorted(value, &paths) }
}

/// Removes all of one level together, so that no removal shifts the index of another.
fn delete_sorted(mut value: Value, paths: &[&[Value]]) -> Outcome {
    let mut doomed = Vec::new();
    for group in paths.chunk_by(|left, right| left[0] == right[0]) {
        let key = &group[0][0];
        if group[0].len() == 1 {
            doomed.push(key);
        } else if value.clone().index(key)? != Null {
            let deeper: Vec<_> = group.iter().map(|path| &path[1..]).collect();
            let changed = value
                .map_index(key, jaq_core::path::Opt::Essential, |inner| bome(delete_sorted(inner, &deeper)));
            value = jaq_core::unwrap_valr(changed)?;
        }
    }
    match &mut value {
        Object(object) => {
            let names = doomed
                .iter()
                .map(|key| text(key, "Cannot delete {} field of object"))
                .collect::<Outcome<Vec<_>>>()?;
            Rc::make_mut(object).retain(|name, _| names.binary_search(&&**name).is_err());
        }
        Array(items) => {
            let mut kept = vec![true; items.len()];
            for key in doomed {
                match key {
                    Object(step) => kept[span(slice_of(step), items.len())?].fill(false),
                    _ => position(number(key)?, items.len())
                        .and_then(|at| kept.get_mut(at))
                        .into_iter()
                        .for_each(|kept| *kept = false),
                }
            }
            let mut kept = kept.into_iter();
            Rc::make_mut(items).retain(|_| kept.next() == Some(true));
        }
        _ => {}
    }
    Ok(value)
}

fn regex(source: &str, flags: &str) -> Outcome<Rc<fancy_regex::Regex>> {
    thread_local!(static COMPILED: RefCell<HashMap<(String, String), Rc<fancy_regex::Regex>>> = RefCell::default());
    if flags.contains(|flag| !"gixnspl".contains(flag)) {
        return error(format!("{flags} is not a valid modifier string"));
    }
    let compile = || {
        let mut builder = fancy_regex::RegexBuilder::new(source);
        builder
            .oniguruma_mode(true)
            .case_insensitive(flags.contains('i'))
            .ignore_whitespace(flags.contains('x'));
        builder.dot_matches_new_line(flags.contains('p')).backtrack_limit(usize::MAX);
        Rc::new(builder.build().unwrap_or_else(|_| gap(&format!("the regular expression {source}"))))
    };
    Ok(COMPILED.with_borrow_mut(|compiled| {
        compiled.entry((source.into(), flags.into())).or_insert_with(compile).clone()
    }))
}

fn matches(input: &Value, source: &Value, flags: &Value) -> Outcome {
    let subject = text(input, "{} cannot be matched, as it is not a string")?;
    let flags = if *flags == Null { "" } else { text(flags, "{} is not a string")? };
    let regex = regex(text(source, "{} is not a string")?, flags)?;
    let is_ascii = subject.is_ascii();
    let describe = |found: Option<fancy_regex::Match>| {
        let offset = found.map_or(
            -1,
            |found| if is_ascii { found.start() } else { subject[..found.start()].chars().count() } as isize,
        );
        let length = found.map_or(0, |found| found.as_str().chars().count());
        vec![
            ("offset", offset.into()),
            ("length", length.into()),
            ("string", found.map_or(Null, |found| found.as_str().into())),
        ]
    };
    let all = regex
        .captures_iter(subject)
        .map_while(Result::ok)
        .filter(|captures| !flags.contains('n') || !captures[0].is_empty());
    let matches = all.take(if flags.contains('g') { usize::MAX } else { 1 }).map(|captures| {
        let group = |(found, name): (_, Option<&str>)| {
            Value::object(describe(found).into_iter().chain([("name", name.map_or(Null, Value::from))]))
        };
        let groups = captures.iter().zip(regex.capture_names()).skip(1).map(group).collect();
        Value::object(describe(captures.get(0)).into_iter().chain([("captures", groups)]))
    });
    Ok(matches.collect())
}

fn format(input: Value, name: &str) -> Outcome<String> {
    let replace = |text: &str, pairs: &[(char, &str)]| {
        pairs.iter().fold(text.to_owned(), |text, (from, to)| text.replace(*from, to))
    };
    let cell = |value: &Value| match (value, name) {
        (Array(_) | Object(_), "sh") => error(format!("{} can not be escaped for shell", value.described())),
        (Array(_) | Object(_), _) => error(format!("{} is not valid in a csv row", value.described())),
        (Null, "csv" | "tsv") => Ok(String::new()),
        (Text(text), "csv") => Ok(format!("\"{}\"", text.replace('"', "\"\""))),
        (Text(text), "tsv") => {
            Ok(replace(text, &[('\\', r"\\"), ('\t', r"\t"), ('\r', r"\r"), ('\n', r"\n")]))
        }
        (Text(text), _) => Ok(format!("'{}'", text.replace('\'', r"'\''"))),
        _ => Ok(value.to_string()),
    };
    let row = |separator| {
        let cells = items(&input, &format!("{{}} cannot be {name}-formatted, only array"))?;
        Ok(cells.iter().map(cell).collect::<Outcome<Vec<_>>>()?.join(separator))
    };
    let plain = || input.as_str().map_or_else(|| input.to_string(), String::from);
    match name {
        "csv" => row(","),
        "tsv" => row("\t"),
        "sh" if matches!(input, Array(_)) => row(" "),
        "sh" => cell(&input),
        "text" => Ok(plain()),
        "json" => Ok(input.to_string()),
        "html" => Ok(replace(
            &plain(),
            &[('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\'', "&apos;"), ('"', "&quot;")],
        )),
        "uri" => {
            let is_kept = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.!~*'()".contains(&byte);
            Ok(plain()
                .bytes()
                .map(|byte| if is_kept(byte) { char::from(byte).into() } else { format!("%{byte:02X}") })
                .collect())
        }
        "base64" => Ok(STANDARD.encode(plain())),
        "base64d" => match STANDARD_NO_PAD.decode(plain().trim_end_matches('=')) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(_) => error(format!("{} is not valid base64 data", input.described())),
        },
        _ => error(format!("{name} is not a valid format")),
    }
}

/// A time, given in seconds or as `gmtime` breaks it down.
fn moment(input: &Value, zone: TimeZone) -> Outcome<ZonedDateTime> {
    let moment = match input {
        Number(seconds) => {
            Timestamp::from_microsecond((seconds * 1e6) as i64).map(|moment| moment.to_zoned_datetime(zone))
        }
        Array(parts) if parts.len() >= 6 => {
            let part = |at: usize| parts[at].as_number().unwrap_or(0.0) as i16;
            let local = civil::DateTime::new(
                part(0),
                part(1) as i8 + 1,
                part(2) as i8,
                part(3) as i8,
                part(4) as i8,
                part(5) as i8,
                0,
            );
            local.and_then(|local| local.to_zoned_datetime(zone))
        }
        _ => return error("strftime/1 requires parsed datetime inputs"),
    };
    Ok(moment.unwrap_or_else(|_| gap("a date that is out of range")))
}

fn broken_down(time: &ZonedDateTime) -> Value {
    let small = [time.month() - 1, time.day(), time.hour(), time.minute()].map(f64::from);
    let seconds = f64::from(time.second()) + f64::from(time.subsec_nanosecond()) / 1e9;
    let days = [time.weekday().to_sunday_zero_offset().into(), f64::from(time.day_of_year() - 1)];
    [&[time.year().into()], &small[..], &[seconds], &days].concat().into_iter().map(Number).collect()
}

fn read_time(text: &str, format: &str) -> Outcome {
    match jiff::fmt::strtime::parse(format, text)
        .and_then(|parts| parts.to_datetime()?.to_zoned_datetime(TimeZone::UTC))
    {
        Ok(time) => Ok(broken_down(&time)),
        Err(_) => error(format!("date \"{text}\" does not match format \"{format}\"")),
    }
}
