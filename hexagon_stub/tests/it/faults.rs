//! Faults on request.

use std::time::Duration;

use hexbridge_graph::{Build, Chip, Graph, Rule, status};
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

#[test]
fn an_old_runtime_is_not_blocked_by_a_failed_prepare() {
    for (build, later) in [(Build::aosp(Chip::V60), None), (Build::default(), Some(Rule::I16))] {
        let simulator = Simulator::of(build);
        assert_eq!(
            Client::prepared(&simulator, &Graph::new()).err().unwrap().rule(),
            Some(Rule::I11)
        );
        assert_eq!(Client::prepared(&simulator, &copying()).err().and_then(|it| it.rule()), later);
    }
}

#[test]
fn it_tells_which_calls_met_a_fault() {
    let simulator = Simulator::new();
    let (client, faults) = (Client::prepared(&simulator, &copying()).unwrap(), simulator.faults());
    assert!(faults.inject_list("execute=die,nonsense").is_err());
    faults.inject_list("hexagon_nn_execute#2=interrupt, any=hang:1, teardown=fail").unwrap();
    assert_eq!([(); 2].map(|()| status_of(&client)), [status::OK, status::INTERRUPTED]);
    let fired = Vec::from_iter(faults.fired().iter().map(ToString::to_string));
    assert_eq!(fired, ["execute_new#1=hang:1", "execute_new#2=interrupt"]);
}

#[test]
fn a_reset_leaves_nothing_of_earlier_faults() {
    let simulator = Simulator::new();
    let (client, faults) = (Client::prepared(&simulator, &copying()).unwrap(), simulator.faults());
    faults.inject_list("prepare=fail,execute#2=fail").unwrap();
    assert!(Client::prepared(&simulator, &copying()).is_err());
    assert_eq!(status_of(&client), status::REFUSED);
    faults.reset();
    assert_eq!([(); 2].map(|()| status_of(&client)), [status::OK; 2]);
    assert_eq!((faults.fired(), simulator.call_count(Call::Execute)), (vec![], 2));

    faults.inject(Call::Execute, 1, Fault::Hang(Duration::MAX));
    std::thread::scope(|scope| {
        let call = scope.spawn(|| status_of(&client));
        while faults.fired().is_empty() {
            std::thread::sleep(Duration::from_millis(1));
        }
        faults.reset();
        assert_eq!(call.join().unwrap(), status::OK);
    });

    faults.inject(Call::Execute, 1, Fault::Die);
    assert_eq!(status_of(&client), status::PROCESS_DIED);
    faults.reset();
    assert!(Client::prepared(&simulator, &copying()).is_ok());
}

#[test]
fn a_new_process_has_no_graphs_and_no_lock_but_the_same_faults() {
    let simulator = Simulator::new();
    let refused = Client::new(&simulator).unwrap();
    refused.prepare().unwrap_err();
    simulator.inject(Call::Execute, 1, Fault::Interrupt);
    simulator.new_process();
    let client = Client::prepared(&simulator, &copying()).unwrap();
    assert_eq!(
        (client.id, simulator.graph_count(), status_of(&client)),
        (1, 1, status::INTERRUPTED)
    );
}
