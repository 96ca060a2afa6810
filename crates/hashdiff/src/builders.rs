//! Chained setters for the options that jobs use most. Every option is also a public field.

use hashdiff_checksum::Algorithm;
use hashdiff_core::Time;
use hashdiff_core::definition::Names;
use hashdiff_core::diff::Emit;
use hashdiff_store::dimension::{Deletes, Scd};
use hashdiff_store::history::Mode;
use hashdiff_store::load::Bound;

use crate::jobs::{DiffOptions, IntegrateOptions, LoadOptions};

/// Setters, each of which names the field that it sets and the value that it sets it to.
macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident($given:ident: $type:ty) $($field:ident).+ = $value:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $given: $type) -> Self {
            self.$($field).+ = $value;
            self
        }
    )*};
}

impl DiffOptions {
    /// Compares rows by these columns, with everything else as by default.
    ///
    /// ```
    /// use hashdiff::{DiffOptions, Emit};
    ///
    /// let options = DiffOptions::key(["order_id", "line"]).with_ignored(["exported_at"]).with_emit(Emit::Pairs);
    /// assert_eq!(options.emit, Emit::Pairs);
    /// ```
    pub fn key(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut options = Self::default();
        options.compare.key = Names::of(columns);
        options
    }

    setters! {
        /// The shape of the change set.
        with_emit(emit: Emit) emit = emit;
        /// When the changes take effect.
        with_as_of(time: Time) as_of = Some(time);
        /// Columns to carry along without comparing them.
        with_ignored(columns: impl IntoIterator<Item = impl Into<String>>) compare.ignore = Names::of(columns);
        /// The checksum.
        with_algorithm(algorithm: Algorithm) compare.algorithm = Some(algorithm);
        /// Whether the values themselves decide.
        with_exact(exact: bool) compare.exact = exact;
    }
}

impl LoadOptions {
    /// A snapshot that was true at `time`. A first load also needs [`Self::with_key`].
    pub fn as_of(time: Time) -> Self {
        let mut options = Self::default();
        options.load.as_of = Some(time);
        options
    }

    setters! {
        /// The columns that identify a row.
        with_key(columns: impl IntoIterator<Item = impl Into<String>>) load.compare.key = Names::of(columns);
        /// Columns to carry along without comparing them.
        with_ignored(columns: impl IntoIterator<Item = impl Into<String>>) load.compare.ignore = Names::of(columns);
        /// The checksum.
        with_algorithm(algorithm: Algorithm) load.compare.algorithm = Some(algorithm);
        /// What the source says about the keys.
        with_mode(mode: Mode) load.mode = mode;
        /// The SQL condition within which rows are loaded and deleted.
        with_where(condition: impl Into<String>) load.scope = Some(condition.into());
        /// The column that orders the rows of one key.
        with_sequence_by(column: impl Into<String>) load.sequence_by = Some(column.into());
        /// The most rows that may be deleted.
        with_max_deletes(bound: Bound) load.guards.max_deletes = Some(bound);
        /// Whether to take the place of a load with the same time, mode and condition.
        with_replace(replace: bool) load.replace = replace;
        /// Whether only to say what would change.
        with_dry_run(dry_run: bool) load.dry_run = dry_run;
    }
}

impl IntegrateOptions {
    setters! {
        /// The type of the columns that are given no other.
        with_scd(scd: Scd) integrate.scd = Some(scd);
        /// Columns that are overwritten in all of a key's versions.
        with_scd1(columns: impl IntoIterator<Item = impl Into<String>>) integrate.scd1 = Names::of(columns);
        /// Columns whose changes open versions.
        with_scd2(columns: impl IntoIterator<Item = impl Into<String>>) integrate.scd2 = Names::of(columns);
        /// Columns that are overwritten and keep their previous value.
        with_scd3(columns: impl IntoIterator<Item = impl Into<String>>) integrate.scd3 = Names::of(columns);
        /// What a delete does to a key's versions.
        with_deletes(deletes: Deletes) integrate.deletes = Some(deletes);
    }
}
