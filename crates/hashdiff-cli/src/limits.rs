//! The options that bound what the commands and the shell may use.

use std::num::NonZeroUsize;

use hashdiff::ByteSize;

#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Limits {
    /// Spill to disk past this much memory, such as 2GiB [default: half of the machine's]
    #[arg(short, long, value_name = "SIZE")]
    pub(crate) memory_limit: Option<ByteSize>,
    /// Threads to work on [default: one for each core]
    #[arg(long, value_name = "N")]
    pub(crate) threads: Option<NonZeroUsize>,
}
