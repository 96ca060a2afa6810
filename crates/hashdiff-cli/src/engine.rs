//! Where this process's jobs and queries run, if not in the process itself.

use std::sync::OnceLock;

use hashdiff::Resources;
use hashdiff::datafusion::prelude::SessionContext;

/// Something that takes over the work of the commands and the shell, such as a cluster.
pub trait Engine: Send + Sync {
    /// The resources that a command starts from.
    fn resources(&self) -> Resources;
    /// The shell's session, given the one that it would use by itself.
    fn session(&self, local: SessionContext) -> SessionContext;
}

static CHOSEN: OnceLock<Box<dyn Engine>> = OnceLock::new();

pub(crate) fn choose(engine: Box<dyn Engine>) {
    CHOSEN.get_or_init(|| engine);
}

pub(crate) fn resources() -> Resources {
    CHOSEN.get().map_or_else(Resources::default, |engine| engine.resources())
}

pub(crate) fn session(local: SessionContext) -> SessionContext {
    match CHOSEN.get() {
        Some(engine) => engine.session(local),
        None => local,
    }
}
