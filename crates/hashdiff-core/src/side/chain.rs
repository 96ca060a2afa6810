//! Several sides, one after another.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use hashdiff_checksum::fold_name;

use super::agreement::united_type;
use super::bound::with_types;
use super::{Parts, Recipe, Scan, Side, SideRef, bind, check_names};
use crate::{Resources, Result};

/// The rows of several sides, whose columns are united by name in types that hold them all.
/// A column is NULL in the rows of a side that lacks it.
pub fn concat(name: &str, sides: Vec<SideRef>, resources: &Resources) -> Result<SideRef> {
    let (mut places, mut united) = (HashMap::new(), Vec::<Vec<(&SideRef, usize)>>::new());
    let mut origins = Vec::with_capacity(sides.len());
    for side in &sides {
        check_names(side.name(), side.schema())?;
        let mut from = vec![None; united.len()];
        for (column, field) in side.schema().fields().iter().enumerate() {
            let place = *places.entry(fold_name(field.name())).or_insert(united.len());
            if place == united.len() {
                united.push(Vec::new());
                from.push(None);
            }
            united[place].push((side, column));
            from[place] = Some(column);
        }
        origins.push(from);
    }
    let field = |columns: &Vec<(&SideRef, usize)>| {
        let (first, column) = columns[0];
        Ok(Field::new(first.schema().field(column).name(), united_type(columns, resources)?, true))
    };
    let schema = Arc::new(Schema::new(united.iter().map(field).collect::<Result<Vec<_>>>()?));
    origins.iter_mut().for_each(|from| from.resize(united.len(), None));
    Chain::of_bound(name, schema, &sides, |side| &origins[side], Some(resources))
}

/// The rows of any number of sides, each of which has the columns and types of `schema`.
pub fn chain(name: &str, schema: SchemaRef, sides: Vec<SideRef>) -> SideRef {
    Arc::new(Chain::new(name, schema, sides, None))
}

struct Chain {
    name: String,
    schema: SchemaRef,
    sides: Vec<SideRef>,
    parts: Parts,
    /// For each part, its side and its number there.
    origins: Vec<(usize, usize)>,
    /// Threads for work that each of many files needs.
    resources: Option<Resources>,
}

impl Chain {
    fn new(name: &str, schema: SchemaRef, sides: Vec<SideRef>, resources: Option<&Resources>) -> Self {
        let origins =
            sides.iter().enumerate().flat_map(|(at, side)| (0..side.parts().len()).map(move |part| (at, part)));
        let origins: Vec<_> = origins.collect();
        let parts = Parts::new(origins.iter().map(|&(side, part)| sides[side].parts().rows_in(part)));
        Self { name: name.to_owned(), schema, sides, parts, origins, resources: resources.cloned() }
    }

    fn of_bound<'a>(
        name: &str,
        schema: SchemaRef,
        sides: &[SideRef],
        from: impl Fn(usize) -> &'a [Option<usize>] + Sync,
        resources: Option<&Resources>,
    ) -> Result<SideRef> {
        let sides = each(sides.len(), resources, |side| bind(sides[side].clone(), schema.clone(), from(side)))?;
        Ok(Arc::new(Self::new(name, schema, sides, resources)))
    }

    fn origin(&self, part: usize) -> (&SideRef, usize) {
        let (side, part) = self.origins[part];
        (&self.sides[side], part)
    }
}

fn each<T: Send>(
    tasks: usize,
    resources: Option<&Resources>,
    task: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    match resources {
        Some(resources) => resources.run(tasks, task),
        None => (0..tasks).map(task).collect(),
    }
}

impl Side for Chain {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn parts(&self) -> &Parts {
        &self.parts
    }

    fn scan(&self, part: usize, columns: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        let (side, part) = self.origin(part);
        side.scan(part, columns, selection)
    }

    fn locate(&self, row: u64) -> String {
        let part = self.parts.part_of(row);
        let (side, own_part) = self.origin(part);
        let place = side.locate(side.parts().range(own_part).start + row - self.parts.range(part).start);
        if side.name() == self.name { place } else { format!("{place} of {}", side.name()) }
    }

    fn bounds(&self, part: usize, column: usize) -> Option<arrow::array::ArrayRef> {
        let (side, part) = self.origin(part);
        side.bounds(part, column)
    }

    fn check_unchanged(&self) -> Result<()> {
        each(self.sides.len(), self.resources.as_ref(), |side| self.sides[side].check_unchanged()).map(drop)
    }

    fn outline(&self, part: usize, columns: &[usize]) -> Option<u64> {
        let (side, part) = self.origin(part);
        side.outline(part, columns)
    }

    fn digest(&self, part: usize, columns: &[usize]) -> Result<Option<u128>> {
        let (side, part) = self.origin(part);
        side.digest(part, columns)
    }

    fn recipe(&self, parts: std::ops::Range<usize>) -> Result<Recipe> {
        let of_side = |run: &[(usize, usize)]| self.sides[run[0].0].recipe(run[0].1..run[0].1 + run.len());
        let sides = self.origins[parts].chunk_by(|a, b| a.0 == b.0).map(of_side).collect::<Result<_>>()?;
        Ok(Recipe::Chain { name: self.name.clone(), schema: self.schema.clone(), sides })
    }

    fn is_inferred(&self, column: usize) -> bool {
        self.sides.iter().any(|side| side.is_inferred(column))
    }

    fn retyped(&self, types: &[(usize, DataType)]) -> Result<Option<SideRef>> {
        let from: Vec<_> = (0..self.schema.fields().len()).map(Some).collect();
        if !from.iter().flatten().any(|&column| self.is_inferred(column)) {
            return Ok(None);
        }
        let schema = with_types(&self.schema, types);
        Self::of_bound(&self.name, schema, &self.sides, |_| &from, self.resources.as_ref()).map(Some)
    }
}
