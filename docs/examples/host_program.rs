use std::sync::atomic::Ordering::{Acquire, Release};

use warpcall::launch::{Explorer, Image};

#[test]
fn the_mailbox_answers() {
    let image = Image::from_ptx("serve.ptx", include_str!("serve.ptx")).unwrap();
    Explorer::new().check(move |gpu| {
        let mailbox = gpu.allocate_pinned("mailbox", 12);
        gpu.stream().launch(&gpu.load(&image).kernel("serve"), 1, 32, &[&mailbox]);
        let client = gpu.spawn("client", move |_| {
            mailbox.write(8, 21_u32);
            mailbox.atomic::<u32>(0).store(1, Release);
            mailbox.atomic::<u32>(4).wait_until(Acquire, |answered| answered == 1);
            mailbox.read::<u32>(8)
        });
        assert_eq!(client.join(), 42);
        gpu.free(mailbox);
    });
}
