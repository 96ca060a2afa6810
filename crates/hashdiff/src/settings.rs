//! Options by name, as SQL and `hashdiff.toml` give them. They go through the command line's own parser, so that
//! each option is defined once: `fold_case` is `--fold-case`.

use std::any::TypeId;

use clap::error::{ContextKind, ErrorKind as Refusal};
use hashdiff_core::definition::Names;
use hashdiff_core::{Error, ErrorKind, Result};

/// The text of an option's value, or of each of its values.
pub(crate) enum Setting {
    One(String),
    List(Vec<String>),
}

fn command<T: clap::Args>() -> clap::Command {
    T::augment_args(clap::Command::new("").no_binary_name(true).disable_help_flag(true))
}

fn name_of(option: &clap::Arg) -> Option<String> {
    Some(option.get_long()?.replace('-', "_"))
}

/// The names of the options that `T` has.
pub(crate) fn names<T: clap::Args>() -> Vec<String> {
    command::<T>().get_arguments().filter_map(name_of).collect()
}

/// Reads the options whose names are `allowed`. `others` are names that the caller has read itself.
pub(crate) fn parse<'a, T: clap::Args>(
    named: impl IntoIterator<Item = (&'a str, Result<Setting>)>,
    others: &[&str],
    allowed: impl Fn(&str) -> bool,
) -> Result<T> {
    let command = command::<T>();
    let known = command.get_arguments().filter_map(|option| Some((name_of(option)?, option)));
    let known: Vec<_> = known.filter(|(name, _)| allowed(name)).collect();
    let mut words = Vec::new();
    for (name, setting) in named {
        let Some((_, option)) = known.iter().find(|(known, _)| known == name) else {
            let names: Vec<_> = others.iter().copied().chain(known.iter().map(|(name, _)| name.as_str())).collect();
            let hint = if names.is_empty() { "leave it out".into() } else { format!("use {}", names.join(", ")) };
            return Err(invalid(format!("there is no option '{name}'")).with_hint(hint));
        };
        let long = name.replace('_', "-");
        match (setting.map_err(|error| error.context(name))?, option.get_action().takes_values()) {
            (Setting::One(text), true) => words.push(format!("--{long}={text}")),
            (Setting::List(items), true) => {
                let takes_names = option.get_value_parser().type_id() == TypeId::of::<Names>();
                // An item is one name, even if it holds a comma.
                let whole =
                    |item: String| if takes_names { format!("\"{}\"", item.replace('"', "\"\"")) } else { item };
                words.extend(items.into_iter().map(|item| format!("--{long}={}", whole(item))));
            }
            (Setting::One(text), false) if text == "true" => words.push(format!("--{long}")),
            (Setting::One(text), false) if text == "false" => {}
            _ => return Err(invalid(format!("{name} must be true or false"))),
        }
    }
    let matches = command.try_get_matches_from(words).map_err(refusal)?;
    T::from_arg_matches(&matches).map_err(refusal)
}

/// clap's complaint, in the names that SQL and TOML use.
fn refusal(error: clap::Error) -> Error {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let names = |kind| {
        let options = context(kind);
        let options =
            options.split([' ', ',', '[', '=']).filter_map(|word| Some(word.strip_prefix("--")?.replace('-', "_")));
        options.collect::<Vec<_>>().join(", ")
    };
    let (option, value) = (names(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
    invalid(match (error.kind(), std::error::Error::source(&error)) {
        (_, Some(cause)) => format!("{option}: {cause}"),
        (Refusal::MissingRequiredArgument, _) => format!("it needs the named arguments {option}"),
        (Refusal::InvalidValue, _) if error.get(ContextKind::ValidValue).is_some() => {
            format!("{option} cannot be '{value}': use {}", context(ContextKind::ValidValue))
        }
        (Refusal::ArgumentConflict, _) if names(ContextKind::PriorArg) == option => format!("{option} takes one value"),
        (Refusal::ArgumentConflict, _) => format!("{option} cannot be used with {}", names(ContextKind::PriorArg)),
        _ => return crate::usage_error(&error),
    })
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}
