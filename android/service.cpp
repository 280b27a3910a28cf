// Serves the support library's one device as android.hardware.neuralnetworks.IDevice/hexagon.
#define LOG_TAG "hexbridge"

#include <android-base/logging.h>

#include "NeuralNetworksShim.h"

extern "C" NnApiSLDriverImpl* ANeuralNetworks_getSLDriverImpl();

int main() {
    ANeuralNetworksShimDeviceInfo* device;
    ANeuralNetworksShimRegistrationParams* service;
    CHECK_EQ(ANeuralNetworksShimDeviceInfo_create(&device, "hexagon", "hexagon"), 0);
    CHECK_EQ(ANeuralNetworksShimRegistrationParams_create(ANeuralNetworks_getSLDriverImpl(), &service), 0);
    CHECK_EQ(ANeuralNetworksShimRegistrationParams_addDeviceInfo(service, device), 0);
    const int status = ANeuralNetworksShim_registerSupportLibraryService(service);
    LOG(ERROR) << "the service ended with shim status " << status;
    return 1;
}
