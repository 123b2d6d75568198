//! The jobs that another has made: its notices, and its copies for the members of a group.

use crate::model::id::JobId;
use crate::store::Db;
use crate::store::error::Result;
use crate::store::sql::{Value, args};

/// Of a job's children, only the copies have a destination.
const CHILDREN: &str = "parent = ANY($1) AND parent IS NOT NULL";

impl Db {
    pub async fn notices_of(&self, parents: &[JobId]) -> Result<Vec<JobId>> {
        let sql = format!("SELECT id FROM jobs WHERE {CHILDREN} AND destination IS NULL");
        self.sql.all(&sql, args![Value::list(parents.iter().copied())]).await
    }

    pub async fn disown_copies(&self, parents: &[JobId]) -> Result<()> {
        let sql = format!("UPDATE jobs SET parent = NULL WHERE {CHILDREN}");
        self.sql.execute(&sql, args![Value::list(parents.iter().copied())]).await
    }
}
