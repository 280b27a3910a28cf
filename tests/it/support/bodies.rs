//! Writes `.tflite` files with variables and with several subgraphs.

use super::tflite::{F32, Field, I8, I32, Table, Tflite, tensor};

const BOOL: i8 = 6;
const RESOURCE: i8 = 13;

pub fn pair() -> Table {
    tensor(F32, &[2])
}

pub fn integer() -> Table {
    tensor(I32, &[])
}

pub fn flag() -> Table {
    tensor(BOOL, &[])
}

pub fn handle() -> Table {
    tensor(RESOURCE, &[])
}

impl Tflite {
    /// Adds an operator with zeroed options, and gives its one output.
    pub fn apply(&mut self, name: &str, inputs: &[i32], output: Table) -> i32 {
        let output = self.tensor(output);
        self.operator(name, inputs, &[output]);
        output
    }

    pub fn integer(&mut self, value: i32) -> i32 {
        self.constant(integer(), &[value])
    }

    /// Starts the next subgraph, with these inputs.
    pub fn begin<const N: usize>(&mut self, inputs: [Table; N]) -> [i32; N] {
        if !self.tensors.is_empty() {
            self.next_subgraph();
        }
        inputs.map(|input| self.input(input))
    }

    pub fn variable(&mut self, name: &str) -> i32 {
        let (handle, names) = (self.tensor(handle()), ["", name].map(|it| Field::Text(it.into())));
        self.operator("VAR_HANDLE", &[], &[handle]).options(111, names);
        handle
    }

    pub fn assign(&mut self, handle: i32, value: i32) {
        self.operator("ASSIGN_VARIABLE", &[handle, value], &[]);
    }

    /// Adds an `IF`, a `WHILE`, a `CALL_ONCE` or a `STABLEHLO_COMPOSITE`.
    pub fn call<const N: usize>(
        &mut self,
        name: &str,
        subgraphs: &[i32],
        inputs: &[i32],
        outputs: [Table; N],
    ) -> [i32; N] {
        let outputs = outputs.map(|output| self.tensor(output));
        let operator = self.operator(name, inputs, &outputs);
        let indexes = subgraphs.iter().copied().map(Field::Int);
        match name {
            "IF" => operator.options(92, indexes),
            "WHILE" => operator.options(93, indexes),
            "CALL_ONCE" => operator.options(103, indexes),
            _ => {
                let options = Table::default().with(1, Field::Int(subgraphs[0]));
                operator.set(11, Field::Byte(21)).set(12, Field::Nested(options))
            }
        };
        outputs
    }

    /// Adds a loop's condition: that the first of its inputs, a count, is above 0.
    pub fn while_positive<const N: usize>(&mut self, inputs: [Table; N]) {
        let (count, zero) = (self.begin(inputs)[0], self.integer(0));
        self.outputs = vec![self.apply("LESS", &[zero, count], flag())];
    }

    pub fn decrement(&mut self, count: i32) -> i32 {
        let one = self.integer(1);
        self.apply("SUB", &[count, one], integer())
    }
}

/// Takes a count and 8-bit codes, and multiplies those that many times by a matrix that the loop is
/// given. The matrix moves each code one place to the left, and the first to the end.
pub fn rotating_loop() -> Tflite {
    let codes = |shape: &[i32]| tensor(I8, shape).scaled(&[1.0], 0);
    let values = || [integer(), codes(&[1, 32]), codes(&[32, 32])];
    let mut file = Tflite::default();
    let [count, x] = file.begin([integer(), codes(&[1, 32])]);
    let rotation = Vec::from_iter((0..32 * 32).map(|at| i8::from((at / 32 + 1) % 32 == at % 32)));
    let matrix = file.constant(codes(&[32, 32]), &rotation);
    file.outputs = vec![file.call("WHILE", &[1, 2], &[count, x, matrix], values())[1]];
    file.while_positive(values());
    let [count, x, matrix] = file.begin(values());
    let product = file.apply("FULLY_CONNECTED", &[x, matrix, -1], codes(&[1, 32]));
    file.outputs = vec![file.decrement(count), product, matrix];
    file
}
