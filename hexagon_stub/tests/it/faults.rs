//! Faults on request.

use std::time::Duration;

use hexbridge_graph::{Rule, status};
use hexbridge_stub::{Call, FUNCTIONS, Fault, Simulator};

use crate::interface::{copying, row};
use crate::support::Client;

fn status_of(client: &Client) -> i32 {
    client.execute(&row()).map_or_else(|refusal| refusal.status, |_| status::OK)
}

#[test]
fn the_nth_call_fails_once() {
    for (fault, expected) in [
        (Fault::Fail, status::REFUSED),
        (Fault::Interrupt, status::INTERRUPTED),
        (Fault::OutOfMemory, status::OUT_OF_MEMORY),
        (Fault::Hang(Duration::from_millis(1)), status::OK),
    ] {
        let simulator = Simulator::new();
        let client = Client::prepared(&simulator, &copying()).unwrap();
        assert_eq!(status_of(&client), status::OK);
        simulator.inject(Call::Execute, 2, fault);
        assert_eq!([(); 3].map(|()| status_of(&client)), [status::OK, expected, status::OK]);
    }
}

#[test]
fn any_call_counts_towards_a_fault_of_any_call() {
    let simulator = Simulator::new();
    simulator.inject(Call::Any, 3, Fault::OutOfMemory);
    let refusal = Client::prepared(&simulator, &copying()).err().unwrap();
    assert_eq!(refusal.log, "append_node:0:a fault was asked for: OutOfMemory\n");
}

#[test]
fn a_failed_prepare_blocks_later_graphs() {
    let simulator = Simulator::new();
    simulator.inject(Call::Prepare, 1, Fault::Fail);
    let rules = [(); 2].map(|()| Client::prepared(&simulator, &copying()).err().unwrap().rule());
    assert_eq!(rules, [None, Some(Rule::I16)]);
}

#[test]
fn a_process_that_ended_is_replaced_by_config_and_has_no_graphs() {
    for (fault, expected) in
        [(Fault::Die, status::PROCESS_DIED), (Fault::Restart, status::RESTARTED)]
    {
        let simulator = Simulator::new();
        let client = Client::prepared(&simulator, &copying()).unwrap();
        simulator.inject(Call::Execute, 1, fault);
        assert_eq!([status_of(&client), status_of(&client)], [expected; 2]);
        assert_eq!(Client::new(&simulator).err().unwrap().status, expected);
        // SAFETY: it takes no pointer.
        assert_eq!(unsafe { (FUNCTIONS.config)(simulator.handle()) }, status::OK);
        assert_eq!((status_of(&client), simulator.graph_count()), (status::REFUSED, 0));
        assert_eq!(status_of(&Client::prepared(&simulator, &copying()).unwrap()), status::OK);
    }
}

#[test]
fn a_hang_holds_up_every_graph_until_it_is_released() {
    let simulator = Simulator::new();
    let clients = [(); 2].map(|()| Client::prepared(&simulator, &copying()).unwrap());
    simulator.inject(Call::Execute, 1, Fault::Hang(Duration::MAX));
    std::thread::scope(|scope| {
        let calls = clients.each_ref().map(|client| scope.spawn(|| status_of(client)));
        while simulator.call_count(Call::Execute) < 2 {
            std::thread::sleep(Duration::from_millis(1));
        }
        let finished = calls.iter().any(|call| call.is_finished());
        let can_init = Client::new(&simulator).is_ok();
        simulator.release();
        assert_eq!((finished, can_init), (false, true));
        assert_eq!(calls.map(|call| call.join().unwrap()), [status::OK; 2]);
    });
}
