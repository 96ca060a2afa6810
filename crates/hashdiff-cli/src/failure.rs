//! Tells why a command failed, and what became of its tables.

use hashdiff::jobs::Project;
use hashdiff::{Error, ErrorKind};

use crate::console::{self, REMOVED, STRONG};
use crate::text::harmless;

pub(crate) struct Failure {
    pub(crate) error: Error,
    /// That nothing was changed, where that is known.
    pub(crate) assurance: Option<&'static str>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, assurance: None }
    }
}

impl Failure {
    pub(crate) fn print(self, as_json: bool) {
        let (error, red) = (with_project_hint(self.error), REMOVED.bold());
        console::note(format_args!("{red}error:{red:#} {}", harmless(error.message())));
        if let Some(hint) = error.hint() {
            console::note(format_args!("{STRONG}hint:{STRONG:#} {}", harmless(hint)));
        }
        self.assurance.into_iter().for_each(console::note);
        if as_json {
            let _ = console::print_json(&serde_json::json!({"error": json(&error)}));
        }
    }
}

pub(crate) fn json(error: &Error) -> serde_json::Value {
    serde_json::json!({
        "kind": error.kind(),
        "message": error.message(),
        "hint": error.hint(),
        "retryable": error.is_retryable(),
    })
}

/// Commands take paths, but in a project's folder people type the names that its file declares.
fn with_project_hint(error: Error) -> Error {
    let project = (error.kind() == ErrorKind::NotFound && error.hint().is_none())
        .then(|| Project::read(Project::FILE_NAME).ok())
        .flatten();
    let Some(project) = project else { return error };
    let histories = project.histories.iter().map(|own| (&own.name, &own.path));
    let mut tables = histories.chain(project.dimensions.iter().map(|own| (&own.name, &own.path)));
    let is_missing = |name: &str| {
        let message = error.message();
        message.ends_with(&format!(" at {name}")) || message == format!("{name} does not exist")
    };
    match tables.find(|(name, path)| name != path && is_missing(name)) {
        Some((name, path)) => error.with_hint(format!("the project's {name} is at {path}")),
        None => error,
    }
}
