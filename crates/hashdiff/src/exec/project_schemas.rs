//! A project's three layers as schemas of a session.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::error::Result as EngineResult;
use datafusion::prelude::SessionContext;
use hashdiff_core::storage::Location;
use hashdiff_core::{ErrorKind, Resources, Result};
use hashdiff_store::dimension::Dimension;
use hashdiff_store::history::History;
use hashdiff_store::view::View;

use super::{SideTable, StoredTable, blocking, resources_of};
use crate::jobs::Project;
use crate::settings::invalid;
use crate::{from_engine, to_engine};

type Open = fn(&Location, &Resources) -> Result<Arc<dyn TableProvider>>;

fn stored(view: View) -> Result<Arc<dyn TableProvider>> {
    Ok(Arc::new(StoredTable::new(view)?))
}

impl Project {
    /// Adds the schemas `landing`, with the changes of each history's last load, `psa`, with all its changes, and
    /// `integration`, with the dimensions. A query sees each table as it is when the query is planned.
    pub fn register(&self, ctx: &SessionContext) -> Result<()> {
        let histories: Vec<_> = self.histories.iter().map(|own| (own.name.clone(), own.path.clone())).collect();
        let dimensions = self.dimensions.iter().map(|own| (own.name.clone(), own.path.clone())).collect();
        let layers: [(&str, _, Open); 3] = [
            ("landing", histories.clone(), |location, resources| {
                Ok(Arc::new(SideTable(History::open(location, resources)?.last_landed()?)))
            }),
            ("psa", histories, |location, resources| stored(View::Changes(History::open(location, resources)?))),
            ("integration", dimensions, |location, resources| {
                stored(View::Dimension(Dimension::open(location, resources)?.into()))
            }),
        ];
        let name = ctx.copied_config().options().catalog.default_catalog.clone();
        let catalog = ctx.catalog(&name).ok_or_else(|| invalid(format!("the session has no catalog {name}")))?;
        for (name, tables, open) in layers {
            let layer = Layer { tables, open, resources: resources_of(&ctx.task_ctx()) };
            catalog.register_schema(name, Arc::new(layer)).map_err(from_engine)?;
        }
        Ok(())
    }
}

#[derive(Debug)]
struct Layer {
    /// Names and paths.
    tables: Vec<(String, String)>,
    open: Open,
    resources: Resources,
}

impl Layer {
    /// SQL puts a bare name in lower case.
    fn path_of(&self, name: &str) -> Option<&String> {
        let exact = self.tables.iter().find(|(own, _)| own == name);
        exact.or_else(|| self.tables.iter().find(|(own, _)| own.to_lowercase() == name)).map(|(_, path)| path)
    }
}

#[async_trait]
impl SchemaProvider for Layer {
    fn table_names(&self) -> Vec<String> {
        self.tables.iter().map(|(name, _)| name.clone()).collect()
    }

    /// A table that no run has made yet is not there, so that listing the others does not fail.
    async fn table(&self, name: &str) -> EngineResult<Option<Arc<dyn TableProvider>>> {
        let (Some(path), open) = (self.path_of(name).cloned(), self.open) else { return Ok(None) };
        match blocking(&self.resources, move |resources| open(&Location::parse(&path, resources)?, resources)).await {
            Ok(table) => Ok(Some(table)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(to_engine(error)),
        }
    }

    fn table_exist(&self, name: &str) -> bool {
        self.path_of(name).is_some()
    }
}
