//! Taking prepared sends back.

use warpcall_streams::{Descriptor, Error};

use super::rig::{EINVAL, EIO, depth, note};
use super::tap::FAILURE;
use super::{Case, DEFECT, LIBGDSYNC, Via, case};

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("rollback/drops_later_requests_too", LIBGDSYNC, |rig| {
            let link = rig.ready_link(depth(4), 4);
            let [_kept, second, third] = [1, 2, 3].map(|id| rig.prepare(&link.near, &[note(id)]));
            rig.expect("rolling the second back", second.roll_back(), Ok(()));
            let next = rig.prepare(&link.near, &[note(4), note(5), note(6)]);
            let stale = rig.gpu.post(&[Descriptor::send(&third)]);
            rig.refuses_entry("posting the third", stale, (0, Error::Spent, EINVAL));
            rig.refuses("rolling the third back", third.roll_back(), (Error::Spent, EINVAL));
            rig.post(Via::Stream, &[Descriptor::send(&next)]);
            rig.expect_done("the sends", link.near.send_completions(), &[1, 4, 5, 6]);
        }),
        case("rollback/everything_unposted", LIBGDSYNC, |rig| {
            let link = rig.ready_link(depth(4), 4);
            let requests = [1, 2, 3].map(|id| rig.prepare(&link.near, &[note(id)]));
            rig.post(Via::Stream, &[Descriptor::send(&requests[0])]);
            link.near.roll_back_unposted();
            link.near.roll_back_unposted();
            rig.send(Via::Stream, &link.near, &[note(4)]);
            rig.expect_done("the sends", link.near.send_completions(), &[1, 4]);
            rig.expect_silence("any other", link.near.send_completions());
        }),
        case("rollback/too_late_once_posted", LIBGDSYNC, |rig| {
            let link = rig.ready_link(depth(4), 2);
            let [first, second] = [1, 2].map(|id| rig.prepare(&link.near, &[note(id)]));
            rig.post(Via::Stream, &[Descriptor::send(&second)]);
            rig.refuses("the one that was posted", second.roll_back(), (Error::Spent, EINVAL));
            rig.refuses("the one before it", first.roll_back(), (Error::Spent, EINVAL));
            rig.expect_done("the sends", link.near.send_completions(), &[1, 2]);
        }),
        case("rollback/after_a_failed_post", DEFECT, |rig| {
            let link = rig.ready_link(depth(4), 3);
            let earlier = rig.prepare(&link.near, &[note(1)]);
            rig.stream.fail_after(0);
            let failed = rig.gpu.send(&link.near, &[note(2)]);
            rig.refuses_entry("a send that the stream refuses", failed, (0, FAILURE.into(), EIO));
            rig.post(Via::Stream, &[Descriptor::send(&earlier)]);
            rig.send(Via::Stream, &link.near, &[note(3)]);
            rig.expect_done("the sends", link.near.send_completions(), &[1, 3]);
        }),
    ]
}
