//! Puts a history under a new definition, making and merging no versions.

use std::sync::Arc;

use hashdiff_core::definition::{Definition, Evolution};
use hashdiff_core::diff::{Comparison, describe_key, words};
use hashdiff_core::side::{SideRef, bind};
use hashdiff_core::spill::Buckets;
use hashdiff_core::{Error, ErrorKind, Resources, Result, system};

use super::{Appender, History, schema_for};
use crate::stored::StoredSchema;
use crate::table::Tagger;

impl History {
    /// Takes the evolution's definition, and says whether that changed anything.
    pub(crate) fn redefine(&mut self, evolution: &Evolution) -> Result<bool> {
        let (before, after) = (self.definition().clone(), &evolution.definition);
        if before == *after {
            return Ok(false);
        }
        let stored = evolution.rewrites.then(|| Ok::<_, Error>((self.rows()?, self.echoes()?))).transpose()?;
        let live = self.liveness()?.rows.clone();
        self.table.state.definition = after.clone();
        let data = self.table.data.with_schema(Arc::new(StoredSchema::new(schema_for(after))?));
        self.table.data = data.with_tagger(Tagger::new(&after.comparison()));
        self.set_liveness(live.clone(), Vec::new());
        let Some((old_rows, old_echoes)) = stored else { return Ok(true) };

        let width = before.columns.len();
        let from = (0..after.columns.len())
            .map(|column| (column < width).then_some(column))
            .chain((width..width + 4).map(Some));
        let rows = bind(old_rows.clone(), schema_for(after), &from.collect::<Vec<_>>())?;
        let comparison = after.comparison();
        if keys_may_move(&before, after) {
            check_keys_stay((&old_rows, &before.comparison()), (&rows, &comparison), self.resources())?;
        }
        let (appender, checksum) = (Appender::new(self)?, self.system_columns().checksum);
        appender.copy(self, &rows, &live, |mut rows| {
            rows.columns[checksum] = system::checksum_column(&comparison.fingerprinter(None).checksums(&rows)?);
            Ok(rows)
        })?;
        let every_file = self.table.data.every_file();
        appender.finish(self, &live, &every_file)?;

        let (mut echoes, echo_rows) = (self.echoes()?, old_echoes.side()?);
        let echo_rows = bind(
            echo_rows.clone(),
            echoes.schema().logical().clone(),
            &echo_rows.all_columns().into_iter().map(Some).collect::<Vec<_>>(),
        )?;
        let writer = echoes.writer(&[])?;
        let copy_part =
            |part| echo_rows.read(part, &echo_rows.all_columns(), self.resources(), |_, rows| writer.write(&rows));
        echo_rows.each_part("rewriting", self.resources(), copy_part)?;
        echoes.remove(&echoes.every_file())?;
        echoes.extend(writer.finish()?);
        self.set_echoes(&echoes);
        self.table.state.restatements += 1;
        Ok(true)
    }
}

/// Conversions are lossless, so only normalisation can make two keys of one or one of two.
fn keys_may_move(before: &Definition, after: &Definition) -> bool {
    !before.normalisation.is_none() || !after.normalisation.is_none()
}

/// Refuses a definition under which rows of different keys would share one, or rows of one key would not.
fn check_keys_stay(
    before: (&SideRef, &Comparison),
    after: (&SideRef, &Comparison),
    resources: &Resources,
) -> Result<()> {
    for (grouped, other, effect) in [(after, before, "make one key of"), (before, after, "make two keys of")] {
        let identities = Buckets::<5>::by_key(grouped.0.rows(), resources);
        grouped.0.each_part("checking the keys of", resources, |part| {
            let keys_in = |(rows, comparison): (&SideRef, &Comparison)| {
                let (mut fingerprinter, mut keys) = (comparison.fingerprinter(None), Vec::new());
                rows.read(part, &comparison.key, resources, |_, cells| {
                    fingerprinter.keys_of(&cells).map(|found| keys.extend(found))
                })?;
                Ok::<_, Error>(keys.into_iter().map(words))
            };
            let mut records = keys_in(grouped)?.zip(keys_in(other)?).zip(grouped.0.parts().range(part));
            identities.fill(|identities| {
                records.try_for_each(|(([a, b], [c, d]), row)| identities.add_by_key([a, b, c, d, row]))
            })
        })?;
        let clashes = resources.run(identities.count(), |bucket| {
            let records = identities.take_sorted(bucket)?;
            let clashes =
                records.windows(2).filter(|pair| pair[0][..2] == pair[1][..2] && pair[0][2..4] != pair[1][2..4]);
            Ok(clashes.map(|pair| (pair[0][4], pair[1][4])).min())
        })?;
        if let Some((first, second)) = clashes.into_iter().flatten().min() {
            let [first, second] = [first, second].map(|row| describe_key(before.0, &before.1.key, row));
            let message =
                format!("the new definition would {effect} {} and {} in {}", first?, second?, before.0.name());
            return Err(
                Error::new(ErrorKind::Schema, message).with_hint("keep the normalisation, or start a new history")
            );
        }
    }
    Ok(())
}
