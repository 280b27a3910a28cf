//! Plans, profiles and comparisons show the operations inside bodies.

use hexbridge::Place;
use serde_json::Value;

use super::*;
use crate::support::models::plan_for;

const CODES: [i8; 32] = [5; 32];
/// The place of the loop's `FULLY_CONNECTED` in a plan.
const PRODUCT: usize = 2;

fn inputs(count: &[i32; 1]) -> [TensorView<'_>; 2] {
    [TensorView::new(&[], count), TensorView::new(&[1, 32], &CODES)]
}

#[test]
fn a_plan_lists_the_operations_of_bodies_after_the_models_own() {
    let plan = plan_for(&rotating_loop().model(), Device::Hexagon);
    let rows =
        plan.operations().iter().map(|it| (it.kind(), it.parent().map(|id| id.index()), it.role()));
    let expected = [
        ("WHILE", None, None),
        ("LESS", Some(0), Some("condition")),
        ("FULLY_CONNECTED", Some(0), Some("body")),
        ("SUB", Some(0), Some("body")),
    ];
    assert_eq!(Vec::from_iter(rows), expected);
    assert_eq!([0, PRODUCT].map(|id| plan.operations()[id].place()), [Place::Cpu, Place::Hexagon]);
    let nodes = plan.partitions()[0].graph().iter();
    assert!(nodes.filter_map(|node| node.origin).any(|origin| origin as usize == PRODUCT));

    let json: Value = serde_json::from_str(&plan.to_json()).unwrap();
    assert_eq!(json["operations"].as_array().unwrap().len(), 1);
    let product = &json["operations"][0]["operations"][1];
    assert_eq!((&product["id"], &product["device"]), (&PRODUCT.into(), &"hexagon".into()));
    let dot = plan.to_dot();
    let (_, body) = dot.split_once("label=\"0: WHILE, body\"").unwrap();
    assert!(body.contains("2: FULLY_CONNECTED") && body.contains("body0_input1 -> dsp0_"), "{dot}");
}

#[test]
fn an_operation_in_a_body_has_its_name_from_that_body() {
    let mut file = Tflite::default();
    let [x] = file.begin([pair()]);
    file.outputs = file.call("STABLEHLO_COMPOSITE", &[1], &[x], [pair().named("outer")]).to_vec();
    let [x] = file.begin([pair()]);
    file.outputs = vec![file.apply("MUL", &[x, x], pair().named("inner"))];
    let plan = plan_for(&file.model(), Device::Cpu);
    assert_eq!(Vec::from_iter(plan.operations().iter().map(|it| it.name())), ["outer", "inner"]);
}

#[test]
fn a_composite_joins_the_partition_of_its_neighbours() {
    let mut file = Tflite::default();
    let [x] = file.begin([pair()]);
    let sum = file.apply("ADD", &[x, x], pair());
    let [square] = file.call("STABLEHLO_COMPOSITE", &[1], &[sum], [pair()]);
    file.outputs = vec![file.apply("SUB", &[square, x], pair())];
    let [x] = file.begin([pair()]);
    file.outputs = vec![file.apply("MUL", &[x, x], pair())];
    let mut session = session(&file, Device::Hexagon);
    assert_eq!(
        session.run(&[TensorView::new(&[2], &[1.0_f32, 2.0])]).unwrap()[0].values(),
        [3.0, 14.0]
    );
    let plan = session.compiled().plan();
    assert_eq!(plan.partitions().len(), 1);
    assert!(plan.operations().iter().all(|operation| operation.place() == Place::Hexagon));
    assert_eq!(plan.operations()[3].parent(), Some(plan.operations()[1].id()));
}

#[test]
fn a_profile_counts_the_operations_of_the_bodies_that_ran() {
    for device in DEVICES {
        let mut session = session(&rotating_loop(), device);
        for (count, expected) in [(0, [true, false]), (3, [true, true])] {
            let costs = session.profile(&inputs(&[count])).unwrap();
            assert_eq!([0, PRODUCT].map(|id| !costs[id].host_time.is_zero()), expected);
        }
    }
}

#[test]
fn a_comparison_measures_the_bodies_that_ran() {
    let plan = plan_for(&rotating_loop().model(), Device::Hexagon);
    for (count, expected) in [(0, &[1, 0][..]), (3, &[1, 2, 3, 0])] {
        let comparison = plan.compare(&Runtime::simulator(), None, &inputs(&[count])).unwrap();
        assert_eq!(
            Vec::from_iter(comparison.layers.iter().map(|layer| layer.id.index())),
            expected
        );
        assert!(comparison.first_fault().is_none());
        let product = comparison.layers.iter().find(|layer| layer.id.index() == PRODUCT);
        assert!(product.is_none_or(|layer| layer.limit == plan.operations()[PRODUCT].max_error()));
    }
}
