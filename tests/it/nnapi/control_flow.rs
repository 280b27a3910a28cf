//! `IF` and `WHILE`, and the models that they reference.

use std::sync::Arc;
use std::time::Duration;

use hexbridge::front::nnapi::Argument;
use hexbridge::{Error, Model, Options, Plan, Runtime};

use super::*;

type Referenced = Arc<Description>;

/// Declares a model of several operations.
#[derive(Default)]
struct Graph {
    draft: Draft,
    count: u32,
    inputs: Vec<u32>,
}

impl Graph {
    fn add(&mut self, ty: &OperandType, value: Option<Value>) -> u32 {
        self.draft.add_operand(ty.clone());
        value.into_iter().for_each(|value| self.draft.set_value(self.count as i32, value).unwrap());
        self.count += 1;
        self.count - 1
    }

    fn input(&mut self, operand: &Operand) -> u32 {
        self.inputs.push(self.count);
        self.add(&operand.0, None)
    }

    fn constant(&mut self, Operand(ty, data): &Operand) -> u32 {
        self.add(ty, Some(data.clone().map_or(Value::Omitted, |data| Value::Constant(data.into()))))
    }

    fn model(&mut self, model: &Referenced) -> u32 {
        self.add(&operand::<u8>(Code::Model, &[], 0.0, &[]).0, Some(Value::Model(model.clone())))
    }

    fn operation(&mut self, code: i32, inputs: &[u32], output: &Operand) -> Result<u32, String> {
        let output = self.add(&output.0, None);
        self.draft.add_operation(code, inputs, &[output]).map_err(|error| error.0)?;
        Ok(output)
    }

    fn arithmetic(&mut self, code: i32, a: u32, b: u32, output: &Operand) -> u32 {
        let activation = self.constant(&ints(&[0])[0]);
        self.operation(code, &[a, b, activation], output).unwrap()
    }

    fn finish(mut self, outputs: &[u32]) -> Referenced {
        self.draft.identify(&self.inputs, outputs).unwrap();
        Arc::new(self.draft.finish().unwrap())
    }
}

fn flag() -> Operand {
    truths(&[1], &[])
}

fn counter() -> Operand {
    list(&[1], &[])
}

/// One operation on the model's input `x` and the constants `others`.
fn single(code: i32, x: &Operand, others: &[Operand], output: &Operand) -> Referenced {
    let outputs = std::slice::from_ref(output);
    Arc::new(describe(code, &[std::slice::from_ref(x), others].concat(), &[0], outputs).unwrap())
}

fn with_ten(code: i32) -> Referenced {
    single(code, &open(), &[vec![floats(&[1], &[10.0])], ints(&[0])].concat(), &open())
}

/// Its inputs are `x` and, unless that has a value, the `condition`.
fn branch(
    condition: &Operand,
    branches: [&Referenced; 2],
    x: &Operand,
) -> Result<Referenced, String> {
    let mut graph = Graph::default();
    let (x, [first, second]) = (graph.input(x), branches.map(|model| graph.model(model)));
    let condition =
        if condition.1.is_some() { graph.constant(condition) } else { graph.input(condition) };
    let output = graph.operation(IF, &[condition, first, second, x], &open())?;
    Ok(graph.finish(&[output]))
}

/// Replaces its input `x` by `step` of it, as often as its second input says.
fn repeated(x: &Operand, step: impl FnOnce(&mut Graph, u32) -> u32) -> Referenced {
    let arguments = |graph: &mut Graph| [open(), counter(), counter()].map(|ty| graph.input(&ty));
    let (mut condition, mut body, mut graph) = <(Graph, Graph, Graph)>::default();
    let [_, done, wanted] = arguments(&mut condition);
    let goes_on = condition.operation(LESS, &[done, wanted], &flag()).unwrap();
    let ([value, done, _], one) = (arguments(&mut body), body.constant(&list(&[1], &[1])));
    let next = [step(&mut body, value), body.arithmetic(ADD, done, one, &counter())];
    let inputs = [
        graph.model(&condition.finish(&[goes_on])),
        graph.model(&body.finish(&next)),
        graph.input(x),
        graph.constant(&list(&[1], &[0])),
        graph.input(&counter()),
    ];
    let output = graph.operation(WHILE, &inputs, &open()).unwrap();
    graph.finish(&[output])
}

fn bound(description: &Description) -> Model {
    description.bind(&description.declared_arguments().unwrap()).unwrap()
}

/// The one output on both devices.
#[track_caller]
fn assert_gives(model: &Model, inputs: &[Operand], expected: &[f32]) {
    let inputs: Vec<_> = inputs.iter().map(|input| input.1.clone().unwrap()).collect();
    for device in [Device::Cpu, Device::Hexagon] {
        let mut output = vec![0.0_f32; expected.len()];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut output);
        session_on(model, device).run_into(&inputs, &mut [bytes]).unwrap();
        assert_eq!(output, expected, "{device:?}");
    }
}

#[test]
fn a_branch_follows_a_condition_that_is_given_or_constant() {
    let (x, branches) = (counting(&[2]), [&with_ten(ADD), &with_ten(SUB)]);
    let given = bound(&branch(&flag(), branches, &x).unwrap());
    for (truth, expected) in [(1, [11.0, 12.0]), (0, [-9.0, -8.0])] {
        let condition = truths(&[1], &[truth]);
        assert_gives(
            &bound(&branch(&condition, branches, &x).unwrap()),
            std::slice::from_ref(&x),
            &expected,
        );
        assert_gives(&given, &[x.clone(), condition], &expected);
    }
}

#[test]
fn a_condition_that_decides_a_shape_is_a_parameter() {
    let x = counting(&[2]);
    let mean = single(MEAN, &x, &[vec![list(&[1], &[0])], ints(&[1])].concat(), &floats(&[1], &[]));
    let description = branch(&flag(), [&single(ABS, &x, &[], &x), &mean], &x).unwrap();
    assert_eq!([0, 1].map(|input| description.is_parameter(input)), [false, true]);
    let arguments = [Argument::Tensor(vec![2]), Argument::Parameter(vec![1], vec![0].into())];
    assert_gives(&description.bind(&arguments).unwrap(), &[x], &[1.5]);
}

#[test]
fn a_branch_gets_parameters_and_omitted_inputs() {
    let (x, order) = (counting(&[2, 2]), list(&[2], &[]));
    let turn =
        Arc::new(describe(TRANSPOSE, &[x.clone(), order.clone()], &[0, 1], &[open()]).unwrap());
    let mut graph = Graph::default();
    let inputs = [
        graph.input(&flag()),
        graph.model(&turn),
        graph.model(&turn),
        graph.input(&x),
        graph.input(&order),
    ];
    let output = graph.operation(IF, &inputs, &open()).unwrap();
    let description = graph.finish(&[output]);
    assert_eq!([0, 1, 2].map(|input| description.is_parameter(input)), [false, false, true]);
    let unchanged = Argument::Parameter(vec![2], list(&[2], &[0, 1]).1.unwrap().into());
    for (order, expected) in
        [(unchanged, [1.0, 2.0, 3.0, 4.0]), (Argument::Omitted, [1.0, 3.0, 2.0, 4.0])]
    {
        let arguments = [Argument::Tensor(vec![1]), Argument::Tensor(vec![2, 2]), order];
        assert_gives(
            &description.bind(&arguments).unwrap(),
            &[truths(&[1], &[1]), x.clone()],
            &expected,
        );
    }
}

fn doubling() -> Referenced {
    repeated(&counting(&[2]), |body, x| body.arithmetic(ADD, x, x, &open()))
}

#[test]
fn a_loop_carries_a_state_that_is_no_output() {
    for (times, expected) in [(0, [1.0, 2.0]), (3, [8.0, 16.0])] {
        assert_gives(&bound(&doubling()), &[counting(&[2]), list(&[1], &[times])], &expected);
    }
}

#[test]
fn the_loop_timeout_holds_beside_a_later_deadline() {
    let (runtime, options) = (Runtime::simulator(), Options::default().max_iterations(u64::MAX));
    let plan = Plan::new(&bound(&doubling()), runtime.target(), &options).unwrap();
    let mut session = plan.compile(&runtime).unwrap().session();
    session.set_loop_timeout(Duration::ZERO);
    let inputs = [counting(&[2]), list(&[1], &[3])].map(|input| input.1.unwrap());
    let outcome = session.run_into_within(&inputs, &mut [[0; 8]], Duration::MAX);
    assert!(matches!(outcome, Err(Error::Timeout(_))), "{outcome:?}");
}

#[test]
fn what_a_referenced_model_cannot_do_declines_its_operation() {
    let x = counting(&[2]);
    let growing = repeated(&x, |body, x| {
        let axis = body.constant(&ints(&[0])[0]);
        body.operation(CONCATENATION, &[x, x, axis], &open()).unwrap()
    });
    let sampling = repeated(&x, |body, x| {
        let inputs = [x, body.constant(&ints(&[1])[0]), body.constant(&list(&[2], &[1, 2]))];
        let samples = body.operation(RANDOM_MULTINOMIAL, &inputs, &list(&[], &[])).unwrap();
        body.operation(CAST, &[samples], &open()).unwrap()
    });
    let (mut graph, one) = (Graph::default(), [list(&[1], &[1])]);
    let inputs = [
        graph.model(&single(LESS, &counter(), &one, &flag())),
        graph.model(&single(ABS, &counter(), &[], &counter())),
        graph.input(&counter()),
    ];
    let inputs = [graph.input(&x), graph.operation(WHILE, &inputs, &counter()).unwrap()];
    let reshaped = graph.operation(RESHAPE, &inputs, &open()).unwrap();
    let cases = [
        (growing, "a body turns a value of [2] float32 into [4] float32"),
        (
            sampling,
            "in a referenced model, operation 0 (RANDOM_MULTINOMIAL): hexbridge does not have this operation",
        ),
        (graph.finish(&[reshaped]), "a parameter depends on it, and must be known before a run"),
    ];
    for (description, expected) in cases {
        assert_eq!(description.refusals()[0].as_deref(), Some(expected));
        assert_eq!(description.bind_partially().unwrap().failures[0].as_deref(), Some(expected));
    }
}

#[test]
fn an_error_in_a_branch_names_both_operations() {
    let (x, three) = (counting(&[2]), counting(&[3]));
    let misfit = single(ADD, &open(), &[vec![three.clone()], ints(&[0])].concat(), &open());
    let sized = single(ABS, &three, &[], &open());
    let cases = [
        (&misfit, "in the then model, operation 0 (ADD): the shapes [2] and [3] do not broadcast"),
        (&sized, "the then model's input 0 is TENSOR_FLOAT32 [3], but gets shape [2]"),
    ];
    for (model, expected) in cases {
        for condition in [flag(), truths(&[1], &[1])] {
            let description = branch(&condition, [model; 2], &open()).unwrap();
            let arguments = [x.0.dimensions(), &[1]].map(|shape| Argument::Tensor(shape.into()));
            let error = description.bind(&arguments).unwrap_err().to_string();
            assert_eq!(error, format!("operation 0 (IF): {expected}"));
        }
    }
}

#[test]
fn a_chain_of_references_is_declined_from_a_depth_on() {
    let (x, yes, leaf) = (counting(&[1]), truths(&[1], &[1]), with_ten(ADD));
    let mut model = leaf.clone();
    // Long enough to overflow the stack, were it dropped link by link.
    for depth in 1..20_000 {
        model = branch(&yes, [&model, &leaf], &x).unwrap();
        if depth == 16 {
            assert_gives(&bound(&model), std::slice::from_ref(&x), &[11.0]);
        }
    }
    let refusal = model.refusals().remove(0).unwrap();
    assert!(refusal.ends_with("needs 17 levels of nested calls; the limit is 16"), "{refusal}");
}

#[test]
fn references_that_multiply_are_declined_before_they_are_written_out() {
    let mut model = with_ten(ADD);
    for _ in 0..8 {
        let mut graph = Graph::default();
        let (x, yes, inner) =
            (graph.input(&open()), graph.constant(&truths(&[1], &[1])), graph.model(&model));
        let last =
            (0..10).fold(x, |x, _| graph.operation(IF, &[yes, inner, inner, x], &open()).unwrap());
        model = graph.finish(&[last]);
    }
    let refusal = model.refusals().remove(0).unwrap();
    assert!(
        refusal.starts_with("the model, with each reference to another written out, needs"),
        "{refusal}"
    );
}

#[test]
fn models_that_do_not_fit_their_operation_are_refused() {
    let (x, coded) = (counting(&[2]), codes(&[2], 0.5, &[]));
    let (same, to_ints) = (single(ABS, &x, &[], &x), single(CAST, &x, &[], &list(&[], &[])));
    let test = single(LESS, &floats(&[1], &[]), &[counting(&[1])], &flag());
    let rescaled = single(RELU, &codes(&[2], 0.25, &[]), &[], &coded);
    #[rustfmt::skip]
    let cases = [
        (IF, vec![truths(&[2], &[])], [&same, &same], vec![x.clone()], "the condition is TENSOR_BOOL8 [2]"),
        (IF, vec![flag()], [&same, &same], vec![x.clone(); 2], "the then model's inputs number 1; expected 2"),
        (IF, vec![flag()], [&same, &same], vec![counting(&[3])], "the then model's input 0 is TENSOR_FLOAT32 [2]; expected TENSOR_FLOAT32 [3]"),
        (IF, vec![flag()], [&rescaled, &rescaled], vec![coded], "input 0 is TENSOR_QUANT8_ASYMM [2] with scale 0.25"),
        (IF, vec![flag()], [&same, &to_ints], vec![x.clone()], "the else model's output 0 is TENSOR_INT32"),
        (WHILE, vec![], [&same, &same], vec![x.clone()], "the condition is TENSOR_FLOAT32 [2]"),
        (WHILE, vec![], [&test, &to_ints], vec![open()], "the body model's output 0 is TENSOR_INT32"),
        (WHILE, vec![], [&test, &single(ABS, &x, &[], &counting(&[3]))], vec![open()], "the body model's output 0 is TENSOR_FLOAT32 [3]; expected TENSOR_FLOAT32 [2]"),
    ];
    for (code, condition, models, arguments, expected) in cases {
        let mut graph = Graph::default();
        let mut inputs: Vec<_> = condition.iter().map(|ty| graph.input(ty)).collect();
        inputs.extend(models.map(|model| graph.model(model)));
        inputs.extend(arguments.iter().map(|ty| graph.input(ty)));
        let error = graph.operation(code, &inputs, &open()).unwrap_err();
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
}
