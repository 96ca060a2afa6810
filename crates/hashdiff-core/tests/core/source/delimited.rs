//! Splitting delimited text into rows and cells.

use std::io::Cursor;

use arrow::array::AsArray;
use hashdiff_core::source::{MAX_COLUMNS, MAX_ROW_BYTES, open_stream};
use hashdiff_core::{ErrorKind, Resources};
use rand::prelude::*;

use super::*;

const CLEAN: [&str; 3] = ["id|name|n", "1|Zoë|5", "2|b, c|~"];

#[test]
fn how_a_file_was_saved_makes_no_difference() {
    for text in [
        "id,name,n\n1,Zoë,5\n2,\"b, c\",\n",
        "\u{feff}id,name,n\r\n1,Zoë,5\r\n2,\"b, c\",",
        "id,name,n\r1,Zoë,5\r2,\"b, c\",\r",
        "id;name;n\n1;Zoë;5\r\n2;b, c;\n\n\n",
        "id\tname\tn\n1\tZoë\t5\n   \n2\tb, c\t\n\t\t\n",
        "sep=|\nid|name|n\n1|Zoë|5\n2|b, c|\n",
        "\"id\",\"name\",\"n\"\n\"1\",\"Zoë\",\"5\"\n\"2\",\"b, c\",\"\"\n",
        "id, name, n\n1, Zoë, 5\n2, \"b, c\", \n",
        "id ,name ,n ,\n1,Zoë,5,\n2,\"b, c\",,\n,,,\n",
        "Report,,\n,,\nid,name,n\n1,Zoë,5\n2,\"b, c\",\n",
        "Report; weekly\nBy: Ann\n\nid,name,n\n1,Zoë,5\n2,\"b, c\",\n",
    ] {
        assert_eq!(rows(&csv(text, "").unwrap()), CLEAN, "{text:?}");
        let keyless = open_stream("t.csv", Cursor::new(text), &[], &options(""), &Resources::default());
        assert_eq!(rows(&keyless.unwrap().side), CLEAN, "{text:?} without a key");
    }
}

#[test]
fn spaces_and_quotes_within_cells_are_kept() {
    let side = csv("id,a,b\n1, x ,5\" pipe\n2,\"say \"\"hi\"\"\",\"two\r\nlines\"\n3,a\"\"b, \"q\"\n", "").unwrap();
    assert_eq!(rows(&side)[1..], ["1| x |5\" pipe", "2|say \"hi\"|two\r\nlines", "3|a\"\"b| \"q\""]);
    assert_eq!([side.locate(1), side.locate(2)], ["line 3", "line 5"]);
    assert_eq!(rows(&csv("id, a\n1,x\n2, y\n", "").unwrap())[1..], ["1|x", "2| y"]);
    assert_eq!(rows(&csv("id\ta\n1\t\"Ace\" Hart\n", "").unwrap())[1], "1|\"Ace\" Hart");
}

#[test]
fn an_unnamed_column_with_values_is_kept() {
    assert_eq!(rows(&csv(",id,\n0,7,\n", "").unwrap()), ["column_1|id", "0|7"]);
}

#[test]
fn malformed_rows_are_refused_by_line() {
    assert_refused(csv("id,a\n1,x\n\n2\n", ""), &["t.csv, line 4", "1 field", "header has 2", "--max-rejects"]);
    assert_refused(csv("title\nid,a\n1,\"x\ny\"\n2,y,z\n", ""), &["line 5", "3 fields"]);
    assert_refused(csv("id,a\n1,\"x\n2,y\n", ""), &["line 2", "never closed"]);
    assert_refused(csv("id,a\n1,\"x\"y\n", ""), &["line 2", "closing quote"]);
    assert_refused(csv("\n \n", ""), &["t.csv is empty"]);
}

#[test]
fn a_column_named_twice_is_refused() {
    assert_refused(csv("id,v,v\n1,2,3\n", ""), &["line 1", "column v", "twice"]);
    assert_eq!(csv("id,v, V\n", "").unwrap_err().kind(), ErrorKind::Schema);
}

#[test]
fn a_header_alone_has_columns_and_no_rows() {
    assert_eq!(rows(&csv("id,a", "").unwrap()), ["id|a"]);
}

#[test]
fn text_is_decoded_as_declared_or_refused() {
    let latin = b"id,a\n1,x\n2,Zo\xeb\n";
    assert_refused(csv(latin, ""), &["line 3", "--encoding"]);
    assert_eq!(rows(&csv(latin, "--encoding latin1").unwrap())[2], "2|Zoë");
    let mut wide: Vec<_> = "\u{feff}id,a\n1,Zoë\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(rows(&csv(&wide, "").unwrap()), ["id|a", "1|Zoë"]);
    wide.extend([0x00, 0xdc]);
    assert_refused(csv(&wide, ""), &["line 3", "--encoding"]);
    assert_refused(csv(b"i\0d\0\n\0", ""), &["--encoding utf-16le"]);
}

#[test]
fn malformed_options_are_refused() {
    for flags in ["--encoding klingon", "--delimiter ab", "--date-format dd/mm/yyyy", "--max-rejects 1"] {
        assert_eq!(csv("id\n1\n", flags).unwrap_err().kind(), ErrorKind::InvalidOption, "{flags}");
    }
}

#[test]
fn options_give_the_delimiter_and_nulls() {
    let side = csv("id:a:b\n1:NA:-\n2:3:NAB\n", "--delimiter : --null NA --null -").unwrap();
    assert_eq!(rows(&side), ["id|a|b", "1|~|~", "2|3|NAB"]);
}

#[test]
fn units_and_totals_are_refused_until_skipped() {
    let (data, clean) = ("1,a,5\n2,b,6\n", ["id|name|kg", "1|a|5", "2|b|6"]);
    let units = format!("Title\nid,name,kg\n,,kg\n{data}");
    assert_refused(csv(&units, ""), &["line 3", "--skip-rows 2"]);
    assert_eq!(rows(&csv(&units, "--skip-rows 2").unwrap()), clean);
    for total in ["Total,,11", ",Total,11"] {
        let totals = format!("id,name,kg\n{data}{total}\n,,\n");
        assert_refused(csv(&totals, ""), &["line 4", "--skip-footer 1"]);
        assert_eq!(rows(&csv(&totals, "--skip-footer 1").unwrap()), clean);
    }
    let declared = retyped(&csv(format!("id,name,kg\n{data}other,c,7\n"), "").unwrap(), 0, "text");
    assert_eq!(rows(&declared)[3], "other|c|7");
}

#[test]
fn a_last_row_that_is_data_only_makes_its_column_text() {
    assert_eq!(rows(&csv("id,v\n1,5\n2,6\n3,n/a\n", "").unwrap())[3], "3|n/a");
    assert_eq!(rows(&csv("id,v\n1,5\n2,6\n007,7\n", "").unwrap())[3], "007|7");
}

/// Awkward cells on either side of every cut, with the line of each row.
#[test]
fn chunks_are_cut_between_rows() {
    let mut random = StdRng::seed_from_u64(7);
    let (mut text, mut expected, mut line) = ("id,a\n".to_owned(), Vec::new(), 2);
    while text.len() < 18 << 20 {
        let pieces = ["\"", "\"\"", ",", "\n", "\r\n", ",\"", " ", "é", &"x".repeat(400)];
        let cell: String = (0..random.random_range(1..6)).map(|_| *pieces.choose(&mut random).unwrap()).collect();
        let needs_quotes = cell.starts_with('"') || cell.contains([',', '\n']);
        let written = if needs_quotes { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell.clone() };
        text += &format!("{},{written}{}", expected.len(), ["\n", "\r\n"].choose(&mut random).unwrap());
        let next = line + 1 + cell.matches('\n').count();
        expected.push((cell, std::mem::replace(&mut line, next)));
    }
    let scarce = Resources::default().with_threads(3).with_memory_limit(1 << 20);
    let side = open_stream("t.csv", Cursor::new(text.clone()), &[], &options(""), &scarce).unwrap().side;
    assert!(side.parts().len() > 3);
    let read = batch(&side).unwrap();
    assert!(read.column(1).as_string::<i32>().iter().eq(expected.iter().map(|(cell, _)| Some(cell.as_str()))));
    assert!(expected.iter().zip(0..).all(|((_, line), row)| side.locate(row) == format!("line {line}")));
    assert_refused(csv(text + "1,2,3\n", ""), &[&format!("line {line}:")]);
}

#[test]
fn limits_are_refused() {
    let wide: Vec<_> = (0..=MAX_COLUMNS).map(|column| format!("c{column}")).collect();
    assert_eq!(csv(wide.join(","), "").unwrap_err().kind(), ErrorKind::Limit);
    let endless = std::io::Read::chain(Cursor::new("id,a\n1,x\n2,"), std::io::repeat(b'x'));
    let error = open_stream("t.csv", endless, &[], &options(""), &Resources::default()).unwrap_err();
    assert_eq!(error.message(), format!("t.csv, line 3: a row is longer than {} MiB", MAX_ROW_BYTES >> 20));
}

#[test]
fn bad_rows_are_set_aside_with_their_keys() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("rejects.csv");
    let flags = |most| format!("--max-rejects {most} --rejects {}", file.display());
    let text = "id,a,b\n1,x,y\n2,x\n3,x,y\n4,x,y,z\n";
    let Opened { side, rejects } = open("t.csv", text, &flags(2)).unwrap();
    let rejects = rejects.unwrap();
    assert_eq!(rows(&side)[1..], ["1|x|y", "3|x|y"]);
    assert_eq!((rejects.count(), rows(rejects.keys())), (2, ["id", "2", "4"].map(String::from).to_vec()));
    assert_eq!(rejects.keys().schema().field(0), side.schema().field(0));
    assert!(!file.exists());
    rejects.write().unwrap();
    let written = std::fs::read_to_string(&file).unwrap();
    assert!(
        written.starts_with("source,line,reason,text\nt.csv,3,") && written.ends_with("\"4,x,y,z\"\n"),
        "{written}"
    );

    assert_refused(csv(text, &flags(1)), &["line 5", "only 1 bad row"]);
    for unsure in ["id,a\n1,x\n2", "a,id\nx,1\nx,y,2\n", "id,a\n1,x\n2,\"x\n3,y\n", "id,a\n1,x\nx,y,z\n"] {
        assert_refused(csv(unsure, &flags(5)), &["line 3", "key cannot be told"]);
    }
}
