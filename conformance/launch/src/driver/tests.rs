use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use crate::{Buffer, Discovery, Explorer, Gpu, Image, Kind, Module, Parameter, Stream, Struct};

const PTX: &str = "
    .version 8.0 .target sm_80 .address_size 64
    .global .u32 total = 5;
    .entry wait(.param .u64 flag) { .reg .b64 %at; .reg .b32 %value; .reg .pred %p;
        ld.param.u64 %at, [flag];
        L: ld.acquire.sys.u32 %value, [%at]; setp.eq.u32 %p, %value, 0; @%p bra L; }
    .entry raise(.param .u64 flag) { .reg .b64 %at;
        ld.param.u64 %at, [flag]; st.release.sys.u32 [%at], 1; }
    .entry add(.param .align 16 .b8 fields[16]) { .reg .b64 %at; .reg .b32 %value, %more;
        ld.param.u32 %more, [fields]; ld.param.u64 %at, [fields+8];
        ld.u32 %value, [%at]; add.u32 %value, %value, %more; st.u32 [%at], %value; }";

struct Scene {
    gpu: Gpu,
    image: Image,
    module: Module,
    streams: [Stream; 2],
    flag: Buffer,
}

impl Scene {
    fn launch(&self, stream: usize, kernel: &str) {
        self.streams[stream].launch(&self.module.kernel(kernel), 1, 1, &[&self.flag]);
    }

    fn add(&self, stream: usize, to: Buffer) {
        self.streams[stream].launch(
            &self.module.kernel("add"),
            1,
            [1, 1],
            &[&Struct::of(&[&2_u32, &to])],
        );
    }

    fn raise_flag(&self) {
        self.flag.atomic::<u32>(0).store(1, Release);
    }
}

fn staged(program: fn(&Scene)) -> impl Fn(&Gpu) + Send + Sync + Clone {
    let image = Image::from_ptx("test.ptx", PTX).unwrap();
    move |gpu| {
        let (module, flag) = (gpu.load(&image), gpu.allocate_pinned("flag", 16));
        let streams = [gpu.stream(), gpu.stream()];
        program(&Scene { gpu: gpu.clone(), image: image.clone(), module, streams, flag });
    }
}

fn explorer() -> Explorer {
    Explorer::new().steps_max(400_000)
}

#[track_caller]
fn passes(program: fn(&Scene)) {
    explorer().check(staged(program));
}

#[track_caller]
fn finds(kind: Kind, phrases: &[&str], program: fn(&Scene)) -> Discovery {
    let exploration = explorer().explore_program(staged(program)).unwrap();
    let text = exploration.to_string();
    let discovery = exploration.findings.into_iter().next().expect("nothing was found");
    assert!(discovery.kind == kind && phrases.iter().all(|it| text.contains(it)), "{text}");
    discovery
}

#[test]
fn a_stream_keeps_its_order_and_two_streams_have_none() {
    passes(|it| {
        let total = it.module.variable("total");
        (0..3).for_each(|_| it.add(0, total));
        assert_eq!(it.streams[0].read(total), [11, 0, 0, 0]);
    });
    finds(Kind::Race, &["block 0 thread 0 of `add`", "of launch 2 of `add`", "`total`"], |it| {
        (0..2).for_each(|stream| it.add(stream, it.module.variable("total")));
    });
    passes(|it| {
        it.add(0, it.flag);
        it.streams[1].wait_for(&it.streams[0].record());
        it.add(1, it.flag);
        it.gpu.synchronize();
        assert_eq!(it.flag.read::<u32>(0), 4);
    });
}

#[test]
fn kernels_that_need_each_other_need_a_stream_each() {
    passes(|it| {
        [(0, "wait"), (1, "raise")].into_iter().for_each(|(stream, name)| it.launch(stream, name))
    });
    finds(Kind::Hang, &["cannot start `raise` until `wait` on stream 1 has ended"], |it| {
        ["wait", "raise", "raise"].into_iter().for_each(|name| it.launch(0, name));
    });
}

#[test]
fn a_result_must_be_waited_for() {
    finds(Kind::Race, &["host thread `main` reads it (", "tests.rs:", "missing: a wait"], |it| {
        it.add(0, it.flag);
        it.flag.read::<u32>(0);
    });
    passes(|it| {
        it.add(0, it.flag);
        while !it.streams[0].is_idle() {}
        assert_eq!(it.flag.read::<u32>(0), 2);
    });
}

#[test]
fn a_free_a_synchronisation_and_a_first_launch_wait_for_running_kernels() {
    finds(
        Kind::Hang,
        &["frees `other`, and so waits for `wait` on stream 1", "byte 0 of `flag`"],
        |it| {
            let other = it.gpu.allocate("other", 4);
            it.launch(0, "wait");
            it.gpu.free(other);
            it.raise_flag();
        },
    );
    finds(Kind::Hang, &["synchronises the device, and so waits for `wait`"], |it| {
        it.launch(0, "wait");
        it.gpu.synchronize();
        it.raise_flag();
    });
    finds(Kind::Hang, &["loads a module for the first launch of `raise`, and so waits"], |it| {
        let second = it.gpu.load(&it.image);
        it.launch(0, "wait");
        it.streams[1].launch(&second.kernel("raise"), 1, 1, &[&it.flag]);
    });
    passes(|it| {
        let second = it.gpu.load(&it.image);
        second.preload();
        it.launch(0, "wait");
        it.streams[1].launch(&second.kernel("raise"), 1, 1, &[&it.flag]);
    });
    passes(|it| {
        let flag = it.flag;
        it.launch(0, "wait");
        it.gpu.spawn("helper", move |_| flag.atomic::<u32>(0).store(1, Release));
        it.gpu.free(it.gpu.allocate("other", 4));
    });
}

#[test]
fn a_lazy_load_orders_nothing() {
    finds(Kind::Race, &[], |it| {
        it.add(0, it.flag);
        it.gpu.load(&it.image).preload();
        it.flag.read::<u32>(0);
    });
}

#[test]
fn freed_and_device_memory_are_out_of_reach() {
    finds(Kind::Fault, &["of `flag`, which has been freed"], |it| {
        it.gpu.free(it.flag);
        it.launch(0, "raise");
    });
    finds(Kind::Fault, &["byte 0 of `flag`, which has been freed"], |it| {
        it.gpu.free(it.flag);
        it.raise_flag();
    });
    finds(Kind::Fault, &["or has been freed"], |it| (0..2).for_each(|_| it.gpu.free(it.flag)));
    finds(Kind::Fault, &["which is device memory"], |it| it.gpu.allocate("far", 4).write(0, 1_u32));
    finds(Kind::Fault, &["uses bytes 14 to 18 of a buffer of 16"], |it| it.flag.write(14, 1_u32));
    finds(Kind::Fault, &["misaligned"], |it| _ = it.flag.atomic::<u64>(4).fetch_add(1, Relaxed));
}

#[test]
fn a_weak_compare_and_swap_must_be_retried() {
    let discovery = finds(Kind::Hang, &["fails a weak compare-and-swap, spuriously"], |it| {
        it.launch(0, "wait");
        _ = it.flag.atomic::<u32>(0).compare_exchange_weak(0, 1, Release, Relaxed);
        it.gpu.synchronize();
    });
    assert_eq!(discovery.shrunk.unwrap().departures(), Some((0, 1)));
    passes(|it| {
        it.launch(0, "wait");
        while it.flag.atomic::<u32>(0).compare_exchange_weak(0, 1, Release, Relaxed).is_err() {}
        assert_eq!(it.flag.atomic::<u32>(0).compare_exchange(0, 2, Release, Relaxed), Err(1));
        assert_eq!(it.flag.atomic::<u32>(4).compare_exchange(0, 2, Release, Relaxed), Ok(0));
    });
}

#[test]
fn a_spin_on_the_host_is_a_hang_and_a_bounded_poll_is_none() {
    let waits = ["host thread `main` (", "waits on byte 0 of `flag`, which holds 0, never written"];
    finds(Kind::Hang, &waits, |it| _ = it.flag.atomic::<u32>(0).wait_until(Acquire, |it| it != 0));
    finds(Kind::Hang, &waits, |it| while it.flag.atomic::<u32>(0).load(Acquire) == 0 {});
    finds(Kind::Hang, &["keeps asking"], |it| {
        it.launch(0, "wait");
        while !it.streams[0].is_idle() {}
    });
    passes(|it| {
        it.launch(0, "wait");
        assert!((0..3000).all(|_| it.flag.atomic::<u32>(4).load(Acquire) == 0));
        while it.flag.atomic::<u32>(4).load(Acquire) == 0
            && it.gpu.elapsed() < Duration::from_secs(5)
        {}
        it.gpu.sleep(Duration::from_secs(1));
        it.raise_flag();
    });
}

#[test]
fn only_sequential_consistency_forbids_store_buffering() {
    fn both_miss(
        scene: &Scene,
        store: std::sync::atomic::Ordering,
        load: std::sync::atomic::Ordering,
    ) -> bool {
        let words = [0, 8].map(|at| scene.flag.atomic::<i64>(at));
        let threads = [0, 1].map(|own| {
            scene.gpu.spawn("side", move |_| {
                words[own].store(-1, store);
                words[1 - own].load(load)
            })
        });
        threads.map(|thread| thread.join()) == [0, 0]
    }
    passes(|it| assert!(!both_miss(it, SeqCst, SeqCst)));
    let discovery = finds(Kind::Fault, &["panicked (", "missed"], |it| {
        assert!(!both_miss(it, Release, Acquire), "missed")
    });
    assert!(discovery.name.starts_with("fault/tests.rs@"), "{}", discovery.name);
}

#[test]
fn updates_wrap_and_compare_at_their_own_width() {
    passes(|it| {
        let (byte, next) = (it.flag.atomic::<i8>(0), it.flag.atomic::<u8>(1));
        assert_eq!((byte.fetch_sub(1, Relaxed), byte.fetch_max(-5, Relaxed)), (0, -1));
        assert_eq!((byte.fetch_min(3, Relaxed), byte.fetch_add(3, Relaxed)), (-1, -1));
        assert_eq!((byte.fetch_or(5, Relaxed), byte.fetch_and(6, Relaxed)), (2, 7));
        assert_eq!(
            (byte.fetch_xor(3, Relaxed), byte.swap(0, Relaxed), next.load(Relaxed)),
            (6, 5, 0)
        );
    });
}

#[test]
fn a_copy_of_one_word_can_signal_a_running_kernel() {
    passes(|it| {
        let flag = it.gpu.allocate("far", 12);
        it.streams[0].launch(&it.module.kernel("wait"), 2, 2, &[&flag]);
        it.streams[1].write(flag, &[1, 0, 0, 0]);
        it.streams[1].copy(flag, it.flag);
        it.gpu.synchronize();
        assert_eq!(it.flag.read_bytes(0, 2), [1, 0]);
    });
    finds(Kind::Race, &["stream 2 writes it (", "tests.rs:"], |it| {
        it.launch(0, "wait");
        it.streams[1].write(it.flag, &[1; 12]);
    });
}

#[test]
fn a_struct_nests_and_pads_as_in_c() {
    let inner = Struct::of(&[&1_u8]).aligned(4);
    assert_eq!(Struct::of(&[&2_u8, &inner, &3_u16]).bytes(), [2, 0, 0, 0, 1, 0, 0, 0, 3, 0, 0, 0]);
}

#[test]
fn a_kernel_can_be_a_host_thread() {
    passes(|it| {
        it.launch(0, "wait");
        it.module.kernel("raise").spawn_on_host(&[&it.flag]).join();
        assert_eq!(it.flag.atomic::<u32>(0).load(Relaxed), 1);
    });
}

#[test]
fn a_failed_assertion_gives_way_to_the_race_behind_it() {
    let early = staged(|it| {
        it.add(0, it.flag);
        assert_eq!(it.flag.read::<u32>(0), 2);
    });
    for seed in 0..20 {
        let exploration =
            explorer().seed(seed).seeds(1).shrinking(0).explore_program(early.clone());
        assert_eq!(exploration.unwrap().findings[0].kind, Kind::Race);
    }
}

#[test]
fn a_long_queue_keeps_its_order_and_comes_after_each_enqueuing() {
    passes(|it| {
        it.launch(0, "wait");
        let total = it.gpu.allocate_pinned("total", 40);
        for at in (0..40).step_by(4) {
            total.write(at, 1_u32);
            (0..2).for_each(|_| it.add(0, total.slice(at..40)));
        }
        it.raise_flag();
        assert_eq!(it.streams[0].read(total), [5, 0, 0, 0].repeat(10));
    });
}

#[test]
fn a_host_fence_acquires() {
    fn read_after(scene: &Scene, fences: bool) {
        scene.add(0, scene.flag.slice(4..8));
        scene.launch(0, "raise");
        scene.flag.atomic::<u32>(0).wait_until(Relaxed, |it| it == 1);
        if fences {
            scene.gpu.fence(Acquire);
        }
        assert_eq!(scene.flag.read::<u32>(4), 2);
    }
    passes(|it| read_after(it, true));
    finds(Kind::Race, &["missing: an acquire"], |it| read_after(it, false));
}

#[test]
fn a_launch_has_the_shared_memory_that_it_asks_for_and_its_output_is_kept() {
    fn launch(scene: &Scene, shared_bytes: u32) {
        let ptx = ".version 8.0 .target sm_80 .address_size 64
            .extern .shared .align 4 .b8 dynamic[]; .global .b8 text[3] = {104, 105, 0};
            .extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 values);
            .entry greet() { .reg .b64 %text; .reg .b32 %result; st.shared.u32 [dynamic+4], 1;
                cvta.global.u64 %text, text; call (%result), vprintf, (%text, 0); }";
        let module = scene.gpu.load(&Image::from_ptx("greet.ptx", ptx).unwrap());
        scene.streams[0].launch(&module.kernel("greet").with_shared_bytes(shared_bytes), 1, 1, &[]);
        scene.gpu.synchronize();
        assert_eq!(scene.gpu.printed(), "hi");
    }
    passes(|it| launch(it, 8));
    finds(Kind::Fault, &["outside its 4 bytes"], |it| launch(it, 4));
}

#[test]
fn a_full_stream_holds_its_caller_back() {
    let flood = staged(|it| (0..1025).for_each(|_| it.launch(0, "wait")));
    let exploration = explorer().seeds(1).shrinking(0).explore_program(flood).unwrap();
    assert!(exploration.findings[0].message.contains("finds its stream full"), "{exploration}");
}

#[test]
fn misuse_is_an_error_at_its_line() {
    let error = |program| explorer().explore_program(staged(program)).unwrap_err().to_string();
    assert!(error(|it| it.launch(0, "nobody")).contains("has no kernel \"nobody\""));
    assert!(error(|it| _ = it.gpu.allocate("huge", usize::MAX)).contains("1 GiB at most"));
    let wrong = error(|it| it.launch(0, "add"));
    assert!(wrong.contains("a struct of 16 bytes") && wrong.contains("tests.rs:"), "{wrong}");
}

#[test]
#[should_panic(expected = "reproduce: .seed(0).seeds(1)")]
fn a_check_fails_its_test() {
    passes(|it| it.launch(0, "wait"));
}
