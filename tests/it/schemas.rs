//! Where in a PostgreSQL database the store lives.

use crate::support::*;

async fn installation() -> Installation {
    Installation::on(Services { amqp: None, redis: None, ..Services::from_env() }).await
}

async fn schemas_with_a_store(installation: &Installation) -> Vec<String> {
    let sql =
        "SELECT schemaname::text FROM pg_tables WHERE tablename = 'duehook_migrations' ORDER BY 1";
    let rows = installation.postgres().await.query(sql, &[]).await.unwrap();
    rows.iter().map(|row| row.get(0)).collect()
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_new_store_has_a_schema_of_its_own_beside_other_tables() {
    let installation = installation().await;
    let database = installation.postgres().await;
    database.batch_execute("CREATE TABLE public.jobs (title text)").await.unwrap();
    // It is a reserved word in SQL.
    let other = installation.with("DUEHOOK_DATABASE_SCHEMA", "user");

    let (default, named) = (Scene::alone(&installation).await, Scene::alone(&other).await);

    assert_eq!(schemas_with_a_store(&installation).await, ["duehook", "user"]);
    for Scene { tenant, receiver, nodes, .. } in [&default, &named] {
        let job = tenant.create(json!({ "url": receiver.url("/") })).await;
        tenant.job_in("delivered", job.id()).await;
        assert_eq!(nodes[0].admin().list("/v1/admin/tenants").await.len(), 1);
    }
    assert!(database.query("SELECT FROM public.jobs", &[]).await.unwrap().is_empty());
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_store_in_public_is_never_passed_over_for_an_empty_one() {
    let installation = installation().await;
    let in_public = installation.with("DUEHOOK_DATABASE_SCHEMA", "public");
    let tenant = in_public.start().await.new_tenant().await;

    for command in ["serve", "doctor"] {
        let mut process = installation.spawn(&[command]);
        assert_eq!(process.exit().await.code(), Some(1));
        let output = process.output();
        assert!(output.contains("DUEHOOK_DATABASE_SCHEMA=public"), "{output}");
    }

    assert_eq!(schemas_with_a_store(&installation).await, ["public"]);
    let node = in_public.start().await;
    tenant.via(&node).get("/v1/me").await.expect(200);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn tables_that_are_in_the_way_are_named_by_the_start_and_by_doctor() {
    let installation = installation().await.with("DUEHOOK_DATABASE_SCHEMA", "public");
    installation.postgres().await.batch_execute("CREATE TABLE public.jobs ()").await.unwrap();
    for command in ["serve", "doctor"] {
        let mut process = installation.spawn(&[command]);
        assert_eq!(process.exit().await.code(), Some(1));
        assert!(process.output().contains("a table named jobs"), "{}", process.output());
    }
}

/// What a database that shards by tenant demands.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn no_unique_key_of_a_tenants_table_leaves_out_the_tenant() {
    let installation = installation().await;
    drop(installation.start().await);
    let sql = "SELECT tablename::text FROM pg_indexes WHERE schemaname = 'duehook'
        AND indexdef LIKE 'CREATE UNIQUE%' AND indexdef NOT LIKE '%tenant_id%' ORDER BY 1";
    let rows = installation.postgres().await.query(sql, &[]).await.unwrap();
    let tables: Vec<String> = rows.iter().map(|row| row.get(0)).collect();
    assert_eq!(
        tables,
        ["duehook_migrations", "nodes", "presence", "segments", "tenants", "tenures"]
    );
}
