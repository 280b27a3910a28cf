//! Memory descriptors: memory that the library allocates for given inputs and outputs.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use hexbridge::front::nnapi::{OperandCode, OperandType, combine_dimensions};
use memmap2::{MmapMut, MmapRaw};

use super::arguments::{OutHandle, array, create, given};
use super::compilation::Compilation;
use super::memory::Memory;
use super::program::{Port, Program};
use super::status::{Code, NnapiResult, call, ensure, free};
use crate::guard::lock;

#[derive(Clone, Default)]
struct Roles(Vec<(Weak<Program>, Port)>);

impl Roles {
    fn contains(&self, program: &Program, port: Port) -> bool {
        self.0.iter().any(|role| std::ptr::eq(role.0.as_ptr(), program) && role.1 == port)
    }
}

/// What a memory from a descriptor holds.
pub struct DescribedTensor {
    roles: Roles,
    ty: OperandType,
    dimensions: Vec<usize>,
    initialized: AtomicBool,
}

impl DescribedTensor {
    /// False if nothing has written it, or its last writer failed.
    pub fn is_initialized(&self) -> bool {
        self.initialized.load(Ordering::Acquire)
    }

    pub fn set_initialized(&self, initialized: bool) {
        self.initialized.store(initialized, Ordering::Release);
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.ty.has_elements_of(&other.ty) && self.dimensions == other.dimensions
    }

    /// The tensor's dimensions, if it may serve as `port` with the `expected` ones.
    pub fn dimensions_as(
        &self,
        program: &Program,
        port: Port,
        expected: &[usize],
    ) -> NnapiResult<Vec<usize>> {
        ensure!(self.roles.contains(program, port), BadData, "the memory has no role as {port}");
        combined(&self.dimensions, expected)
    }
}

/// `ANeuralNetworksMemoryDesc`.
#[derive(Default)]
pub struct Descriptor(Mutex<State>);

#[derive(Default)]
struct State {
    roles: Roles,
    /// The type of the first role.
    ty: Option<OperandType>,
    dimensions: Vec<usize>,
    finished: bool,
}

impl Descriptor {
    fn edit(&self, change: impl FnOnce(&mut State) -> NnapiResult) -> NnapiResult {
        let mut state = lock(&self.0);
        ensure!(!state.finished, BadState, "the descriptor is finished");
        change(&mut state)
    }
}

fn combined(a: &[usize], b: &[usize]) -> NnapiResult<Vec<usize>> {
    let contradiction = || Code::BadData.because(format!("the dimensions {a:?} and {b:?} differ"));
    combine_dimensions(a, b).ok_or_else(contradiction)
}

fn add_role(
    descriptor: Option<&Descriptor>,
    compilation: Option<&Compilation>,
    port: Port,
    frequency: f32,
) -> NnapiResult {
    let (descriptor, compilation) =
        (given(descriptor, "desc")?, given(compilation, "compilation")?);
    descriptor.edit(|state| {
        let program =
            compilation.program().map_err(|failure| Code::BadData.because(failure.cause))?;
        let ty = program.operand(port)?;
        ensure!(!state.roles.contains(&program, port), BadData, "{port} is a role already");
        let alike = state.ty.as_ref().is_none_or(|first| first.has_elements_of(ty));
        ensure!(alike, BadData, "{port} differs in type from the other roles");
        ensure!(
            ty.code().is_tensor() || state.dimensions.is_empty(),
            BadData,
            "{port} is a scalar"
        );
        ensure!(frequency > 0.0 && frequency <= 1.0, BadData, "the frequency is {frequency}");
        state.dimensions = combined(&state.dimensions, ty.dimensions())?;
        state.ty = Some(ty.clone());
        state.roles.0.push((Arc::downgrade(&program), port));
        Ok(())
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemoryDesc_create(descriptor: OutHandle<Descriptor>) -> c_int {
    call(|| create(descriptor, || Ok(Descriptor::default())))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemoryDesc_addInputRole(
    descriptor: Option<&Descriptor>,
    compilation: Option<&Compilation>,
    index: u32,
    frequency: f32,
) -> c_int {
    call(|| add_role(descriptor, compilation, Port::Input(index.into()), frequency))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemoryDesc_addOutputRole(
    descriptor: Option<&Descriptor>,
    compilation: Option<&Compilation>,
    index: u32,
    frequency: f32,
) -> c_int {
    call(|| add_role(descriptor, compilation, Port::Output(index.into()), frequency))
}

/// # Safety
/// `dimensions` must point to `rank` sizes.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksMemoryDesc_setDimensions(
    descriptor: Option<&Descriptor>,
    rank: u32,
    dimensions: *const u32,
) -> c_int {
    call(|| {
        // SAFETY: the caller's promise.
        let sizes = unsafe { array(dimensions, rank, "dimensions") }?;
        given(descriptor, "desc")?.edit(|state| {
            // The widest elements, since a role may give the type later.
            let code = state.ty.as_ref().map_or(OperandCode::TensorFloat32, OperandType::code);
            ensure!(code.is_tensor() || sizes.is_empty(), BadData, "a {code} has no dimensions");
            let sizes = OperandType::checked_dimensions(code, sizes)?;
            state.dimensions = combined(&state.dimensions, &sizes)?;
            Ok(())
        })
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemoryDesc_finish(descriptor: Option<&Descriptor>) -> c_int {
    call(|| {
        given(descriptor, "desc")?.edit(|state| {
            let Some(ty) = &state.ty else { return Err(Code::BadData.because("it has no roles")) };
            // Sizes that came one by one are within the limits, but their product may not be.
            let sizes: Vec<_> = state.dimensions.iter().map(|&size| size as u32).collect();
            OperandType::checked_dimensions(ty.code(), &sizes)?;
            state.finished = true;
            Ok(())
        })
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemoryDesc_free(descriptor: Option<Box<Descriptor>>) {
    free(descriptor);
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemory_createFromDesc(
    descriptor: Option<&Descriptor>,
    memory: OutHandle<Memory>,
) -> c_int {
    call(|| create(memory, || allocate(&lock(&given(descriptor, "desc")?.0))))
}

fn allocate(state: &State) -> NnapiResult<Memory> {
    let State { roles, ty: Some(ty), dimensions, finished: true } = state else {
        return Err(Code::BadState.because("the descriptor is not finished"));
    };
    let open = || Code::OpFailed.because(format!("the dimensions {dimensions:?} are open"));
    let map = MmapMut::map_anon(ty.byte_len(dimensions).ok_or_else(open)?);
    let whole = MmapRaw::from(map.map_err(|error| Code::OutOfMemory.because(error))?).into();
    let (roles, ty, dimensions) = (roles.clone(), ty.clone(), dimensions.clone());
    let tensor = DescribedTensor { roles, ty, dimensions, initialized: false.into() };
    let tensor = Some(Arc::new(tensor));
    Ok(Memory { whole, readable: true, writable: true, tensor, copies: Default::default() })
}
