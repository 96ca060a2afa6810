//! Shows how far a long job has come: a bar on a terminal, and a plain line now and then elsewhere.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hashdiff::Progress;
use indicatif::{ProgressBar, ProgressStyle};

use crate::console::{note, number};
use crate::text::harmless;

/// A job that ends sooner than this shows nothing.
const BAR_DELAY: Duration = Duration::from_millis(500);
const LINE_INTERVAL: Duration = Duration::from_secs(10);
const TEMPLATE: &str = "{msg} {wide_bar} {human_pos}/{human_len} rows, {per_sec:0}, {eta} left";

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
            let style = || ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = bar.get_or_insert_with(|| ProgressBar::new(0).with_style(style()));
            let is_new_stage = bar.message() != stage;
            bar.set_length(progress.total);
            bar.set_position(progress.done);
            if is_new_stage {
                bar.set_message(stage.into_owned());
                bar.reset_eta();
            }
        } else if since.elapsed() >= LINE_INTERVAL {
            *since = Instant::now();
            note(format_args!("{stage}: {} of {} rows", number(progress.done), number(progress.total)));
        }
    }

    /// Takes the bar away, before anything else is printed.
    pub(crate) fn clear(&self) {
        self.state.lock().iter_mut().filter_map(|state| state.1.take()).for_each(|bar| bar.finish_and_clear());
    }
}
