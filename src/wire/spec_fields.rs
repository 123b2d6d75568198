//! The fields that jobs and schedules share: what to send, and the rules for sending it.

use std::time::Duration;

use serde::Deserialize;
use utoipa::ToSchema;

use super::strict::{AtMost, Object};
use super::time::Span;
use crate::model::name::Name;
use crate::model::number::Number;
use crate::model::spec_fields::{MAX_TAGS, RetryFields};

/// Declares a request body that has the shared fields before its own. `#[serde(flatten)]` cannot do
/// it: it would lose the bytes of `json`, and let unknown fields through.
macro_rules! with_spec_fields {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident { $($own_fields:tt)* }) => {
        #[derive(serde::Deserialize, utoipa::ToSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$attribute])*
        $visibility struct $name {
            /// Where to send it. Give this or `to`.
            url: Option<crate::model::http_url::HttpUrl>,
            /// In place of `url`: the name of a destination, whose values stand in for any left out.
            to: Option<crate::model::name::Name>,
            /// With `to`: what to append to the destination's URL.
            path: Option<crate::model::destination_fields::UrlPath>,
            $($own_fields)*
            /// `POST` by default.
            method: Option<crate::model::spec_fields::Method>,
            headers: Option<crate::wire::HeaderObject>,
            /// A payload of up to 1 MiB, sent as the very bytes given, as `application/json`.
            #[serde(default, deserialize_with = "crate::wire::present")]
            #[schema(value_type = Value)]
            json: Option<Box<serde_json::value::RawValue>>,
            /// In place of `json`: a text payload.
            #[serde(default, deserialize_with = "crate::wire::present")]
            #[schema(value_type = Option<String>)]
            body: Option<Option<String>>,
            /// In place of `json`: a binary payload.
            #[serde(default, deserialize_with = "crate::wire::present")]
            #[schema(value_type = Option<String>)]
            body_base64: Option<Option<String>>,
            /// For one attempt, from connect to last byte. 15 s by default, at most 2 h.
            timeout: Option<crate::wire::Span>,
            #[schema(value_type = Option<crate::wire::NewRetry>)]
            retry: Option<crate::wire::Object<crate::wire::NewRetry>>,
            /// No attempt starts later than this after `run_at` or a replay: the job dies instead.
            max_lateness: Option<crate::wire::Span>,
            /// Lets the receiver answer 202, and report at `duehook-ack-url` within this, up to 24 h.
            ack_within: Option<crate::wire::Span>,
            /// After an outage of the API since the job was set, it waits this long before it starts.
            outage_grace: Option<crate::wire::Span>,
            /// Gets a signed `job.delivered` notice, with the receiver's response.
            on_success: Option<crate::model::http_url::HttpUrl>,
            /// Gets a signed `job.dead` notice if the job dies.
            on_failure: Option<crate::model::http_url::HttpUrl>,
            /// Adds a JWT to each delivery, as `Authorization: Bearer`.
            jwt: Option<bool>,
            /// For listing, and for bulk calls.
            #[schema(value_type = Option<Vec<crate::model::name::Name>>, max_items = 16)]
            tags: Option<crate::wire::Tags>,
            /// The flow that paces the job.
            flow: Option<crate::model::name::Name>,
            /// Such as a customer's id. The flow's `per_key` and `ordered` hold for each key apart.
            flow_key: Option<crate::model::name::Key>,
        }

        impl $name {
            /// Moves the shared fields out, and leaves the body's own.
            fn take_spec_fields(
                &mut self,
            ) -> Result<crate::model::spec_fields::SpecFields, crate::model::invalid::Invalid> {
                let payload = crate::wire::PayloadFields {
                    json: self.json.take(),
                    body: self.body.take(),
                    body_base64: self.body_base64.take(),
                };
                Ok(crate::model::spec_fields::SpecFields {
                    url: self.url.take(),
                    to: self.to.take(),
                    path: self.path.take(),
                    method: self.method.take(),
                    headers: self.headers.take().unwrap_or_default().0,
                    payload: payload.into_payload()?,
                    timeout: self.timeout.map(Into::into),
                    retry: self.retry.take().map(Into::into).unwrap_or_default(),
                    max_lateness: self.max_lateness.map(Into::into),
                    ack_within: self.ack_within.map(Into::into),
                    outage_grace: self.outage_grace.map(Into::into),
                    on_success: self.on_success.take(),
                    on_failure: self.on_failure.take(),
                    jwt: self.jwt,
                    flow_key: self.flow_key.take(),
                    tags: self.tags.take().map(|tags| tags.0).unwrap_or_default(),
                    flow: self.flow.take(),
                })
            }
        }
    };
}

pub(crate) use with_spec_fields;

pub type Tags = AtMost<Name, MAX_TAGS>;

/// How often and how soon a failed delivery is tried again. Each wait varies by up to a fifth.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRetry {
    /// The first attempt counts. 32 by default.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 100)]
    max_attempts: Option<Number>,
    /// The wait after the first failure. 5 s by default.
    initial_delay: Option<Span>,
    /// How much longer each wait is than the one before. 3 by default.
    #[schema(value_type = Option<f64>, minimum = 1, maximum = 100)]
    multiplier: Option<Number>,
    /// The longest wait. By default 1 h, or `initial_delay` if that is longer.
    max_delay: Option<Span>,
}

impl From<Object<NewRetry>> for RetryFields {
    fn from(Object(retry): Object<NewRetry>) -> Self {
        Self {
            max_attempts: retry.max_attempts,
            initial_delay: retry.initial_delay.map(Duration::from),
            multiplier: retry.multiplier,
            max_delay: retry.max_delay.map(Duration::from),
        }
    }
}
