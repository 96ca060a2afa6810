//! Delimited text and JSON Lines. An input's first line has the options, and its cells are typed, cast and hashed.

use std::io::Cursor;

use hashdiff_core::Result;
use hashdiff_core::definition::Names;
use hashdiff_core::reconcile::SiteOptions;
use hashdiff_core::source::open_stream;

use super::sample::{self, flags, scan};

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "-k id\ntitle\nid,name,price,day\r\n1,\"a \"\"b\"\"\nc\",1.50,2026-01-31\r\n2,é,-2e3,\r\n",
        "--decimal-comma --date-format %d/%m/%Y --null NA --skip-footer 1\na;b;c\n1.234,5;31/01/2026;NA\nsum;;\n",
        "-k at --encoding latin1 --delimiter tab --skip-rows 1\nat\tclock\nunit\tunit\n2026-01-31T09:30:00.123+05:30\t09:30:00\n",
        "--cast a=decimal(40,5) --cast b=timestamp(9) --cast c=real --round c=2\na|b|c\n12345.678|2026-01-31 09:30|0.1\n",
        "--cast a=int[] --cast b=binary --cast c=time(3) --trim --fold-case\na,b,c,d\n\"[1,2]\",00ff,09:30:00.5,true\n",
        "-k id --max-rejects 2 --rejects r.csv\nid,v\n1,a\n2,b,c\n3,d\n",
        "-k id\n{\"id\":1,\"a\":[1.5,null],\"b\":{\"c\":\"\\u00e9\\n\",\"d\":[{\"e\":true}]}}\n{\"id\":2,\"f\":\"2026-01-31\"}\n",
    ];
    seeds.map(Vec::from).into()
}

pub fn read(input: &[u8]) -> Result<()> {
    let (words, text) = input.split_at(input.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    let SiteOptions { compare, read, .. } = flags(String::from_utf8_lossy(words).trim_end())?;
    let (name, resources) = (if text.starts_with(b"{") { "a.jsonl" } else { "a.csv" }, sample::resources());
    let side = open_stream(name, Cursor::new(text.to_vec()), &Names::flatten(&compare.key), &read, &resources)?.side;
    scan(&side, &resources)?;
    sample::digest(&side, &SiteOptions { compare, ..SiteOptions::default() }, "memory:///digest", &resources)
}
