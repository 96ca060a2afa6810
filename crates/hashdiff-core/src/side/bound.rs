//! A side seen through other names, types and columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, NullArray, RecordBatch, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use hashdiff_checksum::{Algorithm, ColumnId, RowHasher, fold_name};
use xxhash_rust::xxh3::Xxh3Default;

use super::recipe::OriginRecipe;
use super::{Parts, Recipe, Rows, Scan, Side, SideRef};
use crate::types::{cast_hint, convert, plain, stands_for};
use crate::{Error, ErrorKind, Result, wire};

/// A side with `schema`, whose column `i` is column `from[i]` of `side`, or all NULL.
///
/// Inferred columns are parsed as their new types. Others are converted as they are scanned, and a value that
/// would lose something is refused then.
pub fn bind(side: SideRef, schema: SchemaRef, from: &[Option<usize>]) -> Result<SideRef> {
    if from.len() != schema.fields().len() || from.iter().flatten().any(|&at| at >= side.schema().fields().len()) {
        return Err(Error::new(ErrorKind::Internal, format!("{} is bound to columns that it lacks", side.name())));
    }
    Bound::open(side, schema, from.iter().map(|column| column.map_or(Origin::Absent, Origin::Column)).collect())
}

/// Some of a side's columns, in the order given.
pub fn project(side: SideRef, columns: &[usize]) -> SideRef {
    let fields: Vec<_> = columns.iter().map(|&column| side.schema().fields()[column].clone()).collect();
    let origins = columns.iter().copied().map(Origin::Column).collect();
    Arc::new(Bound { original: side.clone(), inner: side, schema: Arc::new(Schema::new(fields)), origins })
}

/// The side with more columns after its own, each of which repeats the one cell of its array.
pub fn with_constants(side: SideRef, constants: Vec<(FieldRef, ArrayRef)>) -> SideRef {
    if constants.is_empty() {
        return side;
    }
    let mut fields = side.schema().fields().to_vec();
    let mut origins: Vec<_> = (0..fields.len()).map(Origin::Column).collect();
    for (field, cell) in constants {
        fields.push(field);
        origins.push(Origin::Constant(cell));
    }
    let schema = Arc::new(Schema::new_with_metadata(fields, side.schema().metadata().clone()));
    Arc::new(Bound { original: side.clone(), inner: side, schema, origins })
}

/// `schema` with some columns of other types.
pub(super) fn with_types(schema: &Schema, types: &[(usize, DataType)]) -> SchemaRef {
    let mut fields = schema.fields().to_vec();
    for (column, data_type) in types {
        fields[*column] = Arc::new(fields[*column].as_ref().clone().with_data_type(data_type.clone()));
    }
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

#[derive(Clone)]
enum Origin {
    Column(usize),
    Constant(ArrayRef),
    Absent,
}

/// The side behind a [`Recipe::Bound`].
pub(crate) fn reopen(inner: SideRef, schema: SchemaRef, origins: Vec<OriginRecipe>) -> Result<SideRef> {
    let origin = |origin| {
        Ok(match origin {
            OriginRecipe::Column(column) => Origin::Column(column),
            OriginRecipe::Constant(cell) => Origin::Constant(wire::decode_batch(cell)?.column(0).clone()),
            OriginRecipe::Absent => Origin::Absent,
        })
    };
    Bound::open(inner, schema, origins.into_iter().map(origin).collect::<Result<_>>()?)
}

struct Bound {
    /// The side as it was given, whose inferred columns can still be parsed in any way.
    original: SideRef,
    inner: SideRef,
    schema: SchemaRef,
    origins: Vec<Origin>,
}

impl Bound {
    fn open(original: SideRef, schema: SchemaRef, origins: Vec<Origin>) -> Result<SideRef> {
        let mut types: Vec<(usize, DataType)> = Vec::new();
        for (origin, field) in origins.iter().zip(schema.fields()) {
            if let Origin::Column(column) = *origin
                && let own = original.schema().field(column).data_type()
                && own != field.data_type()
                && !own.is_null()
                && plain(own) != plain(field.data_type())
                && original.is_inferred(column)
                && types.iter().all(|(other, _)| *other != column)
            {
                types.push((column, plain(field.data_type())));
            }
        }
        let retyped = if types.is_empty() { None } else { original.retyped(&types)? };
        Ok(Arc::new(Self { inner: retyped.unwrap_or_else(|| original.clone()), original, schema, origins }))
    }

    /// The inner columns behind `columns`, in order and with any repeats.
    fn inner_columns(&self, columns: &[usize]) -> Vec<usize> {
        let inner = |&column: &usize| if let Origin::Column(inner) = self.origins[column] { Some(inner) } else { None };
        columns.iter().filter_map(inner).collect()
    }

    /// The cells of `column`, from `rows` of the ascending inner columns `read`.
    fn cells(&self, column: usize, read: &[usize], rows: &Rows) -> Result<ArrayRef> {
        let field = self.schema.field(column);
        let as_declared = |cells: &ArrayRef| {
            if stands_for(cells.data_type(), field.data_type()) {
                return Ok(cells.clone());
            }
            convert(cells, field.data_type()).map_err(|error| {
                error.context(format!("{}, column {}", self.name(), field.name())).with_hint(cast_hint(field.name()))
            })
        };
        match &self.origins[column] {
            Origin::Column(inner) => {
                let cells = &rows.columns[read.partition_point(|other| other < inner)];
                let is_same = self.inner.schema().field(*inner).data_type() == field.data_type();
                if is_same { Ok(cells.clone()) } else { as_declared(cells) }
            }
            Origin::Constant(cell) => Ok(take(&as_declared(cell)?, &UInt32Array::from_value(0, rows.len()), None)?),
            Origin::Absent => Ok(Arc::new(NullArray::new(rows.len()))),
        }
    }
}

impl Side for Bound {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn parts(&self) -> &Parts {
        self.inner.parts()
    }

    fn scan(&self, part: usize, columns: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        let (columns, mut read) = (columns.to_vec(), self.inner_columns(columns));
        read.sort_unstable();
        read.dedup();
        Ok(Box::new(self.inner.scan(part, &read, selection)?.map(move |rows| {
            let rows = rows?;
            let cells = columns.iter().map(|&column| self.cells(column, &read, &rows));
            Ok(Rows::new(cells.collect::<Result<_>>()?, rows.len()))
        })))
    }

    fn locate(&self, row: u64) -> String {
        self.inner.locate(row)
    }

    fn bounds(&self, part: usize, column: usize) -> Option<ArrayRef> {
        let Origin::Column(inner) = self.origins[column] else { return None };
        self.inner.bounds(part, inner).filter(|bounds| bounds.data_type() == self.schema.field(column).data_type())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.inner.check_unchanged()
    }

    fn outline(&self, part: usize, columns: &[usize]) -> Option<u64> {
        self.inner.outline(part, &self.inner_columns(columns))
    }

    fn digest(&self, part: usize, columns: &[usize]) -> Result<Option<u128>> {
        let Some(inner) = self.inner.digest(part, &self.inner_columns(columns))? else { return Ok(None) };
        let mut hash = Xxh3Default::new();
        hash.update(&inner.to_le_bytes());
        hash.update(&(self.parts().rows_in(part) as u64).to_le_bytes());
        for &column in columns {
            let field = self.schema.field(column);
            hash.update(format!("{:?} {}", fold_name(field.name()), plain(field.data_type())).as_bytes());
            match &self.origins[column] {
                Origin::Column(_) => hash.update(b"\0column"),
                Origin::Absent => hash.update(b"\0absent"),
                Origin::Constant(cell) => {
                    let mut hasher = RowHasher::new(Algorithm::Xxh3, [ColumnId::at(0)]);
                    hash.update(format!("\0constant {}", cell.data_type()).as_bytes());
                    hash.update(hasher.checksums(std::slice::from_ref(cell), 1)?.value_data());
                }
            }
        }
        Ok(Some(hash.digest128()))
    }

    fn recipe(&self, parts: std::ops::Range<usize>) -> Result<Recipe> {
        let origin = |origin: &Origin| {
            Ok(match origin {
                Origin::Column(column) => OriginRecipe::Column(*column),
                Origin::Constant(cell) => {
                    OriginRecipe::Constant(wire::encode_batch(&RecordBatch::try_from_iter([("", cell.clone())])?)?)
                }
                Origin::Absent => OriginRecipe::Absent,
            })
        };
        let origins = self.origins.iter().map(origin).collect::<Result<_>>()?;
        Ok(Recipe::Bound { inner: self.inner.recipe(parts)?.into(), schema: self.schema.clone(), origins })
    }

    fn is_inferred(&self, column: usize) -> bool {
        matches!(self.origins[column], Origin::Column(inner) if self.original.is_inferred(inner))
    }

    fn fit(&self, column: usize, to: &DataType) -> Option<Result<()>> {
        if let Origin::Column(inner) = self.origins[column] { self.inner.fit(inner, to) } else { None }
    }

    fn retyped(&self, types: &[(usize, DataType)]) -> Result<Option<SideRef>> {
        if !(0..self.origins.len()).any(|column| self.is_inferred(column)) {
            return Ok(None);
        }
        Self::open(self.original.clone(), with_types(&self.schema, types), self.origins.clone()).map(Some)
    }
}
