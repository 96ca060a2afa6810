//! File formats, and the extensions that name them.

/// A format of files.
#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Format {
    /// Delimited text, with any common separator
    Csv,
    /// Delimited text, with tabs
    Tsv,
    /// One JSON object on each line
    #[value(alias = "json", alias = "ndjson", alias = "nd-json")]
    Jsonl,
    /// Apache Parquet
    Parquet,
    /// An Arrow IPC file or stream
    #[value(alias = "ipc")]
    Arrow,
}

pub(crate) const ARROW_FILE_START: &[u8] = b"ARROW1";

impl Format {
    /// The format that the first bytes of a stream declare.
    pub(crate) fn announced_by(start: &[u8]) -> Option<Self> {
        match start {
            [b'P', b'A', b'R', b'1', 0x15, ..] => Some(Self::Parquet),
            [b'{', b'"' | b' ', ..] => Some(Self::Jsonl),
            _ => (start.starts_with(ARROW_FILE_START) || start.starts_with(&[0xff; 4])).then_some(Self::Arrow),
        }
    }
}

/// What may be wrapped around text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

/// The end of a file's name, such as `.csv.gz`.
pub(crate) struct Extension {
    /// In lower case, without the dot or the compression.
    pub name: String,
    pub compression: Option<Compression>,
}

impl Extension {
    pub fn of(path: &str) -> Self {
        let file = path.rsplit(['/', '\\']).next().unwrap_or(path).to_ascii_lowercase();
        let mut endings = file.split('.').skip(1).collect::<Vec<_>>();
        let compression = match endings.last() {
            Some(&"gz" | &"gzip") => Some(Compression::Gzip),
            Some(&"zst" | &"zstd") => Some(Compression::Zstd),
            _ => None,
        };
        endings.pop_if(|_| compression.is_some());
        Self { name: endings.pop().unwrap_or_default().to_owned(), compression }
    }

    pub fn format(&self) -> Option<Format> {
        Some(match self.name.as_str() {
            "csv" => Format::Csv,
            "tsv" | "tab" => Format::Tsv,
            "jsonl" | "ndjson" | "json" => Format::Jsonl,
            "parquet" | "parq" | "pq" => Format::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Format::Arrow,
            _ => return None,
        })
    }
}
