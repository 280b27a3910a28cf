//! Faults on request, under a session.

use hexbridge::faults::{Call, Fault};
use hexbridge::{Device, Error, Options, Plan, Runtime, Session, Tensor, TensorType};
use hexbridge_stub::FAULTS_VARIABLE;

use crate::support::libraries::stub_library;
use crate::support::models::{model_of, noise, q};
use crate::support::process::test_alone;

fn vector() -> TensorType {
    TensorType::u8([1, 8], q(0.1, 128))
}

fn open(runtime: &Runtime) -> Result<Session, Error> {
    let model = model_of(vector(), |b, x| b.add(x, x, q(0.2, 128)).unwrap());
    let plan = Plan::new(&model, runtime.target(), &Options::default().device(Device::Hexagon))?;
    Ok(plan.compile(runtime)?.session())
}

fn run(session: &mut Session) -> Result<Vec<Tensor>, Error> {
    session.run(&[noise(&vector(), 1).view()])
}

#[test]
fn they_reach_a_session_and_outlast_its_recovery() {
    let runtime = Runtime::simulator();
    let (faults, mut session) = (runtime.faults().unwrap(), open(&runtime).unwrap());
    let expected = run(&mut session).unwrap();
    faults.reset();
    faults.inject(Call::Execute, 1, Fault::Die);
    faults.inject(Call::Execute, 3, Fault::Fail);
    assert_eq!(run(&mut session).unwrap(), expected);
    assert!(run(&mut session).is_err());
    let fired = Vec::from_iter(faults.fired().iter().map(|it| (it.call, it.nth, it.fault)));
    assert_eq!(fired, [(Call::Execute, 1, Fault::Die), (Call::Execute, 3, Fault::Fail)]);

    faults.inject(Call::Prepare, 1, Fault::Fail);
    faults.inject(Call::Execute, 1, Fault::Fail);
    assert!(open(&runtime).is_err());
    assert!(run(&mut session).is_err());
    assert_eq!(run(&mut session).unwrap(), expected);
}

test_alone! {
    &[(FAULTS_VARIABLE, "prepare=fail")],
    fn the_variable_reaches_each_simulator_but_a_reference() {
        let loaded = Runtime::load(stub_library()).unwrap();
        assert!(loaded.faults().is_none());
        for runtime in [Runtime::simulator(), loaded] {
            assert!(open(&runtime.to_simulator()).is_ok());
            assert!(open(&runtime).err().unwrap().to_string().contains("a fault was asked for"));
            // The refused graph does not fail the next.
            run(&mut open(&runtime).unwrap()).unwrap();
        }
    }
}

test_alone! {
    &[(FAULTS_VARIABLE, "prepare")],
    fn the_built_in_simulator_names_a_bad_variable() {
        let error = open(&Runtime::simulator()).err().unwrap().to_string();
        assert!(error.contains("HEXAGON_STUB_FAULTS has the entry \"prepare\""), "{error}");
    }
}
