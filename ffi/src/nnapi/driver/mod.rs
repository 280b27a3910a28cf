//! The support library: the table that Android's shim serves as a driver, with one device.

mod capabilities;
mod diagnostics;

use self::capabilities::*;
use self::diagnostics::*;
use super::FEATURE_LEVEL;
use super::compilation::*;
use super::compute::*;
use super::descriptor::*;
use super::device::*;
use super::execution::*;
use super::memory::*;
use super::model::*;

/// `NnApiSLDriverImplFL5`.
#[repr(C)]
pub struct Table {
    feature_level: i64,
    functions: [*const (); 104],
}

// SAFETY: the pointers are to functions, and nothing changes them.
unsafe impl Sync for Table {}

macro_rules! addresses {
    ($($function:ident,)*) => { [$($function as *const ()),*] };
}

/// In the order of `NeuralNetworksSupportLibraryImpl.h`.
static TABLE: Table = Table {
    feature_level: FEATURE_LEVEL,
    functions: addresses! {
        ANeuralNetworksBurst_create,
        ANeuralNetworksBurst_free,
        ANeuralNetworksCompilation_createForDevices,
        ANeuralNetworksCompilation_finish,
        ANeuralNetworksCompilation_free,
        ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput,
        ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput,
        ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput,
        ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput,
        ANeuralNetworksCompilation_setCaching,
        ANeuralNetworksCompilation_setPreference,
        ANeuralNetworksCompilation_setPriority,
        ANeuralNetworksCompilation_setTimeout,
        ANeuralNetworksDevice_getExtensionSupport,
        ANeuralNetworksDevice_getFeatureLevel,
        ANeuralNetworksDevice_getName,
        ANeuralNetworksDevice_getType,
        ANeuralNetworksDevice_getVersion,
        ANeuralNetworksDevice_wait,
        ANeuralNetworksEvent_createFromSyncFenceFd,
        ANeuralNetworksEvent_free,
        ANeuralNetworksEvent_getSyncFenceFd,
        ANeuralNetworksEvent_wait,
        ANeuralNetworksExecution_burstCompute,
        ANeuralNetworksExecution_compute,
        ANeuralNetworksExecution_create,
        ANeuralNetworksExecution_enableInputAndOutputPadding,
        ANeuralNetworksExecution_free,
        ANeuralNetworksExecution_getDuration,
        ANeuralNetworksExecution_getOutputOperandDimensions,
        ANeuralNetworksExecution_getOutputOperandRank,
        ANeuralNetworksExecution_setInput,
        ANeuralNetworksExecution_setInputFromMemory,
        ANeuralNetworksExecution_setLoopTimeout,
        ANeuralNetworksExecution_setMeasureTiming,
        ANeuralNetworksExecution_setOutput,
        ANeuralNetworksExecution_setOutputFromMemory,
        ANeuralNetworksExecution_setReusable,
        ANeuralNetworksExecution_setTimeout,
        ANeuralNetworksExecution_startComputeWithDependencies,
        ANeuralNetworksMemoryDesc_addInputRole,
        ANeuralNetworksMemoryDesc_addOutputRole,
        ANeuralNetworksMemoryDesc_create,
        ANeuralNetworksMemoryDesc_finish,
        ANeuralNetworksMemoryDesc_free,
        ANeuralNetworksMemoryDesc_setDimensions,
        ANeuralNetworksMemory_copy,
        ANeuralNetworksMemory_createFromAHardwareBuffer,
        ANeuralNetworksMemory_createFromDesc,
        ANeuralNetworksMemory_createFromFd,
        ANeuralNetworksMemory_free,
        ANeuralNetworksModel_addOperand,
        ANeuralNetworksModel_addOperation,
        ANeuralNetworksModel_create,
        ANeuralNetworksModel_finish,
        ANeuralNetworksModel_free,
        ANeuralNetworksModel_getExtensionOperandType,
        ANeuralNetworksModel_getExtensionOperationType,
        ANeuralNetworksModel_getSupportedOperationsForDevices,
        ANeuralNetworksModel_identifyInputsAndOutputs,
        ANeuralNetworksModel_relaxComputationFloat32toFloat16,
        ANeuralNetworksModel_setOperandExtensionData,
        ANeuralNetworksModel_setOperandSymmPerChannelQuantParams,
        ANeuralNetworksModel_setOperandValue,
        ANeuralNetworksModel_setOperandValueFromMemory,
        ANeuralNetworksModel_setOperandValueFromModel,
        ANeuralNetworks_getDefaultLoopTimeout,
        get_device,
        get_device_count,
        ANeuralNetworks_getMaximumLoopTimeout,
        ANeuralNetworks_getRuntimeFeatureLevel,
        set_caching_from_fds,
        get_cache_files_needed,
        get_performance_info,
        for_each_operand_type_performance,
        get_extension_count,
        get_extension_name,
        for_each_extension_operand_type,
        // SL_ANeuralNetworksDiagnosticCompilationInfo_*
        zero, // getSessionId
        zero_64, // getNnApiVersion
        null, // getModelArchHash
        null, // getDeviceIds
        unserved, // getErrorCode
        zero, // getInputDataClass
        zero, // getOutputDataClass
        no_time, // getCompilationTimeNanos
        no, // isCachingEnabled
        no, // isControlFlowUsed
        no, // areDynamicTensorsUsed
        // SL_ANeuralNetworksDiagnosticExecutionInfo_*
        zero, // getSessionId
        zero_64, // getNnApiVersion
        null, // getModelArchHash
        null, // getDeviceIds
        zero, // getExecutionMode
        zero, // getInputDataClass
        zero, // getOutputDataClass
        unserved, // getErrorCode
        no_time, // getRuntimeExecutionTimeNanos
        no_time, // getDriverExecutionTimeNanos
        no_time, // getHardwareExecutionTimeNanos
        no, // isCachingEnabled
        no, // isControlFlowUsed
        no, // areDynamicTensorsUsed
        register_diagnostic_callbacks,
    },
};

#[unsafe(no_mangle)]
pub extern "C" fn ANeuralNetworks_getSLDriverImpl() -> &'static Table {
    &TABLE
}
