//! Reading the fronts of lines.

use std::sync::LazyLock;

use super::standing::{AWAITING, BLOCKING, Code, IN_LINE, LEADING, NOT_PURGED};
use crate::model::id::{JobId, LaneId};
use crate::model::placement::{FlowKey, Line, Position};
use crate::model::time::Time;
use crate::store::Db;
use crate::store::error::Result;
use crate::store::sql::{Dialect, args, columns, enum_column};

/// A job at the front of its line, which no worker has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub role: Role,
    pub line: Line,
    pub position: Position,
    pub id: JobId,
    pub weight: usize,
    /// When it fell due. For a dead job it is when it died.
    pub since: Time,
    pub run_at: Time,
}

columns!(Entry { role, line, position, id, weight, since, run_at });

/// Why a job is at the front.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Blocking,
    Awaiting,
    /// It has had an attempt. It may be read as `Waiting` too.
    Leading,
    Waiting,
    /// It is marked as blocking, but its flow has let it go. Its line keeps a cue until it is
    /// unmarked, since a change of settings before then can make it block again.
    Released,
}

enum_column!(Role { Blocking = 0, Awaiting = 1, Leading = 2, Waiting = 3, Released = 4 });

/// How many jobs to read of each line.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    pub due: usize,
    /// Of those that are not due yet.
    pub later: usize,
    pub leading: usize,
    pub awaiting: usize,
    /// The last to have died.
    pub blocking: usize,
}

/// One statement, so that a job which changes its role meanwhile is seen in one of them.
static FRONTS: LazyLock<String> = LazyLock::new(|| {
    let select = |role: u8, table: &str, since: &str, rest: &str| {
        format!(
            "SELECT * FROM (SELECT {role} AS role, lane, flow_key, line_at, sequence, id, weight, {since}, run_at

            FROM {table} WHERE lane = given.a AND flow_key = given.b AND {rest}) AS front"
        )
    };
    let queued = |role, rest: String| select(role, "queue", "due_at", &rest);
    let in_order = "AND lease IS NULL ORDER BY line_at, sequence";
    let parts = [
        queued(
            3,
            format!(
                "{IN_LINE} AND (line_at, sequence) >= ($3, $4) AND line_at <= $5 {in_order} LIMIT $6"
            ),
        ),
        queued(3, format!("{IN_LINE} AND line_at > $5 {in_order} LIMIT $7")),
        queued(2, format!("{LEADING} AND lease IS NULL ORDER BY run_at, sequence LIMIT $8")),
        queued(1, format!("{AWAITING} LIMIT $9")),
        select(
            0,
            "history",
            "finished_at",
            &format!("{BLOCKING} ORDER BY finished_at DESC LIMIT $10"),
        ),
    ];
    parts.join(" UNION ALL ")
});

impl Db {
    /// It reads the due jobs from `from` on.
    pub async fn fronts(
        &self,
        lines: &[Line],
        from: Position,
        now: Time,
        depth: Depth,
    ) -> Result<Vec<Entry>> {
        let Depth { due, later, leading, awaiting, blocking } = depth;
        let given = Vec::from_iter(lines.iter().map(|line| [line.lane.0, line.key.0]));
        let rest = args![from.at, from.sequence, now, due, later, leading, awaiting, blocking];
        self.sql.for_each(&FRONTS, &given, rest).await
    }

    /// How many of the lane's jobs are due and have not started, up to `limit`.
    pub(in crate::store) async fn backlog(
        &self,
        lane: LaneId,
        now: Time,
        limit: u64,
    ) -> Result<u64> {
        let due = format!(
            "queue WHERE {IN_LINE} AND lane = $1 AND flow_key = cued AND line_at <= $2 AND lease IS NULL"
        );
        // Each is that database's way to have the lines read first, whatever its statistics say.
        let due_in_each = match self.sql.dialect() {
            Dialect::Sqlite => due,
            Dialect::Postgres => format!("LATERAL (SELECT FROM {due} LIMIT $3) AS own"),
        };
        let sql = format!(
            "SELECT count(*) FROM (
                SELECT 1 FROM (
                    SELECT CAST(0 AS BIGINT) AS cued
                    UNION SELECT flow_key FROM cues WHERE lane = $1 AND line_at <= $2
                    UNION SELECT flow_key FROM cues WHERE lane = $1 AND held_under IS NOT NULL
                ) AS lines CROSS JOIN {due_in_each} LIMIT $3
            ) AS due"
        );
        self.sql.count(&sql, args![lane, now, limit]).await
    }

    /// The oldest of the dead jobs that hold back a key in these lanes, and died after `since`.
    pub(in crate::store) async fn blocking_jobs(
        &self,
        lanes: &[LaneId],
        since: Time,
        after: JobId,
        limit: usize,
    ) -> Result<Vec<JobId>> {
        let select = format!(
            "SELECT id FROM history WHERE {BLOCKING} AND lane = given.a AND id > $2 AND finished_at + 0 > $3
            ORDER BY lane, id LIMIT $4"
        );
        let given = Vec::from_iter(lanes.iter().map(|lane| [lane.0]));
        let mut ids: Vec<JobId> =
            self.sql.for_each(&select, &given, args![after, since, limit]).await?;
        ids.sort_unstable();
        ids.truncate(limit);
        Ok(ids)
    }

    /// The jobs of these lanes that have failed and will be tried again, by their flow keys from `after`.
    pub(in crate::store) async fn retrying_jobs(
        &self,
        lanes: &[LaneId],
        after: FlowKey,
        limit: usize,
    ) -> Result<Vec<(FlowKey, JobId)>> {
        let select = format!(
            "SELECT flow_key, id FROM queue WHERE {LEADING} AND lane = given.a AND flow_key > $2
                AND state + 0 = $3 AND {NOT_PURGED}
            ORDER BY lane, flow_key, run_at, sequence LIMIT $4"
        );
        let given = Vec::from_iter(lanes.iter().map(|lane| [lane.0]));
        let rest = args![after.0, Code::Retry, limit];
        let mut jobs: Vec<(FlowKey, JobId)> = self.sql.for_each(&select, &given, rest).await?;
        jobs.sort_by_key(|&(key, _)| key);
        jobs.truncate(limit);
        Ok(jobs)
    }

    /// Every dead job that is marked as blocking, in order from `after`.
    pub async fn marked_as_blocking(
        &self,
        after: (LaneId, JobId),
        limit: usize,
    ) -> Result<Vec<(LaneId, JobId)>> {
        let sql = format!(
            "SELECT lane, id FROM history WHERE {BLOCKING} AND (lane, id) > ($1, $2) ORDER BY lane, id LIMIT $3"
        );
        self.sql.all(&sql, args![after.0, after.1, limit]).await
    }
}
