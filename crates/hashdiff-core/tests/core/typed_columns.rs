//! Small columns and sides for the tests of types.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use hashdiff_core::side::{Parts, Rows, Scan, Side, SideRef, Spool};
use hashdiff_core::types::{convert, parse_type};
use hashdiff_core::{Resources, Result};

pub fn typed(name: &str) -> DataType {
    parse_type(name).unwrap()
}

/// A column that Arrow's own cast reads from cells parted by `|`. An empty cell is NULL.
pub fn column(type_name: &str, cells: &str) -> ArrayRef {
    let texts: StringArray = cells.split('|').map(|cell| Some(cell).filter(|cell| !cell.is_empty())).collect();
    let strict = CastOptions { safe: false, ..Default::default() };
    match typed(type_name) {
        DataType::Null => arrow::array::new_null_array(&DataType::Null, cells.split('|').count()),
        data_type @ DataType::Duration(_) => cast_with_options(&column("bigint", cells), &data_type, &strict).unwrap(),
        data_type => cast_with_options(&texts, &data_type, &strict).unwrap(),
    }
}

/// A column that Arrow's own reader makes of JSON values.
pub fn json(type_name: &str, values: &[&str]) -> ArrayRef {
    let lines: String = values.iter().map(|value| format!("{{\"v\": {value}}}\n")).collect();
    let reader = arrow::json::ReaderBuilder::new(schema(&[("v", type_name)])).build(lines.as_bytes());
    reader.unwrap().next().unwrap().unwrap().column(0).clone()
}

pub fn shown(cells: &ArrayRef) -> String {
    let formatter = ArrayFormatter::try_new(cells, &FormatOptions::new()).unwrap();
    (0..cells.len()).map(|row| formatter.value(row).to_string()).collect::<Vec<_>>().join("|")
}

pub fn schema(columns: &[(&str, &str)]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(|(name, of)| Field::new(*name, typed(of), true)).collect::<Vec<_>>()))
}

/// A column of a whole side, as declared.
pub fn read(side: &SideRef, column: usize) -> Result<String> {
    let (schema, mut batches) = (Arc::new(side.schema().project(&[column])?), Vec::new());
    for part in 0..side.parts().len() {
        for rows in side.scan(part, &[column], None)? {
            batches.push(shown(rows?.to_batch(&schema)?.column(0)));
        }
    }
    Ok(batches.join("|"))
}

/// A side that counts its scans. If it is inferred, it holds text and parses that as its schema says.
#[derive(Clone)]
pub struct Sample {
    cells: SideRef,
    schema: SchemaRef,
    inferred: bool,
    scans: Arc<AtomicUsize>,
}

impl Sample {
    pub fn new(name: &str, columns: &[(&str, ArrayRef)]) -> Self {
        let batch = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
        let cells = Arc::new(Spool::of(name, batch.schema(), [batch], &Resources::default()).unwrap());
        Self { schema: cells.schema().clone(), cells, inferred: false, scans: Arc::default() }
    }

    pub fn inferred(name: &str, type_name: &str, cells: &str) -> Self {
        Self { schema: schema(&[("v", type_name)]), inferred: true, ..Self::new(name, &[("v", column("text", cells))]) }
    }

    pub fn side(&self) -> SideRef {
        Arc::new(self.clone())
    }

    pub fn scans(&self) -> usize {
        self.scans.load(Relaxed)
    }
}

impl Side for Sample {
    fn name(&self) -> &str {
        self.cells.name()
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn parts(&self) -> &Parts {
        self.cells.parts()
    }

    fn scan(&self, part: usize, columns: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        self.scans.fetch_add(1, Relaxed);
        let schema = self.schema.project(columns)?;
        Ok(Box::new(self.cells.scan(part, columns, selection)?.map(move |rows| {
            let rows = rows?;
            let parsed = rows.columns.iter().zip(schema.fields()).map(|(cells, to)| convert(cells, to.data_type()));
            Ok(Rows::new(parsed.collect::<Result<_>>()?, rows.len()))
        })))
    }

    fn digest(&self, _: usize, columns: &[usize]) -> Result<Option<u128>> {
        let text: Vec<_> = columns.iter().map(|&column| read(&self.cells, column)).collect::<Result<_>>()?;
        Ok(Some(xxhash_rust::xxh3::xxh3_128(format!("{text:?}").as_bytes())))
    }

    fn is_inferred(&self, _: usize) -> bool {
        self.inferred
    }

    fn retyped(&self, types: &[(usize, DataType)]) -> Result<Option<SideRef>> {
        let schema = Arc::new(Schema::new(vec![Field::new("v", types[0].1.clone(), true)]));
        Ok(self.inferred.then(|| Self { schema, ..self.clone() }.side()))
    }
}
