//! Files, folders, globs and streams.

use std::io::Write;
use std::path::Path;

use hashdiff_core::ErrorKind;
use hashdiff_core::source::{self, redact};

use super::output::write;
use super::*;

fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        match name.ends_with(".parquet") {
            true => write(&path, &batch(&csv(text, "").unwrap()).unwrap()),
            false => std::fs::write(path, text).unwrap(),
        }
    }
    folder
}

fn read(folder: &tempfile::TempDir, path: &str, flags: &str) -> Result<SideRef> {
    let source = folder.path().join(path);
    Ok(source::open(source.to_str().unwrap(), &[], &options(flags), &Resources::default())?.side)
}

#[test]
fn files_are_united_by_name_and_typed_together() {
    let files = [
        ("a.csv", "id,code,day\n1,7,03/04/2026\n"),
        ("b.CSV", "DAY;extra;ID;code\n31/01/2026;x;2;007\n"),
        ("_SUCCESS", ""),
        (".a.csv.crc", "?"),
        ("_temporary/c.csv", "id\n9\n"),
    ];
    let folder = folder(&files);
    for path in ["", "*.[cC]*", "**/*"] {
        let side = read(&folder, path, "").unwrap();
        assert_eq!(rows(&side), ["id|code|day|extra", "1|7|2026-04-03|~", "2|007|2026-01-31|x"], "{path}");
        assert!(side.locate(1).starts_with("line 2 of ") && side.locate(1).ends_with("b.CSV"));
    }
}

#[test]
fn hive_partitions_below_the_source_are_columns() {
    for extension in ["csv", "parquet"] {
        let names =
            ["y=2025/city=S%C3%A3o", "y=2026/city=__HIVE_DEFAULT_PARTITION__"].map(|at| format!("{at}/p.{extension}"));
        let folder = folder(&[(&names[0], "id\n1\n"), (&names[1], "id\n2\n")]);
        for path in ["", "y=*"] {
            let side = read(&folder, path, "").unwrap();
            assert_eq!(rows(&side), ["id|y|city", "1|2025|São", "2|2026|~"]);
            assert!(side.schema().field(1).data_type().is_integer());
        }
        assert_eq!(rows(&read(&folder, "y=2025", "").unwrap()), ["id|city", "1|São"]);
        assert_eq!(rows(&read(&folder, &names[0], "").unwrap()), ["id", "1"]);
    }
}

#[test]
fn formats_may_be_mixed() {
    let folder = folder(&[("a.parquet", "id,a\n1,x\n"), ("b.jsonl", "{\"b\":true,\"id\":2}")]);
    assert_eq!(rows(&read(&folder, "", "").unwrap()), ["id|a|b", "1|x|~", "2|~|true"]);
}

#[test]
fn names_are_taken_as_they_stand_or_refused() {
    let folder = folder(&[("old [1]/a.csv", "id\n1\n"), ("a.dat", "id\n1\n"), ("t/_delta_log/0.json", "{}")]);
    assert_eq!(rows(&read(&folder, "old [1]/a.csv", "").unwrap()), ["id", "1"]);
    assert_refused(read(&folder, "a.dat", ""), &["a.dat", "--input-format"]);
    assert_eq!(rows(&read(&folder, "a.dat", "--input-format csv").unwrap()), ["id", "1"]);
    assert_refused(read(&folder, "t", ""), &["Delta table"]);
    for missing in ["b.csv", "*.parquet"] {
        assert_eq!(read(&folder, missing, "").unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[test]
fn a_replaced_file_is_noticed() {
    let folder = folder(&[("a.csv", "id\n1\n")]);
    let side = read(&folder, "a.csv", "").unwrap();
    side.check_unchanged().unwrap();
    std::fs::write(folder.path().join("a.csv"), "id\n1\n2\n").unwrap();
    assert_eq!(side.check_unchanged().unwrap_err().kind(), ErrorKind::SourceChanged);
}

#[test]
fn compressed_text_is_read_whole_or_refused() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"id,a\n1,x\n").unwrap();
    for bytes in [gzip.finish().unwrap(), zstd::encode_all(&b"id,a\n1,x\n"[..], 0).unwrap()] {
        assert_eq!(rows(&csv(&bytes, "").unwrap()), ["id|a", "1|x"]);
        let error = csv(&bytes[..bytes.len() - 3], "").unwrap_err();
        assert!(error.kind() == ErrorKind::BadInput && error.message().contains("t.csv"), "{error}");
    }
}

#[test]
fn a_stream_may_be_of_any_format() {
    let (folder, table) = (folder(&[]), batch(&csv("id,a\n1,x\n", "").unwrap()).unwrap());
    for name in ["t.parquet", "t.arrow", "t.arrows", "t.jsonl", "t.tsv.gz"] {
        let path: &Path = &folder.path().join(name);
        write(path, &table);
        let bytes = std::fs::read(path).unwrap();
        let side = open("standard input", &bytes, "").unwrap().side;
        assert_eq!((side.name(), rows(&side)), ("standard input", vec!["id|a".into(), "1|x".into()]), "{name}");
        let error = open("standard input", &bytes[..bytes.len() / 2], "").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadInput, "{name}: {error}");
    }
}

#[test]
fn names_hold_no_password() {
    for (source, name) in [
        ("data/a@b.csv", "data/a@b.csv"),
        ("s3://ann:secret@bucket/a@b.csv?signature=secret", "s3://ann@bucket/a@b.csv"),
        ("postgres://ann:se@cret@db:5432/shop#public.t", "postgres://ann@db:5432/shop#public.t"),
        ("postgresql:///shop?password=secret&host=/run#SELECT 'a@b'", "postgresql:///shop?host=/run#SELECT 'a@b'"),
        ("postgres://ann:12/secret@db/shop#t", "postgres://…"),
        ("postgres://ann:12#secret@db/shop#t", "postgres://…"),
        ("postgres://ann:secret/shop#t", "postgres://…"),
    ] {
        assert_eq!(redact(source), name);
    }
}

#[test]
fn a_file_that_is_read_again_at_each_scan_gives_the_same_rows_or_is_refused() {
    // Long enough for several chunks.
    let row = |id: usize| format!("{id},\"é, \"\"{id}\"\"\r\n{}\",{}\r\n", "x".repeat(3000), ["NA", "1.5"][id % 2]);
    let text =
        format!("\u{feff}Exported today\r\nid,note,price\r\n{}2999,a,b,c\r\n", (0..2999).map(row).collect::<String>());
    let folder = folder(&[("day=7/a.csv", &text)]);
    let open = |limit: usize| {
        let (options, resources) =
            (options("--null NA --max-rejects 1 --rejects x.csv"), Resources::default().with_memory_limit(limit));
        source::open(folder.path().to_str().unwrap(), &["id".into()], &options, &resources.with_batch_rows(100))
            .unwrap()
            .side
    };
    let (kept, reread) = (open(1 << 30), open(64 << 20));
    assert!(reread.parts().len() > 1);
    assert_eq!(batch(&reread).unwrap(), batch(&kept).unwrap());
    let some = |side: &SideRef| -> SideRef {
        std::sync::Arc::new(hashdiff_core::side::Selected::new(
            side.clone(),
            (0..2999).map(|row| row % 3 == 1).collect(),
        ))
    };
    assert_eq!(batch(&some(&reread)).unwrap(), batch(&some(&kept)).unwrap());

    // Even a change that leaves the file's size and time as they were.
    let path = folder.path().join("day=7/a.csv");
    let modified = path.metadata().unwrap().modified().unwrap();
    std::fs::write(&path, text.replace("1.5", "2.5")).unwrap();
    std::fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    assert_eq!(batch(&reread).unwrap_err().kind(), ErrorKind::SourceChanged);
}
