//! Shows how far a long job has come: a bar on a terminal, and a plain line now and then elsewhere.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hashdiff::{Progress, Unit};
use indicatif::{HumanBytes, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::console::{note, number};
use crate::text::harmless;

/// A job that ends sooner than this shows nothing.
const BAR_DELAY: Duration = Duration::from_millis(500);
const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// A stage with no more than this to do has no extent worth showing, and may have none that is known.
const UNMEASURED: u64 = 1;

fn new_bar(progress: Progress<'_>, stage: &str) -> ProgressBar {
    let template = match (progress.unit, progress.total > UNMEASURED) {
        (Unit::Rows, true) => "{msg} {wide_bar} {human_pos}/{human_len} rows, {per_sec:0}, {eta} left",
        (Unit::Rows, false) => "{msg}",
        (Unit::Bytes, true) => "{msg} {wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left",
        (Unit::Bytes, false) => "{msg} {bytes}, {bytes_per_sec}",
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::with_draw_target(Some(progress.total), ProgressDrawTarget::hidden());
    let bar = bar.with_style(style).with_message(stage.to_owned()).with_position(progress.done);
    // What was done before the bar appears must not count towards its rate.
    bar.tick();
    bar.reset_eta();
    bar.set_draw_target(ProgressDrawTarget::stderr());
    bar
}

fn extent(Progress { done, total, unit, .. }: Progress<'_>) -> String {
    match (unit, total > UNMEASURED) {
        (Unit::Rows, true) => format!("{} of {} rows", number(done), number(total)),
        (Unit::Rows, false) => "started".to_owned(),
        (Unit::Bytes, true) => format!("{} of {}", HumanBytes(done), HumanBytes(total)),
        (Unit::Bytes, false) => HumanBytes(done).to_string(),
    }
}

pub(crate) struct Meter {
    is_terminal: bool,
    state: Mutex<(Instant, Option<ProgressBar>)>,
}

impl Meter {
    pub(crate) fn new() -> Self {
        Self { is_terminal: std::io::stderr().is_terminal(), state: Mutex::new((Instant::now(), None)) }
    }

    pub(crate) fn show(&self, progress: Progress<'_>) {
        let Ok(mut state) = self.state.lock() else { return };
        let ((since, bar), stage) = (&mut *state, harmless(progress.stage));
        if self.is_terminal && since.elapsed() >= BAR_DELAY {
            if let Some(ended) = bar.take_if(|bar| bar.message() != stage) {
                ended.finish_and_clear();
            }
            bar.get_or_insert_with(|| new_bar(progress, &stage)).set_position(progress.done);
        } else if since.elapsed() >= LINE_INTERVAL {
            *since = Instant::now();
            note(format_args!("{stage}: {}", extent(progress)));
        }
    }

    /// Takes the bar away, before anything else is printed.
    pub(crate) fn clear(&self) {
        self.state.lock().iter_mut().filter_map(|state| state.1.take()).for_each(|bar| bar.finish_and_clear());
    }
}
