//! The values of options. Each input is given to every parser, and is accepted if any takes it.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use hashdiff_core::definition::Names;
use hashdiff_core::reconcile::{SiteOptions, digest};
use hashdiff_core::side::SideRef;
use hashdiff_core::source::postgres::Address;
use hashdiff_core::source::redact;
use hashdiff_core::storage::Location;
use hashdiff_core::types::{parse_type, type_name};
use hashdiff_core::{ByteSize, Error, ErrorKind, Result, Time};
use hashdiff_store::compact::Retention;
use hashdiff_store::load::Bound;

use super::sample;

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "1.5GiB",
        "7d",
        "12.5%",
        "2026-01-31T09:30:00.5+05:30",
        "2026-01-31 09:30",
        "year=2026/month=1/day=3/hour=9/a.parquet",
        "2026-01-31/orders_20260131T093000-0500.csv",
        "a, \"b,\"\"c\"",
        "decimal(12,2)[]",
        "timestamptz(3)",
        "Struct(\"a\": List(Int64), \"b\": Timestamp(ms, \"+01:00\"), \"c\": FixedSizeList(2 x Decimal128(9, 2)))",
        "Map(\"entries\": non-null Struct(\"k\": non-null Utf8, \"v\": Dictionary(Int8, FixedSizeBinary(2))), unsorted)",
        "postgres://ann:a%40b@[::1]:5432,db/shop?sslmode=require#sales.\"Or\"\"ders\"",
        "s3://bucket/a%20b/*.parquet",
        "ssh://ann@[::1]:22/~/orders",
    ];
    seeds.map(Vec::from).into()
}

/// Whether `text` is a `T`. A table stores such values as text, so that must read back.
fn reads_back<T: FromStr<Err = String> + PartialEq + Debug>(text: &str, show: fn(&T) -> String) -> bool {
    text.parse::<T>().map(|value| assert_eq!(show(&value).parse(), Ok(value), "{text}")).is_ok()
}

fn shown(value: &impl Display) -> String {
    value.to_string()
}

fn accepted<T>(outcome: Result<T>) -> bool {
    outcome.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}")).is_ok()
}

/// Reads an `ssh://` URL, and is then refused for having no remote shell to run.
fn is_remote(url: &str) -> bool {
    static SIDE: std::sync::LazyLock<SideRef> = std::sync::LazyLock::new(|| sample::table(""));
    let options = SiteOptions { remote_shell: Some(String::new()), ..SiteOptions::default() };
    let refusal = digest(url, "memory:///digest", &options, &sample::host(&SIDE), &sample::resources()).unwrap_err();
    refusal.message().contains("--remote-shell")
}

pub fn parse(input: &[u8]) -> Result<()> {
    let text = &*String::from_utf8_lossy(input);
    redact(text);
    let verdicts = [
        reads_back::<ByteSize>(text, |size| (*size).into()),
        reads_back::<Time>(text, shown),
        reads_back::<Bound>(text, shown),
        text.parse::<Retention>().is_ok(),
        text.parse::<Names>().is_ok_and(|names| names.0.len() > 1),
        accepted(Time::in_path(text).map(|time| assert_eq!(time.to_string().parse(), Ok(time)))),
        accepted(parse_type(text).map(|data_type| type_name(&data_type))),
        accepted(Address::parse(text).and_then(|address| address.query())),
        text.contains("://") && accepted(Location::parse(text, &sample::resources())),
        text.starts_with("ssh://") && is_remote(text),
    ];
    if verdicts.contains(&true) { Ok(()) } else { Err(Error::new(ErrorKind::InvalidOption, "no option takes it")) }
}
