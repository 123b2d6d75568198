//! Cues, by which claims find the lines that have a flow key.
//!
//! A **cue** says that a line may have a job to start from some position on. Every such line that has
//! a job in it, under way or blocking has one, so a claim never reads past the jobs of a key that must
//! wait, and an idle key has no row at all.
//!
//! A cue is never changed. Whoever replaces one deletes it only if that takes no wait, so a line can
//! have a few. A claim reads a line's cues before its jobs and replaces only those, so a write that
//! commits in between leaves its own behind, and no job is forgotten.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Db;
use super::error::Result;
use super::sql::{Columns, Dialect, Value, Write, args, table};
use crate::model::id::{LaneId, TenantId};
use crate::model::placement::{FlowKey, Line, Position};
use crate::model::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cue {
    pub id: i64,
    pub tenant: TenantId,
    pub line: Line,
    pub position: Position,
    /// Set if a flow's rules have put it off, to the edition of those rules. Under any other
    /// edition it counts as due, so a change of the rules needs to touch no cue.
    pub held_under: Option<i64>,
}

table!(Cue in "cues" by (id, tenant_id) { id, tenant as "tenant_id", line, position, held_under });

/// The earliest position for each line that a transaction has written to.
#[derive(Default)]
pub struct NewCues(HashMap<Line, (TenantId, Position)>);

impl NewCues {
    pub fn add(&mut self, tenant: TenantId, line: Line, position: Position) {
        let (_, earliest) = self.0.entry(line).or_insert((tenant, position));
        *earliest = position.min(*earliest);
    }
}

static FIRST_CUES: LazyLock<String> = LazyLock::new(|| {
    let select = |rest| {
        format!(
            "SELECT * FROM (SELECT {} FROM cues WHERE lane = given.a AND {rest}) AS first",
            Cue::list()
        )
    };
    let parts = [
        "line_at <= $2 ORDER BY line_at, sequence LIMIT $4",
        "line_at > $2 ORDER BY line_at, sequence LIMIT 1",
        "held_under < $3 ORDER BY held_under LIMIT $4",
        "held_under > $3 ORDER BY held_under LIMIT $4",
    ];
    parts.map(select).join(" UNION ALL ")
});

impl Db {
    /// Of each lane: up to `limit` cues that are due, as many that another `edition` has put off, and
    /// the next one. A cue may come twice.
    pub async fn first_cues(
        &self,
        lanes: &[LaneId],
        now: Time,
        edition: i64,
        limit: usize,
    ) -> Result<Vec<Cue>> {
        let given = Vec::from_iter(lanes.iter().map(|lane| [lane.0]));
        self.sql.for_each(&FIRST_CUES, &given, args![now, edition, limit]).await
    }

    /// Those of every lane.
    pub async fn cues_of_keys(&self, keys: &[FlowKey]) -> Result<Vec<Cue>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!("SELECT {} FROM cues WHERE flow_key = ANY($1)", Cue::list());
        self.sql.all(&sql, args![Value::list(keys.iter().copied())]).await
    }

    /// An `old` one that a write has locked is being replaced by that write.
    pub async fn replace_cues(&self, old: Vec<i64>, new: Vec<Cue>) -> Result<()> {
        if !old.is_empty() {
            let sql = match self.sql.dialect() {
                // With `IN`, a plan for the empty table would run the inner query for every cue.
                Dialect::Postgres => {
                    "DELETE FROM cues WHERE id = ANY(ARRAY(
                        SELECT id FROM cues WHERE id = ANY($1) FOR UPDATE SKIP LOCKED
                    ))"
                }
                Dialect::Sqlite => "DELETE FROM cues WHERE id = ANY($1)",
            };
            self.sql.execute(sql, args![Value::Ints(old)]).await?;
        }
        self.sql.store(Write::Insert, new).await
    }

    /// Each takes the place of those that its line has, so cues do not pile up while nobody claims.
    pub(super) async fn add_cues(&self, NewCues(new): NewCues) -> Result<()> {
        let select = format!(
            "SELECT {} FROM cues WHERE flow_key = given.a AND lane = given.b ORDER BY flow_key, lane, id
            FOR UPDATE SKIP LOCKED",
            Cue::list()
        );
        let lines = Vec::from_iter(new.keys().map(|line| [line.key.0, line.lane.0]));
        let old: Vec<Cue> = self.sql.for_each(&select, &lines, args![]).await?;
        let cue = |(line, (tenant, position))| {
            (line, Cue { id: self.store.mint_id(), tenant, line, position, held_under: None })
        };
        let mut new: HashMap<_, _> = new.into_iter().map(cue).collect();
        for old in &old {
            if let Some(new) = new.get_mut(&old.line) {
                new.position = new.position.min(old.position);
                new.held_under = new.held_under.max(old.held_under);
            }
        }
        self.replace_cues(old.iter().map(|cue| cue.id).collect(), new.into_values().collect()).await
    }
}
