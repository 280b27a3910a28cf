//! Where the log of a C program's hexbridge goes: to logcat on Android, else to standard error.

use std::sync::Once;

use log::{LevelFilter, Log, Metadata, Record};

/// Names the most detailed level to log: `off`, `error`, `warn`, `info`, `debug` or `trace`.
const LEVEL_VARIABLE: &str = "HEXBRIDGE_LOG";

struct Logger;

impl Log for Logger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    #[cfg(target_os = "android")]
    fn log(&self, record: &Record) {
        let config = android_logger::Config::default().with_tag("hexbridge");
        android_logger::AndroidLogger::new(config).log(record);
    }

    #[cfg(not(target_os = "android"))]
    fn log(&self, record: &Record) {
        use std::io::Write;
        let level = record.level().as_str().to_lowercase();
        // A closed stream must not fail the call that logs.
        let _ = writeln!(std::io::stderr(), "hexbridge: {level}: {}", record.args());
    }

    fn flush(&self) {}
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
