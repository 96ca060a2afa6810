//! Histories and dimensions on Delta Lake, for hashdiff
