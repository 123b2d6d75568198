//! What a handler leaves of a request's body, as when it refuses the caller.
//!
//! hyper would close such a connection without saying so, and the client's next request on it would
//! be lost. So a short rest is read, and otherwise the answer announces the close.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::header::{CONNECTION, EXPECT, HeaderValue};
use hyper::{Request, Response};
use parking_lot::Mutex;
use tokio::time::timeout;

const SHORT_BYTES: usize = 64 * 1024;
const SHORT_WAIT: Duration = Duration::from_millis(100);

/// A body that outlives its handler.
#[derive(Clone)]
pub struct SharedBody(Arc<Mutex<Incoming>>);

pub struct Unread {
    body: SharedBody,
    /// To read the body would ask the client for it.
    is_withheld: bool,
}

impl Unread {
    pub fn watch(request: Request<Incoming>) -> (Request<SharedBody>, Self) {
        let request = request.map(|body| SharedBody(Arc::new(Mutex::new(body))));
        let is_withheld = request.headers().contains_key(EXPECT);
        let unread = Self { body: request.body().clone(), is_withheld };
        (request, unread)
    }

    pub async fn settle<B>(self, mut response: Response<B>) -> Response<B> {
        if !self.body.is_end_stream() && !self.discard().await {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    /// Returns whether it has reached the end.
    async fn discard(self) -> bool {
        let is_short = !self.is_withheld && self.body.size_hint().lower() <= SHORT_BYTES as u64;
        let rest = Limited::new(self.body, SHORT_BYTES).collect();
        is_short && matches!(timeout(SHORT_WAIT, rest).await, Ok(Ok(_)))
    }
}

impl Body for SharedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        Pin::new(&mut *self.0.lock()).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.lock().is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.lock().size_hint()
    }
}
