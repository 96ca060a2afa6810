//! Partial loads, scoped snapshots, change feeds and SCD2 tables.

use crate::warehouse::Warehouse;

const FEED: &str = "--mode changes --sequence-by at";

#[test]
fn a_partial_load_deletes_nothing() {
    Warehouse::new()
        .loads("id,v;1,a;2,b", "@1", "loaded 2 0 0")
        .loads("id,v;2,c", "@2 --mode partial", "loaded 0 1 0")
        .loads("id,v", "@3 --mode partial", "loaded 0 0 0")
        .loads("id,v;2,c", "@4", "loaded 0 0 1")
        .holds("1|a[1,4) -1|a[4,) 2|b[1,2) 2|c[2,)");
}

#[test]
fn scoped_snapshots_share_a_time_and_delete_only_their_own() {
    Warehouse::new()
        .loads("id,r;1,EU;2,EU;3,US;4,US;5,EU", "@1", "loaded 5 0 0")
        .loads("id,r;1,EU;9,US", "@2 --where r=EU", "loaded 0 0 2")
        .shows(2, "1|EU 3|US 4|US")
        .loads("id,r;3,US;5,US", "@2 --where r=US", "loaded 0 1 1")
        .holds("1|EU[1,) 2|EU[1,2) -2|EU[2,) 3|US[1,) 4|US[1,2) -4|US[2,) 5|EU[1,2) 5|US[2,)");
}

#[test]
fn every_spelling_of_a_feed_is_read() {
    for (column, option, [insert, update, delete]) in [
        ("_change", "", ["insert", "update", "delete"]),
        ("op", "--change-column op", ["I", "U", "D"]),
        ("op", "--change-column OP", ["C", "C", "D"]),
        ("op", "--change-column op", ["r", "u", "d"]),
        ("_change_type", "", ["insert", "update_postimage", "delete"]),
    ] {
        let words = |at| format!("@{at} --mode changes {option}");
        Warehouse::new()
            .loads(&format!("id,v,{column};1,a,{insert};2,b,{insert}"), &words(1), "loaded 2 0 0")
            .loads(&format!("id,v,{column};1,a,update_preimage;1,c,{update};2,,{delete}"), &words(2), "loaded 0 1 1")
            .refuses(&format!("id,v,{column};1,a,X"), &words(3), &["line 2", "\"X\""])
            .holds("1|a[1,2) 1|c[2,) 2|b[1,2) -2|b[2,)");
    }
}

#[test]
fn a_feed_with_its_own_times_makes_a_version_of_each_and_may_repeat() {
    let feed = "id,v,at,_change;1,red,2026-01-03,U;1,red,2026-01-01,I;1,blue,2026-01-02,U;1,red,2026-01-04,U";
    Warehouse::new()
        .loads(feed, FEED, "loaded 1 2 0")
        .loads(feed, FEED, "repeated 0 0 0")
        .loads("id,v,at,_change", FEED, "loaded 0 0 0")
        .refuses("id,v,at,_change;1,green,2026-01-04,U", FEED, &["load 1", "disagree about id = 1"])
        .holds("1|red|2026-01-01[1,2) 1|blue|2026-01-02[2,3) 1|red|2026-01-03[3,)");
}

#[test]
fn events_are_ordered_by_instant_not_by_clock() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,at,_change;1,2026-01-01T11:00:00Z,D;1,2026-01-01T15:00:00+05:00,I", FEED, "loaded 1 0 1");
    warehouse.holds("1|2026-01-01T10:00:00Z[1T10:00:00Z,1T11:00:00Z) -1|2026-01-01T10:00:00Z[1T11:00:00Z,)");
}

#[test]
fn a_feed_ordered_by_a_number_keeps_each_keys_last_event() {
    Warehouse::new()
        .loads("id,v,n,_change;1,a,1,I;1,b,2,U;2,c,3,I;2,,4,D", "@1 --mode changes --sequence-by n", "loaded 1 0 0")
        .holds("1|b|2[1,)");
}

#[test]
fn a_feeds_deletes_need_only_the_key() {
    Warehouse::new()
        .loads("id,v;1,a;2,b", "@1", "loaded 2 0 0")
        .loads("id,_change;1,D", "@2 --mode changes", "loaded 0 0 1")
        .refuses("id,_change;2,U", "@3 --mode changes", &["lacks column v"])
        .holds("1|a[1,2) -1|a[2,) 2|b[1,)");
}

#[test]
fn an_scd2_table_moves_in_with_its_past() {
    let table = "id,v,sk,from,to,gone;1,a,10,2026-01-01,2026-01-02,N;1,b,11,2026-01-02,2026-01-03,N;\
        1,b,12,2026-01-05,9999-12-31,N;2,c,13,2026-01-01,2026-01-04,N;2,c,14,2026-01-04,,Y";
    let words = "--mode scd2 --valid-from from --valid-to to --is-deleted gone --surrogate-key sk";
    Warehouse::new()
        .loads(table, words, "loaded 3 1 2")
        .loads(table, words, "repeated 0 0 0")
        .loads("id,v;1,b", "@6", "loaded 0 0 0")
        .holds("1|a|10[1,2) 1|b|11[2,3) -1|b|11[3,5) 1|b|12[5,) 2|c|13[1,4) -2|c|13[4,)");
}

#[test]
fn a_dbt_snapshot_needs_only_its_preset() {
    let table = "id,v,dbt_scd_id,dbt_updated_at,dbt_valid_from,dbt_valid_to;\
        1,a,x,2026-01-01,2026-01-01,2026-01-02;1,b,y,2026-01-02,2026-01-02,";
    Warehouse::new()
        .loads(table, "--mode scd2 --preset dbt", "loaded 1 1 0")
        .loads("id,v;1,b", "@3", "loaded 0 0 0")
        .holds("1|a|x|2026-01-01[1,2) 1|b|y|2026-01-02[2,)");
}

#[test]
fn impossible_versions_are_named() {
    let table = |versions: &str| format!("id,v,_valid_from,_valid_to;{versions}");
    Warehouse::new()
        .refuses(&table("7,a,2026-01-01,2026-01-03;7,b,2026-01-02,"), "--mode scd2", &["overlap", "id = 7", "line 3"])
        .refuses(&table("7,a,2026-01-01,;7,b,2026-01-02,"), "--mode scd2", &["both open", "id = 7"])
        .refuses(&table("7,a,2026-01-02,2026-01-01"), "--mode scd2", &["line 2", "before the version begins"]);
}

#[test]
fn options_of_another_mode_are_refused() {
    Warehouse::new()
        .refuses("id,op;1,I", "@1 --change-column op", &["needs --mode changes"])
        .refuses("id,v;1,a", "@1 --preset dbt", &["need --mode scd2"])
        .refuses("id,v;1,a", "@1 --mode changes", &["no column _change"]);
}
