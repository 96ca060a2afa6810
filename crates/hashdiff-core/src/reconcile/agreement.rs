//! Brings two sites to the same terms.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, SchemaRef};

use super::plan::{Plan, Scheme, Terms};
use super::site::SiteRef;
use super::{Host, SiteOptions};
use crate::definition::{Definition, Evolution, same_name};
use crate::side::{Parts, Scan, Side, SideRef, chain};
use crate::{Resources, Result, Time};

/// Fits two sites to each other as a diff would. A digest or history supplies what `options` leave out.
pub(super) fn agree(
    sites: [&SiteRef; 2],
    options: &SiteOptions,
    host: &dyn Host,
    resources: &Resources,
) -> Result<[Plan; 2]> {
    let (mut compare, outlines) = (options.compare.clone(), sites.map(|site| site.outline()));
    let mut condition = options.condition.as_deref().map(|sql| host.canonical(sql)).transpose()?;
    for terms in outlines.iter().filter_map(|outline| outline.made_under.as_ref()) {
        terms.check()?;
        terms.complete(&mut compare);
        condition = condition.or_else(|| terms.condition.clone());
        // A digest's columns have their new names, and lack the excluded ones.
        let renamed = compare.rename.iter().map(|rename| rename.column.clone());
        compare.columns_elsewhere.extend(renamed.chain(terms.excluded.clone()));
    }
    outlines.iter().for_each(|outline| outline.conventions.complete(&mut compare));
    let (_, evolution) = Evolution::between(&stand_in(sites[0]), &stand_in(sites[1]), &compare, resources)?;
    let definition = evolution.definition;
    let present = definition.present_at(Time::MAX);
    let terms = Terms {
        schema: Arc::new(definition.schema().project(&present)?),
        roles: present.iter().map(|&column| definition.columns[column].role).collect(),
        excluded: definition.excluded.clone(),
        algorithm: definition.algorithm,
        normalisation: definition.normalisation.clone(),
        condition,
    };
    if let Some(condition) = &terms.condition {
        // A server may be handed the condition, so a mistake in it is found here.
        host.select(condition, &chain(&outlines[0].name, terms.schema.clone(), Vec::new()))?;
    }
    Ok(outlines.map(|outline| Plan {
        terms: terms.clone(),
        from: present.iter().map(|&column| origin(&definition, column, &outline.schema)).collect(),
        scheme: Scheme::Native,
    }))
}

/// The field that supplies a column, by its name or else its latest alias.
fn origin(definition: &Definition, column: usize, schema: &SchemaRef) -> Option<usize> {
    let column = &definition.columns[column];
    let find = |name: &String| schema.fields().iter().position(|field| same_name(field.name(), name));
    find(&column.name)
        .or_else(|| column.aliases.iter().rev().filter(|alias| definition.find(alias).is_none()).find_map(find))
}

/// A side with a site's columns and no rows, by which the usual rules settle names and types.
fn stand_in(site: &SiteRef) -> SideRef {
    Arc::new(StandIn(site.clone(), Parts::default()))
}

struct StandIn(SiteRef, Parts);

impl Side for StandIn {
    fn name(&self) -> &str {
        &self.0.outline().name
    }

    fn schema(&self) -> &SchemaRef {
        &self.0.outline().schema
    }

    fn parts(&self) -> &Parts {
        &self.1
    }

    fn scan(&self, _: usize, _: &[usize], _: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        Ok(Box::new(std::iter::empty()))
    }

    fn is_inferred(&self, column: usize) -> bool {
        self.0.outline().inferred.contains(&column)
    }

    fn fit(&self, column: usize, to: &DataType) -> Option<Result<()>> {
        Some(self.0.fit(column, to))
    }
}
