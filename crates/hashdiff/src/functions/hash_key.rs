//! `hash_key`.

use arrow::array::ArrayRef;
use hashdiff_core::Result;

use super::Manual;
use super::recipe::{AllNull, Recipe};
use super::scalar::{Call, Scalar, result};

pub(super) static HASH_KEY: Scalar = Scalar {
    name: "hash_key",
    arity: None,
    returns: |recipe| result(Recipe::result_type(recipe)),
    invoke,
    manual: Manual {
        syntax: "hash_key(recipe, value, ...)",
        description: "A hashed key as another tool makes it, of the values in the order given.",
        arguments: &[
            ("recipe", "'dbt_utils' (generate_surrogate_key: hexadecimal text) or 'automate_dv' (16 bytes)."),
            ("value", "Text, a number, a boolean or a time; or *."),
        ],
        example: "SELECT hash_key('dbt_utils', 'a', 'b', 'c'); -- 7b193b3d33184464106f41ddf733783b",
    },
};

fn invoke(call: &Call) -> Result<ArrayRef> {
    let (recipe, columns) = Recipe::of(call)?;
    recipe.hash(&columns, call.rows, if recipe == Recipe::AutomateDv { AllNull::Null } else { AllNull::Hashed })
}
