//! JSON values, taken apart a level at a time into columns of text, so that no number passes through a float.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayBuilder, ArrayRef, ListArray, MapArray, StringArray, StringBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use hashdiff_checksum::fold_name;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::flat;
use super::parse::{Reading, Refusal};
use super::profile::{Moments, Profile};
use crate::side::conform;
use crate::source::{ReadOptions, limits};
use crate::{Error, ErrorKind, Result};

/// Objects with more names than this between them are dictionaries, not records, and stay text.
const MAX_FIELDS: usize = 1000;

/// A name and a value, both as written.
pub type Member<'a> = (&'a RawValue, &'a RawValue);

/// Reads the members of an object. On failure, `found` has those before the fault.
pub fn members<'a>(object: &'a str, found: &mut Vec<Member<'a>>) -> serde_json::Result<()> {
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
pub fn unquote(value: &RawValue) -> Result<Cow<'_, str>> {
    let json = value.get();
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if text.contains('\\') => serde_json::from_str(json)
            .map(Cow::Owned)
            .map_err(|_| Error::new(ErrorKind::BadInput, "a string has half of an escaped surrogate pair")),
        text => Ok(Cow::Borrowed(text.unwrap_or(json))),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    String,
    Number,
    Boolean,
    Array,
    Object,
    Mixed,
}

/// A column of JSON values.
pub struct Values {
    text: StringBuilder,
    kind: Option<Kind>,
}

impl Values {
    fn new() -> Self {
        Self { text: StringBuilder::with_capacity(0, 0), kind: None }
    }

    fn push(&mut self, value: &RawValue, nulls: &[String]) -> Result<()> {
        let text = unquote(value)?;
        let kind = match value.get().bytes().next() {
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'[') => Kind::Array,
            Some(b'{') => Kind::Object,
            _ => Kind::Number,
        };
        self.push_cell((value.get() != "null").then_some((kind, &text)), nulls);
        Ok(())
    }

    #[inline]
    fn push_cell(&mut self, cell: Option<(Kind, &str)>, nulls: &[String]) {
        let Some((kind, text)) = cell.filter(|(_, text)| nulls.iter().all(|null| null != text)) else {
            return self.text.append_null();
        };
        self.kind = Some(if self.kind.is_none_or(|seen| seen == kind) { kind } else { Kind::Mixed });
        self.text.append_value(text);
    }

    fn pad_to(&mut self, rows: usize) {
        if rows > self.text.len() {
            self.text.append_nulls(rows - self.text.len());
        }
    }

    /// The cells and their profile. `place` orders the fields of objects that are first seen here.
    pub fn finish(mut self, place: usize, depth: usize, options: &ReadOptions) -> Result<(StringArray, Profile)> {
        limits::check_nesting(depth)?;
        let cells = self.text.finish();
        let mut profile = Profile::of_text(&cells);
        match self.kind {
            Some(Kind::String) if depth == 0 => profile.moments = Moments::of(&cells, options),
            Some(Kind::Number) => profile = Profile::of_numbers(&cells),
            Some(Kind::Boolean) => profile.is_boolean = true,
            Some(Kind::Array) => {
                if let Ok((items, _)) = split_arrays(&cells) {
                    profile.nested = Some(Nested::List(Box::new(items.finish(place, depth + 1, options)?.1)));
                }
            }
            Some(Kind::Object) => {
                if let Ok(objects) = split_objects(&cells, MAX_FIELDS) {
                    let mut fields = HashMap::new();
                    for (position, (name, values)) in objects.finish().enumerate() {
                        fields.insert(name, ((place, position), values.finish(place, depth + 1, options)?.1));
                    }
                    profile.nested = Some(Nested::Struct(fields));
                }
            }
            _ => {}
        }
        Ok((cells, profile))
    }
}

/// Objects, as a column for each name.
#[derive(Default)]
pub struct Objects {
    columns: Vec<(String, Values)>,
    /// Each column's name as JSON spells it.
    labels: Vec<String>,
    by_name: HashMap<String, usize>,
    folds_names: bool,
    rows: usize,
}

impl Objects {
    /// The rows of a table, whose columns bind whatever their case and outer spaces.
    pub fn rows() -> Self {
        Self { folds_names: true, ..Self::default() }
    }

    /// Adds a row. After a failure, the objects are of no further use.
    pub fn push(&mut self, members: &[Member], nulls: &[String]) -> Result<()> {
        for (position, (name, value)) in members.iter().enumerate() {
            let name = unquote(name)?;
            // Most objects list their members in one order.
            let in_place = self.columns.get(position).is_some_and(|(known, _)| *known == name).then_some(position);
            let bound = || if self.folds_names { Cow::Owned(fold_name(&name)) } else { Cow::Borrowed(&*name) };
            let column = in_place.or_else(|| self.by_name.get(&*bound()).copied()).unwrap_or(self.columns.len());
            if column == self.columns.len() {
                limits::check_columns(column + 1)?;
                self.by_name.insert(bound().into_owned(), column);
                self.labels.push(serde_json::to_string(&name)?);
                self.columns.push((name.to_string(), Values::new()));
            }
            let values = &mut self.columns[column].1;
            if values.text.len() > self.rows {
                return Err(Error::new(ErrorKind::Schema, format!("the object names {name} twice")));
            }
            values.pad_to(self.rows);
            values.push(value, nulls)?;
        }
        self.rows += 1;
        Ok(())
    }

    /// Adds a row if it is of the common, flat kind, and says whether it was. `cells` is scratch space.
    pub fn push_flat<'a>(&mut self, object: &'a str, cells: &mut Vec<flat::Cell<'a>>, nulls: &[String]) -> bool {
        if flat::cells(object, &self.labels, cells).is_none() {
            return false;
        }
        for &(column, cell) in &*cells {
            let values = &mut self.columns[column].1;
            values.pad_to(self.rows);
            values.push_cell(cell, nulls);
        }
        self.rows += 1;
        true
    }

    /// The columns, in the order in which they first appeared.
    pub fn finish(self) -> impl Iterator<Item = (String, Values)> {
        self.columns.into_iter().map(move |(name, mut values)| {
            values.pad_to(self.rows);
            (name, values)
        })
    }
}

/// Cells that are all arrays, or all objects.
#[derive(Clone, Debug)]
pub enum Nested {
    List(Box<Profile>),
    /// Each field with where it first appeared.
    Struct(HashMap<String, ((usize, usize), Profile)>),
}

impl Nested {
    pub fn merge(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::List(mut items), Self::List(more)) => {
                items.merge(*more);
                Some(Self::List(items))
            }
            (Self::Struct(mut fields), Self::Struct(more)) => {
                for (name, (place, profile)) in more {
                    let field = fields.entry(name).or_insert((place, Profile::default()));
                    field.0 = field.0.min(place);
                    field.1.merge(profile);
                }
                (fields.len() <= MAX_FIELDS).then_some(Self::Struct(fields))
            }
            _ => None,
        }
    }

    pub fn data_type(&self, options: &ReadOptions) -> Option<DataType> {
        match self {
            Self::List(items) => Some(DataType::List(items.inner_field(Field::LIST_FIELD_DEFAULT_NAME, options))),
            Self::Struct(fields) => {
                let distinct: HashSet<_> = fields.keys().map(|name| fold_name(name)).collect();
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by_key(|(_, (place, _))| *place);
                let fields: Fields = fields.iter().map(|(name, (_, field))| field.inner_field(name, options)).collect();
                (!fields.is_empty() && distinct.len() == fields.len()).then_some(DataType::Struct(fields))
            }
        }
    }
}

fn split_arrays(cells: &StringArray) -> Result<(Values, OffsetBuffer<i32>), Refusal> {
    let (mut items, mut lengths) = (Values::new(), Vec::with_capacity(cells.len()));
    for (row, cell) in cells.iter().enumerate() {
        let array: Vec<&RawValue> = serde_json::from_str(cell.unwrap_or("[]")).map_err(|_| Refusal::misfit(row))?;
        array.iter().try_for_each(|item| items.push(item, &[])).map_err(|_| Refusal::misfit(row))?;
        lengths.push(array.len());
    }
    Ok((items, OffsetBuffer::from_lengths(lengths)))
}

fn split_objects(cells: &StringArray, max_fields: usize) -> Result<Objects, Refusal> {
    let (mut objects, mut found) = (Objects::default(), Vec::new());
    for (row, cell) in cells.iter().enumerate() {
        let is_read = members(cell.unwrap_or("{}"), &mut found).is_ok() && objects.push(&found, &[]).is_ok();
        if !is_read || objects.columns.len() > max_fields {
            return Err(Refusal::misfit(row));
        }
    }
    Ok(objects)
}

/// Reads JSON as a list, struct or map.
pub fn parse(cells: &StringArray, data_type: &DataType) -> Result<ArrayRef, Refusal> {
    use DataType::*;
    let nulls = cells.nulls().cloned();
    let array: Result<ArrayRef, _> = match data_type {
        Struct(fields) => {
            StructArray::try_new_with_length(fields.clone(), parse_fields(cells, fields)?, nulls, cells.len())
                .map(|array| Arc::new(array) as _)
        }
        Map(entry, sorted) => {
            let (entries, offsets) = parse_entries(cells, entry)?;
            MapArray::try_new(entry.clone(), offsets, entries, nulls, *sorted).map(|array| Arc::new(array) as _)
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            let (mut items, offsets) = split_arrays(cells)?;
            let items = parse_inner(&items.text.finish(), item).map_err(|refusal| owner(refusal, &offsets))?;
            ListArray::try_new(item.clone(), offsets, items, nulls).map(|array| Arc::new(array) as _)
        }
        _ => return Err(Refusal::misfit(0)),
    };
    array.ok().and_then(|array| conform(&array, data_type).ok()).ok_or(Refusal::misfit(0))
}

fn parse_inner(cells: &StringArray, field: &Field) -> Result<ArrayRef, Refusal> {
    let values = Reading::standard().parse(cells, field.data_type())?;
    conform(&values, field.data_type()).map_err(|_| Refusal::misfit(0))
}

/// The refusal of an item, as that of the row which holds it.
fn owner(refusal: Refusal, offsets: &OffsetBuffer<i32>) -> Refusal {
    Refusal { row: offsets[1..].partition_point(|&end| end as usize <= refusal.row), ..refusal }
}

fn parse_fields(cells: &StringArray, fields: &Fields) -> Result<Vec<ArrayRef>, Refusal> {
    let mut columns = vec![None; fields.len()];
    for (name, mut values) in split_objects(cells, limits::MAX_COLUMNS)?.finish() {
        let exact = fields.iter().position(|field| *field.name() == name);
        let position = exact.or_else(|| fields.iter().position(|field| fold_name(field.name()) == fold_name(&name)));
        match position.filter(|&position| columns[position].is_none()) {
            Some(position) => columns[position] = Some(values.text.finish()),
            // A member that the type lacks may only be NULL.
            None => drop(Reading::standard().parse(&values.text.finish(), &DataType::Null)?),
        }
    }
    let columns = columns.into_iter().map(|column| column.unwrap_or_else(|| StringArray::new_null(cells.len())));
    columns.zip(fields).map(|(column, field)| parse_inner(&column, field)).collect()
}

fn parse_entries(cells: &StringArray, entry: &FieldRef) -> Result<(StructArray, OffsetBuffer<i32>), Refusal> {
    let DataType::Struct(fields) = entry.data_type() else { return Err(Refusal::misfit(0)) };
    let (mut keys, mut values, mut lengths, mut found) = (Values::new(), Values::new(), Vec::new(), Vec::new());
    for (row, cell) in cells.iter().enumerate() {
        members(cell.unwrap_or("{}"), &mut found).map_err(|_| Refusal::misfit(row))?;
        for (key, value) in &found {
            keys.push(key, &[]).and_then(|()| values.push(value, &[])).map_err(|_| Refusal::misfit(row))?;
        }
        lengths.push(found.len());
    }
    let offsets = OffsetBuffer::from_lengths(lengths);
    let columns =
        [keys, values].into_iter().zip(fields).map(|(mut half, field)| parse_inner(&half.text.finish(), field));
    let columns = columns.collect::<Result<_, _>>().map_err(|refusal| owner(refusal, &offsets))?;
    Ok((StructArray::try_new(fields.clone(), columns, None).map_err(|_| Refusal::misfit(0))?, offsets))
}
