//! What all of a column's cells have in common, and the type that follows from it.

mod moments;
mod numbers;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, StringArray};
use arrow::datatypes::{DataType, Field, Fields};
use hashdiff_checksum::fold_name;

use self::moments::Moments;
use self::numbers::Numbers;
use super::Proof;
use super::json::Kind;
use super::number::Mark;
use super::parse::{Order, Reading, true_or_false};
use super::values::{Values, split_arrays, split_objects};
use crate::Result;
use crate::source::{ReadOptions, limits};

/// Objects with more names than this between them are dictionaries, not records, and stay text.
const MAX_FIELDS: usize = 1000;

/// The readings that every cell so far allows. Profiles merge in any order to the same result.
#[derive(Clone, Debug, Default)]
pub(in crate::source) struct Profile {
    /// The cells that are not NULL.
    pub filled: u64,
    pub has_nulls: bool,
    is_boolean: bool,
    with_point: Option<Numbers>,
    with_comma: Option<Numbers>,
    moments: Option<Moments>,
    nested: Option<Nested>,
}

impl Profile {
    /// The profile of cells that are text and nothing else.
    pub fn of_text(cells: &StringArray) -> Self {
        Self { filled: (cells.len() - cells.null_count()) as u64, has_nulls: cells.null_count() > 0, ..Self::default() }
    }

    /// The profile of cells that are known to be numbers, so that their spelling means nothing.
    pub fn of_numbers(cells: &StringArray) -> Self {
        Self { with_point: Numbers::of(cells, Mark::Point).map(Numbers::without_spellings), ..Self::of_text(cells) }
    }

    /// The profile of cells that may be anything.
    pub fn of(cells: &StringArray, options: &ReadOptions) -> Self {
        let with_point = Numbers::of(cells, Mark::Point);
        Self {
            is_boolean: cells.iter().flatten().all(|cell| true_or_false(cell).is_some()),
            with_point,
            with_comma: with_point.filter(Numbers::is_bare).or_else(|| Numbers::of(cells, Mark::Comma)),
            moments: Moments::of(cells, options),
            ..Self::of_text(cells)
        }
    }

    /// The cells of a JSON column, and their profile. `place` orders the fields of objects that are first seen here.
    pub fn of_json(values: Values, place: usize, depth: usize, options: &ReadOptions) -> Result<(StringArray, Self)> {
        limits::check_nesting(depth)?;
        let (kind, cells) = (values.kind, values.finish());
        let mut profile = Self::of_text(&cells);
        match kind {
            Some(Kind::String) if depth == 0 => profile.moments = Moments::of(&cells, options),
            Some(Kind::Number) => profile = Self::of_numbers(&cells),
            Some(Kind::Boolean) => profile.is_boolean = true,
            Some(Kind::Array) => {
                if let Ok((items, _)) = split_arrays(&cells) {
                    profile.nested = Some(Nested::List(Box::new(Self::of_json(items, place, depth + 1, options)?.1)));
                }
            }
            Some(Kind::Object) => {
                if let Ok(objects) = split_objects(&cells, MAX_FIELDS) {
                    let mut fields = HashMap::new();
                    for (position, (name, values)) in objects.finish().enumerate() {
                        fields.insert(name, ((place, position), Self::of_json(values, place, depth + 1, options)?.1));
                    }
                    profile.nested = Some(Nested::Struct(fields));
                }
            }
            _ => {}
        }
        Ok((cells, profile))
    }

    pub fn merge(&mut self, other: Self) {
        let has_nulls = self.has_nulls || other.has_nulls;
        if self.filled == 0 {
            *self = other;
        } else if other.filled > 0 {
            self.filled += other.filled;
            self.is_boolean &= other.is_boolean;
            self.with_point = self.with_point.zip(other.with_point).map(|(a, b)| a.merge(b));
            self.with_comma = self.with_comma.zip(other.with_comma).map(|(a, b)| a.merge(b));
            self.moments = self.moments.zip(other.moments).map(|(a, b)| a.merge(b));
            self.nested = self.nested.take().zip(other.nested).and_then(|(a, b)| a.merge(b));
        }
        self.has_nulls = has_nulls;
    }

    /// Whether it has fractions that can only be read with a decimal comma.
    pub fn has_decimal_commas(&self) -> bool {
        self.with_point.is_none() && self.with_comma.is_some_and(|numbers| numbers.scale > 0)
    }

    /// How the cells are spelled, as far as they and the options tell.
    pub fn reading(&self, options: &ReadOptions, beside_commas: bool) -> Reading {
        let mark = match (self.with_point, self.with_comma) {
            (Some(_), None) => Some(Mark::Point),
            (None, Some(_)) => Some(Mark::Comma),
            _ => options.decimal_comma.map(|comma| if comma { Mark::Comma } else { Mark::Point }),
        };
        let order = self.moments.and_then(|moments| match (moments.not_day_first, moments.not_month_first) {
            (false, true) => Some(Order::DayFirst),
            (true, false) => Some(Order::MonthFirst),
            _ => None,
        });
        Reading { mark, beside_commas, order, date_format: options.date_format.clone() }
    }

    /// The type that loses nothing, provided that the proofs hold.
    pub fn data_type(&self, options: &ReadOptions) -> (DataType, Vec<Proof>) {
        if self.filled == 0 {
            return (DataType::Null, Vec::new());
        }
        let numbers = match self.reading(options, false).mark {
            Some(Mark::Comma) => self.with_comma,
            _ => self.with_point,
        };
        let other = (self.moments.and_then(Moments::data_type))
            .or(self.is_boolean.then_some(DataType::Boolean))
            .or_else(|| self.nested.as_ref()?.data_type(options));
        let number = || numbers?.data_type(options.decimal_comma.is_some());
        other.map(|data_type| (data_type, Vec::new())).or_else(number).unwrap_or((DataType::Utf8, Vec::new()))
    }

    /// A field for values within a list or object, where a number that fits no type is text.
    fn inner_field(&self, name: &str, options: &ReadOptions) -> Arc<Field> {
        Arc::new(Field::new(name, self.data_type(options).0, true))
    }
}

/// Cells that are all arrays, or all objects.
#[derive(Clone, Debug)]
enum Nested {
    List(Box<Profile>),
    /// Each field with where it first appeared.
    Struct(HashMap<String, ((usize, usize), Profile)>),
}

impl Nested {
    fn merge(self, other: Self) -> Option<Self> {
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

    fn data_type(&self, options: &ReadOptions) -> Option<DataType> {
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
