//! `hash_diff`.

use arrow::array::{ArrayRef, AsArray};
use hashdiff_core::Result;

use super::recipe::{AllNull, Recipe};
use super::scalar::{Call, Scalar, result};
use super::{Manual, misuse};

pub(super) static HASH_DIFF: Scalar = Scalar {
    name: "hash_diff",
    arity: None,
    returns: |recipe| result(Recipe::result_type(recipe)),
    invoke,
    manual: Manual {
        syntax: "hash_diff(recipe, column, ...)",
        description: "A hashdiff as another tool makes it. 'automate_dv' sorts the columns by name, and \
                      'dbt_utils' keeps their order.",
        arguments: &[
            ("recipe", "'dbt_utils' (hexadecimal text) or 'automate_dv' (16 bytes)."),
            ("column", "A column or an expression of one, *, or one named_struct that names every value."),
        ],
        example: "SELECT hash_diff('automate_dv', name, city) FROM (VALUES ('Ada', 'London')) AS t(name, city);",
    },
};

fn invoke(call: &Call) -> Result<ArrayRef> {
    let (recipe, mut columns) = Recipe::of(call)?;
    if let [only] = &columns[..]
        && let Some(members) = only.as_struct_opt()
    {
        let (fields, values) = members.flatten();
        let mut members: Vec<_> = fields.iter().zip(values).collect();
        if recipe == Recipe::AutomateDv {
            members.sort_by_cached_key(|(field, _)| field.name().to_lowercase());
        }
        columns = members.into_iter().map(|(_, column)| column).collect();
    } else if recipe == Recipe::AutomateDv && columns.len() > 1 && !call.is_constant() {
        return Err(misuse("automate_dv sorts columns by name, and an argument has no name of its own")
            .with_hint("name them all: named_struct('full_name', first || last, 'city', city)"));
    }
    recipe.hash(&columns, call.rows, AllNull::Hashed)
}
