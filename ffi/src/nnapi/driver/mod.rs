//! The support library: the tables that Android's shim serves as a driver, with one device.

mod capabilities;
mod diagnostics;

use self::capabilities::*;
use self::diagnostics::*;
use super::FEATURE_LEVEL;
use super::compilation::*;
use super::compute::*;
use super::descriptor::*;
use super::device::*;
use super::event::*;
use super::execution::*;
use super::extension::*;
use super::memory::*;
use super::model::*;

/// `ANEURALNETWORKS_FEATURE_LEVEL_5`, which is Android 12's API level.
const LEVEL_OF_ANDROID_12: i64 = 31;

#[repr(transparent)]
struct Function(*const ());

// SAFETY: it points to code, which nothing changes.
unsafe impl Sync for Function {}

/// `NnApiSLDriverImplFL5`.
#[repr(C)]
pub struct Level5Table {
    feature_level: i64,
    functions: [Function; 104],
}

/// `NnApiSLDriverImplFL8`.
#[repr(C)]
pub struct Level8Table {
    base: Level5Table,
    functions: [Function; 2],
}

macro_rules! addresses {
    ($($function:path,)*) => { [$(Function($function as *const ())),*] };
}

extern "C" fn get_runtime_feature_level<const LEVEL: i64>() -> i64 {
    LEVEL
}

/// In the order of `NeuralNetworksSupportLibraryImpl.h`.
const fn base_table<const LEVEL: i64>() -> Level5Table {
    let functions = addresses! {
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
        get_feature_level::<LEVEL>,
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
        create_memory_from_apps_fd,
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
        get_runtime_feature_level::<LEVEL>,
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
    };
    Level5Table { feature_level: LEVEL, functions }
}

/// From Android 13 on, the shim calls the last two entries whatever level a table has.
#[unsafe(no_mangle)]
pub extern "C" fn ANeuralNetworks_getSLDriverImpl() -> &'static Level8Table {
    static TABLE: Level8Table = Level8Table {
        base: base_table::<FEATURE_LEVEL>(),
        functions: addresses! {
            ANeuralNetworksCompilation_addExtensionAttribute,
            ANeuralNetworksExecution_addExtensionAttribute,
        },
    };
    &TABLE
}

/// Android 12's shim refuses a table of any later level.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_nnapi_driver_for_android_12() -> &'static Level5Table {
    static TABLE: Level5Table = base_table::<LEVEL_OF_ANDROID_12>();
    &TABLE
}
