//! hashdiff on an Apache Ballista cluster.
//!
//! A session from [`Cluster::session`] runs [`hashdiff::diff`], [`hashdiff::load`] and [`hashdiff::sql`] there, and
//! [`Cluster::resources`] does the same for [`hashdiff::jobs`]. What a cluster cannot do is refused.
//!
//! ```no_run
//! use hashdiff::DiffOptions;
//! use hashdiff::datafusion::prelude::SessionContext;
//! use hashdiff_cluster::Cluster;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let ctx = Cluster::connect("df://127.0.0.1:50050").await?.session(SessionContext::new());
//! let changes = hashdiff::diff(&ctx, "s3://lake/monday", "s3://lake/tuesday", DiffOptions::key(["id"])).await?;
//! changes.show().await?;
//! # Ok(()) }
//! ```

mod client;
mod codec;
mod diff;
mod executor;
mod failure;
mod job;
mod marks;
mod queries;
mod scheduler;
mod scheduler_url;
mod server;
mod slots;
mod stages;
mod workarounds;

pub use client::Cluster;
pub use executor::ExecutorOptions;
pub use scheduler::SchedulerOptions;
pub use scheduler_url::SchedulerUrl;
pub use server::Listening;
