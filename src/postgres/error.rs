//! PostgreSQL's errors, under the contract's codes.

use std::error::Error as _;

use crate::{Code, Error};

/// Takes the server's main message alone: its DETAIL quotes rows, hidden ones too.
#[cold]
pub(crate) fn failure(error: impl std::borrow::Borrow<postgres::Error>) -> Error {
    let error = error.borrow();
    let Some(refusal) = error.as_db_error() else {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        return Code::DatabaseError.error(causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")));
    };
    let code = match refusal.code().code() {
        "23505" | "23P01" => Code::UniqueViolation,
        "23503" | "23001" => Code::ForeignKeyViolation,
        "23502" => Code::NotNullViolation,
        "23514" => Code::CheckViolation,
        "21000" => Code::InvalidRequest,
        "25P02" => Code::TransactionFailed,
        "428C9" => Code::InvalidValue,
        state if state.starts_with("22") => Code::InvalidValue,
        state if state.starts_with("54") => Code::LimitExceeded,
        // A missing table, column, operator, type or index, or a kept statement whose result has changed.
        "42P01" | "42703" | "42883" | "42804" | "42704" | "42P10" | "0A000" => {
            return Code::DatabaseError.error(refusal.message()).unknown_name();
        }
        _ => Code::DatabaseError,
    };
    code.error(refusal.message())
}
