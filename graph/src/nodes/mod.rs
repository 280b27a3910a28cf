//! What each family of nodes demands of its inputs, and what it gives. For hexbridge's crates only.
//!
//! Each [`Family`] has one function, which infers the outputs of a node, applies the rules and
//! returns a [`Spec`] for the simulator. `analyze` calls it on declared shapes and constants, and
//! the simulator on the real ones. It should set the output shapes first and read ranges last,
//! since it returns early at the first value that is not known yet.

pub mod batching;
mod broadcast;
pub mod checks;
mod context;
pub mod conv;
pub mod discrete;
mod fact;
mod family;
pub mod fixed16;
pub mod float;
pub mod movement;
mod nop;
pub mod parameters;
pub mod quant8;
mod stop;
mod values;
pub mod vision;
pub mod window;

pub use context::{NodeContext, Operands};
pub use fact::{FULL_MARGIN, Fact, Layout};
pub use family::{Family, Spec};
pub use stop::{NodeResult, Stop, known};
pub use values::Values;
