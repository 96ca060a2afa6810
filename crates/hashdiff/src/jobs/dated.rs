//! The snapshots in a folder or glob, told apart by the times in their paths.

use std::collections::BTreeMap;

use hashdiff_core::storage::File;
use hashdiff_core::{Resources, Result, Time, source};

/// The part of a file's path that `sources` does not spell out. A date above it is not the file's.
pub(super) fn path_below(sources: &str, file: &File) -> String {
    let (path, folder) = (file.location().to_string(), format!("{}/", sources.trim_end_matches('/')));
    let shared = path.match_indices('/').map(|(slash, _)| slash + 1).rfind(|&end| folder.starts_with(&path[..end]));
    path[shared.unwrap_or(0)..].to_owned()
}

/// The files of a folder or glob, by the time in their paths.
pub(super) fn by_time(sources: &str, resources: &Resources) -> Result<BTreeMap<Time, Vec<File>>> {
    let mut snapshots = BTreeMap::<Time, Vec<File>>::new();
    for file in source::expand(sources, resources)? {
        let below = path_below(sources, &file);
        // A glob such as 2026/01/* spells out part of the date itself.
        let time = Time::in_path(&below).or_else(|error| {
            let whole = Time::in_path(&file.location().to_string()).ok();
            whole.filter(|_| Time::in_path(sources).is_err()).ok_or_else(|| error.context(sources))
        })?;
        snapshots.entry(time).or_default().push(file);
    }
    Ok(snapshots)
}
