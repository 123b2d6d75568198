//! Destinations: named receivers, and groups of them.

use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::destination_types::{DestinationView, NewDestination};
use super::secrets::{self, Rotation, SigningSecret};
use crate::api::extract::{
    Action, Body, Call, Conditions, IdempotencyKey, IfMatch, Manage, PageQuery, PutQuery, Read,
    Segment, Write,
};
use crate::api::problem::Problem;
use crate::api::reply::{self, Answer};
use crate::engine::if_any;
use crate::model::destination::Destination;
use crate::model::name::Name;
use crate::model::precondition::tag;
use crate::model::tenant::Scope;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_destinations))
        .routes(routes!(put_destination, get_destination, delete_destination))
        .routes(routes!(rotate_destination_secret))
}

#[derive(Serialize, ToSchema)]
struct DestinationList<'a> {
    items: Vec<DestinationView<'a>>,
    #[schema(required)]
    next_cursor: Option<String>,
}

/// List destinations
///
/// By name. A list shows no secret, whatever the key's scope.
#[utoipa::path(get, path = "/v1/destinations", tag = "destinations",
    security(("api_key" = ["read"])), params(PageQuery),
    responses((status = 200, description = "A page of destinations.", body = DestinationList)))]
async fn list_destinations(call: Call<Read, PageQuery>) -> Answer {
    let page = call.records().destinations(call.query.name_cursor()?, call.query.limit.0).await?;
    let items =
        page.items.iter().map(|destination| DestinationView::new(destination, false)).collect();
    reply::ok(DestinationList { items, next_cursor: page.next_cursor })
}

/// Create or replace a destination
///
/// Every attempt that starts after the answer uses it, on every node. `REDACTED` in place of a secret
/// keeps the stored one, unless that would then go to another origin. A credential that is left out
/// must be named in `drop_credentials`.
#[utoipa::path(put, path = "/v1/destinations/{name}", tag = "destinations",
    security(("api_key" = ["write"])), params(("name" = Name, Path), PutQuery, IfMatch), request_body = NewDestination,
    responses(
        (status = 201, description = "The new destination.", body = DestinationView),
        (status = 200, description = "The destination that replaced one of this name.", body = DestinationView),
        (status = 204, description = "In a dry run: nothing would change."),
        (status = 409, description = "The tenant has as many destinations as it may."),
    ))]
async fn put_destination(
    call: Call<Write, PutQuery>,
    Segment(name): Segment<Name>,
    Conditions(precondition): Conditions,
    Body(body): Body<NewDestination>,
) -> Answer {
    let draft = body.into_draft(&call.engine)?;
    if call.query.is_dry_run() {
        let old = if_any(call.records().destination(name.as_str()).await)?;
        let kind = draft.replacing(old.as_ref().and_then(Destination::receiver))?;
        let (is_new, is_same) = (old.is_none(), old.is_some_and(|old| old.kind == kind));
        let destination =
            Destination { name: name.into(), revision: 0, created_at: call.engine.now(), kind };
        return reply::preview(is_new, is_same, DestinationView::new(&destination, false));
    }
    let put = call.engine.put_destination(call.tenant().id, name.into(), draft, precondition).await;
    let pointer = |member, field: &str| {
        if field == "to" { format!("/members/{member}") } else { format!("/{field}") }
    };
    let (destination, is_new) = put.map_err(|error| Problem::of_write(error, pointer))?;
    show(if is_new { StatusCode::CREATED } else { StatusCode::OK }, &destination, call.caller.scope)
}

/// Get a destination
#[utoipa::path(get, path = "/v1/destinations/{name}", tag = "destinations",
    security(("api_key" = ["read"])), params(("name" = Name, Path)),
    responses((status = 200, description = "The destination.", body = DestinationView)))]
async fn get_destination(call: Call<Read>, Segment(name): Segment<Name>) -> Answer {
    show(StatusCode::OK, &call.records().destination(name.as_str()).await?, call.caller.scope)
}

/// Delete a destination
#[utoipa::path(delete, path = "/v1/destinations/{name}", tag = "destinations",
    security(("api_key" = ["write"])), params(("name" = Name, Path), IfMatch),
    responses(
        (status = 204, description = "Deleted."),
        (status = 409, description = "Waiting jobs, schedules or groups still name it."),
    ))]
async fn delete_destination(
    call: Call<Write>,
    Segment(name): Segment<Name>,
    Conditions(precondition): Conditions,
) -> Answer {
    call.engine.delete_destination(call.tenant().id, name.into(), precondition).await?;
    reply::no_content()
}

/// Rotate a destination's signing secret
///
/// During the overlap, the old and the new secret both sign each delivery.
#[utoipa::path(post, path = "/v1/destinations/{name}/signing-secret/rotate", tag = "destinations",
    security(("api_key" = ["manage"])), params(("name" = Name, Path), IdempotencyKey),
    request_body = Option<Rotation>,
    responses((status = 200, description = "The new secret.", body = SigningSecret)))]
async fn rotate_destination_secret(
    call: Call<Manage>,
    Segment(name): Segment<Name>,
    Action { body: rotation, idempotency }: Action<Rotation>,
) -> Answer {
    let rotating = call.engine.rotate_destination_secret(
        call.tenant().id,
        name.as_str(),
        rotation.overlap()?,
        idempotency,
    );
    secrets::show(&rotating.await?, call.engine.now())
}

fn show(status: StatusCode, destination: &Destination, scope: Scope) -> Answer {
    let view = DestinationView::new(destination, scope == Scope::Manage);
    reply::tagged(tag(destination.revision), reply::secret(status, view))
}
