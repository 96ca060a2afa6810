//! The type in which columns of different types are compared.
//!
//! Each pair of families has a short list of candidates, and the first that holds both columns wins.
//! A column is scanned only when its type does not tell whether a candidate holds it.

use arrow::array::ArrayRef;
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, TimeUnit};
use hashdiff_checksum::{differing_cells, unpack};
use parking_lot::Mutex;

use super::SideRef;
use crate::types::{
    Digits, Family, Nested, cast_hint, convert, decimal, digits_needed_by, holds, map_of, members, places_by_name,
    plain, quote, type_name, widened,
};
use crate::{Error, ErrorKind, Resources, Result};

/// The [`plain`] type in which a column of each side is compared and output. It costs nothing if they agree.
///
/// With `old_is_stored`, the old type stays wherever it can, since a change rewrites the table.
pub fn common_type(
    old: (&SideRef, usize),
    new: (&SideRef, usize),
    old_is_stored: bool,
    resources: &Resources,
) -> Result<DataType> {
    Meeting { old_is_stored, is_one_source: false, resources }.agree(&Values::of(old), &Values::of(new))
}

/// Fails with the first value of a column that `to` does not hold. Only an empty column fits [`DataType::Null`].
pub(crate) fn check_fit(column: (&SideRef, usize), to: &DataType, resources: &Resources) -> Result<()> {
    Values::of(column).fit(to, resources)
}

/// The type that holds a column of each of many sides.
pub(super) fn united_type(columns: &[(&SideRef, usize)], resources: &Resources) -> Result<DataType> {
    let mut groups: Vec<Values<'_>> = Vec::new();
    for values in columns.iter().copied().map(Values::of) {
        match groups.iter_mut().find(|group| (&group.data_type, group.inferred) == (&values.data_type, values.inferred))
        {
            Some(group) => group.columns.extend(values.columns),
            None => groups.push(values),
        }
    }
    let mut groups = groups.into_iter().filter(|group| !group.data_type.is_null());
    let Some(mut all) = groups.next() else { return Ok(DataType::Null) };
    for group in groups {
        all.data_type = Meeting { old_is_stored: false, is_one_source: true, resources }.agree(&all, &group)?;
        all.inferred &= group.inferred;
        all.columns.extend(group.columns);
    }
    Ok(all.data_type)
}

/// The cells of some columns, or those of a member nested in them.
#[derive(Clone)]
struct Values<'a> {
    columns: Vec<(&'a SideRef, usize)>,
    /// The plain type that all the columns convert to, and the way from it to the member.
    within: Option<(DataType, Vec<usize>)>,
    data_type: DataType,
    inferred: bool,
}

impl<'a> Values<'a> {
    fn of((side, column): (&'a SideRef, usize)) -> Self {
        let data_type = plain(side.schema().field(column).data_type());
        Self { columns: vec![(side, column)], within: None, data_type, inferred: side.is_inferred(column) }
    }

    fn family(&self) -> Family {
        Family::of(&self.data_type)
    }

    fn member(&self, place: usize) -> Self {
        let (whole, mut path) = self.within.clone().unwrap_or_else(|| (self.data_type.clone(), Vec::new()));
        path.push(place);
        let data_type = members(&self.data_type)[place].data_type().clone();
        Self { columns: self.columns.clone(), within: Some((whole, path)), data_type, inferred: false }
    }

    /// Gives `each` all the cells, having parsed those that are inferred as `parsed_as`.
    fn scan(
        &self,
        parsed_as: Option<&DataType>,
        resources: &Resources,
        each: impl Fn(&ArrayRef) -> Result<()> + Sync,
    ) -> Result<()> {
        let scan = |index: usize| {
            let (side, column) = self.columns[index];
            let retyped = match parsed_as.filter(|_| self.within.is_none() && side.is_inferred(column)) {
                Some(data_type) => side.retyped(&[(column, data_type.clone())])?,
                None => None,
            };
            let side = retyped.as_ref().unwrap_or(side);
            let visit = |cells: &ArrayRef| match &self.within {
                None => each(cells),
                Some((whole, path)) => {
                    let descend =
                        |cells, &place: &usize| Nested::of(&cells).map(|mut it| it.children.swap_remove(place));
                    each(&path.iter().try_fold(convert(cells, whole)?, descend)?)
                }
            };
            side.each_part("checking", resources, |part| {
                side.read(part, &[column], resources, |_, rows| {
                    visit(&rows.columns[0]).map_err(|e| e.context(side.name()))
                })
            })
        };
        resources.run(self.columns.len(), scan).map(drop)
    }

    /// Fails with the first value that `to` does not hold.
    fn fit(&self, to: &DataType, resources: &Resources) -> Result<()> {
        if self.surely_fit(to) {
            return Ok(());
        }
        if let ([(side, column)], None) = (&self.columns[..], &self.within)
            && let Some(outcome) = side.fit(*column, to)
        {
            return outcome;
        }
        self.scan(Some(to).filter(|to| !to.is_null()), resources, |cells| convert(cells, to).map(drop))
    }

    fn surely_fit(&self, to: &DataType) -> bool {
        holds(to, &self.data_type)
    }
}

/// What a check of some values found: nothing, or the refusal of a value. Any other error is passed on.
pub(crate) fn objection(check: Result<()>) -> Result<Option<Error>> {
    match check {
        Err(error) if matches!(error.kind(), ErrorKind::Schema | ErrorKind::BadInput | ErrorKind::Unsupported) => {
            Ok(Some(error))
        }
        other => other.map(|()| None),
    }
}

struct Meeting<'a> {
    old_is_stored: bool,
    /// Whether the columns are only put end to end, and not compared with each other.
    is_one_source: bool,
    resources: &'a Resources,
}

impl Meeting<'_> {
    fn agree(&self, old: &Values<'_>, new: &Values<'_>) -> Result<DataType> {
        if old.data_type == new.data_type || new.data_type.is_null() {
            return Ok(old.data_type.clone());
        }
        if old.data_type.is_null() {
            return Ok(new.data_type.clone());
        }
        if old.family() == new.family() && old.family().is_nested() {
            // Parsing as the other type settles the spellings of nested values too.
            for (typed, other) in [(old, new), (new, old)] {
                let parses = other.inferred && !typed.inferred;
                if parses && objection(other.fit(&typed.data_type, self.resources))?.is_none() {
                    return Ok(typed.data_type.clone());
                }
            }
            if let Some(data_type) = self.agree_on_members(old, new)? {
                return Ok(data_type);
            }
        }
        let mut first_objection = None;
        let mut suits = |candidate: &DataType| {
            let found =
                objection(new.fit(candidate, self.resources).and_then(|()| old.fit(candidate, self.resources)))?;
            Ok::<_, Error>(found.map(|error| first_objection.get_or_insert(error)).is_none())
        };
        for candidate in self.candidates(old, new) {
            if suits(&candidate)? {
                return Ok(candidate);
            }
        }
        if old.family().is_number()
            && new.family().is_number()
            && let Some(candidate) = decimal(self.digits(old)?.max(self.digits(new)?))
            && suits(&candidate)?
        {
            return Ok(candidate);
        }
        self.last_resort(old, new)?.ok_or_else(|| refusal(old, new, first_objection))
    }

    /// The types worth trying, best first.
    fn candidates(&self, old: &Values<'_>, new: &Values<'_>) -> Vec<DataType> {
        use Family::*;
        let (a, b) = (&old.data_type, &new.data_type);
        let mut found = match (old.family(), new.family()) {
            (Binary, Text) if self.old_is_stored => vec![a.clone(), DataType::Binary],
            (Binary, Text) | (Text, Binary) => vec![DataType::Utf8, DataType::Binary],
            (Text, _) if new.inferred => vec![DataType::Utf8],
            (Text, _) if self.old_is_stored => Vec::new(),
            (_, Text) if old.inferred && !self.old_is_stored => vec![DataType::Utf8],
            (Text, _) => vec![b.clone()],
            (_, Text) => vec![a.clone()],
            // Widened, the float that was written as 0.1 would no longer equal that text.
            (Float, Float) if old.inferred != new.inferred && holds(a, b) == old.inferred => Vec::new(),
            (x, y) if x.is_number() && y.is_number() => number_candidates(a, b),
            (Date, Timestamp) | (Timestamp, Date) => {
                let (time, date) = if old.family() == Date { (b, a) } else { (a, b) };
                vec![time.clone(), date.clone(), DataType::Timestamp(TimeUnit::Microsecond, zone(time))]
            }
            (Timestamp, Timestamp) | (Duration, Duration) => {
                widened(a, b).into_iter().chain([a.clone(), b.clone()]).collect()
            }
            _ => widened(a, b).into_iter().collect(),
        };
        let related = !found.is_empty();
        let first = if self.old_is_stored {
            // A typed source that has widened its column will soon use the room.
            let by_choice = old.family() == new.family() && !matches!(old.family(), Date | Binary);
            let widens = !new.inferred && by_choice && a.is_unsigned_integer() == b.is_unsigned_integer();
            (new.inferred || (related && !widens)).then_some(a)
        } else {
            // Text is read as the other side's type, unless a type is sure to hold both as they are.
            let settled = found.first().is_some_and(|it| !it.is_floating() && old.surely_fit(it) && new.surely_fit(it));
            (old.inferred != new.inferred && !settled).then_some(if old.inferred { b } else { a })
        };
        found.retain(|candidate| Some(candidate) != first);
        found.splice(..0, first.cloned());
        found.dedup();
        found
    }

    fn agree_on_members(&self, old: &Values<'_>, new: &Values<'_>) -> Result<Option<DataType>> {
        let agree = |place, new_place| self.agree(&old.member(place), &new.member(new_place));
        Ok(Some(match (&old.data_type, &new.data_type) {
            (DataType::FixedSizeList(_, size), DataType::FixedSizeList(_, other)) if size == other => {
                DataType::new_fixed_size_list(agree(0, 0)?, *size, true)
            }
            (DataType::Map(..), _) => map_of(agree(0, 0)?, agree(1, 1)?),
            (DataType::Struct(fields), DataType::Struct(others)) => {
                let (places, mut united) = (places_by_name(others, fields), Vec::new());
                for (place, field) in fields.iter().enumerate() {
                    let data_type = places[place].map_or(Ok(field.data_type().clone()), |other| agree(place, other))?;
                    united.push(Field::new(field.name(), data_type, true).into());
                }
                let added = (0..others.len()).filter(|&place| !places.contains(&Some(place)));
                united.extend(added.map(|place| others[place].clone()));
                DataType::Struct(united.into_iter().collect::<Vec<arrow::datatypes::FieldRef>>().into())
            }
            (DataType::Union(fields, mode), DataType::Union(others, _)) => {
                if !fields.iter().map(|(id, _)| id).eq(others.iter().map(|(id, _)| id)) {
                    return Ok(None);
                }
                let variants = fields.iter().enumerate();
                let variants =
                    variants.map(|(at, (id, field))| Ok((id, Field::new(field.name(), agree(at, at)?, true).into())));
                DataType::Union(variants.collect::<Result<_>>()?, *mode)
            }
            _ => DataType::new_list(agree(0, 0)?, true),
        }))
    }

    /// The digits that numbers need: those of an exact type, or those that floats are found to have.
    fn digits(&self, numbers: &Values<'_>) -> Result<Digits> {
        if let Some(digits) = Digits::of(&numbers.data_type) {
            return Ok(digits);
        }
        let most = Mutex::new(Digits::default());
        numbers.scan(None, self.resources, |cells| {
            let (needed, mut most) = (digits_needed_by(&unpack(cells)?)?, most.lock());
            *most = most.max(needed);
            Ok(())
        })?;
        Ok(most.into_inner())
    }

    /// Text, where that cannot invent a change, or the type of the one column that has any values.
    fn last_resort(&self, old: &Values<'_>, new: &Values<'_>) -> Result<Option<DataType>> {
        let passes = |check| objection(check).map(|found| found.is_none());
        // Numbers against dates, say, are more likely the same days as a spreadsheet counts them than all changed.
        let are_akin =
            |a: Family, b: Family| a == b || (a.is_number() && b.is_number()) || a == Family::Text || b == Family::Text;
        let may_be_text = (self.is_one_source || are_akin(old.family(), new.family()))
            && !old.family().is_nested()
            && !new.family().is_nested();
        if old.inferred && new.inferred && !self.old_is_stored && may_be_text {
            // A spelling that is ambiguous even in its own file is refused, not passed off as text.
            [old, new].iter().try_for_each(|values| values.scan(None, self.resources, |_| Ok(())))?;
            return Ok(Some(DataType::Utf8));
        }
        let is_empty = |values: &Values<'_>| passes(values.fit(&DataType::Null, self.resources));
        if is_empty(new)? {
            return Ok(Some(old.data_type.clone()));
        }
        let as_text = match (old.family(), new.family()) {
            // An integer has one spelling.
            (Family::Text, Family::Integer) => true,
            (Family::Integer, Family::Text) => !self.old_is_stored,
            (Family::Text, other) if self.old_is_stored && !other.is_nested() => {
                passes(old.scan(None, self.resources, |texts| check_spelling(texts, &new.data_type)))?
            }
            _ => false,
        };
        Ok(if as_text { Some(DataType::Utf8) } else { is_empty(old)?.then(|| new.data_type.clone()) })
    }
}

fn number_candidates(a: &DataType, b: &DataType) -> Vec<DataType> {
    let (a, b) = (a.clone(), b.clone());
    match (a.is_floating(), b.is_floating(), widened(&a, &b)) {
        (true, false, _) => number_candidates(&b, &a),
        (false, true, _) if a.is_integer() && holds(&b, &a) => vec![b],
        (false, true, _) if a.is_integer() => vec![a, DataType::Int64, b, DataType::Float64],
        (false, true, _) => vec![a, b],
        (.., Some(wide)) if a.is_integer() && b.is_integer() && !wide.is_integer() => vec![a, b, wide],
        // Few readers know wider decimals, and few columns fill the precision that they declare.
        (.., Some(wide @ DataType::Decimal256(_, scale))) if wide != a && wide != b => {
            let narrower = (scale <= 38).then_some(DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale));
            narrower.into_iter().chain([wide]).collect()
        }
        (.., Some(wide)) => vec![wide],
        (.., None) => vec![a, b],
    }
}

fn zone(timestamp: &DataType) -> Option<std::sync::Arc<str>> {
    if let DataType::Timestamp(_, zone) = timestamp { zone.clone() } else { None }
}

/// Fails unless values of `data_type` would be spelled just as `texts` spell them.
fn check_spelling(texts: &ArrayRef, data_type: &DataType) -> Result<()> {
    let respelled = convert(&convert(texts, data_type)?, &DataType::Utf8)?;
    match differing_cells(texts, &respelled)?.set_indices().next() {
        Some(row) => Err(Error::new(ErrorKind::Schema, format!("{} would be spelled otherwise", quote(texts, row)))),
        None => Ok(()),
    }
}

fn refusal(old: &Values<'_>, new: &Values<'_>, objection: Option<Error>) -> Error {
    let ((old_side, _), (new_side, column)) = (old.columns[0], new.columns[0]);
    let name = new_side.schema().field(column).name();
    let mut message = format!(
        "{}column {name} is {} in {} and {} in {}, and no type holds both",
        if new.within.is_some() { "a value inside " } else { "" },
        type_name(&old.data_type),
        old_side.name(),
        type_name(&new.data_type),
        new_side.name()
    );
    message.extend(objection.iter().map(|error| format!("\n  {}", error.message())));
    let hint = objection.as_ref().and_then(Error::hint).map_or_else(|| cast_hint(name), str::to_owned);
    Error::new(ErrorKind::Schema, message).with_hint(hint)
}
