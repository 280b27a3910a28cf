//! Many threads, and many cycles.

use std::time::Duration;

use hexbridge::{Compiled, Runtime, Tensor};

use super::mocks::{FLAVOURS, Flavour, on_each, simulator};
use super::{convolution, hexagon, open, reference, run};

fn eight_threads_get_the_bytes_of_one(runtime: &Runtime) {
    let results = |compiled: &Compiled| -> Vec<Vec<Tensor>> {
        let mut session = compiled.session();
        (0..20).map(|seed| run(&mut session, seed).unwrap()).collect()
    };
    let options = [hexagon().threads(2), hexagon().deadline(Duration::from_secs(60))];
    let shared = open(&convolution(8), runtime, &options[0]).unwrap().compiled().clone();
    let work = |thread: usize| {
        let model = convolution(thread + 1);
        let own = open(&model, runtime, &options[thread % 2]).unwrap();
        assert_eq!(results(own.compiled()), results(reference(&model).compiled()));
        assert_eq!(results(&shared), results(reference(shared.model()).compiled()));
    };
    std::thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || work(thread)))));
}

#[test]
fn threads_share_a_vendors_library() {
    on_each(&FLAVOURS, |board| {
        eight_threads_get_the_bytes_of_one(&board.start(""));
        assert_eq!(board.count("teardown"), 10);
    });
}

#[test]
fn threads_share_a_simulator() {
    eight_threads_get_the_bytes_of_one(&Runtime::simulator());
    eight_threads_get_the_bytes_of_one(&Runtime::load(simulator()).unwrap());
}

/// The bytes that `malloc` has given out, to the mock and the simulator too; threads; descriptors.
fn resources() -> [usize; 3] {
    let entries = |folder| std::fs::read_dir(folder).unwrap().count();
    // SAFETY: it only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    [heap.uordblks + heap.hblkhd, entries("/proc/self/task"), entries("/proc/self/fd")]
}

#[test]
fn ten_thousand_cycles_leave_nothing_behind() {
    on_each(&[Flavour::Domains], |board| {
        let runtime = board.start("");
        let plans = [hexagon(), hexagon().deadline(Duration::from_secs(60))].map(|options| {
            hexbridge::Plan::new(&super::running_sum(), runtime.target(), &options).unwrap()
        });
        let expected = run(&mut reference(&super::running_sum()), 0).unwrap();
        let cycles = |count| {
            for plan in plans.iter().cycle().take(count) {
                assert_eq!(
                    run(&mut plan.compile(&runtime).unwrap().session(), 0).unwrap(),
                    expected
                );
            }
            resources()
        };
        let ([bytes, threads, files], after) = (cycles(200), cycles(9800));
        // The allocator's caches vary a little. One block a cycle would be ten times this.
        assert!(after[0] <= bytes + 31_000, "from {bytes} to {} bytes", after[0]);
        assert_eq!(after[1..], [threads, files]);
        drop(runtime);
        // The mock objects to a close while a graph, a vote or a shared block is left.
        assert_eq!(board.journal().last().unwrap(), "end session");
    });
}

#[test]
fn a_repeated_run_allocates_nothing_with_a_deadline_or_shared_memory() {
    on_each(&[Flavour::Domains, Flavour::Direct], |board| {
        let model = convolution(8);
        let runtime = board.start("");
        for options in [hexagon(), hexagon().deadline(Duration::from_secs(60)).cpu_fallback(true)] {
            let mut session = open(&model, &runtime, &options).unwrap();
            let mut outputs = run(&mut session, 0).unwrap();
            let runs =
                || (0..10).for_each(|_| session.run_into(&[[7; 128]], &mut outputs).unwrap());
            assert_eq!(allocation_counter::measure(runs).count_total, 0);
        }
        assert_eq!(board.count("execute shared"), 22);
    });
}
