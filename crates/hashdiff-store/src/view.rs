//! What queries see of histories and dimensions, whole or for a few keys.

use hashdiff_core::side::{Rows, SideRef, project};
use hashdiff_core::{Result, Time};

use crate::dimension::Dimension;
use crate::history::History;
use crate::table::{FileSet, Tags};

/// One way to read a table.
pub enum View {
    /// [`History::rows`].
    Changes(History),
    /// [`History::versions`].
    Versions(History),
    /// [`History::as_of`].
    AsOf(History, Time),
    /// [`Dimension::rows`].
    Dimension(Box<Dimension>),
}

impl View {
    /// The names of the key's columns.
    pub fn key_names(&self) -> Vec<String> {
        match self {
            Self::Changes(history) | Self::Versions(history) | Self::AsOf(history, _) => {
                history.definition().key_names()
            }
            Self::Dimension(dimension) => dimension.key_names(),
        }
    }

    /// All its rows.
    pub fn rows(&self) -> Result<SideRef> {
        match self {
            Self::Changes(history) => history.rows(),
            Self::Versions(history) => history.versions(),
            Self::AsOf(history, time) => history.as_of(*time),
            Self::Dimension(dimension) => dimension.rows(),
        }
    }

    /// Its rows with these keys, and perhaps with a few others. Hardly anything else is read.
    pub fn rows_of(&self, keys: &Rows) -> Result<SideRef> {
        let data = self.data();
        let tags = if keys.is_empty() { Vec::new() } else { data.tagger().each(keys)? };
        let found = data.find(&data.every_file(), &Tags::new(tags))?;
        match self {
            Self::Changes(_) | Self::Dimension(_) => data.selected(&found),
            Self::Versions(history) => history.versions_of(data.selected(&found)?),
            Self::AsOf(history, time) => {
                let live = history.live_among(&found, *time)?;
                Ok(project(data.selected(&live)?, &history.definition().present_at(*time)))
            }
        }
    }

    fn data(&self) -> &FileSet {
        match self {
            Self::Changes(history) | Self::Versions(history) | Self::AsOf(history, _) => &history.table.data,
            Self::Dimension(dimension) => &dimension.table.data,
        }
    }
}
