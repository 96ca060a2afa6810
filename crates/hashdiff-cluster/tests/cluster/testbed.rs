//! A temporary folder with a cluster, whose processes end when it is dropped.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// Only a hang takes this long.
const DEADLINE: Duration = Duration::from_secs(900);

/// A running program, whose messages go to a file.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// Waits until the log has `text`, and gives the rest of that line. Gives `None` if the program ends first.
    pub fn wait_for(&mut self, text: &str) -> Option<String> {
        until(|| {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let line = self.log().split_once(text).and_then(|(_, rest)| Some(rest.split_once('\n')?.0.to_owned()));
            (line.is_some() || has_ended).then_some(line)
        })
    }

    /// Waits for it to end, and says whether it succeeded.
    pub fn succeeds(&mut self) -> bool {
        until(|| self.child.try_wait().unwrap()).success()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.log());
        }
    }
}

pub fn until<T>(mut outcome: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(outcome) = outcome() {
            return outcome;
        }
        assert!(start.elapsed() < DEADLINE, "gave up waiting");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Testbed {
    pub executors: Vec<Process>,
    pub scheduler: Option<Process>,
    pub url: String,
    folder: TempDir,
}

impl Testbed {
    /// With no processes yet.
    pub fn empty() -> Self {
        let bed = Self { executors: Vec::new(), scheduler: None, url: String::new(), folder: TempDir::new().unwrap() };
        std::fs::create_dir(bed.path("servers")).unwrap();
        bed
    }

    pub fn with_executors(count: usize) -> Self {
        let mut bed = Self::empty();
        let mut scheduler = bed.spawn(bed.server("scheduler --port 0 --executor-timeout 15"));
        bed.url = scheduler.wait_for("is ready at ").expect("the scheduler ended");
        bed.scheduler = Some(scheduler);
        (0..count).for_each(|_| bed.add_executor());
        bed
    }

    pub fn add_executor(&mut self) {
        // Another program may take a free port in the moment before Ballista does.
        let started = (0..3).find_map(|_| {
            let line = format!("executor --scheduler {} --threads 1 --memory-limit 64MiB --work-dir .", self.url);
            let mut executor = self.spawn(self.server(&line));
            executor.wait_for("is ready at ").map(|_| executor)
        });
        self.executors.push(started.expect("no executor would start"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The program with these arguments. Backticks hold one together.
    pub fn command(&self, line: &str) -> Command {
        let arguments = line.split('`').enumerate().flat_map(|(at, text)| match at % 2 {
            0 => text.split_whitespace().collect(),
            _ => vec![text],
        });
        let mut command = Command::new(env!("CARGO_BIN_EXE_hashdiff-cluster"));
        command.current_dir(&self.folder).args(arguments).stdin(Stdio::null()).env_remove("RUST_LOG");
        command
    }

    /// Servers run in a folder of their own, so that a relative path means nothing to them.
    pub fn server(&self, line: &str) -> Command {
        let mut command = self.command(line);
        command.current_dir(self.path("servers"));
        command
    }

    pub fn spawn(&self, mut command: Command) -> Process {
        let log = self.path(&format!("servers/{}.log", uuid::Uuid::new_v4()));
        let file = File::create(&log).unwrap();
        Process { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log }
    }

    /// The same command line, for the cluster.
    pub fn remote(&self, line: &str) -> String {
        format!("{line} --scheduler {}", self.url)
    }

    /// What a command prints, given that it succeeds.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The `error` that a command prints with `--json`.
    #[track_caller]
    pub fn error(&self, line: &str) -> Value {
        let output = self.command(&format!("{line} --json")).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{line}: {}", String::from_utf8_lossy(&output.stdout));
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["error"].take()
    }

    /// Writes a query's rows as Parquet, in many row groups.
    pub fn write(&self, path: &str, query: &str) {
        self.run(&format!("-c `COPY ({query}) TO '{path}' OPTIONS ('format.max_row_group_size' 200)`"));
    }

    /// A table that gains, loses and changes some rows each day, and is in another order each day.
    pub fn write_day(&self, path: &str, day: u64, rows: u64) {
        let query = format!(
            "SELECT value AS id, 'name ' || (value % 97) AS name, value % 3 AS region,
                    CASE WHEN value % 11 > 0 THEN value % 50 + CAST(value % 7 < {day} AS INT) END AS amount,
                    arrow_cast(value * 1001, 'Timestamp(Nanosecond, None)') AS seen, [value % 2, 1] AS tags
             FROM range({day} * 40, {rows} + {day} * 60) ORDER BY md5(value || '{day}')"
        );
        self.write(path, &query);
    }

    /// A query's rows in order, from one process.
    pub fn rows(&self, query: &str) -> Vec<String> {
        sorted(&self.run(&format!("--format nd-json -c `{query}`")))
    }

    /// Checks that a history is sound, and has the same rows as `model`.
    #[track_caller]
    pub fn assert_same_history(&self, history: &str, model: &str) {
        self.run(&format!("verify {history}"));
        let [actual, expected] = [history, model].map(|name| self.rows(&format!("SELECT * FROM changes('{name}')")));
        assert!(!expected.is_empty() && actual == expected, "{} rows, not {}", actual.len(), expected.len());
    }
}

pub fn sorted(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}
