//! `hashdiff completions`.

use clap_complete::Shell;

use super::{Failure, Verdict};
use crate::console;

/// Print a script with which a shell completes the commands and options
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(hashdiff completions bash)")]
pub(crate) struct CompletionsArgs {
    /// The shell to complete in
    shell: Shell,
}

impl CompletionsArgs {
    pub(super) fn run(self, mut program: clap::Command) -> Result<Verdict, Failure> {
        let (name, mut script) = (program.get_name().to_owned(), Vec::new());
        clap_complete::generate(self.shell, &mut program, name, &mut script);
        console::print(String::from_utf8_lossy(&script).trim_end())?;
        Ok(Verdict::Success)
    }
}
