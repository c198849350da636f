//! The cases, the fuzzer and the model checker, from `cargo test`.

use count_byte::{COUNT_BYTE, count_byte, suite};
use warpcall::suite::{Fuzzer, Runner, Target};
use warpcall_models::Model;

#[test]
fn the_cases_pass() {
    let suite = suite();
    let report = Runner::new().goldens(suite.goldens().clone()).run(&suite.cases()).unwrap();
    assert!(report.passed(), "{report:#?}");
}

#[test]
fn the_fuzzer_finds_nothing() {
    Fuzzer::new(suite(), Target::Requests).check();
    Fuzzer::new(suite(), Target::Hostile).check();
}

#[test]
fn every_interleaving_of_one_call_is_right() {
    let explored = Model::port_call(&COUNT_BYTE, count_byte).check().unwrap();
    assert!(explored.executions > 1);
}
