//! The arguments that say how to read a model's outputs.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hexbridge::task::{DEFAULT_SCORE_THRESHOLD, Task};

#[derive(Args)]
pub struct TaskFlags {
    /// What the outputs mean [default: inferred from the model]
    #[arg(long, value_parser = PossibleValuesParser::new(Task::ALL.map(Task::name)).try_map(|name| name.parse::<Task>()))]
    pub task: Option<Task>,
    /// The names of the classes: one a line, or as JSON, YAML or CSV [default: those in the model]
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    /// The score, from 0 to 1, from which a box counts
    #[arg(long, value_name = "SCORE", default_value_t = DEFAULT_SCORE_THRESHOLD, value_parser = parse_score)]
    pub score_threshold: f64,
}

fn parse_score(text: &str) -> Result<f64, &'static str> {
    let score = text.parse().ok().filter(|score| (0.0..=1.0).contains(score));
    score.ok_or("expected a number from 0 to 1")
}
