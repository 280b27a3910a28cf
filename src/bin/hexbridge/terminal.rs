//! Colour, messages and progress. `anstream` drops the colour where it is not wanted.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use hexbridge::data;
pub use hexbridge::text::printable;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// The bar of a chart, for a share of the longest.
pub fn bar_of(share: f64) -> String {
    const LONGEST: f64 = 30.0;
    "#".repeat((LONGEST * share).round() as usize)
}

/// Keeps standard output for the results. Whatever else writes to it from now on, as TFLite's
/// library does, reaches standard error instead.
#[cfg(unix)]
pub fn reserve_stdout() -> io::Result<std::fs::File> {
    use std::os::fd::AsFd;
    let results = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: it takes no pointer, and both descriptors stay open.
    if unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(results.into())
}

/// No vendor's library exists for these systems.
#[cfg(not(unix))]
pub fn reserve_stdout() -> io::Result<io::Stdout> {
    Ok(io::stdout())
}

pub fn error(text: impl Display) {
    message(BAD, "error", text);
}

pub fn note(text: impl Display) {
    message(HEADING, "note", text);
}

fn message(style: Style, kind: &str, text: impl Display) {
    let lines: Vec<_> = text.to_string().lines().map(printable).collect();
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr(), "{style}{kind}:{style:#} {}", lines.join("\n  "));
}

/// The library's log, in which what it says of users' files is shown as notes.
struct Log(env_logger::Logger);

impl log::Log for Log {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        is_note(metadata) || self.0.enabled(metadata)
    }

    fn log(&self, record: &log::Record) {
        if is_note(record.metadata()) { note(record.args()) } else { self.0.log(record) }
    }

    fn flush(&self) {}
}

fn is_note(metadata: &log::Metadata) -> bool {
    metadata.level() == log::Level::Warn && metadata.target().starts_with(data::LOG_TARGET)
}

pub fn start_log() {
    let filter = env_logger::Env::new().filter_or("HEXBRIDGE_LOG", "warn");
    let logger = env_logger::Builder::from_env(filter).build();
    log::set_max_level(logger.filter().max(log::LevelFilter::Warn));
    log::set_boxed_logger(Box::new(Log(logger))).expect("only `main` sets a logger");
}

/// A spinner, shown on a terminal until it is dropped.
pub fn spinner(doing: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    if io::stderr().is_terminal() {
        spinner.set_message(doing);
        spinner.enable_steady_tick(Duration::from_millis(120));
    }
    spinner
}

/// Counts runs on a terminal until it is dropped.
pub fn counter(runs: u32) -> ProgressBar {
    bar(runs.into(), "{bar:40} run {pos} of {len}")
}

/// Counts samples on a terminal until it is dropped. The caller sets their number.
pub fn sample_counter() -> ProgressBar {
    bar(0, "{bar:40} sample {pos} of {len}, {eta} left")
}

/// Goes from 0 to 100 on a terminal until it is dropped.
pub fn percent_bar(doing: &'static str) -> ProgressBar {
    bar(100, "{bar:40} {pos:>3}% {msg}").with_message(doing)
}

fn bar(len: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template);
    ProgressBar::new(len)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}
