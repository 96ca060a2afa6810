//! A small table, and the surroundings that the targets share.

use std::io::Cursor;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use clap::Parser;
use hashdiff_core::definition::Conventions;
use hashdiff_core::reconcile::{Host, ServerColumns, SiteOptions};
use hashdiff_core::side::SideRef;
use hashdiff_core::source::{ReadOptions, open_stream};
use hashdiff_core::{Error, ErrorKind, Resources, Result};
use hashdiff_store::load::Predicates;
use object_store::ObjectStore;
use object_store::memory::InMemory;

/// One thread, and one new store in memory behind every path and URL.
pub fn resources() -> Resources {
    static BASE: std::sync::LazyLock<Resources> = std::sync::LazyLock::new(Resources::default);
    let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    BASE.for_job().with_threads(1).with_stores(Arc::new(move |_| Some(store.clone())))
}

/// Forty rows, of which one has this name.
pub fn table(name: &str) -> SideRef {
    let row = |id| {
        format!(
            "{id},{},{id}.25,{id}e-3,2026-01-31,2026-01-31T09:30:00Z,true,[{id}]\n",
            if id == 7 { name } else { "" }
        )
    };
    let text = "id,name,price,ratio,day,at,flag,tags\n".to_owned() + &(0..40).map(row).collect::<String>();
    open_stream("sample.csv", Cursor::new(text), &[], &ReadOptions::default(), &resources()).unwrap().side
}

pub fn scan(side: &SideRef, resources: &Resources) -> Result<()> {
    let read = |part| side.read(part, &side.all_columns(), resources, |_, rows| rows.to_batch(side.schema()).map(drop));
    (0..side.parts().len()).try_for_each(read)
}

/// Options as the command line gives them, with spaces between their words.
pub fn flags<T: clap::Args>(words: &str) -> Result<T> {
    #[derive(Parser)]
    #[command(no_binary_name = true, disable_help_flag = true)]
    struct Flags<T: clap::Args> {
        #[command(flatten)]
        options: T,
    }
    let parsed = Flags::try_parse_from(words.split(' ').filter(|word| !word.is_empty()));
    parsed.map(|flags| flags.options).map_err(|error| Error::new(ErrorKind::InvalidOption, error.kind().to_string()))
}

pub fn digest(side: &SideRef, options: &SiteOptions, output: &str, resources: &Resources) -> Result<()> {
    hashdiff_core::reconcile::digest("sample", output, options, &host(side), resources).map(drop)
}

/// Opens `side` under any name.
pub fn host(side: &SideRef) -> Arc<dyn Host> {
    Arc::new(Only(side.clone()))
}

struct Only(SideRef);

impl Host for Only {
    fn open(&self, _: &str, _: &[String], _: &ReadOptions) -> Result<(SideRef, Conventions)> {
        Ok((self.0.clone(), Conventions::default()))
    }

    fn canonical(&self, condition: &str) -> Result<String> {
        EveryRow.canonical(condition)
    }

    fn select(&self, condition: &str, side: &SideRef) -> Result<BooleanBuffer> {
        EveryRow.select(condition, side)
    }

    fn for_postgres(&self, _: &str, _: ServerColumns<'_>) -> Option<String> {
        None
    }
}

/// Stands in for SQL, whose parser is not ours.
pub struct EveryRow;

impl Predicates for EveryRow {
    fn canonical(&self, sql: &str) -> Result<String> {
        Ok(sql.to_owned())
    }

    fn select(&self, _: &str, side: &SideRef) -> Result<BooleanBuffer> {
        Ok(BooleanBuffer::new_set(side.rows() as usize))
    }
}
