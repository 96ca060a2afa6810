//! The checks that keep a bad extract from ruining a history.

use hashdiff_core::diff::Counts;
use hashdiff_core::{Error, ErrorKind, Result, Time, plural};

use super::{Bound, Guards};
use crate::history::Mode;

/// A snapshot may always delete this many rows, so that small tables are not hampered.
const FREE_DELETES: u64 = 10;
/// How far ahead of the clock a time may be, which allows for time zones.
const LEEWAY_MICROSECONDS: i64 = 2 * 24 * 3600 * 1_000_000;

fn refusal(message: String, hint: impl Into<String>) -> Result<()> {
    Err(Error::new(ErrorKind::Guard, message).with_hint(hint))
}

pub(super) fn is_far_ahead(time: Time) -> bool {
    time.0 > Time::now().0 + LEEWAY_MICROSECONDS
}

/// `what` names the time for the message.
pub(super) fn check_not_ahead(time: Time, what: &str) -> Result<()> {
    if !is_far_ahead(time) {
        return Ok(());
    }
    refusal(
        format!("{what} is {time}, more than two days ahead"),
        "check the time: every load before it would count as late",
    )
}

impl Guards {
    pub(super) fn check_rows(&self, source: &str, rows: u64) -> Result<()> {
        match self.expect_rows {
            Some(expected) if expected != rows => refusal(
                format!("{source} has {}, not {expected}", plural(rows, "row")),
                "check that the extract is complete",
            ),
            _ => Ok(()),
        }
    }

    pub(super) fn check_not_empty(&self, source: &str, rows: u64, scope: Option<&str>) -> Result<()> {
        if rows > 0 || self.max_deletes.is_some_and(|bound| bound == Bound::Percent(100.0)) {
            return Ok(());
        }
        let message =
            format!("{source} has no rows{}", scope.map(|scope| format!(" where {scope}")).unwrap_or_default());
        refusal(message, "if the table really is empty, load it with --max-deletes 100%")
    }

    /// `live` are the rows that the load could have changed, and `examples` gives some keys that it deletes.
    pub(super) fn check_counts(
        &self,
        source: &str,
        mode: Mode,
        counts: Counts,
        live: u64,
        examples: impl FnOnce() -> Result<Vec<String>>,
    ) -> Result<()> {
        let too_many_deletes = match self.max_deletes {
            Some(bound) => !bound.allows(counts.deleted, live),
            None => mode == Mode::Snapshot && counts.deleted > FREE_DELETES && counts.deleted * 2 > live,
        };
        let share = |rows: u64| format!("{rows} of {}", plural(live, "live row"));
        if too_many_deletes {
            let mut message = format!("{source} would delete {}", share(counts.deleted));
            message.extend(self.max_deletes.map(|bound| format!(", more than {bound}")));
            message.extend(examples()?.iter().map(|key| format!("\n  {key}")));
            let hint = format!(
                "if they are really gone, say --max-deletes {}; if the source has only some rows, use --mode partial or --where",
                counts.deleted
            );
            return refusal(message, hint);
        }
        match self.max_updates {
            Some(bound) if !bound.allows(counts.updated, live) => refusal(
                format!("{source} would update {}, more than {bound}", share(counts.updated)),
                "see which columns change with hashdiff diff, or raise --max-updates",
            ),
            _ => Ok(()),
        }
    }
}
