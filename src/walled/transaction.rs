//! Transactions, which fail on every driver as they do on PostgreSQL.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::Walled;
use crate::{Code, Driver, Error, Result};

impl<D: Driver> Walled<D> {
    /// Runs `work` in a transaction, which may span several scopes. An error or a panic rolls it back.
    ///
    /// Inside another transaction it is a savepoint, and the outer one survives its failure.
    pub fn transaction<T, E: From<Error>>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        transaction(self, |db| db, work)
    }

    /// Starts a transaction, or a savepoint inside one. Prefer [`Walled::transaction`], which cannot be left open.
    pub fn begin(&mut self) -> Result<()> {
        self.usable()?;
        let begun = self.driver.begin();
        self.noting_failure(begun)
    }

    /// Commits the innermost transaction. If a request has failed in it, this is `TRANSACTION_FAILED`.
    pub fn commit(&mut self) -> Result<()> {
        self.usable()?;
        self.end(D::commit, true)
    }

    /// Undoes the innermost transaction.
    pub fn rollback(&mut self) -> Result<()> {
        self.end(D::rollback, false)
    }

    /// Whether a transaction is open.
    pub fn in_transaction(&self) -> bool {
        self.driver.depth() > 0
    }

    fn end(&mut self, end: fn(&mut D) -> Result<()>, commits: bool) -> Result<()> {
        if !self.in_transaction() {
            return Err(Code::InvalidRequest.error("no transaction is open"));
        }
        let ended = end(&mut self.driver);
        self.failed = false;
        self.notices.end(self.driver.depth(), commits && ended.is_ok());
        if self.scripted && (!commits || ended.is_err()) {
            self.refresh_at = std::time::Instant::now();
        }
        self.scripted &= self.in_transaction();
        self.noting_failure(ended)
    }

    #[inline]
    pub(crate) fn usable(&self) -> Result<()> {
        if self.failed {
            return Err(Code::TransactionFailed
                .error("an earlier request failed in this transaction")
                .help("roll it back"));
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn noting_failure<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if let Err(error) = &outcome {
            self.failed |= self.in_transaction();
            self.refresh_at = if error.is_unknown_name() { std::time::Instant::now() } else { self.refresh_at };
        }
        outcome
    }
}

/// Runs `work` in a transaction on the wrapper that `db` finds in `handle`.
pub(super) fn transaction<H, D: Driver, T, E: From<Error>>(
    handle: &mut H,
    db: fn(&mut H) -> &mut Walled<D>,
    work: impl FnOnce(&mut H) -> Result<T, E>,
) -> Result<T, E> {
    let outer = db(handle).driver.depth();
    db(handle).begin()?;
    let outcome = catch_unwind(AssertUnwindSafe(|| work(handle)));
    let db = db(handle);
    let outcome = outcome.map(|outcome| {
        let done = outcome?;
        if db.driver.depth() != outer + 1 {
            return Err(Code::InvalidRequest
                .error("`begin` and `commit` do not pair up inside this transaction")
                .into());
        }
        Ok(db.commit().map(|()| done)?)
    });
    for _ in outer..db.driver.depth() {
        // The first error names the cause; a connection that cannot roll back has lost the transaction anyway.
        let _ = db.rollback();
    }
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}
