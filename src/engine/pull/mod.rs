//! Pull: a caller takes the worker's place, and fetches the due jobs of a destination.
//!
//! A caller [`look`]s once when it arrives. If nothing is due, it waits in the [`lobby`], where it
//! holds no connection to the store. A worker that meets a wake-up for a pulled lane rings the
//! [`bell`], which every node's lobby hears. The sweeper rings for what that has missed.

mod bell;
mod lobby;
mod look;

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

pub use self::bell::{Bell, start};
pub use self::lobby::Lobby;
use self::lobby::Seat;
use self::look::{Errand, Haul};
use super::{Engine, Error, Result, logged};
use crate::model::id::{TenantId, destination_hash};
use crate::model::pull::{PullTerms, Pulled};

/// How long even a caller that does not wait goes on past jobs that nobody gets, such as late ones.
const LEAST_STAY: Duration = Duration::from_secs(1);

impl Engine {
    /// Each job awaits its report when this returns. It is empty once `terms.wait` has passed.
    pub async fn pull(
        &self,
        tenant: TenantId,
        name: &str,
        terms: PullTerms,
    ) -> Result<Vec<Pulled>> {
        if self.0.parts.is_restored {
            return Err(Error::Unavailable("it is a restored backup, whose jobs are held".into()));
        }
        let arrived = Instant::now();
        let errand = Errand { tenant, destination: destination_hash(tenant, name), terms };
        // Seated before the first look, so that no ring falls between the two.
        let seat = self.0.lobby.seat(tenant, errand.destination)?;
        loop {
            let haul = self.look_from(&seat, errand).await?;
            let has_more = haul.next_at.is_some_and(|at| at <= self.store().now());
            if !haul.jobs.is_empty() {
                return Ok(haul.jobs);
            }
            if !has_more || arrived.elapsed() > LEAST_STAY {
                break;
            }
        }
        let deadline = arrived + terms.wait;
        while let Some(turn) = seat.next_turn(self.store(), deadline).await {
            let haul = self.look_from(&seat, errand).await?;
            turn.end();
            if !haul.jobs.is_empty() {
                return Ok(haul.jobs);
            }
        }
        Ok(Vec::new())
    }

    /// Ends every wait, now and from now on, so that none holds up a shutdown.
    pub fn dismiss_callers(&self) {
        self.0.lobby.close();
    }

    /// The look is a task of its own, so that it can give the jobs back if its caller hangs up.
    async fn look_from(&self, seat: &Seat, errand: Errand) -> Result<Haul> {
        let (answer, answered) = oneshot::channel();
        let engine = self.clone();
        self.0.tasks.running.spawn(async move {
            if let Err(Ok(unwanted)) = answer.send(engine.look(errand).await) {
                let giving = engine.give_back(errand.tenant, unwanted.jobs);
                logged("giving back the jobs of a caller that has hung up", giving.await);
            }
        });
        let haul = answered.await.map_err(|_| Error::Internal("a pull panicked".into()))??;
        if let Some(time) = haul.next_at {
            seat.ring_at(time);
        }
        Ok(haul)
    }
}
