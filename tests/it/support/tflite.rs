//! Writes small `.tflite` files. Slots, codes and tags are those of TFLite's `schema.fbs`.

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};
use hexbridge::front::tflite::Code;
use hexbridge::{Model, Scalar};

pub const F32: i8 = 0;
pub const F16: i8 = 1;
pub const I32: i8 = 2;
pub const U8: i8 = 3;
pub const BOOL: i8 = 6;
pub const I64: i8 = 4;
pub const I16: i8 = 7;
pub const COMPLEX64: i8 = 8;
pub const I8: i8 = 9;
pub const U16: i8 = 16;
pub const INT4: i8 = 17;

/// The value of one field of a table.
#[derive(Clone)]
pub enum Field {
    Byte(i8),
    Int(i32),
    Long(u64),
    Float(f32),
    Bytes(Vec<u8>),
    Ints(Vec<i32>),
    Longs(Vec<i64>),
    Floats(Vec<f32>),
    Text(String),
    Nested(Table),
    Tables(Vec<Table>),
}

/// Fields by slot.
#[derive(Clone, Default)]
pub struct Table(std::collections::BTreeMap<u16, Field>);

impl Table {
    /// `fields` in the slots from 0 on.
    pub fn of(fields: impl IntoIterator<Item = Field>) -> Self {
        Self((0..).zip(fields).collect())
    }

    pub fn set(&mut self, slot: u16, field: Field) -> &mut Self {
        self.0.insert(slot, field);
        self
    }

    pub fn with(mut self, slot: u16, field: Field) -> Self {
        self.set(slot, field);
        self
    }

    /// Names a tensor.
    pub fn named(self, name: &str) -> Self {
        self.with(3, Field::Text(name.to_owned()))
    }

    /// Quantizes a tensor; several scales run along its first axis.
    pub fn scaled(self, scales: &[f32], zero_point: i64) -> Self {
        let quantization = Table::default()
            .with(2, Field::Floats(scales.to_vec()))
            .with(3, Field::Longs(vec![zero_point; scales.len()]));
        self.with(4, Field::Nested(quantization))
    }

    /// Gives an operator the options that have `tag` in the union `BuiltinOptions`.
    pub fn options(&mut self, tag: i8, fields: impl IntoIterator<Item = Field>) -> &mut Self {
        self.set(3, Field::Byte(tag)).set(4, Field::Nested(Table::of(fields)))
    }

    /// A flatbuffer with this table as its root.
    pub fn into_file(self, identifier: &str) -> Vec<u8> {
        let mut builder = FlatBufferBuilder::new();
        let root = self.write(&mut builder);
        builder.finish(root, Some(identifier));
        builder.finished_data().to_vec()
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "all else has been written apart")]
    fn write(&self, builder: &mut FlatBufferBuilder) -> WIPOffset<UnionWIPOffset> {
        let offsets: Vec<_> = self.0.values().map(|field| field.write_apart(builder)).collect();
        let start = builder.start_table();
        for ((&slot, field), offset) in self.0.iter().zip(offsets) {
            let slot = field_index_to_field_offset(slot);
            match *field {
                Field::Byte(value) => builder.push_slot_always(slot, value),
                Field::Int(value) => builder.push_slot_always(slot, value),
                Field::Long(value) => builder.push_slot_always(slot, value),
                Field::Float(value) => builder.push_slot_always(slot, value),
                _ => builder.push_slot_always(slot, offset.unwrap()),
            }
        }
        builder.end_table(start).as_union_value()
    }
}

impl Field {
    /// Writes what does not lie in the table itself.
    #[expect(clippy::wildcard_enum_match_arm, reason = "numbers lie in the table")]
    fn write_apart(&self, builder: &mut FlatBufferBuilder) -> Option<WIPOffset<UnionWIPOffset>> {
        Some(match self {
            Self::Bytes(list) => builder.create_vector(list).as_union_value(),
            Self::Ints(list) => builder.create_vector(list).as_union_value(),
            Self::Longs(list) => builder.create_vector(list).as_union_value(),
            Self::Floats(list) => builder.create_vector(list).as_union_value(),
            Self::Text(text) => builder.create_shared_string(text).as_union_value(),
            Self::Nested(table) => table.write(builder),
            Self::Tables(tables) => {
                let offsets: Vec<_> = tables.iter().map(|table| table.write(builder)).collect();
                builder.create_vector(&offsets).as_union_value()
            }
            _ => return None,
        })
    }
}

pub fn tensor(data_type: i8, shape: &[i32]) -> Table {
    Table::of([Field::Ints(shape.to_vec()), Field::Byte(data_type)])
}

/// A file under construction. Tests reach into the tables to damage them.
#[derive(Clone, Default)]
pub struct Tflite {
    pub tensors: Vec<Table>,
    /// From buffer 1 on.
    pub buffers: Vec<Table>,
    /// One for each operator.
    pub codes: Vec<Table>,
    pub operators: Vec<Table>,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub metadata: Vec<Table>,
    pub signatures: Vec<Table>,
    /// Those before the one that is under construction.
    pub subgraphs: Vec<Table>,
}

impl Tflite {
    pub fn tensor(&mut self, tensor: Table) -> i32 {
        self.tensors.push(tensor);
        self.tensors.len() as i32 - 1
    }

    pub fn input(&mut self, tensor: Table) -> i32 {
        self.inputs.push(self.tensors.len() as i32);
        self.tensor(tensor)
    }

    pub fn output(&mut self, tensor: Table) -> i32 {
        self.outputs.push(self.tensors.len() as i32);
        self.tensor(tensor)
    }

    pub fn constant<T: Scalar>(&mut self, tensor: Table, values: &[T]) -> i32 {
        self.buffers.push(Table::of([Field::Bytes(bytemuck::cast_slice(values).to_vec())]));
        self.tensor(tensor.with(2, Field::Int(self.buffers.len() as i32)))
    }

    /// A constant list of int32.
    pub fn list(&mut self, values: &[i32]) -> i32 {
        self.constant(tensor(I32, &[values.len() as i32]), values)
    }

    /// A name that is no builtin's makes a custom operator.
    pub fn operator(&mut self, name: &str, inputs: &[i32], outputs: &[i32]) -> &mut Table {
        let code = (0..256).find(|&code| Code::Builtin(code).name() == name);
        let number = code.unwrap_or(32);
        let custom_name = Field::Text(if code.is_some() { "" } else { name }.to_owned());
        let old_code = Field::Byte(number.min(127) as i8);
        self.codes.push(Table::of([old_code, custom_name, Field::Int(1), Field::Int(number)]));
        let code = Field::Int(self.codes.len() as i32 - 1);
        let [inputs, outputs] = [inputs, outputs].map(|list| Field::Ints(list.to_vec()));
        self.operators.push(Table::of([code, inputs, outputs]));
        self.operators.last_mut().unwrap()
    }

    /// Ends the subgraph, and starts another.
    pub fn next_subgraph(&mut self) {
        self.subgraphs.push(self.subgraph());
        (self.tensors, self.operators, self.inputs, self.outputs) = Default::default();
    }

    fn subgraph(&self) -> Table {
        Table::of([
            Field::Tables(self.tensors.clone()),
            Field::Ints(self.inputs.clone()),
            Field::Ints(self.outputs.clone()),
            Field::Tables(self.operators.clone()),
        ])
    }

    pub fn bytes(&self) -> Vec<u8> {
        let buffers = [Table::default()].into_iter().chain(self.buffers.clone()).collect();
        let model = Table::of([
            Field::Int(3),
            Field::Tables(self.codes.clone()),
            Field::Tables([&self.subgraphs[..], &[self.subgraph()]].concat()),
            Field::Text(String::new()),
            Field::Tables(buffers),
        ]);
        let model = model.with(6, Field::Tables(self.metadata.clone()));
        model.with(7, Field::Tables(self.signatures.clone())).into_file("TFL3")
    }

    /// Names a subgraph, and some of its tensors as its inputs and as its outputs.
    pub fn add_signature(&mut self, name: &str, subgraph: i32, ports: [&[(&str, i32)]; 2]) {
        let alias = |&(name, tensor): &(&str, i32)| {
            Table::of([Field::Text(name.to_owned()), Field::Int(tensor)])
        };
        let [inputs, outputs] = ports.map(|list| Field::Tables(list.iter().map(alias).collect()));
        let signature = Table::of([inputs, outputs, Field::Text(name.to_owned())]);
        self.signatures.push(signature.with(4, Field::Int(subgraph)));
    }

    pub fn add_metadata(&mut self, name: &str, bytes: Vec<u8>) {
        self.buffers.push(Table::of([Field::Bytes(bytes)]));
        let buffer = Field::Int(self.buffers.len() as i32);
        self.metadata.push(Table::of([Field::Text(name.to_owned()), buffer]));
    }

    pub fn model(&self) -> Model {
        Model::from_bytes(self.bytes()).unwrap()
    }

    /// Why the file is refused.
    pub fn error(&self) -> String {
        Model::from_bytes(self.bytes()).unwrap_err().to_string()
    }
}

/// A file that gives back its input, so that a test sees what an input became.
pub fn echo(input: Table) -> Tflite {
    let mut file = Tflite::default();
    file.outputs = vec![file.input(input)];
    file
}

/// An 8-bit classifier of an 8 by 8 picture whose classes are red, green and blue: a convolution,
/// a max pool, a mean and a softmax.
pub fn colour_classifier() -> Tflite {
    use Field::{Byte, Float, Int};
    let codes = |shape: &[i32]| tensor(U8, shape).scaled(&[1.0 / 64.0], 0);
    let mut file = Tflite::default();
    let picture = file.input(codes(&[1, 8, 8, 3]).named("picture"));
    let filter = file.constant::<u8>(codes(&[3, 1, 1, 3]), &[64, 0, 0, 0, 64, 0, 0, 0, 64]);
    let bias = file.constant(tensor(I32, &[3]).scaled(&[1.0 / 4096.0], 0), &[0; 3]);
    let [filtered, pooled, mean] =
        [&[1, 8, 8, 3][..], &[1, 4, 4, 3], &[1, 3]].map(|shape| file.tensor(codes(shape)));
    let scores = file.output(tensor(U8, &[1, 3]).scaled(&[1.0 / 256.0], 0).named("scores"));
    let axes = file.list(&[1, 2]);
    file.operator("CONV_2D", &[picture, filter, bias], &[filtered])
        .options(1, [Byte(1), Int(1), Int(1)]);
    file.operator("MAX_POOL_2D", &[filtered], &[pooled])
        .options(5, [Byte(1), Int(2), Int(2), Int(2), Int(2)]);
    file.operator("MEAN", &[pooled, axes], &[mean]).options(27, []);
    file.operator("SOFTMAX", &[mean], &[scores]).options(9, [Float(1.0)]);
    file
}

/// Two signatures on floats. "negate" gives `-x` as "y". "combine" takes lists "a" and "b" of any
/// length, and gives "difference" and "product"; its tensors are in the other order.
pub fn two_signatures() -> Tflite {
    let mut file = Tflite::default();
    let (x, y) =
        (file.input(tensor(F32, &[2]).named("negate_x:0")), file.output(tensor(F32, &[2])));
    file.operator("NEG", &[x], &[y]);
    file.add_signature("negate", 0, [&[("x", x)], &[("y", y)]]);
    file.next_subgraph();
    let list = || tensor(F32, &[1]).with(7, Field::Ints(vec![-1]));
    let (b, a) = (file.input(list().named("combine_b:0")), file.input(list()));
    let (product, difference) = (file.output(list()), file.output(list()));
    file.operator("SUB", &[a, b], &[difference]);
    file.operator("MUL", &[a, b], &[product]);
    let outputs = [("difference", difference), ("product", product)];
    file.add_signature("combine", 1, [&[("a", a), ("b", b)], &outputs]);
    file
}

/// Gives the largest of each 2 by 2 pixels, beside the first of them. The stored height and width
/// of 1 do not fit, and neither do odd ones.
pub fn open_halving() -> Tflite {
    use Field::{Byte, Int, Ints};
    let image = |channels| {
        tensor(U8, &[1, 1, 1, channels]).scaled(&[1.0], 0).with(7, Ints(vec![-1, -1, -1, channels]))
    };
    let mut file = Tflite::default();
    let (x, y) = (file.input(image(1).named("image")), file.output(image(2)));
    let pools = [2, 1].map(|window| {
        let pooled = file.tensor(image(1));
        file.operator("MAX_POOL_2D", &[x], &[pooled])
            .options(5, [Byte(1), Int(2), Int(2), Int(window), Int(window)]);
        pooled
    });
    file.operator("CONCATENATION", &pools, &[y]).options(10, [Int(3)]);
    file
}

/// An int8 FULLY_CONNECTED of 2048 by 2048, each of whose outputs is the mean of its input codes.
pub fn large_layer() -> Tflite {
    let codes = |shape: &[i32], scale| tensor(I8, shape).scaled(&[scale], 0);
    let mut file = Tflite::default();
    let (x, y) = (file.input(codes(&[1, 2048], 1.0)), file.output(codes(&[1, 2048], 1.0)));
    let weights = file.constant(codes(&[2048, 2048], 1.0 / 2048.0), &vec![1_i8; 2048 * 2048]);
    file.operator("FULLY_CONNECTED", &[x, weights, -1], &[y]).options(8, []);
    file
}
