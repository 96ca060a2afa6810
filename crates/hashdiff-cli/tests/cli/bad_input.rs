//! Bad input ends with status 2 and a message that names the file and the cause, and writes nothing.

use crate::desk::Desk;

const GOOD: (&str, &str) = ("good.csv", "id,v;1,a;2,b");

#[test]
fn a_bad_source_is_refused_by_every_command() {
    let desk = Desk::with(&[
        GOOD,
        ("keyless.csv", "no,v;1,a"),
        ("twice.csv", "id,v;1,a;1,b"),
        ("ragged.csv", "id,v;1,a;2;3,c"),
        ("header.csv", "id,v,v;1,a,b"),
        ("split/a.csv", "id,v;1,a;2,b"),
        ("split/b.csv", "id,v;1,c"),
    ]);
    desk.json("load good.csv --into h --key id --as-of 2026-01-01", 0);
    desk.json("diff good.csv split/b.csv --key id --output cut.parquet", 0);
    let whole = std::fs::read(desk.path("cut.parquet")).unwrap();
    std::fs::write(desk.path("cut.parquet"), &whole[..whole.len() / 2]).unwrap();
    for (source, kind, cause) in [
        ("absent.csv", "not_found", "does not exist"),
        ("keyless.csv", "schema", "id"),
        ("twice.csv", "duplicate_key", "id = 1"),
        ("ragged.csv", "bad_input", "line 3"),
        ("header.csv", "schema", "column v"),
        ("split", "duplicate_key", "b.csv"),
        ("cut.parquet", "bad_input", "Parquet"),
    ] {
        for line in [
            format!("diff good.csv {source} --key id --output new/out.parquet"),
            format!("diff {source} good.csv --key id --output out.csv"),
            format!("load {source} --into h --as-of 2026-01-02"),
            format!("load {source} --into new/h --key id --as-of 2026-01-02"),
        ] {
            desk.refuses(&line, kind, &[source, cause]);
        }
    }
}

#[test]
fn a_bad_option_is_refused_with_the_way_forward() {
    let desk = Desk::with(&[GOOD, ("other/notes.txt", "mine"), ("feed.csv", "id,v,_change;1,a,I")]);
    desk.json("load good.csv --into h --key id --as-of 2026-01-01", 0);
    for (line, kind, phrase) in [
        ("load good.csv --into new --as-of 2026-01-02", "invalid_option", "--key 'id'"),
        ("load good.csv --into h", "invalid_option", "--as-of"),
        ("load good.csv --into h --as-of 02/01/2026", "invalid_option", "2026-01-31"),
        ("load good.csv --into h --as-of 2026-01-02 --max-deletes lots", "invalid_option", "percentage"),
        ("load good.csv --into h --as-of 2026-01-02 --where `vv = 'a'`", "schema", "did you mean v?"),
        ("load good.csv --into h --as-of 2026-01-02 --where `v =`", "sql", "--where"),
        ("load good.csv --into h --as-of 2026-01-02 --where `id + 1`", "sql", "true or false"),
        ("load good.csv --into h --as-of 2026-01-02 --where `random() < 2`", "sql", "clock or chance"),
        ("load good.csv --into h --as-of 2026-01-02 --where `current_date > '2020-01-01'`", "sql", "clock or chance"),
        ("load feed.csv --into h --as-of 2026-01-02", "schema", "--mode changes"),
        ("load good.csv --into other --key id --as-of 2026-01-02", "invalid_option", "other"),
        ("load good.csv --into good.csv --key id --as-of 2026-01-02", "invalid_option", "good.csv"),
        ("load good.csv --into h --as-of 2026-01-02 --where `id IN (SELECT 1)`", "sql", "subquery"),
        ("diff good.csv good.csv --key id --exclude id", "schema", "part of the key"),
        ("diff h good.csv --output ./good.csv", "invalid_option", "one of the sources"),
        ("log other", "not_found", "no history at other"),
        ("verify absent", "not_found", "absent"),
        ("undo h --load 2", "not_found", "hashdiff log"),
    ] {
        desk.refuses(line, kind, &[phrase]);
    }
}

#[test]
fn dates_saved_as_a_spreadsheet_counts_them_are_not_taken_for_changes() {
    let desk = Desk::with(&[("dates.csv", "id,born;1,2026-01-31"), ("serials.csv", "id,born;1,46053")]);
    desk.refuses("diff dates.csv serials.csv --key id", "schema", &["born", "--cast born=text"]);
    desk.counts("diff dates.csv serials.csv --key id --cast born=text", [0, 1, 0, 0]);
}
