//! `--report`, and what users' text may do to a page or a terminal.

use crate::desk::Desk;
use crate::reconcile::{RELAY, through};

const OLD: (&str, &str) = ("old.csv", "id,city,plan;1,Oslo,pro;2,Lyon,pro;3,Graz,;4,Pune,pro");
const NEW: (&str, &str) = ("new.csv", "id,city,plan;1,Bergen,pro;2,Nice,pro;3,Graz,pro;5,Lima,pro");

fn page(desk: &Desk) -> String {
    std::fs::read_to_string(desk.path("r.html")).unwrap()
}

/// The page's body without its tags, and with `-` and `+` for those that mark before and after.
fn words(desk: &Desk) -> String {
    let page = page(desk).replace("<bdi>", "").replace("<i>", "").replace("<del>", "-").replace("<ins>", "+");
    let body = page.split_once("</head>").unwrap().1;
    let texts = body.split('<').map(|tagged| tagged.split_once('>').map_or(tagged, |(_, text)| text));
    texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_report_has_the_counts_the_columns_and_the_rows_with_or_without_an_output() {
    for (command, status) in [("diff", 0), ("reconcile", 1)] {
        for output in ["", "--output out.csv"] {
            let desk = Desk::with(&[OLD, NEW]);
            let summary = desk.json(&format!("{command} old.csv new.csv --key id --report r.html {output}"), status);
            assert_eq!(summary["updated"], 3);
            let words = words(&desk);
            for expected in [
                "5 rows differ From old.csv to new.csv , by id",
                "1 inserted 20% 3 updated 60% 1 deleted 20% 0 unchanged 0%",
                "city 2 66.7% -Oslo → +Bergen plan 1 33.3% -NULL → +pro",
                "1 -Oslo → +Bergen pro",
                "3 Graz -NULL → +pro",
                "inserted rows id city plan 5 Lima pro",
                "deleted rows id city plan 4 Pune pro",
            ] {
                assert!(words.contains(expected), "{command} {output}: {expected:?} is not in {words}");
            }
            if !output.is_empty() {
                desk.json("diff old.csv new.csv --key id --output plain.csv", 0);
                assert_eq!(desk.rows("out.csv"), desk.rows("plain.csv"));
            }
        }
    }
}

#[test]
fn a_report_says_when_it_has_no_rows_to_show() {
    let desk = Desk::with(&[OLD, NEW]);
    desk.json("diff old.csv old.csv --report r.html", 0);
    assert!(words(&desk).starts_with("No differences From old.csv to old.csv , as whole rows 0 inserted"));
    desk.json("digest old.csv --key id --output old.digest", 0);
    desk.json("reconcile old.digest new.csv --report r.html", 1);
    assert!(words(&desk).contains("these counts are estimates") && !words(&desk).contains("Bergen"));
}

#[test]
fn a_refusal_writes_no_report_and_a_report_overwrites_no_data() {
    let desk = Desk::with(&[OLD, ("twice.csv", "id,city,plan;1,a,b;1,c,d")]);
    desk.refuses("diff old.csv twice.csv --key id --report r.html --output out.csv", "duplicate_key", &["id = 1"]);
    desk.refuses("diff old.csv old.csv --report twice.csv", "invalid_option", &[".html"]);
}

#[test]
fn text_stays_text() {
    const DRIVERS: [char; 5] = ['\u{1b}', '\u{7}', '\u{7f}', '\u{9b}', '\u{202e}'];
    let hostile = format!("<script>{{{{ 7 * 7 }}}}&lt{}", String::from_iter(DRIVERS));
    let name = format!("<img>{}.csv", String::from_iter(&DRIVERS[3..]));
    let desk = Desk::with(&[
        ("old.csv", &format!("id,{hostile};{hostile},a")),
        (&name, &format!("id,{hostile};{hostile},{hostile}")),
        ("twice.csv", &format!("id,{hostile};{hostile},a;{hostile},b")),
    ]);
    let mut shown = Vec::new();
    for line in [
        format!("diff old.csv `{name}` --key id --report r.html"),
        "load old.csv --into h --key id --as-of 2026-01-01".to_owned(),
        format!("load `{name}` --into h --as-of 2026-01-02 --rename `{hostile}=x{hostile}`"),
        "load twice.csv --into h --as-of 2026-01-03".to_owned(),
        "log h".to_owned(),
        format!("log h `{name}`"),
        "verify h --against old.csv".to_owned(),
        "erase h --where true --dry-run".to_owned(),
    ] {
        for (_, out, err) in [desk.run(&line), desk.run(&format!("{line} --json"))] {
            shown.push(out + &err);
        }
    }
    shown.extend([desk.run("-c `SELECT * FROM 'h'`").1, page(&desk)]);
    assert!(shown.iter().all(|text| !text.is_empty() && !text.contains(DRIVERS)), "{shown:#?}");
    assert!(!page(&desk).contains("<script") && !page(&desk).contains("<img"));
    assert!(page(&desk).contains(r"&lt;script&gt;{{ 7 * 7 }}&amp;lt\u{1b}"));
    // Escaped or not, JSON means the same.
    assert_eq!(desk.json("log h", 0)["loads"][1]["source"], name);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_report_has_no_password() {
    let server = std::env::var("HASHDIFF_TEST_POSTGRES").expect("run this through scripts/test-with-servers");
    let (desk, source) = (Desk::with(&[]), format!("{server}#SELECT 1 AS id"));
    let relay = through(&desk, RELAY);
    desk.json(&format!("reconcile `{source}` `ssh://there/{source}` --report r.html {relay}"), 0);
    assert!(words(&desk).contains("SELECT 1") && !page(&desk).contains(&std::env::var("PGPASSWORD").unwrap()));
}
