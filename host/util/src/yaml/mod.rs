//! YAML parsing with limits on nesting depth and alias expansion.

mod nesting;

use std::cell::Cell;
use std::fmt;
use std::path::Path;

use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, VariantAccess};

use crate::{FileError, Result, files, limits};

/// Parses one document. The error names the line and column.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, serde_yaml::Error> {
    check_expansion(text)?;
    serde_yaml::from_str(text)
}

/// Reads a settings file. `hint` tells the user where to find its format.
pub fn read<T: DeserializeOwned>(path: &Path, hint: &'static str) -> Result<T> {
    parse(&files::read_text(path, limits::SETTINGS_BYTES)?)
        .map_err(|source| FileError::InvalidYaml { path: path.into(), source, hint }.into())
}

/// Checks the depth and the expanded size of every document without building it. The parser's own guard counts alias
/// jumps, not bytes.
pub fn check_expansion(text: &str) -> Result<(), serde_yaml::Error> {
    if nesting::exceeds_bracket_depth(text) {
        return Err(de::Error::custom(format!("YAML is nested over {} levels deep", limits::NESTING)));
    }
    if !(text.contains('&') && text.contains('*')) {
        return Ok(());
    }
    let max_bytes = (text.len() + 4096) * limits::YAML_EXPANSION_FACTOR;
    let budget = ExpansionBudget { used_bytes: &Cell::new(0), max_bytes };
    serde_yaml::Deserializer::from_str(text).try_for_each(|document| budget.deserialize(document))
}

#[derive(Clone, Copy)]
struct ExpansionBudget<'a> {
    used_bytes: &'a Cell<usize>,
    max_bytes: usize,
}

impl ExpansionBudget<'_> {
    fn consume<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.used_bytes.update(|used_bytes| used_bytes + bytes + 1);
        if self.used_bytes.get() > self.max_bytes {
            return Err(E::custom(format!("YAML aliases expand to over {} bytes", self.max_bytes)));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for ExpansionBudget<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.consume(0)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! ignore_scalars {
    ($($method:ident($($type:ty)?)),*) => {
        $(fn $method<E: de::Error>(self $(, _: $type)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> de::Visitor<'de> for ExpansionBudget<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML value")
    }

    ignore_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
    ignore_scalars!(visit_i128(i128), visit_u128(u128), visit_unit(), visit_none());

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.consume(text.len())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn ordinary_aliases_expand() {
        assert_eq!(parse::<Value>("a: &x [1]\nb: *x").unwrap(), json!({"a": [1], "b": [1]}));
    }

    #[test]
    fn excessive_alias_expansion_is_rejected() {
        let text = format!("a: &x {}\nb: [{}]", "y".repeat(50_000), "*x,".repeat(1_000));
        assert!(parse::<Value>(&text).unwrap_err().to_string().contains("aliases expand"));
    }
}
