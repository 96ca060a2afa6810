//! hashdiff on an Apache Ballista cluster.
