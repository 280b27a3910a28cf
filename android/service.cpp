// Serves the support library's one device as android.hardware.neuralnetworks.IDevice/hexagon.
#define LOG_TAG "hexbridge"

#include <android-base/logging.h>

#include "NeuralNetworksShim.h"

extern "C" NnApiSLDriverImpl* ANeuralNetworks_getSLDriverImpl();

// A DSP serves one call at a time, so more threads would only wait.
constexpr uint32_t kBinderThreads = 4;

int main() {
    ANeuralNetworksShimDeviceInfo* device;
    ANeuralNetworksShimRegistrationParams* service;
    CHECK_EQ(ANeuralNetworksShimDeviceInfo_create(&device, "hexagon", "hexagon"), 0);
    CHECK_EQ(ANeuralNetworksShimRegistrationParams_create(ANeuralNetworks_getSLDriverImpl(), &service), 0);
    CHECK_EQ(ANeuralNetworksShimRegistrationParams_addDeviceInfo(service, device), 0);
    CHECK_EQ(ANeuralNetworksShimRegistrationParams_setNumberOfListenerThreads(service, kBinderThreads), 0);
    const int status = ANeuralNetworksShim_registerSupportLibraryService(service);
    LOG(ERROR) << "the service ended with shim status " << status;
    return 1;
}
