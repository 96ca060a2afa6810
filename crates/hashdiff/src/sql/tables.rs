//! The table functions.

use arrow::datatypes::DataType;
use datafusion::catalog::MemTable;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::{ident, lit};
use hashdiff_core::source::ReadOptions;
use hashdiff_core::{Result, Time, system};
use hashdiff_store::history::History;
use hashdiff_store::view::View;

use super::arguments::invalid;
use super::records::{self, COUNTS};
use super::routine::{Call, Routine};
use crate::exec::{SideTable, StoredTable};
use crate::frames::{diff_table, reconcile_table};
use crate::functions::Manual;
use crate::{from_engine, jobs};

pub(super) const SOURCE: &str = "A 'path' or 'URL', a table, a (subquery) or a table function.";
pub(super) const HISTORY: (&str, &str) = ("history", "The history's folder or URL.");

pub(super) const TABLE_FUNCTIONS: &[Routine] = &[
    Routine {
        name: "diff",
        positional: 2,
        plan: diff,
        manual: Manual {
            syntax: "diff(old, new [, key => columns] [, option => setting, ...])",
            description: "The change set between two sources.",
            arguments: &[("old, new", SOURCE), ("option", "Any of hashdiff diff's, such as emit, ignore or trim.")],
            example: "SELECT * FROM diff('monday.parquet', 'tuesday.csv', key => 'id');",
        },
    },
    Routine {
        name: "reconcile",
        positional: 2,
        plan: reconcile,
        manual: Manual {
            syntax: "reconcile(a, b [, key => columns] [, option => setting, ...])",
            description: "The change set between two copies, with the checksums computed where the data lives.",
            arguments: &[
                ("a, b", "A path or URL, ssh:// and postgres:// among them."),
                ("option", "Any of hashdiff reconcile's, such as where or emit, apart from those that name a program."),
            ],
            example: "SELECT * FROM reconcile('site_a/orders', 'ssh://site-b/data/orders', key => 'id');",
        },
    },
    Routine {
        name: "read",
        positional: 1,
        plan: read,
        manual: Manual {
            syntax: "read(source [, option => setting, ...])",
            description: "A source's rows, like FROM 'source', with options for how it is read.",
            arguments: &[("source", "A path or URL."), ("option", "Such as delimiter, encoding, null or skip_rows.")],
            example: "SELECT * FROM read('export.txt', encoding => 'latin1', null => 'NA');",
        },
    },
    Routine {
        name: "latest",
        positional: 1,
        plan: |call| view(call, |history| View::AsOf(history, Time::MAX)),
        manual: Manual {
            syntax: "latest(history)",
            description: "A history's live rows, with only the user's columns.",
            arguments: &[HISTORY],
            example: "SELECT * FROM latest('warehouse/customers');",
        },
    },
    Routine {
        name: "as_of",
        positional: 2,
        plan: as_of,
        manual: Manual {
            syntax: "as_of(history, time)",
            description: "The rows that were live at a time, after any load of exactly that time.",
            arguments: &[HISTORY, ("time", "A date, an RFC 3339 timestamp, or 'now'.")],
            example: "SELECT * FROM as_of('warehouse/customers', '2026-01-01');",
        },
    },
    Routine {
        name: "history",
        positional: 1,
        plan: |call| view(call, View::Versions),
        manual: Manual {
            syntax: "history(history)",
            description: "Every version, as SCD2 with _valid_from, _valid_to, _is_current and _is_deleted.",
            arguments: &[HISTORY],
            example: "SELECT * FROM history('warehouse/customers') WHERE id = 7 ORDER BY _valid_from;",
        },
    },
    Routine {
        name: "changes",
        positional: 1,
        plan: changes,
        manual: Manual {
            syntax: "changes(history [, since => time] [, until => time] [, load => id])",
            description: "The stored changes, with _change, _checksum, _as_of and _load_id.",
            arguments: &[
                HISTORY,
                ("since", "Only changes after this time."),
                ("until", "Only changes up to and including this time."),
                ("load", "Only this load's changes."),
            ],
            example: "SELECT * FROM changes('warehouse/customers', since => '2026-01-01');",
        },
    },
    Routine {
        name: "loads",
        positional: 1,
        plan: loads,
        manual: Manual {
            syntax: "loads(history)",
            description: "A history's loads with their times and counts, undone and replaced ones too.",
            arguments: &[HISTORY],
            example: "SELECT * FROM loads('warehouse/customers');",
        },
    },
];

#[derive(clap::Args)]
struct NoOptions {}

#[derive(clap::Args)]
struct ChangesOptions {
    #[arg(long)]
    since: Option<Time>,
    #[arg(long)]
    until: Option<Time>,
    #[arg(long)]
    load: Option<i64>,
}

fn diff(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let (options, old, new) = (call.options()?, call.source(0)?, call.source(1)?);
    call.scan(call.run(|resources| diff_table(old, new, options, resources))?)
}

fn reconcile(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let (options, a, b): (jobs::ReconcileOptions, _, _) = (call.options()?, call.text(0)?, call.text(1)?);
    call.scan(call.run(|resources| reconcile_table(&a, &b, &options, resources))?)
}

fn read(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let (options, path): (ReadOptions, _) = (call.options()?, call.text(0)?);
    let source = call.run(|resources| jobs::open(&path, &[], &options, resources))?;
    if source.rejects.is_some() {
        return Err(invalid("read: a query cannot pass over bad rows").with_hint("max_rejects is for diff and load"));
    }
    call.scan(SideTable(source.side))
}

/// What `read` makes of the history that the first argument names.
fn from_history<T: Send>(call: &Call, read: impl FnOnce(History) -> Result<T> + Send) -> Result<T> {
    let path = call.text(0)?;
    call.run(|resources| read(jobs::open_history(&path, resources)?))
}

fn view(call: &Call, view: impl FnOnce(History) -> View + Send) -> Result<LogicalPlanBuilder> {
    call.options::<NoOptions>()?;
    call.scan(from_history(call, |history| StoredTable::new(view(history)))?)
}

fn as_of(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let time: Time = call.text(1)?.parse().map_err(invalid)?;
    view(call, |history| View::AsOf(history, time))
}

fn changes(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let ChangesOptions { since, until, load } = call.options()?;
    let instant = |time: Time| lit(ScalarValue::TimestampMicrosecond(Some(time.0), Some("UTC".into())));
    let conditions = [
        since.map(|time| ident(system::AS_OF).gt(instant(time))),
        until.map(|time| ident(system::AS_OF).lt_eq(instant(time))),
        load.map(|id| ident(system::LOAD_ID).eq(lit(id))),
    ];
    let rows = call.scan(from_history(call, |history| StoredTable::new(View::Changes(history)))?)?;
    conditions.into_iter().flatten().try_fold(rows, LogicalPlanBuilder::filter).map_err(from_engine)
}

fn loads(call: &mut Call) -> Result<LogicalPlanBuilder> {
    call.options::<NoOptions>()?;
    let schema = records::schema(&[
        (&["load_id"], DataType::Int64),
        (&["as_of"], Time::data_type()),
        (&["mode", "where", "fate"], DataType::Utf8),
        (COUNTS, DataType::Int64),
        (&["source"], DataType::Utf8),
        (&["loaded_at"], Time::data_type()),
    ]);
    let batch = from_history(call, |history| records::batch(&schema, history.loads()))?;
    call.scan(MemTable::try_new(schema, vec![vec![batch]]).map_err(from_engine)?)
}
