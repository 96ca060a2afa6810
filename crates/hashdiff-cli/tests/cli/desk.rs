//! A temporary folder in which the program runs.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub struct Desk(TempDir);

impl Desk {
    /// A folder with these files, whose text has `;` between its lines.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| desk.write(name, text));
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text.replace(';', "\n") + "\n").unwrap();
    }

    /// Every file and folder that there is.
    pub fn paths(&self) -> Vec<PathBuf> {
        let (mut paths, mut next) = (vec![self.path("")], 0);
        while let Some(path) = paths.get(next) {
            paths.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
            next += 1;
        }
        paths.sort();
        paths
    }

    /// The program with these arguments. Backticks hold one together.
    pub fn command(&self, line: &str) -> Command {
        let arguments = line.split('`').enumerate().flat_map(|(at, text)| match at % 2 {
            0 => text.split_whitespace().collect(),
            _ => vec![text],
        });
        let mut command = Command::new(env!("CARGO_BIN_EXE_hashdiff"));
        command.current_dir(&self.0).args(arguments);
        command
    }

    /// The exit status, standard output and standard error.
    pub fn run(&self, line: &str) -> (i32, String, String) {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    /// What a command prints with `--json`, given that it ends with `status`.
    #[track_caller]
    pub fn json(&self, line: &str, status: i32) -> Value {
        let (actual, out, err) = self.run(&format!("{line} --json"));
        assert_eq!(actual, status, "{line}: {out}{err}");
        serde_json::from_str(&out).unwrap()
    }

    /// Checks a command's inserted, updated, deleted and unchanged rows.
    #[track_caller]
    pub fn counts(&self, line: &str, expected: [u64; 4]) -> Value {
        let result = self.json(line, 0);
        assert_eq!(
            ["inserted", "updated", "deleted", "unchanged"].map(|name| result[name].as_u64().unwrap()),
            expected,
            "{line}"
        );
        result
    }

    /// Checks that a command fails for good as `kind`, says all of `phrases`, and writes nothing.
    #[track_caller]
    pub fn refuses(&self, line: &str, kind: &str, phrases: &[&str]) {
        let before = self.paths();
        let (status, out, err) = self.run(&format!("{line} --json"));
        assert_eq!(status, 2, "{line}: {out}");
        let error = &serde_json::from_str::<Value>(&out).unwrap()["error"];
        assert_eq!((error["kind"].as_str(), error["retryable"].as_bool()), (Some(kind), Some(false)), "{line}: {err}");
        assert!(phrases.iter().all(|phrase| err.contains(phrase)), "{line}: {phrases:?} are not all in: {err}");
        assert_eq!(self.paths(), before, "{line}");
    }

    /// A CSV file's rows in order, without the header and the last column, which is the checksum.
    pub fn rows(&self, name: &str) -> Vec<String> {
        let text = std::fs::read_to_string(self.path(name)).unwrap();
        let mut rows: Vec<_> = text.lines().skip(1).map(|row| row.rsplit_once(',').unwrap().0.to_owned()).collect();
        rows.sort();
        rows
    }
}
