//! What queries see of histories and dimensions, whole or for a few keys.

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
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
        self.among(&data.find(&data.every_file(), &Tags::new(tags))?)
    }

    /// The columns by which [`Self::rows_where`] may choose. Each has one value in all rows of a key. There are none
    /// if the view costs nothing to work out whole.
    pub fn narrowing_columns(&self) -> Vec<String> {
        let definition = match self {
            Self::Versions(history) => history.definition(),
            Self::AsOf(history, time) if history.latest_time() > Some(*time) => history.definition(),
            _ => return Vec::new(),
        };
        // Equal floats, such as the two zeros, can still be told apart.
        let is_spelled_alike = |data_type: &DataType| {
            definition.normalisation.is_none()
                && (data_type.is_integer()
                    || data_type.is_decimal()
                    || data_type.is_string()
                    || matches!(data_type, DataType::Date32 | DataType::Timestamp(..)))
        };
        let key = definition.key().into_iter().map(|column| &definition.columns[column]);
        key.filter(|column| is_spelled_alike(&column.data_type)).map(|column| column.name.clone()).collect()
    }

    /// Its rows with the keys that `select` picks among the stored rows, by their [`Self::narrowing_columns`].
    pub fn rows_where(&self, select: impl FnOnce(&SideRef) -> Result<BooleanBuffer>) -> Result<SideRef> {
        self.among(&select(&self.data().side()?)?)
    }

    /// What it shows of some stored rows, which are all or none of each key's.
    fn among(&self, found: &BooleanBuffer) -> Result<SideRef> {
        let data = self.data();
        match self {
            Self::Changes(_) | Self::Dimension(_) => data.selected(found),
            Self::Versions(history) => history.versions_of(data.selected(found)?),
            Self::AsOf(history, time) => {
                let live = history.live_among(found, *time)?;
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
