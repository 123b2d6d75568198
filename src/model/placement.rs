//! Where a job waits: its lane and, if it takes turns by key, its place among its key's jobs.

use super::id::{LaneId, TenantId, destination_hash, flow_key_hash, schedule_hash};
use super::spec::Spec;

/// What the queue needs to know of a [`Spec`] and its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub lane: LaneId,
    /// The lane of its URL's origin, if it is in one of a flow's lanes instead.
    pub origin: Option<LaneId>,
    pub schedule: Option<i64>,
    pub destination: Option<i64>,
    pub flow_key: Option<i64>,
    /// It names no flow, and was taken in by the one that governs its origin.
    pub is_adopted: bool,
    /// How many delivery slots an attempt takes. Large payloads take several, which bounds memory.
    pub weight: usize,
}

impl Placement {
    pub const BYTES_PER_SLOT: usize = 32 * 1024;

    /// A spec with a destination must have been put [`Spec::through`] it.
    pub fn new(tenant: TenantId, spec: &Spec, weight: usize) -> Self {
        let origin = LaneId::of_origin(tenant, &spec.origin());
        let flow = spec.flow.as_deref().map(|flow| LaneId::of_flow(tenant, flow));
        let flow_key = spec.flow_key.as_deref().map(|key| flow_key_hash(tenant, key));
        Self {
            lane: flow.map_or(origin, |flow| if flow_key.is_some() { flow.twin() } else { flow }),
            origin: flow.map(|_| origin),
            schedule: spec.schedule.as_deref().map(|name| schedule_hash(tenant, name)),
            destination: spec.destination().map(|name| destination_hash(tenant, name)),
            flow_key,
            is_adopted: false,
            weight,
        }
    }

    pub fn weight_of(payload_bytes: usize) -> usize {
        1 + payload_bytes / Self::BYTES_PER_SLOT
    }

    pub fn origin_lane(&self) -> LaneId {
        self.origin.unwrap_or(self.lane)
    }

    /// The flow that the job, or its destination, names.
    pub fn flow(&self) -> Option<LaneId> {
        let flow = self.key_queue().map_or(self.lane, |queue| queue.flow);
        self.origin.filter(|_| !self.is_adopted).map(|_| flow)
    }

    /// `None` unless it is in a flow's twin lane, where keys take turns.
    pub fn key_queue(&self) -> Option<KeyQueue> {
        Some(KeyQueue { flow: self.origin.map(|_| self.lane.twin())?, key: self.flow_key? })
    }

    /// Moves it into the twin lane of the flow that governs it. With no key, it gets the empty one.
    pub fn adopted(self, tenant: TenantId, flow: LaneId) -> Self {
        Self {
            lane: flow.twin(),
            origin: Some(self.origin_lane()),
            flow_key: Some(self.flow_key.unwrap_or_else(|| flow_key_hash(tenant, ""))),
            is_adopted: self.origin.is_none(),
            ..self
        }
    }

    /// Whether both have the same origin and flow. An adoption makes no difference.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (self.origin_lane(), self.flow()) == (other.origin_lane(), other.flow())
    }
}

/// The jobs of one key in one flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyQueue {
    pub flow: LaneId,
    pub key: i64,
}

/// A job's part in its [`KeyQueue`]. An ordered flow looks only at the first job in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// It is dead, and holds its key back.
    Blocking,
    Running,
    /// It waits for another attempt.
    Started,
    Waiting,
}
