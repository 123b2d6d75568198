//! Reads what the rules must know of a gate. Claims, the sweeper and `held_by` all go by it.
//!
//! The order of the reads matters: cues, then leases, then lines. An attempt that ends in between
//! is then either seen to have ended, or seen to run and leaves a cue that this survey has not read.

use std::collections::{HashMap, HashSet};

use futures_util::try_join;

use crate::engine::Result;
use crate::engine::rules::gate::{Gate, Taker};
use crate::engine::rules::keys::KeyState;
use crate::engine::rules::plan::Survey;
use crate::model::id::{LaneId, TenantId};
use crate::model::placement::{FlowKey, Line, Position};
use crate::model::time::Time;
use crate::store::{Cue, Db, Depth, Entry, InFlight, Lane, Role, StoredFlow};

/// A survey looks at this many cues even if few jobs may start, since many keys may have to wait.
const LEAST_CUES: usize = 32;
/// About as many rows as one statement reads, however many lanes or lines share them.
const ROWS: usize = 4096;

/// Where a gate's waiting jobs and leases begin. Before that lie only dead index entries.
#[derive(Clone, Copy)]
pub struct Start {
    pub keyless: Position,
    pub leases: Time,
}

impl Start {
    pub const UNKNOWN: Self = Self { keyless: Position::START, leases: Time::EPOCH };
}

/// The gate of a flow, or else of a lane that no flow governs.
pub async fn gate_of(
    db: &Db,
    tenant: TenantId,
    lane: Lane,
    flow: Option<StoredFlow>,
) -> Result<Gate> {
    let lanes = match &flow {
        Some(stored) => db.lanes_of(stored).await?,
        None => vec![lane],
    };
    Ok(Gate { tenant, flow, lanes, taker: Taker::of(lane) })
}

/// Reads enough to start up to `most` jobs.
pub async fn survey(db: &Db, gate: &Gate, most: usize, start: Start, now: Time) -> Result<Survey> {
    let lanes = Vec::from_iter(gate.own_lanes());
    let wanted = most.max(LEAST_CUES);
    let per_lane = share_of_rows(wanted, lanes.len()) + 1;
    let cues = db.first_cues(&lanes, now, gate.edition(), per_lane).await?;
    let page = CuePage::new(cues, gate.edition(), wanted, per_lane, now);

    let mut keys = page.keys;
    // The jobs with no key have no cue to give them a turn, so they get one by lot.
    keys.insert(rand::random_range(0..=keys.len()), FlowKey::NONE);
    let depth = match gate.goes_by_key() {
        true => most.div_ceil((keys.len() - 1).max(1)),
        false => share_of_rows(most, keys.len() + lanes.len()),
    };
    let survey = read_keys(db, gate, keys, depth, start, now).await?;
    Ok(Survey {
        unread_from: page.unread_from,
        has_more_cues: page.has_more,
        next_cue_at: page.next_at,
        ..survey
    })
}

/// Reads these keys, and `depth` due jobs and one more of each of their lines.
pub async fn read_keys(
    db: &Db,
    gate: &Gate,
    keys: Vec<FlowKey>,
    depth: usize,
    start: Start,
    now: Time,
) -> Result<Survey> {
    let rules = gate.rules();
    let governed = Lane::ids(&gate.lanes);
    let cued = Vec::from_iter(keys.iter().copied().filter(|&key| key != FlowKey::NONE));
    let flow = gate.flow.as_ref();
    let is_bounded = flow.is_some_and(|stored| stored.flow.concurrency.is_some());
    let in_flight = async {
        match is_bounded || gate.goes_by_key() || !cued.is_empty() {
            true => db.in_flight(&governed, start.leases).await,
            false => Ok(InFlight { first_taken_at: Some(start.leases), ..InFlight::default() }),
        }
    };
    let paces = async {
        match flow.filter(|_| rules.rate_per_second.is_some()) {
            Some(stored) => db.key_paces(stored.lane, &keys).await,
            None => Ok(HashMap::new()),
        }
    };
    let (mut cues, in_flight, paces) = try_join!(db.cues_of_keys(&cued), in_flight, paces)?;

    // Without rules for keys, the lines of other takers make no difference.
    let lanes: HashSet<LaneId> = match gate.goes_by_key() {
        true => governed.into_iter().collect(),
        false => gate.own_lanes().collect(),
    };
    cues.retain(|cue| lanes.contains(&cue.line.lane));
    let keyed = Vec::from_iter(HashSet::<_>::from_iter(cues.iter().map(|cue| cue.line)));
    let keyless =
        lanes.iter().copied().map(Line::keyless).filter(|_| keys.contains(&FlowKey::NONE));
    let keyless = Vec::from_iter(keyless);
    let full = Depth {
        due: if rules.ordered { 1 } else { depth + 1 },
        later: 1,
        leading: usize::from(rules.ordered),
        awaiting: rules.concurrency.map_or(1, |most| most as usize),
        blocking: 1,
    };
    let (keyless_from, keyless_depth) = match gate.goes_by_key() {
        true => (Position::START, Depth { later: 0, ..full }),
        false => (start.keyless, Depth { due: full.due, ..Depth::default() }),
    };
    let (keyed, keyless) = try_join!(
        db.fronts(&keyed, Position::START, now, full),
        db.fronts(&keyless, keyless_from, now, keyless_depth),
    )?;

    let mut states: HashMap<_, _> = keys.iter().map(|&key| (key, KeyState::new(key))).collect();
    let mut note =
        |key, add: &dyn Fn(&mut KeyState)| states.get_mut(&key).into_iter().for_each(add);
    cues.into_iter().for_each(|cue| note(cue.line.key, &|state| state.cues.push(cue)));
    in_flight.leased.iter().for_each(|job| note(job.0.key, &|state| state.leased.push(*job)));
    paces
        .into_iter()
        .for_each(|(key, micros)| note(key, &|state| state.next_start_micros = micros));
    for entry in keyed.into_iter().chain(keyless) {
        let is_released = entry.role == Role::Blocking
            && !flow.is_some_and(|stored| stored.is_blocked_by(entry.since));
        let role = if is_released { Role::Released } else { entry.role };
        note(entry.line.key, &|state| state.entries.push(Entry { role, ..entry }));
    }
    let keys = keys.iter().filter_map(|key| states.remove(key)).collect();
    Ok(Survey {
        now,
        keys,
        depth,
        unread_from: None,
        has_more_cues: false,
        next_cue_at: None,
        in_flight,
    })
}

/// A write that commits during a survey can put a key's first job into a line that the survey does not
/// know of, and its second into one that it reads. An ordered flow leaves such keys to the next claim.
pub async fn leave_half_read_keys(db: &Db, gate: &Gate, survey: &mut Survey) -> Result<()> {
    let Some(flow) = gate.flow.as_ref().filter(|_| gate.rules().ordered) else { return Ok(()) };
    let with_jobs = survey.keys.iter().filter(|state| !state.entries.is_empty());
    let keys = Vec::from_iter(with_jobs.map(|state| state.key));
    if keys.is_empty() {
        return Ok(());
    }
    let (lanes, cues) = try_join!(db.lanes_of(flow), db.cues_of_keys(&keys))?;
    let lanes = HashSet::<_>::from_iter(Lane::ids(&lanes));
    let keyed = cues.iter().map(|cue| cue.line).filter(|line| lanes.contains(&line.lane));
    let lines = keyed.chain(lanes.iter().copied().map(Line::keyless));

    let read_keyed = survey.keys.iter().flat_map(|state| &state.cues).map(|cue| cue.line);
    let read_keyless = gate.lanes.iter().map(|lane| Line::keyless(lane.id));
    let read = HashSet::<_>::from_iter(read_keyed.chain(read_keyless));
    let unread = lines.filter(|line| !read.contains(line));
    let half_read = HashSet::<_>::from_iter(unread.map(|line| line.key));
    survey.keys.retain(|state| !half_read.contains(&state.key));
    survey.has_more_cues |= !half_read.is_empty();
    Ok(())
}

fn share_of_rows(wanted: usize, sharers: usize) -> usize {
    wanted.min(ROWS / sharers.max(1)).max(1)
}

/// The keys whose cues come first.
struct CuePage {
    keys: Vec<FlowKey>,
    unread_from: Option<Position>,
    has_more: bool,
    next_at: Option<Time>,
}

impl CuePage {
    /// `cues` has up to `per_lane` of each kind from each lane.
    fn new(mut cues: Vec<Cue>, edition: i64, wanted: usize, per_lane: usize, now: Time) -> Self {
        cues.sort_unstable_by_key(|cue| (cue.position, cue.id));
        cues.dedup();
        let later = cues.split_off(cues.partition_point(|cue| cue.position.at <= now));
        let is_outdated =
            |cue: &Cue| cue.held_under.is_some_and(|held_under| held_under != edition);
        let (mut outdated, later): (Vec<_>, Vec<_>) = later.into_iter().partition(is_outdated);
        // More may follow even a few, since each lane has given only so many.
        let has_outdated = !outdated.is_empty();
        outdated.truncate(wanted / 2);

        let mut read = HashMap::<LaneId, usize>::new();
        let is_last_of_lane = |cue: &Cue| {
            let of_lane = read.entry(cue.line.lane).or_default();
            *of_lane += 1;
            *of_lane == per_lane
        };
        let known = cues.iter().position(is_last_of_lane).unwrap_or(cues.len());
        let unread = cues.split_off(known.min(wanted - outdated.len()));
        let mut seen = HashSet::new();
        let keys =
            cues.iter().chain(&outdated).map(|cue| cue.line.key).filter(|&key| seen.insert(key));
        Self {
            keys: keys.collect(),
            unread_from: unread.first().map(|cue| cue.position),
            has_more: has_outdated || !unread.is_empty(),
            next_at: later.first().map(|cue| cue.position.at),
        }
    }
}
