//! The suite catches wrong servers and clients. Each defect is a wrapper around one side's memory,
//! or a wrong handler: the product has no switch for any of them.

mod checkers;
mod doorbell;
mod drawing;
mod faults;
mod fuzzing;
mod handlers;
mod hangs;
mod opcode_files;
mod orderings;
mod ptx_client;
mod replay_files;
mod set_up_for_speed;
mod shrinking;
mod twist;
mod unusual_opcodes;

use std::num::NonZeroU64;
use std::time::Duration;

use warpcall_suite::{Case, Device, Finding, Runner, builtin_cases, select};

fn builtin(name: &str) -> Case {
    select(builtin_cases(), &[name]).unwrap().remove(0)
}

/// What ten seeds find.
fn finding(device: Device, case: &Case) -> Option<Finding> {
    let runner = Runner::new().device(device).seeds(NonZeroU64::new(10).unwrap());
    let runner = runner.patience(Duration::from_secs(3));
    runner.run(std::slice::from_ref(case)).unwrap().cases.remove(0).finding
}

/// Makes a test for each device out of a function that takes one.
macro_rules! on_every_device {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use warpcall_suite::Device;

            #[test]
            fn sim() {
                super::$test(Device::Sim);
            }

            #[test]
            fn host() {
                super::$test(Device::Host);
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn cuda() {
                super::$test(Device::Cuda);
            }
        }
    )+};
}
use on_every_device;

/// Asserts that `case` breaks `rule`, with a message that has `phrase` in it.
#[track_caller]
fn assert_breaks(device: Device, case: &Case, rule: warpcall_suite::Rule, phrase: &str) {
    let finding = finding(device, case).expect("the defect is found");
    assert!(finding.rule == rule && finding.message.contains(phrase), "{finding:#?}");
}
