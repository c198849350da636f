//! The programs that are linked with LLVM's libc, and what each must do.

use std::ops::RangeInclusive;

/// What the tests of the start-up code look for.
pub const ENVIRONMENT: [(&str, &str); 2] = [("FRANCE", "Paris"), ("GERMANY", "Berlin")];

pub struct Program {
    pub name: &'static str,
    /// Under `libc/test/integration` if it is C++, and else in `programs`.
    pub file: &'static str,
    pub releases: RangeInclusive<u32>,
    /// How it is launched on a GPU. For LLVM's tests, that is as LLVM does.
    pub options: &'static str,
    /// The same in the simulator's plain schedule, and under seeds. They are smaller where that
    /// launch would take it minutes.
    pub plain: &'static str,
    pub seeded: Option<&'static str>,
    pub exit_code: i32,
    pub output: &'static str,
}

impl Program {
    const fn new(name: &'static str, file: &'static str, options: &'static str) -> Self {
        Self {
            name,
            file,
            releases: 19..=23,
            options,
            plain: options,
            seeded: Some(options),
            exit_code: 0,
            output: "",
        }
    }

    pub fn is_llvms(&self) -> bool {
        self.file.ends_with(".cpp")
    }

    /// Whether lanes call together, which races before release 23.
    pub fn has_warps(&self) -> bool {
        self.options.contains("--block")
    }
}

const LIFECYCLE: &str = "first constructor\nsecond constructor\nargument 1 is [7]\nargument 2 is [--grid]\n\
    GERMANY=Berlin\nkept 0.50\natexit\nfirst destructor\nlast destructor\n";

pub static PROGRAMS: &[Program] = &[
    Program::new("args_test", "startup/gpu/args_test.cpp", "-- 1 2 3"),
    Program::new("init_fini_array_test", "startup/gpu/init_fini_array_test.cpp", ""),
    // Seeds find a defect of the client's with it, which is a check of its own.
    Program {
        seeded: None,
        ..Program::new("printf_test", "src/stdio/gpu/printf_test.cpp", "--grid 4 --block 32")
    },
    Program::new("rpc_interface_test", "startup/gpu/rpc_interface_test.cpp", ""),
    Program::new("rpc_stream_test", "startup/gpu/rpc_stream_test.cpp", "--grid 8 --block 32"),
    Program {
        seeded: Some("--grid 2 --block 4,4,2"),
        ..Program::new("rpc_test", "startup/gpu/rpc_test.cpp", "--grid 2,2,2 --block 4,4,4")
    },
    Program {
        releases: 22..=23,
        ..Program::new("rpc_lane_test", "startup/gpu/rpc_lane_test.cpp", "--block 32")
    },
    Program {
        releases: 23..=23,
        plain: "--grid 2 --block 256",
        seeded: Some("--grid 2 --block 64"),
        ..Program::new(
            "rpc_divergence_test",
            "startup/gpu/rpc_divergence_test.cpp",
            "--grid 16 --block 256",
        )
    },
    Program {
        exit_code: 7,
        output: LIFECYCLE,
        ..Program::new("lifecycle", "lifecycle.c", "-- 7 --grid")
    },
    Program {
        exit_code: 3,
        output: "leaving\n",
        ..Program::new("exit", "leave.c", "--grid 2 -- 3")
    },
    Program { exit_code: 134, output: "leaving\n", ..Program::new("abort", "leave.c", "") },
];
