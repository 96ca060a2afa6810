//! Writes the command reference from the definitions that `--help` prints.

use clap::{Arg, Command};

use crate::page::anchor;

const INTRODUCTION: &str = "# Commands

This page is made from the same text as `--help`. Results go to standard output, and progress and messages to standard
error. Colour is used on a terminal, unless `NO_COLOR` is set. [In production](production.md) has the exit statuses.
";
/// The headings whose options several commands take, and which are therefore listed once.
const SHARED: [&str; 4] = ["What is compared", "Reading sources", "Guards", "Running"];
const TABLE_HEAD: &str = "\n| Argument | Meaning |\n|---|---|\n";

pub fn page() -> String {
    let mut program = hashdiff_cli::command().disable_help_subcommand(true);
    program.build();
    let commands: Vec<_> = program.get_subcommands().filter(|command| !command.is_hide_set()).collect();
    let load = program.find_subcommand("load").unwrap();
    let mut page = INTRODUCTION.to_owned() + "\n| Command | What it does |\n|---|---|\n";
    for command in &commands {
        page += &format!("| [`{0}`](#{0}) | {1} |\n", command.get_name(), command.get_about().unwrap());
    }
    page += "| None | Run [the SQL shell](#the-shell) |\n";
    for command in commands {
        page += &section(command.get_name(), command, load);
    }
    page += &section("The shell", &program, load);
    for heading in SHARED {
        page += &format!("\n## {heading}\n{TABLE_HEAD}{}", under(load, heading).map(row).collect::<String>());
    }
    page
}

fn under<'a>(command: &'a Command, heading: &'a str) -> impl Iterator<Item = &'a Arg> {
    command.get_arguments().filter(move |argument| argument.get_help_heading() == Some(heading))
}

/// A command's example and arguments. Of the shared ones it lists only those that it words otherwise than `load`.
fn section(title: &str, command: &Command, load: &Command) -> String {
    let examples = command.get_after_help().unwrap_or_else(|| panic!("{title} has no example")).to_string();
    let examples: String = examples.lines().skip(1).map(|line| format!("{}\n", line.trim())).collect();
    let takes_all = |heading: &&str| {
        under(load, heading).all(|own| under(command, heading).any(|other| other.get_id() == own.get_id()))
    };
    let shared: Vec<_> = SHARED.into_iter().filter(takes_all).collect();
    let listed_later: Vec<_> = shared.iter().flat_map(|heading| under(load, heading)).map(row).collect();
    let own = command.get_arguments().filter(|argument| !["help", "version"].contains(&argument.get_id().as_str()));
    let rows: String = own.map(row).filter(|row| !listed_later.contains(row)).collect();
    let links: Vec<_> = shared.iter().map(|heading| format!("[{heading}](#{})", anchor(heading))).collect();
    let also = if links.is_empty() {
        String::new()
    } else {
        format!("\nIt also takes the other options under {}.\n", links.join(", "))
    };
    format!("\n## {title}\n\n```sh parse-only\n{examples}```\n{TABLE_HEAD}{rows}{also}")
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let group = argument.get_help_heading().filter(|heading| !SHARED.contains(heading));
    let mut meaning = group.map(|heading| format!("{heading}: ")).unwrap_or_default();
    meaning += &argument.get_help().unwrap().to_string();
    if argument.get_action().takes_values() {
        let values: Vec<_> = argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        if !values.is_empty() && !argument.is_hide_possible_values_set() {
            meaning += &format!(" [values: {}]", values.join(", "));
        }
        for default in argument.get_default_values().iter().filter(|_| !argument.is_hide_default_value_set()) {
            meaning += &format!(" [default: {}]", default.display());
        }
    }
    let cells = [format!("{short}`{}`", argument.to_string().replace(['<', '>'], "")), meaning];
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}
