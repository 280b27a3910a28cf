// Prints where each operation of a model will run, and why, as JSON.
#include <hexbridge.h>

#include <iostream>
#include <memory>
#include <stdexcept>

using Model = std::unique_ptr<hexbridge_model, decltype(&hexbridge_model_free)>;
using Plan = std::unique_ptr<hexbridge_plan, decltype(&hexbridge_plan_free)>;

static void check(hexbridge_status status) {
    if (status != HEXBRIDGE_OK) throw std::runtime_error(hexbridge_last_error());
}

static Model open_model(const char* path) {
    hexbridge_model* model;
    check(hexbridge_model_open(path, &model));
    return {model, hexbridge_model_free};
}

static Plan make_plan(const Model& model) {
    hexbridge_options options{};
    options.size = sizeof options;
    options.device = HEXBRIDGE_DEVICE_HEXAGON;
    hexbridge_plan* plan;
    check(hexbridge_plan_create(model.get(), &options, &plan));
    return {plan, hexbridge_plan_free};
}

int main(int argc, char** argv) try {
    if (argc != 2) {
        std::cerr << "usage: plan MODEL.tflite\n";
        return 2;
    }
    Plan plan = make_plan(open_model(argv[1]));
    const char* json;
    check(hexbridge_plan_json(plan.get(), &json));
    std::cout << json << '\n';
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
