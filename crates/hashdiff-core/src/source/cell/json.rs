//! One level of a JSON value, with everything below it left as written.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::{Error, ErrorKind, Result};

/// A name and a value, both as written.
pub(in crate::source) type Member<'a> = (&'a RawValue, &'a RawValue);

/// Reads the members of an object. On failure, `found` has those before the fault.
pub(in crate::source) fn members<'a>(object: &'a str, found: &mut Vec<Member<'a>>) -> serde_json::Result<()> {
    struct Collect<'a, 'b>(&'b mut Vec<Member<'a>>);

    impl<'a> Visitor<'a> for Collect<'a, '_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
            while let Some(member) = map.next_entry()? {
                self.0.push(member);
            }
            Ok(())
        }
    }

    found.clear();
    let mut reader = serde_json::Deserializer::from_str(object);
    reader.deserialize_map(Collect(found))?;
    reader.end()
}

/// A string's text, or any other value as written.
pub(in crate::source) fn unquote(value: &RawValue) -> Result<Cow<'_, str>> {
    let json = value.get();
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if text.contains('\\') => serde_json::from_str(json)
            .map(Cow::Owned)
            .map_err(|_| Error::new(ErrorKind::BadInput, "a string has half of an escaped surrogate pair")),
        text => Ok(Cow::Borrowed(text.unwrap_or(json))),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::source) enum Kind {
    String,
    Number,
    Boolean,
    Array,
    Object,
    Mixed,
}
