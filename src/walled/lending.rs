//! Lends a wrapper's state to a twin on another driver, and takes it back.

use std::mem::{swap, take};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Walled;
use crate::Policy;
use crate::notice::Notices;
use crate::wall::Wall;

/// All of a wrapper but its driver.
pub(crate) struct Home<'a> {
    policy: &'a Policy,
    wall: &'a mut Arc<Wall>,
    refresh_at: &'a mut Instant,
    refresh_every: Duration,
    failed: &'a mut bool,
    scripted: &'a mut bool,
    notices: &'a mut Notices,
}

impl<D> Walled<D> {
    #[inline]
    pub(crate) fn split(&mut self) -> (&mut D, Home<'_>) {
        let Self { driver, policy, wall, refresh_at, refresh_every, failed, scripted, notices, cursors: _ } = self;
        (driver, Home { policy, wall, refresh_at, refresh_every: *refresh_every, failed, scripted, notices })
    }
}

impl Home<'_> {
    #[inline]
    pub fn lend<D>(&mut self, driver: D) -> Walled<D> {
        Walled {
            driver,
            policy: self.policy.clone(),
            wall: self.wall.clone(),
            refresh_at: *self.refresh_at,
            refresh_every: self.refresh_every,
            failed: *self.failed,
            scripted: *self.scripted,
            notices: take(self.notices),
            cursors: Default::default(),
        }
    }

    #[inline]
    pub fn take_back<D>(&mut self, twin: &mut Walled<D>) {
        swap(self.wall, &mut twin.wall);
        swap(self.notices, &mut twin.notices);
        (*self.refresh_at, *self.failed, *self.scripted) = (twin.refresh_at, twin.failed, twin.scripted);
    }
}
