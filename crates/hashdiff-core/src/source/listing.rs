//! The files that a path, folder or glob stands for.

use glob::{MatchOptions, Pattern};

use crate::storage::{File, Location};
use crate::{Error, ErrorKind, Resources, Result};

pub(super) const WILDCARDS: [char; 3] = ['*', '?', '['];
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// The files of a source, in the order of their paths. Fails if there are none.
///
/// Within a folder or glob, names that start with `_` or `.` are skipped, as writers use them for markers and
/// unfinished work.
pub fn expand(source: &str, resources: &Resources) -> Result<Vec<File>> {
    // A name that exists is taken as it stands, even if it holds brackets.
    let mut files = files_at(source, resources)?;
    if files.is_empty() && source.contains(WILDCARDS) {
        files = if source.contains("://") { glob_store(source, resources)? } else { glob_disk(source, resources)? };
    }
    if files.is_empty() {
        let is_place = source.contains(WILDCARDS) || std::path::Path::new(source).is_dir();
        let problem = if is_place { "has no files" } else { "does not exist" };
        return Err(Error::new(ErrorKind::NotFound, format!("{source} {problem}")));
    }
    Ok(files)
}

/// Refuses to let `option` write to `path`, if that is one of a source's files under any name.
pub fn check_spared(source: &str, option: &str, path: &str, resources: &Resources) -> Result<()> {
    let target = Location::parse(path, resources)?;
    if target.file()?.is_none() {
        return Ok(());
    }
    let real = |location: &Location| location.url().to_file_path().ok().and_then(|path| path.canonicalize().ok());
    let is_target =
        |own: &Location| own.url() == target.url() || real(own).is_some_and(|own| Some(own) == real(&target));
    // A source that is not files, such as a database's table, has none to lose.
    if expand(source, resources).unwrap_or_default().iter().any(|file| is_target(file.location())) {
        let message = format!("{option} would overwrite {path}, which is one of the sources");
        return Err(Error::new(ErrorKind::InvalidOption, message).with_hint("name another file"));
    }
    Ok(())
}

fn files_at(path: &str, resources: &Resources) -> Result<Vec<File>> {
    let location = Location::parse(path, resources)?;
    match location.file()? {
        Some(file) => Ok(vec![file]),
        None => visible_files(&location, |_| true),
    }
}

fn visible_files(folder: &Location, wanted: impl Fn(&str) -> bool) -> Result<Vec<File>> {
    let (mut files, mut tables) = (Vec::new(), std::collections::BTreeSet::new());
    for file in folder.list()? {
        let path = folder.relative(file.location().path()).unwrap_or_default();
        if let Some((table, _)) =
            path.split_once("_delta_log/").filter(|(table, _)| table.is_empty() || table.ends_with('/'))
        {
            tables.insert(table.to_owned());
        }
        if !is_hidden(&path) && wanted(&path) {
            files.push((path, file));
        }
    }
    match tables.iter().find(|table| table.is_empty() || files.iter().any(|(path, _)| path.starts_with(*table))) {
        Some(table) => {
            let table = if table.is_empty() { folder.clone() } else { folder.child(table.trim_end_matches('/')) };
            let message = format!("{table} is a Delta table, whose files also hold rows that it has removed");
            Err(Error::new(ErrorKind::Unsupported, message).with_hint("name the table's own folder"))
        }
        None => Ok(files.into_iter().map(|(_, file)| file).collect()),
    }
}

fn is_hidden(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.') || name.starts_with('_') && !name.contains('='))
}

/// A glob's folder, with its slash, and the pattern below it.
pub(super) fn split_glob(glob: &str) -> (&str, &str) {
    let literal = &glob[..glob.find(WILDCARDS).unwrap_or(glob.len())];
    glob.split_at(literal.rfind('/').map_or(0, |slash| slash + 1))
}

/// Walks only the folders that the pattern can match, where a store must list everything.
fn glob_disk(glob: &str, resources: &Resources) -> Result<Vec<File>> {
    let (folder, pattern) = split_glob(glob);
    let mut files = Vec::new();
    for path in glob::glob_with(glob, MATCHING).map_err(|error| bad_glob(glob, &error))? {
        let path = path.map_err(|error| Error::from(std::io::Error::from(error)).context(glob))?;
        let path = path.to_string_lossy();
        let below = path.strip_prefix(folder).or(path.strip_prefix(folder.trim_start_matches("./"))).unwrap_or(pattern);
        if !is_hidden(below) {
            files.extend(files_at(&format!("{folder}{below}"), resources)?);
        }
    }
    files.sort_by(|a, b| a.location().path().cmp(b.location().path()));
    files.dedup_by(|a, b| a.location().path() == b.location().path());
    Ok(files)
}

fn glob_store(glob: &str, resources: &Resources) -> Result<Vec<File>> {
    let (folder, pattern) = split_glob(glob);
    let pattern = Pattern::new(pattern.trim_end_matches('/')).map_err(|error| bad_glob(glob, &error))?;
    visible_files(&Location::parse(folder, resources)?, |path| {
        let mut ends = path.match_indices('/').map(|(slash, _)| slash).chain([path.len()]);
        ends.any(|end| pattern.matches_with(&path[..end], MATCHING))
    })
}

fn bad_glob(glob: &str, error: &glob::PatternError) -> Error {
    Error::new(ErrorKind::NotFound, format!("{glob} does not exist, and is not a glob: {}", error.msg))
}
