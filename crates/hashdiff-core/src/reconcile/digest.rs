//! Digests: files of bucket sums that stand in for a source.

use std::io::Read;

use arrow::datatypes::DataType;
use hashdiff_checksum::fold_name;
use serde::{Deserialize, Serialize};

use super::plan::{Plan, Terms};
use super::site::{Outline, RowSink, Site};
use super::sums::{self, Buckets, Sum, Sums};
use crate::definition::{Role, same_name};
use crate::storage::Location;
use crate::types::{hash_alike, type_name};
use crate::wire::{self, malformed};
use crate::{Error, ErrorKind, Resources, Result};

const MAGIC: &[u8] = b"hashdiff digest ";
/// It changes with the format or the checksum scheme.
const VERSION: &[u8] = b"1\n";
/// The level of a digest's buckets: 8,192 of them.
pub(super) const LEVEL: u8 = 13;
const MAX_BYTES: usize = 16 << 20;

/// What comes before the sums.
#[derive(Serialize, Deserialize)]
struct Heading {
    #[serde(flatten)]
    terms: Terms,
    /// The float columns that were text, which a narrower float must not be widened to meet.
    inferred: Vec<usize>,
}

/// The bytes of a digest, whose `sums` are at [`LEVEL`].
pub(super) fn encode(terms: Terms, inferred: Vec<usize>, sums: &Sums) -> Result<Vec<u8>> {
    Ok([MAGIC, VERSION, &wire::frame(&Heading { terms, inferred }, &sums::encode(sums))?].concat())
}

pub(super) struct Digest {
    outline: Outline,
    terms: Terms,
    sums: Sums,
}

impl Digest {
    /// The digest that `name` is, if it is one. A local file tells by its start, and a URL by ending in `.digest`.
    pub fn open(name: &str, resources: &Resources) -> Result<Option<Self>> {
        let mut start = [0; MAGIC.len()];
        let announces = std::path::Path::new(name).is_file()
            && std::fs::File::open(name).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == MAGIC;
        if !announces && !name.ends_with(".digest") {
            return Ok(None);
        }
        let location = Location::parse(name, resources)?;
        if location.file()?.is_some_and(|file| file.size() > MAX_BYTES as u64) {
            return Err(malformed("it is too long for a digest").context(location));
        }
        Self::parse(&location.to_string(), &location.read()?).map(Some).map_err(|error| error.context(location))
    }

    fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| malformed("it does not begin as a digest does"))?;
        let mut rest = rest.strip_prefix(VERSION).ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "the digest's format is not version 1")
                .with_hint("make both digests with the same version of hashdiff")
        })?;
        let frame = wire::read(&mut rest, MAX_BYTES)?.filter(|_| rest.is_empty());
        let (Heading { terms, inferred }, body) =
            wire::unpack(&frame.ok_or_else(|| malformed("its length is wrong"))?, MAX_BYTES)?;
        terms.check()?;
        let outline = Outline { inferred, made_under: Some(terms.clone()), ..Outline::new(name, &terms.schema) };
        Ok(Self { outline, terms, sums: sums::decode(&body, LEVEL)? })
    }

    /// The option in which a plan departs from the terms that the sums were made under.
    fn departure(&self, plan: &Plan) -> Option<&'static str> {
        let (own, asked) = (&self.terms, &plan.terms);
        let role_of = |column| asked.roles.get(plan.from.iter().position(|from| *from == Some(column))?);
        let mut roles = own.roles.iter().enumerate().map(|(column, role)| (role, role_of(column)));
        let names = |(column, from): (usize, &Option<usize>)| {
            let name = |terms: &Terms, at: usize| terms.schema.fields().get(at).map(|it| fold_name(it.name()));
            from.is_some_and(|from| name(own, from) != name(asked, column))
        };
        let (was, is) = (&own.normalisation, &asked.normalisation);
        let departures = [
            (roles.clone().any(|(was, is)| (*was == Role::Key) != (is == Some(&Role::Key))), "--key"),
            (
                roles.any(|(was, is)| (*was == Role::Compared) != (is == Some(&Role::Compared))),
                "--columns, --ignore or --exclude",
            ),
            (plan.from.iter().enumerate().any(names), "--rename or --alias"),
            (own.algorithm.for_keys() != asked.algorithm.for_keys(), "--algorithm"),
            (was.trim != is.trim, "--trim"),
            (was.fold_case != is.fold_case, "--fold-case"),
            (was.empty_as_null != is.empty_as_null, "--empty-as-null"),
            (was.round != is.round, "--round"),
            (own.condition != asked.condition, "--where"),
        ];
        let compares_excluded = asked.schema.fields().iter().zip(&asked.roles).any(|(field, role)| {
            *role != Role::Ignored && own.excluded.iter().any(|name| same_name(name, field.name()))
        });
        departures
            .into_iter()
            .chain([(compares_excluded, "--exclude")])
            .find(|(departs, _)| *departs)
            .map(|(_, option)| option)
    }
}

impl Site for Digest {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    /// The values cannot be converted any more, so a type fits only if equal values have equal checksums in it.
    fn fit(&self, column: usize, to: &DataType) -> Result<()> {
        use DataType::*;
        let field = self.outline.schema.field(column);
        let is_alike = match (field.data_type(), to) {
            (Timestamp(_, zone), Timestamp(_, other)) => zone.is_some() == other.is_some(),
            (Time32(_) | Time64(_), Time32(_) | Time64(_)) | (Binary | FixedSizeBinary(_), Binary) => true,
            (Float32, Float64) => true,
            (own, to) if own.is_integer() && to.is_numeric() || own.is_numeric() && to.is_integer() => true,
            (own, to) => hash_alike(own, to),
        };
        if is_alike || self.terms.roles.get(column) == Some(&Role::Ignored) {
            return Ok(());
        }
        let (name, own) = (field.name(), type_name(field.data_type()));
        let message =
            format!("{} has checksums of column {name} as {own}, not as {}", self.outline.name, type_name(to));
        Err(Error::new(ErrorKind::Schema, message)
            .with_hint(format!("make the digests with the same --cast {name}=TYPE")))
    }

    fn prepare(&self, plan: &Plan) -> Result<Sum> {
        if let Some(option) = self.departure(plan) {
            let message = format!("{} was made under other options: {option} differs", self.outline.name);
            return Err(Error::new(ErrorKind::InvalidOption, message)
                .with_hint("make the digests with the same options; reconcile need not repeat them"));
        }
        for (from, field) in plan.from.iter().zip(plan.terms.schema.fields()) {
            from.iter().try_for_each(|&from| self.fit(from, field.data_type()))?;
        }
        Ok(sums::total(&self.sums))
    }

    fn sums(&self, within: &Buckets, level: u8) -> Result<Sums> {
        if level <= LEVEL { Ok(within.gather(&self.sums, LEVEL, level)) } else { Err(has_no_rows(&self.outline.name)) }
    }

    fn rows(&self, _: &Buckets, _: RowSink<'_>) -> Result<()> {
        Err(has_no_rows(&self.outline.name))
    }
}

fn has_no_rows(name: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{name} is a digest, which has no rows"))
}
