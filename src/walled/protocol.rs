//! Requests that name their own scope, as the lines of `tenantwall run` do.

use super::Walled;
use crate::matcher::request::Keys;
use crate::matcher::{Json, excerpt};
use crate::{Code, Driver, Reply, Request, Result, Scope};

impl<D: Driver> Walled<D> {
    /// Answers a JSON request that names its own scope, or begins or ends a transaction.
    ///
    /// That scope may be the system scope, so whoever writes the request is trusted with every row. For requests
    /// from anyone else, use [`Scoped::run`](crate::Scoped::run).
    pub fn run_trusted(&mut self, request: &[u8]) -> Result<Reply> {
        let (was_usable, request) = (self.usable(), Json::parse(request));
        // SQL may hold a `ROLLBACK`, and says for itself if it does not.
        let may_undo = |request: &Json| matches!(request.get("op").and_then(Json::as_str), Some("rollback" | "sql"));
        let is_rollback = request.as_ref().is_ok_and(may_undo);
        let reply =
            if is_rollback { request } else { was_usable.and(request) }.and_then(|request| self.answer(request));
        self.noting_failure(reply)
    }

    fn answer(&mut self, mut request: Json) -> Result<Reply> {
        let control = match request.get("op").and_then(Json::as_str) {
            Some("begin") if self.in_transaction() => {
                return Err(Code::InvalidRequest.error("a transaction is already open"));
            }
            Some("begin") => Self::begin,
            Some("commit") => Self::commit,
            Some("rollback") => Self::rollback,
            _ if !matches!(request, Json::Object(_)) || request.repeated_key().is_some() => {
                return Request::from_json(request).map(|_| Reply::Done);
            }
            _ => {
                let scope = request.take("scope").unwrap_or_default();
                let mut scoped = match system_reason(&scope)? {
                    Some(reason) => self.system(reason),
                    None => self.scope(Scope::parse(scope)?),
                };
                if request.get("op") == Some(&"sql".into()) {
                    return scoped.answer_sql(request);
                }
                return scoped.run(&Request::from_json(request)?);
            }
        };
        Keys::of(request, "a request to begin or end a transaction")?.only(&["op"])?;
        control(self).map(|()| Reply::Done)
    }
}

fn system_reason(scope: &Json) -> Result<Option<&str>> {
    let Some(reason) = scope.get("system") else { return Ok(None) };
    Keys::of(scope.clone(), "the system scope")?.only(&["system"])?;
    let cause = || format!("the system scope needs a reason, not `{}`", excerpt(reason));
    reason.as_str().filter(|reason| !reason.trim().is_empty()).map(Some).ok_or_else(|| Code::NoScope.error(cause()))
}
