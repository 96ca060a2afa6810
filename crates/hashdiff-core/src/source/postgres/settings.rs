//! A connection's settings, gathered from where libpq looks for them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Address;

/// Each setting that the environment may give, with its variable.
const VARIABLES: [(&str, &str); 16] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

const DEFAULTS: [(&str, &str); 2] = [("application_name", "hashdiff"), ("connect_timeout", "30")];

pub(super) type Settings = BTreeMap<String, String>;

/// The URL's settings, and then the environment's, the password file's and the defaults.
pub(super) fn of(address: &Address) -> Settings {
    let mut settings: Settings = DEFAULTS.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let variable = |variable| std::env::var(variable).ok().filter(|value| !value.is_empty());
    settings.extend(VARIABLES.iter().filter_map(|&(name, key)| Some((name.into(), variable(key)?))));
    settings.extend(address.settings.clone());
    if !settings.contains_key("hostaddr") {
        settings.entry("host".into()).or_insert("localhost".into());
    }
    let passfile = settings.remove("passfile").map(PathBuf::from).or_else(|| home_file(".pgpass"));
    if !settings.contains_key("password") {
        let password = passfile.and_then(|file| password_in(&std::fs::read_to_string(file).ok()?, &settings));
        settings.extend(password.map(|password| ("password".into(), password)));
    }
    settings
}

/// A file in the user's home folder, if it is there.
pub(super) fn home_file(name: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(name)).filter(|path| path.is_file())
}

/// The password on the first `host:port:database:user:password` line that matches.
fn password_in(file: &str, settings: &Settings) -> Option<String> {
    let setting = |name| settings.get(name).map(String::as_str);
    let login = std::env::var("USER").ok();
    let user = setting("user").or(login.as_deref());
    let host =
        setting("host").or(setting("hostaddr")).map(|host| if host.starts_with('/') { "localhost" } else { host });
    let wanted = [host, setting("port").or(Some("5432")), setting("dbname").or(user), user];
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.push(characters.next()?),
                _ => fields.last_mut()?.push(character),
            }
        }
        let matches = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || Some(field.as_str()) == wanted);
        fields.into_iter().nth(wanted.len()).filter(|_| matches)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_gives_the_password() {
        let settings = Address::parse("postgres://ann@db.example/shop").unwrap().settings;
        let file = "#*:*:*:*:no\ndb.example:5433:*:ann:no\n*:5432:shop:ann:a\\:b\\\\\n*:*:*:*:no\n";
        assert_eq!(password_in(file, &settings).as_deref(), Some("a:b\\"));
        assert_eq!(password_in("*:*:*:bo:no\n*:*", &settings), None);
    }
}
