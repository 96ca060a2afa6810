//! The pinned vectors, read from the specification itself.

use arrow::array::ArrayRef;
use hashdiff_checksum::{Algorithm, ColumnId, RowHasher, TableChecksum};
use sha2::Digest;

use crate::{checksums, int, joined, list, map, null, record, text, typed};

/// The body of the table under a heading.
fn table(heading: &str) -> Vec<Vec<&'static str>> {
    let section = include_str!("../../../../docs/checksum.md").split_once(heading).unwrap().1;
    let lines = section.lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    lines.skip(2).map(|line| line.split('|').skip(1).map(|cell| cell.trim().trim_matches('`')).collect()).collect()
}

fn cell(data_type: &str, value: &str) -> ArrayRef {
    match value {
        "NULL" => null(),
        "[1, NULL]" => list(&[int(1), null()]),
        "{W: 'x', h: NULL}" => record(&[("W", text("x")), ("h", null())]),
        "{'b': 1, 'aa': 2}" => map(&[("b", 1), ("aa", 2)]),
        _ if data_type.starts_with("Duration") => crate::cast(&int(value.parse().unwrap()), data_type),
        _ => typed(value.trim_matches('\''), data_type),
    }
}

#[test]
fn cells() {
    let vectors = table("### Cell vectors");
    assert!(vectors.len() >= 20);
    for vector in vectors {
        let row = [("v", cell(vector[0], vector[1]))];
        assert_eq!(hex::encode(&checksums(Algorithm::Xxh3, &row)[0]), vector[3], "{vector:?}");
        // The canonical bytes show only through a digest of them.
        let bytes = hex::decode(vector[2].replace(' ', "")).unwrap();
        let message = [b"\x02\0\0\0nv".as_slice(), &(bytes.len() as u32).to_le_bytes(), &bytes].concat();
        let digest = sha2::Sha256::digest(if bytes.is_empty() { &[][..] } else { &message });
        assert_eq!(checksums(Algorithm::Sha256, &row)[0], digest.to_vec(), "{vector:?}");
    }
}

#[test]
fn rows_and_tables() {
    let vectors = table("### Row and table vectors");
    assert_eq!(vectors.len(), Algorithm::ALL.len() * 3);
    let columns = [
        joined(&[text("Ada"), text("Alan")]),
        joined(&[int(36), null()]),
        joined(&["1815-12-10", "1912-06-23"].map(|date| typed(date, "Date32"))),
    ];
    for vector in vectors {
        let ids = match vector[1] {
            "row by position" => [0, 1, 2].map(ColumnId::at),
            _ => ["Name", "age", "born"].map(ColumnId::named),
        };
        let rows = RowHasher::new(vector[0].parse().unwrap(), ids).checksums(&columns, 2).unwrap();
        let mut total = TableChecksum::default();
        total.add_all(&rows);
        let found = if vector[1] == "table" { hex::encode(total.to_bytes()) } else { hex::encode(rows.value(0)) };
        assert_eq!(found, vector[2], "{vector:?}");
    }
}
