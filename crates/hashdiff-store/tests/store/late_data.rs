//! Loads that arrive out of order, are replaced or are undone.

use hashdiff_core::ErrorKind;
use hashdiff_store::history::Fate;

use crate::warehouse::Warehouse;

#[test]
fn a_late_snapshot_makes_a_later_one_a_change() {
    Warehouse::new()
        .loads("id,v;1,a", "@1", "loaded 1 0 0")
        .loads("id,v;1,a", "@3", "loaded 0 0 0")
        .loads("id,v;1,b", "@2", "late 0 1 0")
        .holds("1|a[1,2) 1|b[2,3) 1|a[3,)");
}

#[test]
fn a_late_snapshot_takes_over_a_later_ones_change() {
    Warehouse::new()
        .loads("id,v;1,b", "@3", "loaded 1 0 0")
        .loads("id,v;1,a", "@1", "late 1 0 0")
        .loads("id,v;1,b", "@2", "late 0 1 0")
        .holds("1|a[1,2) 1|b[2,)");
}

#[test]
fn a_partial_row_that_changed_nothing_counts_after_an_undo() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;1,a", "@1", "loaded 1 0 0").loads("id,v;1,a", "@2 --mode partial", "loaded 0 0 0");
    let undone = warehouse.undo(1).unwrap();
    assert_eq!((undone.repeated, undone.removed, undone.added), (false, 1, 1));
    warehouse.holds("1|a[2,)");
    assert!(warehouse.undo(1).unwrap().repeated);
    assert_eq!(warehouse.undo(3).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_delete_of_an_unknown_key_counts_once_the_key_arrives() {
    Warehouse::new()
        .loads("id,v,_change;1,,D", "@2 --mode changes", "loaded 0 0 0")
        .loads("id,v;1,a", "@1", "late 1 0 0")
        .holds("1|a[1,2) -1|a[2,)");
}

#[test]
fn a_replaced_load_leaves_only_its_record() {
    let warehouse = Warehouse::new();
    warehouse
        .loads("id,v;1,a;2,b", "@1", "loaded 2 0 0")
        .loads("id,v;1,oops;3,c", "@2", "loaded 1 1 1")
        .loads("id,v;1,a;2,b", "@3", "loaded 1 1 1")
        .loads("id,v;1,a;2,d", "@2 --replace", "replaced 0 1 0")
        .holds("1|a[1,) 2|b[1,2) 2|d[2,3) 2|b[3,)");
    let fates: Vec<Fate> = warehouse.history().loads().iter().map(|load| load.fate).collect();
    assert_eq!(fates, [Fate::Standing, Fate::Replaced, Fate::Standing, Fate::Standing]);
}

#[test]
fn a_history_can_be_undone_to_nothing_and_loaded_again() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;1,a", "@1", "loaded 1 0 0").undo(1).unwrap();
    warehouse.holds("").loads("id,v;1,b", "@1", "loaded 1 0 0").holds("1|b[1,)");
}
