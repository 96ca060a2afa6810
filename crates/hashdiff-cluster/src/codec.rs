//! Our stages in Ballista's plans, and the check that everyone who reads one is of the same version.
//!
//! ```text
//! "hashdiff " version NUL | the stage as a frame
//! ```

use std::sync::{Arc, LazyLock};

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use hashdiff::to_engine;
use hashdiff_core::{Error, ErrorKind, wire};

use crate::failure::pack;
use crate::marks::Marked;
use crate::stages::{Stage, StageExec};

const START: &[u8] = b"hashdiff ";

/// The processor is part of it, because DataFusion does not promise that a shuffle's hash is the same on all.
pub(crate) static VERSION: LazyLock<String> = LazyLock::new(|| {
    let label = std::env::var("HASHDIFF_BUILD_LABEL").map(|label| format!("+{label}")).unwrap_or_default();
    format!("{}{label} ({})", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH)
});

#[derive(Debug, Default)]
pub(crate) struct Codec(BallistaPhysicalExtensionCodec);

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(ours) = bytes.strip_prefix(START) else { return self.0.try_decode(bytes, inputs, context, converter) };
        let mut pieces = ours.splitn(2, |&byte| byte == 0);
        let version = String::from_utf8_lossy(pieces.next().unwrap_or_default());
        if version != *VERSION {
            let message = format!("versions differ: the cluster has hashdiff {}, and this is {version}", *VERSION);
            log::warn!("refused a plan from hashdiff {version}, since this is {}", *VERSION);
            return Err(pack(
                &Error::new(ErrorKind::Unsupported, message)
                    .with_hint("use one build of hashdiff-cluster for the scheduler, the executors and the clients"),
            ));
        }
        let (stage, _) = wire::open::<Stage>(pieces.next().unwrap_or_default()).map_err(|error| pack(&error))?;
        Ok(StageExec::plan(stage, inputs.to_vec()))
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        Marked::decode(name, bytes)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        Marked::encode(function, bytes)
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(ours) = node.downcast_ref::<StageExec>() else { return self.0.try_encode(node, bytes, converter) };
        bytes.extend([START, VERSION.as_bytes(), &[0], &wire::frame(ours.stage(), &[]).map_err(to_engine)?].concat());
        Ok(())
    }
}
