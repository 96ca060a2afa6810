//! Columns that come, go and change, and other ways of comparing them.

use crate::warehouse::Warehouse;

#[test]
fn a_new_column_changes_only_the_rows_that_fill_it() {
    Warehouse::new()
        .loads("id,v;1,a;2,b", "@1", "loaded 2 0 0")
        .loads("id,v,n;1,a,;2,b,x", "@3", "loaded 0 1 0")
        .loads("id,v;1,a;2,c", "@2", "late 0 1 0")
        .refuses("id,v;1,a;2,b", "@4", &["lacks column n"])
        .holds("1|a|[1,) 2|b|[1,2) 2|c|[2,3) 2|b|x[3,)");
}

#[test]
fn a_missing_column_must_be_dropped_and_stays_in_old_versions() {
    Warehouse::new()
        .loads("id,v,w;1,a,x", "@1", "loaded 1 0 0")
        .refuses("id,v;1,a", "@3", &["lacks column w", "--drop 'w'"])
        .refuses("v,w;a,x", "@3 --drop id", &["id"])
        .loads("id,v;1,a", "@3 --drop w", "loaded 0 0 0")
        .loads("id,v;1,a", "@3 --drop w", "repeated 0 0 0")
        .loads("id,v;1,b", "@4", "loaded 0 1 0")
        .loads("id,v,w;1,a,y", "@2", "late 0 1 0")
        .holds("1|a|x[1,2) 1|a|y[2,4) 1|b|[4,)")
        .shows(2, "1|a|y")
        .shows(3, "1|a");
}

#[test]
fn a_column_that_goes_and_returns_gives_one_history_in_any_order() {
    let snapshots =
        [("id,v;1,b;2,a;3,b", "@2 --drop w"), ("id,v;1,a;2,a;3,a", "@3 --drop w"), ("id,v,w;1,a,x;2,a,x", "@4")];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let warehouse = Warehouse::new();
        warehouse.loads("id,v,w;1,a,x;2,a,x;3,a,x", "@1", "loaded 3 0 0");
        for (source, words) in order.map(|at| snapshots[at]) {
            warehouse.load(source, words).unwrap();
        }
        warehouse
            .holds("1|a|x[1,2) 1|b|[2,3) 1|a|[3,4) 1|a|x[4,) 2|a|x[1,) 3|a|x[1,2) 3|b|[2,3) 3|a|[3,4) -3|a|[4,)")
            .shows(3, "1|a 2|a 3|a")
            .shows(9, "1|a|x 2|a|x");
    }
}

#[test]
fn a_late_file_keeps_a_column_that_later_ones_lack() {
    Warehouse::new()
        .loads("id,w;1,x", "@1", "loaded 1 0 0")
        .loads("id;1", "@3 --drop w", "loaded 0 0 0")
        .loads("id;1", "@5", "loaded 0 0 0")
        .loads("id,w;1,y", "@4", "late 0 1 0")
        .loads("id,w;1,z", "@2 --drop w", "late 0 1 0")
        .holds("1|x[1,2) 1|z[2,4) 1|y[4,)")
        .shows(4, "1|y")
        .shows(5, "1");
}

#[test]
fn a_feed_drops_a_column_from_its_first_event() {
    Warehouse::new()
        .loads("id,w;1,x;2,y", "@1", "loaded 2 0 0")
        .loads("id,at;1,2026-01-02;2,2026-01-03", "--mode partial --sequence-by at --drop w", "loaded 0 0 0")
        .holds("1|x|[1,) 2|y|[1,)");
}

#[test]
fn a_rename_makes_no_versions_and_the_old_name_still_binds() {
    let warehouse = Warehouse::new();
    warehouse
        .loads("id,v;1,a", "@1", "loaded 1 0 0")
        .refuses("id,name;1,a", "@3", &["--rename 'v=name'"])
        .loads("id,name;1,a", "@3 --rename v=name", "loaded 0 0 0")
        .loads("id,name;1,a", "@4 --rename v=name", "loaded 0 0 0")
        .loads("id,v;1,a", "@2", "late 0 0 0")
        .loads("id,label;1,a", "@5 --alias label=name", "loaded 0 0 0")
        .loads("no,label;1,a", "@6 --rename id=no --key no", "loaded 0 0 0")
        .holds("1|a[1,)");
    assert_eq!(warehouse.history().definition().columns.iter().map(|c| &c.name).collect::<Vec<_>>(), ["no", "name"]);
}

#[test]
fn another_way_of_comparing_needs_redefine_and_makes_no_versions() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v,n;1,Oak,1.25", "@1", "loaded 1 0 0").loads("id,v,n;1,oak,1.25", "@2", "loaded 0 1 0");
    for (at, option) in (3..).zip(["--algorithm sha256", "--fold-case", "--round n=1", "--ignore n", "--columns v,n"]) {
        warehouse
            .refuses("id,v,n;1,oak,1.25", &format!("@{at} {option}"), &["--redefine"])
            .loads("id,v,n;1,oak,1.25", &format!("@{at} {option} --redefine"), "loaded 0 0 0")
            .loads("id,v,n;1,oak,1.25", &format!("@{at} {option}"), "repeated 0 0 0")
            .holds("1|Oak|1.25[1,2) 1|oak|1.25[2,)");
    }
    warehouse.loads("id,v,n;1,OAK,1.26", "@9", "loaded 0 0 0");
}

#[test]
fn a_redefinition_may_not_merge_or_split_keys() {
    Warehouse::new().loads("id,v;a,1;A,2", "@1", "loaded 2 0 0").refuses(
        "id,v;a,1",
        "@2 --fold-case --redefine",
        &["one key of", "\"a\"", "\"A\""],
    );
    Warehouse::new()
        .loads("id,v;a,1", "@1 --fold-case", "loaded 1 0 0")
        .loads("id,v;A,2", "@2", "loaded 0 1 0")
        .refuses("id,v;a,1", "@3 --fold-case=false --redefine", &["two keys of"]);
}

#[test]
fn a_cell_that_would_lose_something_is_refused_until_a_cast() {
    Warehouse::new()
        .loads("id,v;1,7;2,8", "@1", "loaded 2 0 0")
        .loads("id,v;1,7;2,8", "@2 --mode partial", "loaded 0 0 0")
        .refuses("id,v;1,007;2,8", "@3", &["007", "--cast v=text"])
        .loads("id,v;1,007;2,8", "@3 --cast v=text --cast id=text", "loaded 0 1 0")
        .refuses("id,v;1,x", "@4 --cast v=int", &["v"])
        .holds("1|7[1,3) 1|007[3,) 2|8[1,)");
}

#[test]
fn undo_leaves_the_definition_as_it_is() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;1,a", "@1", "loaded 1 0 0").loads("id,w,n;1,a,x", "@2 --rename v=w", "loaded 0 1 0");
    warehouse.undo(2).unwrap();
    warehouse.holds("1|a|[1,)").loads("id,w;1,a", "@3", "loaded 0 0 0");
}

#[test]
fn a_misspelt_or_reserved_name_is_refused() {
    Warehouse::new()
        .refuses("id,name;1,a", "@1 --ignore nmae", &["no column nmae", "did you mean name?"])
        .refuses("id,_as_of;1,a", "@1", &["--rename _as_of=source_as_of"])
        .loads("id,_as_of;1,a", "@1 --rename _as_of=source_as_of", "loaded 1 0 0")
        .loads("id,_as_of;1,a", "@2", "loaded 0 0 0");
}
