//! The `hexbridge` command. Results go to standard output, messages to standard error.

mod bench;
mod columns;
mod compare;
mod demo;
mod doctor;
mod engine;
mod evaluate;
mod html;
mod inputs;
mod inspect;
mod model_file;
mod outputs;
mod overview;
mod quantize;
mod run;
mod task_flags;
mod terminal;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use engine::Engine;

/// Runs neural networks on a Qualcomm Hexagon DSP, on its simulator, or on the CPU.
#[derive(Parser)]
#[command(version, after_help = "Example:\n  hexbridge demo")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    engine: Engine,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Run(run::Run),
    Inspect(inspect::Inspect),
    Bench(bench::Bench),
    Compare(compare::Compare),
    Evaluate(evaluate::Evaluate),
    Quantize(quantize::Quantize),
    Doctor(doctor::Doctor),
}

fn main() -> ExitCode {
    terminal::start_log();
    let Arguments { command, engine } = Arguments::parse();
    let status = match run(command, &engine) {
        Err(error) if !is_closed_pipe(&error) => {
            terminal::error(format_args!("{error:#}"));
            1
        }
        _ => 0,
    };
    #[cfg(unix)]
    if hexbridge::Runtime::any_is_loading() {
        // A library whose initializer hangs keeps the loader's lock, which an orderly exit takes.
        // SAFETY: it takes no pointer, and all output has been written.
        unsafe { libc::_exit(status.into()) };
    }
    ExitCode::from(status)
}

fn run(command: Command, engine: &Engine) -> anyhow::Result<()> {
    let out = &mut BufWriter::new(anstream::AutoStream::auto(terminal::reserve_stdout()?));
    let result = match command {
        Command::Demo(demo) => demo.run(engine, out),
        Command::Run(run) => run.run(engine, out),
        Command::Inspect(inspect) => inspect.run(engine, out),
        Command::Bench(bench) => bench.run(engine, out),
        Command::Compare(compare) => compare.run(engine, out),
        Command::Evaluate(evaluate) => evaluate.run(engine, out),
        Command::Quantize(quantize) => quantize.run(engine, out),
        Command::Doctor(doctor) => doctor.run(engine, out),
    };
    let flushed = out.flush();
    result.and(flushed.map_err(Into::into))
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
