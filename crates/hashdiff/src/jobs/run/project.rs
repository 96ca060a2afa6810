//! `hashdiff.toml`: the sources, histories and dimensions of a warehouse.

use std::path::Path;

use hashdiff_core::source::ReadOptions;
use hashdiff_core::{Error, Result};
use hashdiff_store::load::{Guards, LoadOptions};
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::template::{DatedPath, with_variables};
use crate::jobs::IntegrateOptions;
use crate::settings::{self, Setting, invalid};

/// The options that belong to one run, and so not in a file.
const ONE_RUN: [&str; 4] = ["as_of", "dry_run", "replace", "redefine"];

/// A warehouse as a file declares it. Its tables are in the file's order, and its paths need no resolving.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Project {
    /// What is loaded.
    pub sources: Vec<ProjectSource>,
    /// Persistent Staging.
    pub histories: Vec<ProjectHistory>,
    /// Integration.
    pub dimensions: Vec<ProjectDimension>,
}

/// A `[sources.NAME]`.
#[derive(Clone)]
#[non_exhaustive]
pub struct ProjectSource {
    /// Its name.
    pub name: String,
    /// Where it is. A secret that the environment lacks is an error only for the runs that need it.
    pub path: Result<DatedPath>,
    /// How it is read. The path for its rejected rows may spell a time.
    pub read: ReadOptions,
}

impl std::fmt::Debug for ProjectSource {
    /// Leaves out the path, which may hold a password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProjectSource").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A `[histories.NAME]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProjectHistory {
    /// Its name.
    pub name: String,
    /// Its folder or URL.
    pub path: String,
    /// Its source's place in [`Project::sources`]. One without is loaded by other means.
    pub source: Option<usize>,
    /// How it is loaded, the standing guards included.
    pub options: LoadOptions,
}

/// A `[dimensions.NAME]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProjectDimension {
    /// Its name.
    pub name: String,
    /// Its folder or URL.
    pub path: String,
    /// Its history's place in [`Project::histories`].
    pub history: usize,
    /// How it is kept. The path for its change set may spell a time.
    pub options: IntegrateOptions,
}

type Sections = std::collections::BTreeMap<Spanned<String>, Table>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Declared {
    warehouse: Option<String>,
    guards: Table,
    sources: Sections,
    histories: Sections,
    dimensions: Sections,
}

impl Project {
    /// The name under which a project file is looked for.
    pub const FILE_NAME: &str = "hashdiff.toml";

    /// Reads a project file, whose relative paths start at its own folder.
    pub fn read(file: impl AsRef<Path>) -> Result<Self> {
        let file = file.as_ref();
        let read = || Self::parse(&std::fs::read_to_string(file)?, file.parent().unwrap_or(Path::new("")));
        read().map_err(|error| error.context(file.display()))
    }

    /// Reads the text of a project file, whose relative paths start at `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let declared: Declared = toml::from_str(text).map_err(|error| {
            // The parser's own rendering would quote the line, which may hold a password.
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            invalid(error.message()).context(format_args!("line {}", before.matches('\n').count() + 1))
        })?;
        let warehouse = resolve(folder, &filled(declared.warehouse.as_deref().unwrap_or("warehouse"))?);
        let place = |table: &mut Table, layer: &str, name: &str| match take_text(table, "path")? {
            Some(path) => Ok::<_, Error>(resolve(folder, &filled(&path)?)),
            None => Ok(format!("{}/{layer}/{name}", warehouse.trim_end_matches('/'))),
        };
        options::<Guards>(&declared.guards, &[], |_| true).map_err(|error| error.context("[guards]"))?;

        let sources = each("sources", declared.sources, |name, mut table| {
            let path = take_text(&mut table, "path")?.ok_or_else(|| invalid("it needs a path"))?;
            let mut read: ReadOptions = options(&table, &["path"], |_| true)?;
            read.rejects = read.rejects.map(|path| resolve(folder, &path));
            Ok(ProjectSource { name, path: filled(&path).map(|path| DatedPath(resolve(folder, &path))), read })
        })?;
        let histories = each("histories", declared.histories, |name, mut table| {
            let path = place(&mut table, "psa", &name)?;
            let source = reference(&mut table, "source", &name, sources.iter().map(|source| &source.name))?;
            for (guard, bound) in &declared.guards {
                table.entry(guard).or_insert(bound.clone());
            }
            Ok(ProjectHistory { name, path, source, options: options(&table, &["path", "source"], |_| true)? })
        })?;
        let dimensions = each("dimensions", declared.dimensions, |name, mut table| {
            let path = place(&mut table, "integration", &name)?;
            let history = reference(&mut table, "history", &name, histories.iter().map(|history| &history.name))?;
            let of_sources = settings::names::<ReadOptions>();
            let mut options: IntegrateOptions =
                options(&table, &["path", "history"], |option| !of_sources.iter().any(|other| other == option))?;
            options.output = options.output.map(|path| resolve(folder, &path));
            Ok(ProjectDimension { name, path, history: history.ok_or_else(|| invalid("it needs a history"))?, options })
        })?;
        let project = Self { sources, histories, dimensions };
        project.check().map(|()| project)
    }

    fn check(&self) -> Result<()> {
        let is_loaded = |source: usize| self.histories.iter().any(|history| history.source == Some(source));
        if let Some(unused) = (0..self.sources.len()).find(|&source| !is_loaded(source)) {
            let name = &self.sources[unused].name;
            return Err(
                invalid(format!("no history loads [sources.{name}]")).with_hint(format!("add [histories.{name}]"))
            );
        }
        // Histories may share a folder, so that several sources load one table.
        let mut taken: std::collections::HashSet<_> = self.histories.iter().map(|history| &history.path).collect();
        let mut written = self.dimensions.iter().flat_map(|own| [&own.path].into_iter().chain(&own.options.output));
        written
            .find(|path| !taken.insert(path))
            .map_or(Ok(()), |path| Err(invalid(format!("two tables write to {path}"))))
    }
}

/// What `read` makes of each `[kind.NAME]`, in the file's order.
fn each<T>(kind: &str, sections: Sections, read: impl Fn(String, Table) -> Result<T>) -> Result<Vec<T>> {
    let mut sections: Vec<_> = sections.into_iter().collect();
    sections.sort_by_key(|(name, _)| name.span().start);
    let read = |(name, table): (Spanned<String>, Table)| {
        let name = name.into_inner();
        let is_plain = !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
        let table =
            if is_plain { read(name.clone(), table) } else { Err(invalid("a name has only letters, digits, _ and -")) };
        table.map_err(|error| error.context(format_args!("[{kind}.{name}]")))
    };
    sections.into_iter().map(read).collect()
}

/// The place of the name that `key` gives, or else of the section's own name if that is among `names`.
fn reference<'a>(
    table: &mut Table,
    key: &str,
    own: &str,
    names: impl Iterator<Item = &'a String>,
) -> Result<Option<usize>> {
    let (given, names): (_, Vec<&str>) = (take_text(table, key)?, names.map(String::as_str).collect());
    match (names.iter().position(|name| *name == given.as_deref().unwrap_or(own)), given) {
        (None, Some(given)) => {
            Err(invalid(format!("there is no {key} {given}"))
                .with_hint(format!("the file declares {}", names.join(", "))))
        }
        (found, _) => Ok(found),
    }
}

fn take_text(table: &mut Table, key: &str) -> Result<Option<String>> {
    let text = |value: Value| value.as_str().map(str::to_owned).ok_or_else(|| invalid(format!("{key} must be text")));
    table.remove(key).map(text).transpose()
}

fn filled(text: &str) -> Result<String> {
    with_variables(text, |name| std::env::var(name).ok())
}

fn resolve(folder: &Path, path: &str) -> String {
    if path.contains("://") { path.to_owned() } else { folder.join(path).to_string_lossy().into_owned() }
}

/// A section's options. `own` are its other keys, which have been taken out.
fn options<T: clap::Args>(table: &Table, own: &[&str], allowed: impl Fn(&str) -> bool) -> Result<T> {
    let text = |value: &Value| match value {
        Value::String(text) => filled(text),
        Value::Array(_) | Value::Table(_) => Err(invalid("a list cannot hold lists or tables")),
        Value::Datetime(time) => Ok(time.to_string()),
        other => Ok(other.to_string()),
    };
    let setting = |value: &Value| match value {
        Value::Array(items) => items.iter().map(text).collect::<Result<_>>().map(Setting::List),
        Value::Table(pairs) => pairs
            .iter()
            .map(|(name, value)| Ok(format!("{name}={}", text(value)?)))
            .collect::<Result<_>>()
            .map(Setting::List),
        _ => text(value).map(Setting::One),
    };
    if let Some(name) = table.keys().find(|name| ONE_RUN.contains(&name.as_str())) {
        let hint = format!("give hashdiff run --{}", name.replace('_', "-"));
        return Err(invalid(format!("{name} belongs to one run")).with_hint(hint));
    }
    let named = table.iter().map(|(name, value)| (name.as_str(), setting(value)));
    settings::parse(named, own, |name| !ONE_RUN.contains(&name) && allowed(name))
}
