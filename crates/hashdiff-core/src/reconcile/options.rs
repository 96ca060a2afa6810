//! The options of `reconcile` and `digest`.

use crate::definition::CompareOptions;
use crate::source::ReadOptions;

/// Everything that `reconcile` and `digest` can be told, apart from their sources.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct SiteOptions {
    /// Compare only the rows for which this condition holds
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    pub condition: Option<String>,
    /// The command that reaches the machine of an ssh:// source [default: ssh]
    #[arg(long, value_name = "COMMAND")]
    pub remote_shell: Option<String>,
    /// The path of hashdiff on that machine [default: hashdiff]
    #[arg(long, value_name = "PATH")]
    pub remote_program: Option<String>,
    /// What is compared.
    #[command(flatten)]
    pub compare: CompareOptions,
    /// How the sources are read.
    #[command(flatten)]
    pub read: ReadOptions,
}
