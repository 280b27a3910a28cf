//! For tests that limit or measure their whole process.

use std::process::Command;

/// Makes glibc keep one heap and give large blocks back, so that the address space follows what is in use.
pub const PLAIN_HEAP: [(&str, &str); 2] =
    [("MALLOC_ARENA_MAX", "1"), ("MALLOC_MMAP_THRESHOLD_", "65536")];

/// Declares a test whose body runs in a new process, with these variables in its environment.
macro_rules! test_alone {
    ($variables:expr, fn $name:ident() $body:block) => {
        #[test]
        fn $name() {
            let path = concat!(module_path!(), "::", stringify!($name));
            $crate::support::process::run_alone(path, $variables, || $body);
        }
    };
}
pub(crate) use test_alone;

pub fn run_alone(path: &str, variables: &[(&str, &str)], body: impl FnOnce()) {
    const MARKER: &str = "HEXBRIDGE_TEST_IS_ALONE";
    if std::env::var_os(MARKER).is_some() {
        return body();
    }
    let (_, name) = path.split_once("::").unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([name, "--exact", "--nocapture"]).env(MARKER, "1").envs(variables.iter().copied());
    let output = command.output().unwrap();
    let [report, log] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && report.contains(" 1 passed"), "{}\n{log}", output.status);
    eprint!("{log}");
}

/// Runs `work` on `value` in a child, and gives the parent's `value` back.
#[cfg(target_os = "linux")]
pub fn in_child<T>(value: T, work: impl FnOnce(T)) -> T {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    // SAFETY: the child runs only `work`, and never returns to the test harness.
    unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::alarm(120);
            libc::_exit(catch_unwind(AssertUnwindSafe(|| work(value))).is_err().into());
        }
        libc::waitpid(child, &raw mut status, 0);
        assert_eq!(status, 0, "the child failed or hung");
    }
    value
}

/// A figure of `/proc/self/status`, in bytes.
pub fn memory(field: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10
}
