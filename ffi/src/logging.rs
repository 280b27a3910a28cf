//! Where the log of a C program's hexbridge goes: to its callback if it has set one, else to logcat
//! on Android and to standard error elsewhere.

use std::sync::{Once, PoisonError, RwLock};

use log::{LevelFilter, Log, Metadata, Record};

/// Names the most detailed level to log: `off`, `error`, `warn`, `info`, `debug` or `trace`.
const LEVEL_VARIABLE: &str = "HEXBRIDGE_LOG";

pub(crate) type Sink = Box<dyn Fn(&Record) + Send + Sync>;

/// Read while a message is delivered, so that replacing a sink waits until it is idle.
pub(crate) static SINK: RwLock<Option<Sink>> = RwLock::new(None);

struct Logger;

impl Log for Logger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        match &*SINK.read().unwrap_or_else(PoisonError::into_inner) {
            Some(sink) => sink(record),
            None => system_log(record),
        }
    }

    fn flush(&self) {}
}

#[cfg(target_os = "android")]
fn system_log(record: &Record) {
    let config = android_logger::Config::default().with_tag("hexbridge");
    android_logger::AndroidLogger::new(config).log(record);
}

#[cfg(not(target_os = "android"))]
fn system_log(record: &Record) {
    use std::io::Write;
    let level = record.level().as_str().to_lowercase();
    // A closed stream must not fail the call that logs.
    let _ = writeln!(std::io::stderr(), "hexbridge: {level}: {}", record.args());
}

/// Sets the logger and its level, the first time.
pub(crate) fn install() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        if log::set_logger(&Logger).is_ok() {
            let level = std::env::var(LEVEL_VARIABLE).ok().and_then(|level| level.parse().ok());
            log::set_max_level(level.unwrap_or(LevelFilter::Warn));
        }
    });
}
