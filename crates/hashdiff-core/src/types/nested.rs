//! Lists, maps, structs and unions, taken apart and put together again.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, FieldRef, UnionMode};
use hashdiff_checksum::unpack;

use crate::{Error, ErrorKind, Result};

/// The fields inside a type: a list's item, a map's key and value, or the fields of a struct or union.
pub fn members(data_type: &DataType) -> Vec<FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            vec![item.clone()]
        }
        Struct(fields) => fields.to_vec(),
        Map(entries, _) => members(entries.data_type()),
        Union(fields, _) => fields.iter().map(|(_, field)| field.clone()).collect(),
        _ => Vec::new(),
    }
}

/// A nested array in pieces. Its children hold only the values that its rows show: none from outside a
/// slice, or from under a NULL.
pub struct Nested {
    /// An array for each of the type's [`members`].
    pub children: Vec<ArrayRef>,
    /// A union's type id in each row. Its children have a cell for every row, like a struct's.
    pub type_ids: ScalarBuffer<i8>,
    rows: usize,
    nulls: Option<NullBuffer>,
    offsets: OffsetBuffer<i32>,
}

impl Nested {
    /// Takes an array apart. One that is not nested has no children.
    pub fn of(array: &ArrayRef) -> Result<Self> {
        let array = unpack(array)?;
        let mut nested = Self {
            children: Vec::new(),
            type_ids: Vec::new().into(),
            rows: array.len(),
            nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(),
            offsets: OffsetBuffer::new_empty(),
        };
        match array.data_type() {
            DataType::List(_) => nested.gather_list(array.as_list::<i32>())?,
            DataType::LargeList(_) => nested.gather_list(array.as_list::<i64>())?,
            DataType::ListView(_) => nested.gather_view(array.as_list_view::<i32>())?,
            DataType::LargeListView(_) => nested.gather_view(array.as_list_view::<i64>())?,
            &DataType::FixedSizeList(_, size) => {
                let size = size as usize;
                nested.gather(&[array.as_fixed_size_list().values()], |row| row * size..(row + 1) * size)?;
            }
            DataType::Map(..) => {
                let (maps, ends) = (array.as_map(), array.as_map().offsets());
                nested.gather(&[maps.keys(), maps.values()], |row| ends[row] as usize..ends[row + 1] as usize)?;
            }
            DataType::Struct(_) => {
                nested.children = array.as_struct().columns().to_vec();
                if nested.nulls.is_some() {
                    let shown = UInt64Array::new((0..array.len() as u64).collect(), nested.nulls.clone());
                    nested
                        .children
                        .iter_mut()
                        .try_for_each(|child| take(child, &shown, None).map(|new| *child = new))?;
                }
            }
            DataType::Union(fields, _) => {
                let union = array.as_union();
                for (id, _) in fields.iter() {
                    let place = |row| (union.type_id(row) == id).then(|| union.value_offset(row) as u64);
                    nested.children.push(take(
                        union.child(id),
                        &UInt64Array::from_iter((0..union.len()).map(place)),
                        None,
                    )?);
                }
                nested.type_ids = union.type_ids().clone();
            }
            _ => {}
        }
        Ok(nested)
    }

    /// The places among the children of the items of a list or map.
    pub fn items(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    fn gather_list<O: OffsetSizeTrait>(&mut self, lists: &GenericListArray<O>) -> Result<()> {
        let ends = lists.offsets();
        self.gather(&[lists.values()], |row| ends[row].as_usize()..ends[row + 1].as_usize())
    }

    fn gather_view<O: OffsetSizeTrait>(&mut self, lists: &GenericListViewArray<O>) -> Result<()> {
        let (starts, sizes) = (lists.offsets(), lists.sizes());
        self.gather(&[lists.values()], |row| starts[row].as_usize()..(starts[row] + sizes[row]).as_usize())
    }

    fn gather(&mut self, items: &[&ArrayRef], span: impl Fn(usize) -> Range<usize>) -> Result<()> {
        let spans: Vec<_> = (0..self.rows).map(|row| if self.is_valid(row) { span(row) } else { 0..0 }).collect();
        let total: usize = spans.iter().map(Range::len).sum();
        if i32::try_from(total).is_err() {
            return Err(Error::new(ErrorKind::Limit, "the lists of one batch have more than 2^31 items"));
        }
        self.offsets = OffsetBuffer::from_lengths(spans.iter().map(Range::len));
        let filled = spans.into_iter().filter(|span| !span.is_empty());
        if filled.clone().zip(filled.clone().skip(1)).all(|(span, next)| span.end == next.start) {
            let start = filled.clone().next().map_or(0, |span| span.start);
            self.children = items.iter().map(|items| items.slice(start, total)).collect();
        } else {
            let places = UInt64Array::from_iter_values(filled.flatten().map(|place| place as u64).collect::<Vec<_>>());
            self.children = items.iter().map(|items| take(items, &places, None)).collect::<Result<_, _>>()?;
        }
        Ok(())
    }

    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// The first row that is a list of other than `size` items.
    pub(super) fn first_of_other_size(&self, size: i32) -> Option<usize> {
        self.offsets.lengths().enumerate().position(|(row, length)| self.is_valid(row) && length != size as usize)
    }

    /// An array of the same shape, whose type is `to` and whose children are now of its [`members`]' types.
    pub fn build(self, to: &DataType) -> Result<ArrayRef> {
        use DataType::*;
        Ok(match (to, self.children.as_slice()) {
            (List(item) | LargeList(item) | ListView(item) | LargeListView(item), [items]) => {
                cast(&ListArray::try_new(item.clone(), self.offsets, items.clone(), self.nulls)?, to)?
            }
            (FixedSizeList(item, size), [items]) => {
                let place = |row: usize, item: i32| self.is_valid(row).then(|| self.offsets[row] + item);
                let places = (0..self.rows).flat_map(|row| (0..*size).map(move |item| place(row, item)));
                let items = match self.nulls {
                    Some(_) => take(items, &Int32Array::from_iter(places), None)?,
                    None => items.clone(),
                };
                Arc::new(FixedSizeListArray::try_new_with_length(item.clone(), *size, items, self.nulls, self.rows)?)
            }
            (Map(entry, sorted), _) => {
                let entries = StructArray::try_new(members(to).into(), self.children, None)?;
                Arc::new(MapArray::try_new(entry.clone(), self.offsets, entries, self.nulls, *sorted)?)
            }
            (Struct(fields), _) => {
                Arc::new(StructArray::try_new_with_length(fields.clone(), self.children, self.nulls, self.rows)?)
            }
            (Union(fields, mode), _) => {
                let offsets = (*mode == UnionMode::Dense).then(|| (0..self.rows as i32).collect());
                Arc::new(UnionArray::try_new(fields.clone(), self.type_ids, offsets, self.children)?)
            }
            _ => return Err(Error::new(ErrorKind::Internal, format!("{to} does not have this shape"))),
        })
    }
}
