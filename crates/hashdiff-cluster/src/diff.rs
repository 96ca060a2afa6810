//! A diff as a job: its plan, and what the client makes of the reports.
//!
//! ```text
//! slices ──▶ fingerprint ══ by key ══▶ match ══ by slice ══▶ take ──▶ reports
//! slices ═══════════════════════════════════════ by slice ══▶
//! ```

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use datafusion::physical_plan::expressions::col;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning};
use futures::TryStreamExt;
use hashdiff::from_engine;
use hashdiff_core::cluster::{Applied, Consigned, not_distributed};
use hashdiff_core::diff::bucketed::FROM_NEW;
use hashdiff_core::diff::{Changes, Counts, Diff, Input, Repeats, Sink, Version, secret_seed};
use hashdiff_core::side::SpoolWriter;
use hashdiff_core::{Error, ErrorKind, Resources, Result, storage, wire};

use crate::Cluster;
use crate::failure::outage;
use crate::job::{self, Job};
use crate::stages::report::{self, Carried, Report};
use crate::stages::{Delivery, Fingerprint, Match, Stage, StageExec, Take, slices};

/// Ballista makes up for a lost executor while a job runs, but not for results that are lost once it has ended.
const ATTEMPTS: u32 = 3;
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

impl hashdiff_core::cluster::Cluster for Cluster {
    fn changes(&self, diff: &Diff, resources: &Resources, sink: Sink<'_>) -> Result<()> {
        let plan = self.plan(diff, Delivery::Rows { with_before: diff.with_before })?;
        let mut attempts = 1..ATTEMPTS;
        loop {
            let (halves, mut has_sent) = (Halves::new(resources), false);
            let outcome = self.run(&plan, diff, resources, |report, body| {
                let Report::Rows { from_old } = report else { return Ok(()) };
                let mut carried = Carried(wire::decode_batch(body)?);
                if diff.with_before {
                    let [updates, others] = carried.split_updates()?;
                    halves.0[usize::from(!from_old)].push(0, updates.0)?;
                    carried = others;
                }
                has_sent = true;
                sink(carried.into_changes(diff.comparison.algorithm.width())?)
            });
            match outcome {
                Err(error) if is_outage(&error) && !has_sent && attempts.next().is_some() => {}
                outcome => return outcome.and_then(|_| halves.join(diff, resources, sink)),
            }
        }
    }

    fn apply(&self, diff: &Diff, consigned: Option<Consigned<'_>>, resources: &Resources) -> Result<Applied> {
        let delivery = consigned.map_or(Delivery::Ids, |consigned| Delivery::Stored(consigned.consignment.to_owned()));
        let (plan, mut attempts) = (self.plan(diff, delivery)?, 1..ATTEMPTS);
        let outcome = loop {
            let mut applied = Applied::default();
            let outcome = self.run(&plan, diff, resources, |report, body| {
                match report {
                    Report::Updated => applied.updated.extend(report::ids_in(&body)),
                    Report::Deleted => applied.deleted.extend(report::ids_in(&body)),
                    Report::Stored(receipt) => {
                        consigned.iter().try_for_each(|consigned| (consigned.on_receipt)(&receipt))?;
                        applied.receipts.push(receipt);
                    }
                    _ => {}
                }
                Ok(())
            });
            match outcome {
                Err(error) if is_outage(&error) && attempts.next().is_some() => {}
                outcome => break outcome.map(|counts| Applied { counts, ..applied }),
            }
        };
        diff.old.side.check_unchanged()?;
        diff.new.side.check_unchanged()?;
        outcome
    }
}

/// A diff has no SQL in it, so that kind is only a failure which Ballista does not know to be passing.
fn is_outage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Sql)
}

impl Cluster {
    fn plan(&self, diff: &Diff, delivery: Delivery) -> Result<Arc<dyn ExecutionPlan>> {
        if diff.exact {
            return Err(not_distributed("--exact, which would have to shuffle whole rows,")
                .with_hint("use --algorithm sha256, or run this step on one machine, without --scheduler"));
        }
        if diff.deletable.is_some() {
            return Err(not_distributed("a diff that may delete only some rows"));
        }
        let (rows, comparison) = (diff.old.side.rows() + diff.new.side.rows(), &diff.comparison);
        let (partitions, checksums) = (self.partitions(rows), [diff.old.checksums, diff.new.checksums]);
        let share = rows.div_ceil(partitions as u64);
        let mut slices = slices::divide(&diff.old.side, 0, share)?;
        slices.extend(slices::divide(&diff.new.side, FROM_NEW, share)?);
        let shuffled = |input: Arc<dyn ExecutionPlan>, by: &[&str]| -> Result<Arc<dyn ExecutionPlan>> {
            let by = by.iter().map(|name| col(name, &input.schema())).collect::<Result<_, _>>().map_err(from_engine)?;
            Ok(Arc::new(RepartitionExec::try_new(input, Partitioning::Hash(by, partitions)).map_err(from_engine)?))
        };

        let consignment = if let Delivery::Stored(consignment) = &delivery { Some(consignment.clone()) } else { None };
        let fingerprint = Fingerprint { comparison: comparison.clone(), checksums, seed: secret_seed(), consignment };
        let matching = Match {
            comparison: comparison.clone(),
            share,
            starts: slices.iter().map(|slice| slice.first).collect(),
            with_before: matches!(delivery, Delivery::Rows { with_before: true }),
        };
        let take = Take { comparison: comparison.clone(), checksums, delivery };
        let fingerprints = StageExec::plan(Stage::Fingerprint(fingerprint), vec![slices::leaf(&slices)?]);
        let verdicts = StageExec::plan(Stage::Match(matching), vec![shuffled(fingerprints, &Fingerprint::KEY)?]);
        let inputs = [slices::leaf(&slices)?, verdicts].map(|input| shuffled(input, &[slices::NUMBER]));
        Ok(StageExec::plan(Stage::Take(take), inputs.into_iter().collect::<Result<_>>()?))
    }

    /// Runs the plan once, checks the tallies, and gives `each` the other reports.
    fn run(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
        diff: &Diff,
        resources: &Resources,
        mut each: impl FnMut(Report, Vec<u8>) -> Result<()>,
    ) -> Result<Counts> {
        let job = wait(resources, Job::submit(&self.scheduler, plan.clone(), &job::config()))?;
        let (mut results, mut tally) = (wait(resources, job.results())?, Tally::default());
        while let Some(batch) = wait(resources, results.try_next())? {
            for frame in batch.column(0).as_binary::<i64>().iter().flatten() {
                match wire::open(frame)? {
                    (Report::Matched { rows, verdicts, repeats }, _) => tally.add_matched(rows, verdicts, repeats),
                    (Report::Taken { verdicts, counts }, _) => {
                        tally.verdicts_taken += verdicts;
                        tally.counts += counts;
                    }
                    (report, body) => each(report, body)?,
                }
            }
        }
        tally.check(diff)
    }
}

/// Blocks until `work` is done or the job is cancelled.
fn wait<T>(resources: &Resources, work: impl Future<Output = Result<T>>) -> Result<T> {
    storage::block_on(async {
        let mut work = std::pin::pin!(work);
        loop {
            resources.check_cancelled()?;
            if let Ok(outcome) = tokio::time::timeout(CANCEL_CHECK_INTERVAL, &mut work).await {
                return outcome;
            }
        }
    })
}

/// What the tasks say that they saw, which shows whether a shuffle lost or repeated anything.
#[derive(Default)]
struct Tally {
    rows: [u64; 2],
    repeats: [Repeats; 2],
    verdicts_given: u64,
    verdicts_taken: u64,
    counts: Counts,
}

impl Tally {
    fn add_matched(&mut self, rows: [u64; 2], verdicts: u64, repeats: [Repeats; 2]) {
        self.verdicts_given += verdicts;
        for (side, found) in repeats.into_iter().enumerate() {
            self.rows[side] += rows[side];
            self.repeats[side] = std::mem::take(&mut self.repeats[side]).merge(found);
        }
    }

    fn check(self, diff: &Diff) -> Result<Counts> {
        let sides = [&diff.old.side, &diff.new.side];
        if self.rows != sides.map(|side| side.rows()) || self.verdicts_given != self.verdicts_taken {
            return Err(outage("rows were lost or repeated between its stages"));
        }
        self.repeats.iter().zip(sides).try_for_each(|(repeats, side)| repeats.check(side, &diff.comparison))?;
        Ok(Counts { unchanged: self.rows[1] - self.counts.inserted - self.counts.updated, ..self.counts })
    }
}

/// The old and the new rows of updates. Different tasks take them, so they first meet on the client.
struct Halves([SpoolWriter; 2]);

impl Halves {
    fn new(resources: &Resources) -> Self {
        Self([SpoolWriter::new(resources), SpoolWriter::new(resources)])
    }

    /// Every key differs between the two, so their diff is the updates, each with its old values.
    fn join(self, whole: &Diff, resources: &Resources, sink: Sink<'_>) -> Result<()> {
        let input = |half: SpoolWriter, whole: &Input| {
            let side = Arc::new(half.finish(whole.side.name(), Carried::schema(whole.side.schema())));
            Input { side, checksums: Some(whole.side.schema().fields().len()) }
        };
        let [old, new] = self.0;
        let halves = Diff::new(input(old, &whole.old), input(new, &whole.new), whole.comparison.clone());
        if halves.new.side.rows() == 0 {
            return Ok(());
        }
        let uncarried = |input: &Input, version: Version| {
            let batch: RecordBatch = version.rows.to_batch(input.side.schema())?;
            Carried(batch).into_changes(whole.comparison.algorithm.width())
        };
        let pair = |changes: Changes| {
            let before = changes.before.ok_or_else(|| outage("an update came without its other half"))?;
            let before = Some(uncarried(&halves.old, before)?.values);
            let after = uncarried(&halves.new, changes.values)?;
            sink(Changes { before, ..after })
        };
        Diff { with_before: true, ..halves.clone() }.run(&resources.clone().with_cluster(None), &pair).map(drop)
    }
}
