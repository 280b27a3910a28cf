//! What `--html` writes: one page, which needs no network and no other file.
//!
//! ```no_run
//! use hexbridge::report::Page;
//! use hexbridge::{Model, Options, Plan, Runtime};
//!
//! let (model, runtime) = (Model::open("model.tflite")?, Runtime::simulator());
//! let plan = Plan::new(&model, runtime.target(), &Options::default())?;
//! let html: String = Page::new("model.tflite", &plan, &runtime)?.inspection();
//! # Ok::<(), hexbridge::Error>(())
//! ```

mod comparison;
mod contents;
mod drawing;
mod evaluation;
mod inspection;
mod layout;
mod pictures;
mod plot;
mod samples;
mod summary;
mod table;

use self::contents::Figure;
use crate::error::Error;
use crate::model::limits;
use crate::runtime::Runtime;
use crate::session::{Place, Plan, Summary};
use crate::text::{percent, printable};

/// Makes HTML pages about one plan. Names from the model stay text in them.
#[derive(Debug)]
pub struct Page<'a> {
    title: String,
    plan: &'a Plan,
    summary: Summary,
    is_simulated: bool,
}

impl<'a> Page<'a> {
    /// `title` is what the reader calls the model, such as its file's name. `runtime` is the one that
    /// the plan is for. A plan with over 100,000 operations is refused.
    pub fn new(title: &str, plan: &'a Plan, runtime: &Runtime) -> Result<Self, Error> {
        let operations = plan.operations().len() as u64;
        limits::REPORTED_OPERATIONS.check(operations, || "the page".to_owned())?;
        Ok(Self {
            title: printable(title),
            plan,
            summary: plan.summary(),
            is_simulated: runtime.is_simulator(),
        })
    }

    fn operations_on(&self, place: Place) -> usize {
        self.plan.operations().iter().filter(|operation| operation.place() == place).count()
    }

    /// What computes the DSP's part.
    fn subject(&self) -> &'static str {
        if self.is_simulated { "simulator" } else { "DSP" }
    }

    /// For a page about runs.
    fn basis_of_runs(&self) -> String {
        let chip = self.summary.chip;
        if self.plan.partitions().is_empty() {
            "Everything ran on the CPU.".to_owned()
        } else if self.is_simulated {
            format!("The simulator stood in for a {chip} DSP. No DSP ran.")
        } else {
            format!("The DSP's part ran in a hexagon_nn library, planned for a {chip} chip.")
        }
    }

    fn offload_figure(&self) -> Figure {
        let [on_dsp, on_cpu] = [Place::Hexagon, Place::Cpu].map(|place| self.operations_on(place));
        let remark = match self.summary.multiply_adds {
            0 => String::new(),
            all => format!("{} of the multiply-adds", percent(self.summary.dsp_multiply_adds, all)),
        };
        Figure::new("Operations for the DSP", format!("{on_dsp} of {}", on_dsp + on_cpu), remark)
    }
}

fn device_name(place: Place) -> &'static str {
    match place {
        Place::Hexagon => "DSP",
        Place::Cpu => "CPU",
        Place::Folded => "folded",
    }
}

/// Its class in the style sheet.
fn device_class(place: Place) -> &'static str {
    match place {
        Place::Hexagon => "dsp",
        Place::Cpu => "cpu",
        Place::Folded => "folded",
    }
}

/// Such as `1 call` and `2 calls`.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
